"""The YAML recipe that describes a training run."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, FiniteFloat, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from seg_core.media.size_field import SizeField
from seg_core.model.folder import FOREIGN_NETWORK, INFO_FILE, Model, load_model, model_folder
from seg_core.networks.registry import network_options
from seg_core.support.errors import SegError
from seg_core.support.settings import Settings, parse_yaml, read_yaml, validate
from seg_core.training.augmenting.transforms import Augmentation, Share


class NetworkChoice(Settings):
    name: str = "sanet-s"
    options: dict[str, Any] = {}
    pretrained: bool | str = False


class DatasetEntry(Settings):
    layout: str = "auto"
    root: str = "."
    classes: str | None = None
    train: str | None = "train"
    val: str | None = "val"
    share: PositiveFloat | None = None
    map: dict[str, str] = {}
    road_paint: bool = False


class FootageEntry(Settings):
    source: str
    topic: str | None = None
    share: float = Field(default=0.2, gt=0, lt=1)
    frames: PositiveInt = 200
    varied: bool = False
    hold_out: bool = False
    rotate: int = 0
    crop: str | list[int] | None = None
    mask: str | None = None
    boxes: str | None = None
    box_classes: dict[str, str] = {}
    hints: str | None = None
    hint_classes: list[str] = []
    road_paint: bool = False

    @property
    def is_annotated(self) -> bool:
        return bool(self.boxes or self.hints)

    @model_validator(mode="before")
    @classmethod
    def _without_box_fill(cls, values: Any) -> Any:
        """Stored checkpoints and recipes may have this key, which outlines have made needless."""
        return {key: values[key] for key in values if key != "box_fill"} if isinstance(values, dict) else values

    @model_validator(mode="after")
    def _names_its_hints(self) -> FootageEntry:
        if bool(self.hints) != bool(self.hint_classes):
            raise ValueError("hints and hint_classes go together: the masks' folder, and the classes of their ids")
        return self

    @model_validator(mode="after")
    def _annotates_whole_frames(self) -> FootageEntry:
        if self.is_annotated and (self.rotate or self.crop):
            raise ValueError("boxes and hints are for whole, upright frames, and do not go with rotate or crop")
        return self


class TeacherChoice(Settings):
    """Without a `model`, the run trains a teacher of its own."""

    model: str | None = None
    input_size: SizeField | None = None
    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    patches: int = Field(default=1600, ge=1, le=16384)
    examples: PositiveInt = 120
    confidence: Share = 0.6
    steps: PositiveInt = 400
    second_round: NonNegativeInt = 0


class GuideChoice(Settings):
    model: str
    classes: list[str] = Field(min_length=1)
    confidence: Share = 0.8


class RehearsalSettings(Settings):
    images: PositiveInt = 32
    weight: PositiveFloat = 1


class Loss(Settings):
    ohem: bool = False
    ohem_threshold: Share = 0.9
    ohem_min_pixels: PositiveInt = 131_072
    auxiliary: NonNegativeFloat = 0.4
    boundary: NonNegativeFloat = 0
    boundary_pixels: NonNegativeFloat = 0
    overlap: NonNegativeFloat = 0
    class_weights: bool | dict[str, PositiveFloat] = False
    small_objects: Share = 0
    stride: PositiveInt = 1


class Optimiser(Settings):
    name: Literal["muon", "adamw", "sgd"] = "muon"
    learning_rate: PositiveFloat = 4e-3
    encoder_learning_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat = 0.05
    momentum: float = Field(default=0.9, ge=0, lt=1)
    nesterov: bool = False
    schedule: Literal["poly", "step"] = "poly"
    power: PositiveFloat = 0.9
    hold: float = Field(default=0, ge=0, lt=1)
    step_share: float = Field(default=0.3, gt=0, le=1)
    warmup_steps: NonNegativeInt = 0


class Machine(Settings):
    """How the run is carried out, which may change when it resumes."""

    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    devices: PositiveInt = 1
    nodes: PositiveInt = 1
    precision: Literal["auto", "32", "bf16-mixed", "16-mixed", 32] = "auto"
    workers: NonNegativeInt | None = None
    checkpoint_every: PositiveInt = 200
    validate_every: PositiveInt = 1000


class ExportSettings(Settings):
    int8: bool = True
    half_weights: bool = False
    scenes: bool = True
    class_bias: dict[str, FiniteFloat] = {}


class Terms(Settings):
    of: str
    terms: str
    non_commercial: bool = False


class Recipe(Settings):
    task: Literal["segmentation", "pretraining"] = "segmentation"
    description: str = ""
    terms: list[Terms] = []
    network: NetworkChoice = NetworkChoice()
    start_from: str | None = None
    freeze_batch_norm: bool = False
    freeze_layers: list[str] = []
    keep_of_start: float = Field(default=0, ge=0, lt=1)
    classes: str | None = None
    data: list[DatasetEntry] = [DatasetEntry()]
    unlabelled: list[FootageEntry] = []
    teacher: TeacherChoice | None = TeacherChoice()
    guide: GuideChoice | None = None
    rehearsal: RehearsalSettings | None = None
    input_size: SizeField | None = None
    augment: Augmentation = Augmentation()
    loss: Loss = Loss()
    optimiser: Optimiser = Optimiser()
    batch_size: int = Field(default=8, ge=2)
    steps: PositiveInt | None = None
    epochs: PositiveInt | None = None
    seed: NonNegativeInt = 0
    machine: Machine = Machine()
    export: ExportSettings = ExportSettings()

    @model_validator(mode="after")
    def _is_consistent(self) -> Recipe:
        if self.steps is None and self.epochs is None:
            raise ValueError("give the run's length as steps or epochs")
        if self.batch_size % (self.machine.devices * self.machine.nodes):
            raise ValueError("batch_size is shared between all devices, so it must be a multiple of their number")
        if not any(source.train for source in self.data):
            self._check_without_masks()
        if self.teacher is None and not all(source.is_annotated for source in self.unlabelled):
            raise ValueError("without a teacher, every unlabelled source needs boxes or hints")
        if len({source.share is None for source in self.data if source.train}) > 1:
            raise ValueError("give a share to every data set that is trained on, or to none")
        if sum(source.share for source in self.unlabelled) >= 1:
            raise ValueError("the shares of unlabelled sources must add up to less than 1")
        if self.unlabelled and self.task == "pretraining":
            raise ValueError("pretraining takes no unlabelled sources")
        if self.rehearsal and not self.start_from:
            raise ValueError("rehearsal keeps what start_from knows, so it needs start_from")
        if self.loss.boundary_pixels and not self.loss.boundary:
            raise ValueError("loss.boundary_pixels needs loss.boundary, which trains the head that picks them")
        return self

    def _check_without_masks(self) -> None:
        if not self.unlabelled:
            raise ValueError("no data set has a train split")
        if not self.classes:
            raise ValueError("with no data set to train on, the recipe must give the classes")
        if self.teacher and not self.teacher.model and self.classes != self.start_from:
            raise ValueError("with no data set to train a teacher on, give teacher.model, or teacher: null")

    def starting_model(self) -> Model | None:
        """None also where `start_from` holds only pre-trained weights."""
        if self.start_from and (model_folder(self.start_from) / INFO_FILE).exists():
            return load_model(self.start_from)
        return None

    def total_steps(self, frames: int) -> int:
        return self.steps or max((self.epochs or 0) * frames // self.batch_size, 1)


def _override(values: dict[str, Any], assignment: str) -> None:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise SegError(f"'{assignment}' is not an override; write KEY=VALUE, such as optimiser.learning_rate=1e-3")
    *parents, last = key.split(".")
    place: Any = values
    try:
        for part in parents:
            place = place[int(part)] if isinstance(place, list) else place.setdefault(part, {})
        place[int(last) if isinstance(place, list) else last] = parse_yaml(text, key)
    except (ValueError, IndexError, TypeError, AttributeError):
        raise SegError(f"the recipe has no '{key}' to override") from None
    if key == "epochs":
        values["steps"] = None


def _with_network_of_start(recipe: Recipe) -> Recipe:
    """A recipe that names no network takes that of the model which it starts from."""
    start = None if "name" in recipe.network.model_fields_set else recipe.starting_model()
    if start is None:
        return recipe
    info = start.info
    if info.network == FOREIGN_NETWORK:
        raise SegError(f"start_from: {start.folder} runs from ONNX, and has no weights to train")
    # Also keeps a folder from naming a module that training would import.
    network_options(info.network, info.options)
    network = NetworkChoice(name=info.network, options={**info.options, **recipe.network.options})
    return recipe.model_copy(update={"network": network})


def load_recipe(path: Path, overrides: Sequence[str] = ()) -> Recipe:
    values = read_yaml(path)
    if not isinstance(values, dict):
        raise SegError(f"{path} is not a recipe: it should hold keys such as network, data and steps")
    values.setdefault("data", [{}])
    return recipe_of(values, path, overrides)


def recipe_of(values: dict[str, Any], path: Path, overrides: Sequence[str] = ()) -> Recipe:
    keys = [assignment.partition("=")[0] for assignment in overrides]
    for assignment, key in zip(overrides, keys, strict=True):
        if keys.count(key) > 1:
            raise SegError(f"{key} is overridden twice; give it once")
        _override(values, assignment)
    return _with_network_of_start(validate(Recipe, values, path))
