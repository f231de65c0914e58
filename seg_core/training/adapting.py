"""Fitting a model to footage that has no labels: its teacher labels varied frames, and it is fine-tuned on them."""

from __future__ import annotations

import hashlib
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from seg_core.evaluation.picking import Candidate, choose, rate_frames, read_again, spread_frames
from seg_core.media.images import resize, write_image
from seg_core.media.opening import open_source
from seg_core.media.sizes import Size, fit_pixel_count, size_of
from seg_core.media.source import Source
from seg_core.model.class_mapping import twin_of
from seg_core.model.folder import FOREIGN_NETWORK, TEACHER_FILE, Model
from seg_core.model.label_sets import STREET
from seg_core.runtime.mounting import turned
from seg_core.runtime.segmenter import Segmenter
from seg_core.runtime.stream import Stream
from seg_core.support.atomic import atomic_path
from seg_core.support.errors import SegError
from seg_core.support.folder_lock import exclusive_use
from seg_core.support.progress import progress
from seg_core.support.shipped import recipe_folder
from seg_core.training.labelling.annotations import Known
from seg_core.training.labelling.footage import shrunk_for
from seg_core.training.labelling.soft_targets import soft_targets
from seg_core.training.labelling.store import LABELLED_FOLDER, LabelledFolder
from seg_core.training.recipe import DataSource, Machine, Recipe, TeacherChoice, load_recipe
from seg_core.training.run import is_resuming, train, train_teacher
from seg_core.training.targets import NO_TARGET, Codes, hard_targets
from seg_core.training.teacher.finding import LARGE_DECODER, load_teacher
from seg_core.training.teacher.own_recipe import own_teachers_recipe
from seg_core.training.teacher.teacher import SoftLabeller

FEWEST_FRAMES = 8
SURE = 0.9
TEACHER_SURE = 0.7
PICTURES_FOLDER = "before_and_after"
PICTURES = 6
PICTURE_SIZE = Size(800, 450)


@dataclass(frozen=True)
class Adaptation:
    source: Path
    topic: str | None
    model: Path | None
    mounting: dict[str, Any]
    frames: int
    steps: int

    def folder_name(self, model: Model) -> str:
        """Differs with all that the labels depend on, so that a run never resumes with other ones."""
        digest = hashlib.sha256(repr((self.source.resolve(), self.topic, self.mounting, self.frames)).encode())
        digest.update(model.weights_path.read_bytes())
        return f"footage-{digest.hexdigest()[:8]}"


class Seen(NamedTuple):
    """A frame, cropped and upright. `hidden` is true under the mounting's mask."""

    rgb: np.ndarray
    sure_labels: np.ndarray
    hidden: np.ndarray


