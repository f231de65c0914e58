"""Fitting a model to footage that has no labels: a recipe of model-labelled frames alone, and a check of its result."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from seg_core.media.good_frames import GoodFrames
from seg_core.media.sizes import Size, fit_pixel_count
from seg_core.model.class_mapping import equivalent_class
from seg_core.model.folder import FOREIGN_NETWORK, INFO_FILE, TEACHER_FILE, Model, load_model
from seg_core.model.label_sets import STREET
from seg_core.runtime.segmenter import Segmenter
from seg_core.support.errors import SegError
from seg_core.support.shipped import recipe_folder
from seg_core.training.agreement import Agreement, measure_agreement, write_side_by_side
from seg_core.training.checkpoints import CHECKPOINT_FILE, changed_keys
from seg_core.training.class_bias import inherited_class_bias
from seg_core.training.labelling.footage import labelled_folders
from seg_core.training.recipe import Recipe, load_recipe
from seg_core.training.run import train
from seg_core.training.teacher.loading import LARGE_DECODER, teacher_info, teacher_path
from seg_core.training.teacher.teacher import taught_label_set

FEWEST_FRAMES = 8
PICTURES_FOLDER = "before_and_after"
# The recipe's paths are absolute, so that a run resumes from any working directory.
DATA = Path("/")
# They change the recipe finetune, so that the model does not learn its few frames by heart.
OVERRIDES = {
    "rehearsal": {},
    "teacher.confidence": 0.7,
    "augment.scale": [0.7, 1.6],
    "augment.color": 0.3,
    "augment.rotation": 5,
    "augment.rare_crops": 0.5,
    "loss.class_weights": False,
    "loss.small_objects": 0.5,
    "optimiser.learning_rate": 1e-3,
    "optimiser.encoder_learning_rate": 6e-4,
    "optimiser.weight_decay": 0,
    "optimiser.momentum": 0.9,
    "batch_size": 4,
    "machine.checkpoint_every": 100,
}
KEEP_OF_START = 0.25
# Few drives show an obstacle, and the model would forget them.
DRAWN_OBSTACLES = {"augment.obstacles": 0.15, "augment.covers": 0.03}


@dataclass(frozen=True)
class Adaptation:
    sources: Sequence[Path]
    topic: str | None
    mounting: dict[str, Any]
    model: Path | None
    teacher: Path | None
    frames: int
    steps: int


class Outcome(NamedTuple):
    """Agreement with the teacher, on the frames that were held out."""

    frames: int
    before: Agreement
    after: Agreement

    @property
    def is_better(self) -> bool:
        return self.after.miou > self.before.miou


def _absolute(path: str | Path) -> str:
    return str(Path(path).expanduser().resolve())


def _default_teacher(model: Model) -> Path | None:
    """The model's own, or else `large` if that knows all of its classes. With None, the run trains one."""
    if (model.folder / TEACHER_FILE).exists():
        return model.folder / TEACHER_FILE
    knows_all = all(equivalent_class(name, STREET.tree) for name in model.class_names)
    return LARGE_DECODER if knows_all else None


def _teacher_overrides(named: Path | None, start: Model) -> dict[str, Any]:
    """A teacher that the user names gives the new model its classes."""
    teacher = teacher_path(str(named)) if named else _default_teacher(start)
    info = teacher_info(teacher) if named and teacher else None
    classes = taught_label_set(info).tree if info else start.class_tree
    names = classes.names
    return {
        "teacher.model": _absolute(teacher) if teacher else None,
        "classes": _absolute(teacher if teacher and info else start.folder),
        # A new class's weights would not fit features that are moved back.
        "keep_of_start": KEEP_OF_START if set(names) <= set(start.class_names) else 0,
        "export.class_bias": inherited_class_bias(start, classes),
        **(DRAWN_OBSTACLES if {"road", "obstacle"} <= set(names) else {}),
    }


def _unlabelled_sources(adaptation: Adaptation) -> list[dict[str, Any]]:
    longest = max(GoodFrames(source, adaptation.topic).length for source in adaptation.sources)
    if longest < FEWEST_FRAMES:
        raise SegError(f"adapting needs a source of at least {FEWEST_FRAMES} frames, and the longest has {longest}")
    count, mask = len(adaptation.sources), adaptation.mounting["mask"]
    common = {
        **adaptation.mounting,
        "mask": _absolute(mask) if mask else None,
        "topic": adaptation.topic,
        "frames": max(adaptation.frames // count, FEWEST_FRAMES),
        "share": 1 / (count + 1),
        "varied": True,
        "hold_out": True,
    }
    return [{"source": _absolute(source), **common} for source in adaptation.sources]


def adapting_recipe(adaptation: Adaptation, start: Model) -> Recipe:
    size = start.info.input_size
    crop = fit_pixel_count(Size(10, 7), Size(size.width * 2 // 3, size.height * 2 // 3), start.info.size_multiple)
    overrides = {
        **OVERRIDES,
        **_teacher_overrides(adaptation.teacher, start),
        "description": f"{start.info.network}, adapted to model-labelled frames.",
        "start_from": _absolute(start.folder),
        "data": [],
        "unlabelled": _unlabelled_sources(adaptation),
        "input_size": str(size),
        "augment.crop": str(crop),
        "optimiser.warmup_steps": adaptation.steps // 20,
        "steps": adaptation.steps,
    }
    assignments = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in overrides.items()]
    return load_recipe(recipe_folder() / "finetune.yaml", assignments)


def _compare(recipe: Recipe, start: Model, out: Path) -> Outcome:
    """Both models run as they would on a vehicle."""
    model = load_model(out)
    frames = [frame for folder in labelled_folders(recipe, DATA, model) for frame in folder.held_out()]
    segmenters = [Segmenter(start.folder), Segmenter(out)]
    write_side_by_side(segmenters, frames, out / PICTURES_FOLDER)
    before, after = (measure_agreement(segmenter, frames, model.class_tree) for segmenter in segmenters)
    return Outcome(len(frames), before, after)


def adapt(adaptation: Adaptation, out: Path) -> Outcome:
    """Resumes where a killed run left off."""
    start = load_model(adaptation.model)
    if start.info.network == FOREIGN_NETWORK:
        raise SegError(f"{start.folder} runs from ONNX and has no weights to train; it can be the --teacher")
    recipe = adapting_recipe(adaptation, start)
    checkpoint = out / CHECKPOINT_FILE
    is_trained = (out / INFO_FILE).exists() and checkpoint.exists() and not changed_keys(checkpoint, recipe)
    if not is_trained:
        train(recipe, DATA, out)
    outcome = _compare(recipe, start, out)
    # Last, since it marks the run as unfinished. It also holds the footage's paths.
    checkpoint.unlink()
    return outcome
