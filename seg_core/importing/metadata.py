"""What an ONNX file says about itself, in its metadata or in Hugging Face's files beside it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seg_core.importing.preprocessing import (
    NAMED_NORMALISATIONS,
    scale_is_unknown,
    scaled_normalisation,
    stated_normalisation,
)
from seg_core.media.sizes import Size, stated_size
from seg_core.model.class_file import label_set_of_names
from seg_core.model.label_sets import LABEL_SETS, LabelSet
from seg_core.model.normalisation import Normalisation
from seg_core.support.errors import SegError, first_line
from seg_core.support.settings import read_json

PREPROCESSOR_FILE = "preprocessor_config.json"
CONFIG_FILE = "config.json"


@contextmanager
def _reading(origin: object, option: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Any value may stand where a number or a list should.
        raise SegError(f"cannot use {origin} ({first_line(error)}); give {option}") from None


def _label_set(names: object, origin: Path) -> LabelSet:
    label_set = label_set_of_names(names, origin)
    # A well-known set brings its well-known colours.
    return next((known for known in LABEL_SETS.values() if known.names == label_set.names), label_set)


def _from_properties(mean_text: str, std_text: str, bgr: bool) -> Normalisation:
    mean, std = ast.literal_eval(mean_text), ast.literal_eval(std_text)
    if scale_is_unknown(mean, std):
        raise SegError("they may be for pixels in 0..1 or in 0..255")
    stated = stated_normalisation(mean, std)
    return Normalisation(stated.mean[::-1], stated.std[::-1]) if bgr else stated


@dataclass(frozen=True)
class OnnxMetadata:
    """Values are parsed lazily, so that a command-line option can replace a faulty one."""

    path: Path
    properties: Mapping[str, str]

    @property
    def is_ultralytics(self) -> bool:
        return self.properties.get("author") == "Ultralytics" or {"task", "imgsz"} <= self.properties.keys()

    def check_task(self) -> None:
        task = self.properties.get("task", "semantic")
        if self.is_ultralytics and task != "semantic":
            raise SegError(
                f"{self.path} is an Ultralytics '{task}' model, which gives no mask of the whole image; "
                "export a semantic one, such as yolo26n-sem"
            )

    def label_set(self) -> LabelSet | None:
        if "names" in self.properties:
            with _reading(f"the names in {self.path}", "--classes"):
                return _label_set(ast.literal_eval(self.properties["names"]), self.path)
        with _reading(self._beside(CONFIG_FILE), "--classes"):
            names = self._config(CONFIG_FILE).get("id2label")
            return _label_set(names, self._beside(CONFIG_FILE)) if names else None

    def normalisation(self, bgr: bool = False) -> Normalisation | None:
        """In RGB order. A file's own mean and std are in the order of the network's channels."""
        for mean, std in (("mean", "std"), ("image_mean", "image_std")):
            if mean in self.properties and std in self.properties:
                with _reading(f"the {mean} and {std} in {self.path}", "--normalise"):
                    return _from_properties(self.properties[mean], self.properties[std], bgr)
        if self.is_ultralytics:
            return NAMED_NORMALISATIONS["unit"]
        with _reading(self._beside(PREPROCESSOR_FILE), "--normalise"):
            config = self._config(PREPROCESSOR_FILE)
            rescale_factor = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
            white = 255 * rescale_factor
            # MobileViT's processor, which alone flips channels, has no normalising step.
            if not config.get("do_normalize", "do_flip_channel_order" not in config):
                return scaled_normalisation(0, 1, white)
            if "image_mean" in config and "image_std" in config:
                return scaled_normalisation(config["image_mean"], config["image_std"], white)
        return None

    def is_bgr(self) -> bool:
        with _reading(self._beside(PREPROCESSOR_FILE), "the ONNX file a folder of its own"):
            return not self.is_ultralytics and bool(self._config(PREPROCESSOR_FILE).get("do_flip_channel_order"))

    def size(self) -> Size | None:
        if "imgsz" in self.properties:
            with _reading(f"the imgsz in {self.path}", "--size"):
                height, width = ast.literal_eval(self.properties["imgsz"])
                return stated_size(width, height)
        with _reading(self._beside(PREPROCESSOR_FILE), "--size"):
            config = self._config(PREPROCESSOR_FILE)
            size = config.get("crop_size" if config.get("do_center_crop") else "size")
            if isinstance(size, dict):
                size = (size["width"], size["height"]) if "width" in size else size["shortest_edge"]
            if isinstance(size, int):
                return stated_size(size, size)
            return stated_size(*size) if size else None

    def _beside(self, name: str) -> Path:
        """Hugging Face repositories keep ONNX files in onnx/, one folder below their other files."""
        beside = self.path.absolute().with_name(name)
        return beside.parent.parent / name if beside.parent.name == "onnx" and not beside.is_file() else beside

    def _config(self, name: str) -> dict[str, Any]:
        return read_json(self._beside(name)) if self._beside(name).is_file() else {}
