"""The model folder: model.json, weights, ready-made ONNX and the self-check's reference."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from seg_core.media.size_field import SizeField
from seg_core.media.sizes import Size, fit_pixel_count
from seg_core.model.class_tree import ClassTree
from seg_core.model.label_sets import LabelSet, ids_in_order
from seg_core.model.normalisation import IMAGENET_MEAN, IMAGENET_STD, Normalisation
from seg_core.support.atomic import write_atomically
from seg_core.support.errors import SegError, as_value_error
from seg_core.support.settings import Byte, Settings, read_json, validate

FORMAT_VERSION = 3
BUNDLED_MODEL = Path(__file__).parents[1] / "bundled"
LITE_NAMES = ("lite", "bundled")
LARGE = "large"
PRECISIONS = ("fp32", "fp16", "int8")
INFO_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
REFERENCE_FILE = "self_check.npz"
SCENE_FILE = "scenes.npz"
TEACHER_FILE = "teacher.safetensors"
FOREIGN_NETWORK = "onnx"
DEFAULT_SIZE_MULTIPLE = 8


class ModelClass(Settings):
    name: str = Field(min_length=1)
    color: tuple[Byte, Byte, Byte]
    parent: str | None = None


class ModelInfo(Settings):
    format_version: int = Field(default=FORMAT_VERSION, ge=1)
    network: str
    options: dict[str, Any] = {}
    classes: list[ModelClass] = Field(min_length=2, max_length=255)
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = IMAGENET_STD
    input_size: SizeField
    size_multiple: PositiveInt = DEFAULT_SIZE_MULTIPLE
    fixed_size: bool = False
    letterbox: bool = False
    align_corners: bool = False
    # The network has an extra last channel, which wins for pixels of no class.
    scores_unclaimed: bool = False
    description: str = ""
    provenance: dict[str, Any] = {}
    scores: dict[str, float] = {}

    @property
    def class_tree(self) -> ClassTree:
        parents = {entry.name: entry.parent for entry in self.classes if entry.parent}
        return ClassTree(tuple(entry.name for entry in self.classes), parents)

    @model_validator(mode="after")
    def _check_parents(self) -> ModelInfo:
        with as_value_error():
            _ = self.class_tree
        return self


def classes_of(label_set: LabelSet) -> list[ModelClass]:
    return [
        ModelClass(name=name, color=color, parent=label_set.parents.get(name))
        for name, color in zip(label_set.names, label_set.colors, strict=True)
    ]


@dataclass(frozen=True)
class Model:
    folder: Path
    info: ModelInfo

    @property
    def class_names(self) -> list[str]:
        return [entry.name for entry in self.info.classes]

    @cached_property
    def class_tree(self) -> ClassTree:
        return self.info.class_tree

    @property
    def label_set(self) -> LabelSet:
        """For masks that hold the model's own ids."""
        tree = self.class_tree
        colors = tuple(entry.color for entry in self.info.classes)
        return LabelSet(tree.names, colors, ids_in_order(len(colors)), parents=tree.parents)

    @property
    def score_names(self) -> list[str]:
        """One for each of the network's channels."""
        return [*self.class_names, "no class"] if self.info.scores_unclaimed else self.class_names

    @cached_property
    def palette(self) -> np.ndarray:
        """RGB for each of the 256 ids; black beyond the classes."""
        palette = np.zeros((256, 3), np.uint8)
        palette[: len(self.info.classes)] = [entry.color for entry in self.info.classes]
        return palette

    @property
    def weights_path(self) -> Path:
        return self.folder / WEIGHTS_FILE

    def onnx_path(self, precision: str) -> Path:
        return self.folder / f"{precision}.onnx"

    def own_files(self) -> list[Path]:
        names = (INFO_FILE, WEIGHTS_FILE, TEACHER_FILE, REFERENCE_FILE, SCENE_FILE)
        return [*(self.folder / name for name in names), *map(self.onnx_path, PRECISIONS)]

    def read_graph(self, precision: str) -> bytes:
        if not self.onnx_path(precision).is_file():
            raise SegError(f"{self.folder} has no {precision}.onnx; {self.how_to_make(precision)}")
        return self.onnx_path(precision).read_bytes()

    def how_to_make(self, precision: str) -> str:
        command = f"seg export {shlex.quote(str(self.folder))}"
        if precision == "int8":
            command += " --precision int8 --data FRAMES"
        if self.onnx_path(precision).exists():
            command += " --overwrite"
        return f"make it with: {command}"

    def input_size_for(self, camera: Size) -> Size:
        if self.info.fixed_size or camera == self.info.input_size:
            return self.aligned(self.info.input_size)
        return fit_pixel_count(camera, self.info.input_size, self.info.size_multiple)

    def aligned(self, size: Size) -> Size:
        """The nearest size whose sides are multiples of the network's stride."""
        multiple = self.info.size_multiple
        if multiple <= DEFAULT_SIZE_MULTIPLE or self.info.fixed_size:
            return size  # SANet and EDPNet lose nothing at other sizes.
        return Size(*(max(round(side / multiple), 1) * multiple for side in size))

    @property
    def normalisation(self) -> Normalisation:
        return Normalisation(self.info.mean, self.info.std)

    def save_info(self) -> None:
        info = self.info.model_copy(update={"format_version": FORMAT_VERSION})
        write_atomically(self.folder / INFO_FILE, info.model_dump_json(indent=2, exclude_none=True).encode() + b"\n")


def large_model_folder() -> Path:
    """Where `seg get large` puts it, unless told otherwise."""
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser() / "seg_ros" / LARGE


def model_folder(name_or_folder: str | Path | None) -> Path:
    """Resolves the names lite, bundled and large, unless a model folder of that name exists."""
    if not name_or_folder:
        return BUNDLED_MODEL
    folder = Path(name_or_folder).expanduser()
    if (folder / INFO_FILE).is_file():
        return folder
    if str(folder) in LITE_NAMES:
        return BUNDLED_MODEL
    if str(folder) != LARGE:
        return folder
    if not (large_model_folder() / INFO_FILE).is_file():
        raise SegError(f"the model large is not in {large_model_folder()} yet; make it with: seg get large")
    return large_model_folder()


def load_model(folder: str | Path | None = None) -> Model:
    """Opens a model folder, or one of our models by its name. The default is `lite`."""
    folder = model_folder(folder)
    path = folder / INFO_FILE
    if folder.is_file():
        raise SegError(f"{folder} is a file, and a model is a folder; `seg import` makes one from a checkpoint or ONNX")
    if not path.is_file():
        raise SegError(f"{folder} is not a model folder: it has no {INFO_FILE}")
    content = read_json(path)
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise SegError(f"{path} has no whole-number format_version")
    if version > FORMAT_VERSION:
        raise SegError(
            f"{folder} has model format {version}, newer than this release's {FORMAT_VERSION}; upgrade seg_ros"
        )
    return Model(folder, validate(ModelInfo, content, path))
