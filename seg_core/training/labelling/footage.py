"""Turning a recipe's videos, bags and folders of images into model-labelled frames."""

from __future__ import annotations

import hashlib
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from seg_core.media.images import resize
from seg_core.media.opening import open_source
from seg_core.media.sizes import Size, fit_pixel_count, size_of
from seg_core.media.source import DamageError, Frame
from seg_core.model.folder import Model
from seg_core.support.errors import SegError
from seg_core.support.progress import progress
from seg_core.training.labelling.annotations import Annotations
from seg_core.training.labelling.outlines import Outlines
from seg_core.training.labelling.soft_targets import soft_targets
from seg_core.training.labelling.store import LABELLED_FOLDER, LabelledFolder
from seg_core.training.recipe import Recipe, UnlabelledSource
from seg_core.training.targets import hard_targets
from seg_core.training.teacher.teacher import SoftLabeller, Teacher

OUTLINES_FOLDER = "outlines"


def shrunk_for(recipe: Recipe, rgb: np.ndarray) -> np.ndarray:
    """No larger than training will ever want it."""
    if recipe.input_size is None:
        return rgb
    largest = Size(*(math.ceil(side * max(recipe.augment.scale)) for side in recipe.input_size))
    return resize(rgb, fit_pixel_count(size_of(rgb), largest)) if size_of(rgb).pixels > largest.pixels else rgb


def _evenly(numbers: list[int], most: int) -> list[int]:
    count = min(most, len(numbers))
    return [numbers[index * len(numbers) // count] for index in range(count)]


class Footage:
    """One of a recipe's unlabelled sources. Making it finds bad annotations before any long work."""

    def __init__(self, entry: UnlabelledSource, recipe: Recipe, data: Path, model: Model) -> None:
        self._path = data / entry.source
        self._source = open_source(self._path, entry.topic)
        self._recipe = recipe
        outlines = Outlines(recipe.machine, model.folder / LABELLED_FOLDER / OUTLINES_FOLDER)
        self._annotations = Annotations(entry, data, model.class_tree, outlines)
        hinted = []
        for number, frame in self._frames() if entry.is_annotated else ():
            self._annotations.check_lists(frame.name)
            if self._annotations.has_hint(frame.name):
                hinted.append(number)
        if entry.hints and not hinted:
            raise SegError(f"{data / entry.hints} has no PNG with the name of a frame of {self._path}")
        hinted = _evenly(hinted, entry.frames)
        others = sorted(set(range(self._source.length)).difference(hinted))
        self._chosen = {*hinted, *_evenly(others, entry.frames - len(hinted))}

    def _frames(self) -> Iterator[tuple[int, Frame]]:
        with suppress(DamageError):  # It stays in the source's findings.
            yield from enumerate(self._source.frames())

    def label(self, labeller: SoftLabeller | None, folder: LabelledFolder) -> None:
        """A damaged source is reported, and its good frames are used."""
        findings = self._source.findings
        wanted = {number for number in self._chosen if not folder.has(number)}
        frames = ((number, frame) for number, frame in self._frames() if number in wanted)
        for number, frame in progress(frames, f"Labelling {self._path.name}", len(wanted)):
            try:
                rgb = shrunk_for(self._recipe, frame.read())
            except SegError as error:
                findings.add_damage(str(error))
                continue
            folder.write(number, rgb, self._targets(frame.name, rgb, labeller), self._annotations.codes)
        if not any(map(folder.has, self._chosen)):
            raise SegError(f"no frame of {self._path} can be read: {findings.damage or 'it holds none'}")
        if findings.damage:
            print(f"Going on with the frames of {self._path} that can be read: {findings.damage}", file=sys.stderr)
        folder.finish(self._annotations.codes)

    def _targets(self, name: str, rgb: np.ndarray, labeller: SoftLabeller | None) -> np.ndarray:
        known = self._annotations.known(name, rgb)
        teacher = self._recipe.teacher
        if labeller is None or teacher is None:
            return hard_targets(known.codes)
        return soft_targets(labeller.probabilities(rgb), known, self._annotations.codes, teacher.confidence)


def labels_digest(recipe: Recipe, data: Path, model: Model, *more: object) -> str:
    """Differs with all that labels depend on, so that a changed recipe never finds old ones."""
    own_teachers_data = recipe.data if recipe.teacher and not recipe.teacher.model else None
    largest = (recipe.input_size, max(recipe.augment.scale))
    settings = (data.resolve(), model.class_tree, recipe.teacher, own_teachers_data, largest, more)
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:8]


def label_footage(
    recipe: Recipe, data: Path, model: Model, get_teacher: Callable[[], Teacher | None]
) -> list[LabelledFolder]:
    """The labels are kept in the run's folder, so a resumed run needs no teacher."""
    folders = []
    for entry in recipe.unlabelled:
        digest = labels_digest(recipe, data, model, entry.model_dump(exclude={"share", "road_paint"}))
        name = f"{Path(entry.source).stem[:40].lstrip('.')}-{digest}"
        folders.append(LabelledFolder(model.folder / LABELLED_FOLDER / name, model))
    if len({folder.path for folder in folders}) < len(folders):
        raise SegError("unlabelled: a source is listed twice")
    unfinished = [
        (Footage(entry, recipe, data, model), folder)
        for entry, folder in zip(recipe.unlabelled, folders, strict=True)
        if not folder.is_finished
    ]
    teacher = get_teacher() if unfinished else None
    for footage, folder in unfinished:
        footage.label(SoftLabeller(teacher, model.class_tree) if teacher else None, folder)
    return folders
