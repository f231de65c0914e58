"""Turning a recipe's videos, bags and folders of images into model-labelled frames."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from seg_core.evaluation.picking import CANDIDATES_PER_PICK, choose, rate_frames, spread_frames
from seg_core.media.good_frames import GoodFrames, spread_evenly
from seg_core.media.images import resize
from seg_core.media.sizes import Size, fit_pixel_count, size_of
from seg_core.model.folder import Model
from seg_core.runtime.mounting import Mounting
from seg_core.runtime.segmenter import Segmenter
from seg_core.support.errors import SegError
from seg_core.support.progress import progress
from seg_core.training.labelling.annotations import Annotations
from seg_core.training.labelling.outlines import Outlines
from seg_core.training.labelling.soft_targets import soft_targets
from seg_core.training.labelling.store import LABELLED_FOLDER, LabelledFolder
from seg_core.training.recipe import FootageEntry, Recipe
from seg_core.training.targets import NO_TARGET, hard_targets
from seg_core.training.teacher.teacher import SoftLabeller, Teacher

OUTLINES_FOLDER = "outlines"


def _shrunk_for(recipe: Recipe, rgb: np.ndarray) -> np.ndarray:
    """No larger than training will ever want it."""
    if recipe.input_size is None:
        return rgb
    largest = Size(*(math.ceil(side * max(recipe.augment.scale)) for side in recipe.input_size))
    return resize(rgb, fit_pixel_count(size_of(rgb), largest)) if size_of(rgb).pixels > largest.pixels else rgb


class Footage:
    """One of a recipe's unlabelled sources. Making it finds bad settings and annotations before any long work."""

    def __init__(self, entry: FootageEntry, recipe: Recipe, data: Path, model: Model) -> None:
        self._entry = entry
        self._recipe = recipe
        self._frames = GoodFrames(data / entry.source, entry.topic)
        self._mask = data / entry.mask if entry.mask else None
        self._mounting = Mounting.parse(entry.rotate, entry.crop, self._mask)
        outlines = Outlines(recipe.machine, model.folder / LABELLED_FOLDER / OUTLINES_FOLDER)
        self._annotations = Annotations(entry, data, model.class_tree, outlines)
        self._hinted = []
        for index, frame in enumerate(self._frames.source.frames()) if entry.is_annotated else ():
            self._annotations.check_listed(frame.name)
            if self._annotations.has_hint(frame.name):
                self._hinted.append(index)
        if entry.hints and not self._hinted:
            raise SegError(f"{data / entry.hints} has no PNG with the name of a frame of {self._frames.path}")

    def label(self, labeller: SoftLabeller | None, folder: LabelledFolder) -> None:
        """A damaged source is reported, and its good frames are used."""
        chosen = self._varied_frames() if self._entry.varied else self._even_frames()
        wanted = {index for index in chosen if not folder.has(index)}
        images = progress(self._frames.images(wanted), f"Labelling {self._frames.path.name}", len(wanted))
        for index, name, raw in images:
            rgb = _shrunk_for(self._recipe, self._mounting.upright(raw))
            targets = self._targets(name, rgb, labeller)
            if mask := self._mounting.mask:
                hidden = self._mounting.upright(mask.hidden_at(size_of(raw))).view(np.uint8)
                targets[cv2.resize(hidden, size_of(rgb), interpolation=cv2.INTER_NEAREST_EXACT) > 0] = NO_TARGET
            folder.write(index, rgb, targets, self._annotations.codes)
        self._frames.report(used=sum(map(folder.has, chosen)))
        folder.finish(self._annotations.codes)

    def _even_frames(self) -> list[int]:
        """Those with hints come first."""
        hinted = spread_evenly(self._hinted, self._entry.frames)
        others = sorted(set(range(self._frames.length)).difference(hinted))
        return hinted + spread_evenly(others, self._entry.frames - len(hinted))

    def _varied_frames(self) -> list[int]:
        """As `seg pick` chooses them: unlike each other, and hard for the starting model."""
        entry = self._entry
        start = self._recipe.starting_model()
        segmenter = Segmenter(start.folder if start else None)
        stream = segmenter.stream(rotate=entry.rotate, crop=entry.crop, mask=self._mask)
        # Two candidates for each frame are enough, since a teacher labels many more frames than a person would.
        picks = min(math.ceil(2 * entry.frames / CANDIDATES_PER_PICK), self._frames.length)
        candidates = rate_frames(*spread_frames(self._frames.source, picks), stream)
        return [chosen.place for chosen in choose(candidates, entry.frames, fewest=1)] if candidates else []

    def _targets(self, name: str, rgb: np.ndarray, labeller: SoftLabeller | None) -> np.ndarray:
        known = self._annotations.known(name, rgb)
        teacher = self._recipe.teacher
        if labeller is None or teacher is None:
            return hard_targets(known.codes)
        return soft_targets(labeller.probabilities(rgb), known, self._annotations.codes, teacher.confidence)


def labels_digest(recipe: Recipe, data: Path, model: Model, *more: object) -> str:
    """Differs with all that labels depend on, so that a changed recipe never finds old ones."""
    own_teacher_data = (recipe.data or recipe.start_from) if recipe.teacher and not recipe.teacher.model else None
    largest = (recipe.input_size, max(recipe.augment.scale))
    settings = (data.resolve(), model.class_tree, recipe.teacher, own_teacher_data, largest, more)
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:8]


def labelled_folders(recipe: Recipe, data: Path, model: Model) -> list[LabelledFolder]:
    """Where the frames of each unlabelled source go."""
    folders: list[LabelledFolder] = []
    for entry in recipe.unlabelled:
        digest = labels_digest(recipe, data, model, entry.model_dump(exclude={"share", "road_paint", "hold_out"}))
        name = f"{Path(entry.source).stem[:40].lstrip('.')}-{digest}"
        folder = LabelledFolder(model.folder / LABELLED_FOLDER / name, model, entry.hold_out)
        if any(folder.path == other.path for other in folders):
            raise SegError(f"the source {entry.source} is given twice")
        folders.append(folder)
    return folders


def label_footage(
    recipe: Recipe, data: Path, model: Model, get_teacher: Callable[[], Teacher | None]
) -> list[LabelledFolder]:
    """The labels are kept in the run's folder, so a resumed run needs no teacher."""
    folders = labelled_folders(recipe, data, model)
    unfinished = [
        (Footage(entry, recipe, data, model), folder)
        for entry, folder in zip(recipe.unlabelled, folders, strict=True)
        if not folder.is_finished
    ]
    teacher = get_teacher() if unfinished else None
    for footage, folder in unfinished:
        footage.label(SoftLabeller(teacher, model.class_tree) if teacher else None, folder)
    if any(entry.hold_out for entry in recipe.unlabelled) and not any(folder.held_out() for folder in folders):
        raise SegError("the footage has too few frames that differ from each other to hold any out; give more")
    return folders
