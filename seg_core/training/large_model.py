"""Making the folder of the model `large`, of which only the decoder is bundled."""

from __future__ import annotations

import filecmp
import shutil
from collections.abc import Callable
from pathlib import Path

from seg_core.export.folder import finish_model_folder
from seg_core.model.folder import INFO_FILE, TEACHER_FILE, Model
from seg_core.networks.registry import network_options
from seg_core.networks.weights import save_weights
from seg_core.support.atomic import atomic_path
from seg_core.support.files import refuse_overwrite
from seg_core.training.teacher.loading import LARGE_DECODER
from seg_core.training.teacher.packing import packed_info, unpack


def make_large(folder: Path, say: Callable[[str], None], decoder: Path = LARGE_DECODER) -> None:
    """The folder appears whole or not at all."""
    kept = folder / TEACHER_FILE
    if (folder / INFO_FILE).is_file() and kept.is_file() and filecmp.cmp(kept, decoder, shallow=False):
        say(f"{folder} already holds it")
        return
    refuse_overwrite([folder], None)
    info = packed_info(decoder)
    encoder = network_options(info.network, info.options).model_dump()["encoder"]
    say(f"Getting {encoder} from huggingface.co or its cache, and checking its digest")
    network, _ = unpack(decoder)
    say(f"Writing the weights and graphs to {folder}, which takes about a minute")
    with atomic_path(folder) as draft:
        model = Model(draft, info)
        save_weights(network, model.weights_path)
        shutil.copyfile(decoder, draft / TEACHER_FILE)
        finish_model_folder(model)