def _recipe(adaptation: Adaptation, model: Model, labelled: str) -> Recipe:
    """That of fine-tuning, held back from learning its few frames by heart."""
    size = model.info.input_size
    crop = fit_pixel_count(Size(10, 7), Size(size.width * 2 // 3, size.height * 2 // 3), model.info.size_multiple)
    overrides = {
        "description": f"{model.info.network}, adapted to model-labelled frames.",
        "start_from": str(model.folder.resolve()) if adaptation.model else "lite",
        "data": [{"layout": "folder", "root": labelled, "train": "all", "val": None}],
        "input_size": str(size),
        "augment.crop": str(crop),
        "augment.scale": [0.6, 1.6],
        "augment.color": 0.5,
        "augment.rotation": 5,
        "augment.rare_crops": 0.5,
        "keep_of_start": 0.5,
        "loss.class_weights": False,
        "loss.small_objects": 0.5,
        "optimiser.learning_rate": 1e-3,
        "optimiser.encoder_learning_rate": 6e-4,
        "optimiser.warmup_steps": adaptation.steps // 20,
        "steps": adaptation.steps,
        "machine.checkpoint_every": 100,
    }
    if {"road", "obstacle"} <= set(model.class_names):
        # Few drives show any, and the model would forget them.
        overrides.update({"augment.obstacles": 0.25, "augment.covers": 0.03})
    assignments = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in overrides.items()]
    return load_recipe(recipe_folder() / "finetune.yaml", assignments)


def _varied_frames(source: Source, stream: Stream, count: int) -> list[Candidate]:
    frames, total = spread_frames(source, FEWEST_FRAMES)
    return choose(rate_frames(frames, total, stream), count, FEWEST_FRAMES)


def _as_the_network_sees(rgb: np.ndarray, stream: Stream, recipe: Recipe) -> Seen:
    view = stream.view_of(size_of(rgb))
    shown = np.full(rgb.shape[:2], 255, np.uint8) if view.shown is None else view.shown
    picture = shrunk_for(recipe, stream.mounting.upright(rgb))
    sure, shown = (
        cv2.resize(stream.mounting.upright(image), size_of(picture), interpolation=cv2.INTER_NEAREST_EXACT)
        for image in (stream(rgb, "labels", threshold=SURE).labels, shown)
    )
    return Seen(picture, sure, shown == 0)


def _known_teacher(model: Model) -> Path | None:
    """The model's own, or else `large` if that knows all of its classes."""
    if (model.folder / TEACHER_FILE).exists():
        return model.folder / TEACHER_FILE
    knows_all = all(twin_of(name, STREET.tree) for name in model.class_names)
    return LARGE_DECODER if knows_all else None


def _trained_teacher(seen: list[Seen], recipe: Recipe, model: Model, home: Path) -> Path:
    """On the pixels that the model is sure of."""
    file = home / TEACHER_FILE
    if not file.exists():
        sure = LabelledFolder(home / "sure", model)
        codes = Codes(len(model.class_names))
        for number, frame in enumerate(seen):
            sure.write(number, frame.rgb, hard_targets(frame.sure_labels), codes)
        sure.finish(codes)
        student = recipe.model_copy(update={"data": [DataSource(layout="folder", root="sure", train="all")]})
        train_teacher(own_teachers_recipe(student, TeacherChoice(), model.class_tree), home, file)
        shutil.rmtree(sure.path)
    return file


def _label(source: Source, stream: Stream, count: int, recipe: Recipe, model: Model, folder: LabelledFolder) -> None:
    # Before the frames are chosen, so that a failed download is the first thing to be seen.
    known = _known_teacher(model)
    teacher = known and load_teacher(known, model.class_tree, Machine())
    chosen = _varied_frames(source, stream, count)
    seen = [_as_the_network_sees(rgb, stream, recipe) for _, rgb in read_again(source, chosen)]
    teacher = teacher or load_teacher(
        _trained_teacher(seen, recipe, model, folder.path.parent), model.class_tree, Machine()
    )
    labeller = SoftLabeller(teacher, model.class_tree)
    codes = Codes(len(model.class_names))
    for number, frame in enumerate(progress(seen, "The teacher labels")):
        if not folder.has(number):
            targets = soft_targets(labeller.probabilities(frame.rgb), Known.nothing(frame.rgb), codes, TEACHER_SURE)
            targets[frame.hidden] = NO_TARGET
            folder.write(number, frame.rgb, targets, codes)
    folder.finish(codes)


def _write_pictures(source: Source, before: Stream, after: Stream, folder: Path) -> None:
    chosen = _varied_frames(source, before, PICTURES)
    with atomic_path(folder) as draft:
        for candidate, rgb in read_again(source, chosen):
            pair = [turned(stream(rgb, "overlay").overlay, stream.mounting.rotate) for stream in (before, after)]
            size = fit_pixel_count(size_of(pair[0]), PICTURE_SIZE)
            write_image(draft / f"{candidate.place:06d}.jpg", np.hstack([resize(picture, size) for picture in pair]))


def adapt(adaptation: Adaptation, out: Path) -> None:
    """Resumes where a killed run left off."""
    segmenter = Segmenter(adaptation.model)
    model = segmenter.model
    if model.info.network == FOREIGN_NETWORK:
        raise SegError(f"{model.folder} was imported from ONNX and has no weights to train; adapt another model")
    stream = segmenter.stream(**adaptation.mounting)
    source = open_source(adaptation.source, adaptation.topic)
    if source.length < FEWEST_FRAMES:
        raise SegError(f"{adaptation.source} has {source.length} frame(s), and adapting needs at least {FEWEST_FRAMES}")
    labelled = f"{LABELLED_FOLDER}/{adaptation.folder_name(model)}"
    recipe = _recipe(adaptation, model, labelled)
    with exclusive_use(out):
        is_resuming(recipe, out)  # Refuses a folder that is someone else's before the long work, not after it.
        folder = LabelledFolder(out / labelled, model)
        if not folder.is_finished:
            _label(source, stream, adaptation.frames, recipe, model, folder)
    if source.findings.damage:
        print(f"Going on with the frames that can be read: {source.findings.damage}", file=sys.stderr)
    train(recipe, out, out)
    _write_pictures(source, stream, Segmenter(out).stream(**adaptation.mounting), out / PICTURES_FOLDER)
