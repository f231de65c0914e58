"""What an ONNX file says about itself, in its metadata or in Hugging Face's files beside it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seg_core.importing.preprocessing import NAMED_NORMALISATIONS, scaled_normalisation, stated_normalisation
from seg_core.media.sizes import Size, stated_size
from seg_core.model.class_file import label_set_of, names_in_order
from seg_core.model.label_sets import BACKGROUND, LABEL_SETS, LabelSet
from seg_core.model.normalisation import Normalisation
from seg_core.support.errors import SegError, first_line
from seg_core.support.settings import read_json

PREPROCESSOR_FILE = "preprocessor_config.json"
CONFIG_FILE = "config.json"


@contextmanager
def _understanding(origin: object, option: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Any value may stand where a number or a list should.
        raise SegError(f"cannot use {origin} ({first_line(error)}); give {option}") from None


def _label_set(names: object, origin: Path) -> LabelSet:
    listed = names_in_order(names, origin)
    label_set = label_set_of([BACKGROUND, *listed] if len(listed) == 1 else listed, origin)
    # A well-known set brings its well-known colours.
    return next((known for known in LABEL_SETS.values() if known.names == label_set.names), label_set)


@dataclass(frozen=True)
class Description:
    """Each fact is read only when it is asked for, so that an option can stand in for a faulty one."""

    path: Path
    metadata: Mapping[str, str]

    @property
    def is_ultralytics(self) -> bool:
        return self.metadata.get("author") == "Ultralytics" or {"task", "imgsz"} <= self.metadata.keys()

    def check_task(self) -> None:
        task = self.metadata.get("task", "semantic")
        if self.is_ultralytics and task != "semantic":
            raise SegError(
                f"{self.path} is an Ultralytics '{task}' model, which gives no mask of the whole image; "
                "export a semantic one, such as yolo26n-sem"
            )

    def label_set(self) -> LabelSet | None:
        if "names" in self.metadata:
            with _understanding(f"the names in {self.path}", "--classes"):
                return _label_set(ast.literal_eval(self.metadata["names"]), self.path)
        with _understanding(self._beside(CONFIG_FILE), "--classes"):
            names = self._config(CONFIG_FILE).get("id2label")
            return _label_set(names, self._beside(CONFIG_FILE)) if names else None

    def normalisation(self) -> Normalisation | None:
        for mean, std in (("mean", "std"), ("image_mean", "image_std")):
            if mean in self.metadata and std in self.metadata:
                with _understanding(f"the {mean} and {std} in {self.path}", "--normalise"):
                    return stated_normalisation(*(ast.literal_eval(self.metadata[key]) for key in (mean, std)))
        if self.is_ultralytics:
            return NAMED_NORMALISATIONS["unit"]
        with _understanding(self._beside(PREPROCESSOR_FILE), "--normalise"):
            config = self._config(PREPROCESSOR_FILE)
            white = 255 * config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 255
            # MobileViT's processor, which alone flips channels, has no normalising step.
            if not config.get("do_normalize", "do_flip_channel_order" not in config):
                return scaled_normalisation(0, 1, white)
            if "image_mean" in config and "image_std" in config:
                return scaled_normalisation(config["image_mean"], config["image_std"], white)
        return None

    def is_bgr(self) -> bool:
        with _understanding(self._beside(PREPROCESSOR_FILE), "the ONNX file a folder of its own"):
            return not self.is_ultralytics and bool(self._config(PREPROCESSOR_FILE).get("do_flip_channel_order"))

    def size(self) -> Size | None:
        if "imgsz" in self.metadata:
            with _understanding(f"the imgsz in {self.path}", "--size"):
                height, width = ast.literal_eval(self.metadata["imgsz"])
                return stated_size(width, height)
        with _understanding(self._beside(PREPROCESSOR_FILE), "--size"):
            config = self._config(PREPROCESSOR_FILE)
            size = config.get("crop_size" if config.get("do_center_crop") else "size")
            if isinstance(size, dict):
                size = (size["width"], size["height"]) if "width" in size else size["shortest_edge"]
            if isinstance(size, int):
                return stated_size(size, size)
            return stated_size(*size) if size else None

    def _beside(self, name: str) -> Path:
        """The Hub keeps ONNX files in onnx/, one folder below the rest."""
        beside = self.path.absolute().with_name(name)
        return beside.parent.parent / name if beside.parent.name == "onnx" and not beside.is_file() else beside

    def _config(self, name: str) -> dict[str, Any]:
        return read_json(self._beside(name)) if self._beside(name).is_file() else {}
