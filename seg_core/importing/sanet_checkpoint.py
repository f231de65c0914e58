"""The SANet authors' checkpoints, as a model folder."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seg_core.export.folder import finish_model_folder
from seg_core.importing.sanet_names import authors_name
from seg_core.media.sizes import Size
from seg_core.model.drawn_street import draw_street
from seg_core.model.folder import WEIGHTS_FILE, Model, ModelInfo, classes_of
from seg_core.model.label_sets import CAMVID, CITYSCAPES, LabelSet
from seg_core.model.normalisation import Normalisation
from seg_core.networks import create_network
from seg_core.networks.blocks import Network
from seg_core.networks.sanet import DEPTHS
from seg_core.networks.weights import refuse_unsafe_unpickling, save_weights
from seg_core.support.errors import SegError

_CAMVID_ORDER = (
    "bicyclist", "building", "car", "pole", "fence", "pedestrian", "road", "sidewalk", "sign", "sky", "tree",
)  # fmt: skip
AUTHORS_CAMVID = LabelSet(_CAMVID_ORDER, tuple(CAMVID.colors[CAMVID.names.index(name)] for name in _CAMVID_ORDER))
CITYSCAPES_SIZE, CAMVID_SIZE = Size(2048, 1024), Size(960, 720)
TRAINING_ONLY = ("auxiliary_head.", "boundary_head.")


def _read_tensors(path: Path) -> dict[str, Tensor]:
    """Only tensors, plain containers and NumPy scalars are unpickled."""
    refuse_unsafe_unpickling(path)
    rebuild_scalar = np.float64(0).__reduce__()[0]
    allowed: list[Any] = [(rebuild_scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    allowed += [np.dtype, *(type(np.dtype(kind)) for kind in ("f4", "f8", "i4", "i8"))]
    try:
        with torch.serialization.safe_globals(allowed):
            content = torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # Unpickling junk raises almost anything.
        if isinstance(error, pickle.UnpicklingError) and (code := re.search(r"GLOBAL (\S+)", str(error))):
            raise SegError(f"{path} would run code ({code[1]}) when loaded; save only its state_dict") from None
        raise SegError(f"{path} is corrupt, or is neither a torch checkpoint nor named .onnx") from None
    content = content.get("state_dict", content) if isinstance(content, dict) else None
    if not isinstance(content, dict):
        raise SegError(f"{path} holds no state_dict")
    return {str(key).removeprefix("module."): value for key, value in content.items() if isinstance(value, Tensor)}


def _recognise_variant(tensors: dict[str, Tensor], path: Path) -> str:
    blocks = len({key.split(".")[1] for key in tensors if key.startswith("layer4.")})
    for name, depth in DEPTHS.items():
        if depth.blocks[3] == blocks and "stom.0.weight" in tensors:
            return name
    raise SegError(f"{path} is not a checkpoint of SANet-S, M or L; export other networks to ONNX and import that")


def _load_network(
    name: str, classes: int, tensors: dict[str, Tensor], path: Path, optional: tuple[str, ...]
) -> Network:
    network = create_network(name, classes).eval()
    class_layers = tuple(network.class_layers())
    for key, own in network.state_dict().items():
        stored = tensors.get(authors_name(key))
        if stored is None and (key.startswith(optional) or key.endswith("num_batches_tracked")):
            continue
        if stored is not None and key.startswith(class_layers):
            stored = stored[:classes]
        if stored is None or stored.shape != own.shape:
            raise SegError(f"{path} does not fit {name} with {classes} classes: see its {authors_name(key)}")
        own.copy_(stored)
    return network


def _predicts_camvid_ids(network: Network) -> bool:
    """The authors' networks have 19 outputs on any data, so we look at the ids that they give a drawn road and sky."""
    rgb, truth = draw_street(Size(480, 360))
    with torch.no_grad():
        predicted = network(torch.from_numpy(Normalisation().batch(rgb)))[0].argmax(0).numpy()
    cells = truth[4::8, 4::8]
    return all(
        (predicted[cells == CAMVID.names.index(name)] == _CAMVID_ORDER.index(name)).mean() > 0.3
        for name in ("road", "sky")
    )


def _recognise_classes(name: str, tensors: dict[str, Tensor], path: Path) -> LabelSet:
    outputs = len(tensors.get("final_layer.conv2.weight", ()))
    loss_weight_counts = {len(value) for key, value in tensors.items() if "loss" in key and value.ndim == 1}
    if 11 in (outputs, *loss_weight_counts) or "camvid" in path.name.lower():
        return AUTHORS_CAMVID
    if outputs != len(CITYSCAPES.names):
        raise SegError(
            f"{path} has {outputs} outputs, which is neither Cityscapes nor CamVid; name them with --classes"
        )
    return (
        AUTHORS_CAMVID
        if _predicts_camvid_ids(_load_network(name, outputs, tensors, path, TRAINING_ONLY))
        else CITYSCAPES
    )


def import_checkpoint(
    path: Path, folder: Path, label_set: LabelSet | None, size: Size | None, assume: Callable[[str], None]
) -> Model | None:
    """An ImageNet checkpoint gives no model, only weights that a recipe can start from."""
    tensors = _read_tensors(path)
    is_segmentation = any(key.startswith("model.") for key in tensors) or label_set is not None
    tensors = {key.removeprefix("model."): value for key, value in tensors.items()}
    name = _recognise_variant(tensors, path)
    if not is_segmentation:
        encoder = {key: value for key, value in tensors.items() if not key.startswith(("final_layer.", "seghead_"))}
        optional = ("context.", "attention.", "squeeze.", "head.", *TRAINING_ONLY)
        save_weights(_load_network(name, len(CITYSCAPES.names), encoder, path, optional), folder / WEIGHTS_FILE)
        return None
    if label_set is None:
        label_set = _recognise_classes(name, tensors, path)
        data_set = "Cityscapes" if label_set is CITYSCAPES else "CamVid"
        assume(f"it was trained on {data_set}; otherwise give --classes")
    elif label_set is CAMVID:
        label_set = AUTHORS_CAMVID
    if size is None:
        size = CAMVID_SIZE if label_set is AUTHORS_CAMVID else CITYSCAPES_SIZE
        assume(f"it was trained at {size}; otherwise give --size")
    info = ModelInfo(
        network=name,
        classes=classes_of(label_set),
        input_size=size,
        align_corners=True,
        description="Imported from a checkpoint in the SANet authors' format.",
        provenance={"imported_from": path.name},
    )
    model = Model(folder, info)
    save_weights(_load_network(name, len(label_set.names), tensors, path, TRAINING_ONLY), model.weights_path)
    finish_model_folder(model)
    return model
