"""The stream of training crops. Crop number n depends only on n and the seed, so a resumed run sees the same data."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import cv2
import numpy as np

from seg_core.datasets.frames import READING_THREADS
from seg_core.media.sizes import Size, size_of
from seg_core.model.class_tree import ClassTree
from seg_core.support.errors import SegError
from seg_core.support.progress import progress
from seg_core.training.augmenting.scene_changes import SceneChanges
from seg_core.training.augmenting.transforms import Augmentation, random_camera, random_crop
from seg_core.training.targets import CODE, Codes
from seg_core.training.training_frames import Example, TrainingFrames

# Decoding takes longer than cropping, so data that fits in a quarter of the memory stays there, at six bytes a pixel.
MOST_PIXELS_KEPT = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // (4 * 6)


@lru_cache(maxsize=16)
def shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, count]).permutation(count)


class Crops:
    def __init__(
        self,
        sets: Sequence[TrainingFrames],
        shares: Sequence[float],
        classes: ClassTree,
        codes: Codes,
        settings: Augmentation,
        input_size: Size | None,
        seed: int,
    ) -> None:
        """With an `input_size`, scale 1 is that pixel count; without, it is each frame's own."""
        self.sets, self.settings, self.input_size, self.seed = sets, settings, input_size, seed
        self.classes = classes
        self.shares = np.array(shares) / sum(shares)
        try:
            self.pasted = classes.ids(settings.paste_classes)
        except SegError as error:
            raise SegError(f"augment.paste_classes: {error}") from None
        self._scene_changes = SceneChanges(settings, classes, codes)
        self._counted_as = codes.counted_as
        keep = sum(len(frames) * size_of(frames[0][0]).pixels for frames in sets) <= MOST_PIXELS_KEPT
        self._frames: list[Sequence[Example] | TrainingFrames] = []
        self.counts = [self._read_all(frames, keep)[:, : len(classes.names)] for frames in sets]
        total = np.vstack(self.counts).sum(0)
        if np.count_nonzero(total) < 2:
            raise SegError("the training masks hold fewer than two classes; 255 means unlabelled unless a class has it")
        self.frequencies = total / total.sum()

    def _read_all(self, frames: TrainingFrames, keep: bool) -> np.ndarray:
        """Each frame's pixels of each class. It reads every file, and so finds a bad one early."""

        def read(index: int) -> tuple[Example | None, np.ndarray]:
            example = frames[index]
            return example if keep else None, np.bincount(self._classes(example[1]).ravel(), minlength=256)

        with ThreadPoolExecutor(READING_THREADS) as pool:
            found = progress(pool.map(read, range(len(frames))), "Checking frames", len(frames))
            examples, counts = zip(*found, strict=True)
        self._frames.append(examples if keep else frames)
        return np.array(counts)

    def _classes(self, targets: np.ndarray) -> np.ndarray:
        return cv2.LUT(cv2.extractChannel(targets, CODE), self._counted_as)

    def __getitem__(self, number: int) -> Example:
        distinct = self.settings.distinct_crops
        if distinct and number >= distinct:
            epoch, place = divmod(number, distinct)
            number = int(shuffled(distinct, self.seed, epoch)[place])
        rng = np.random.default_rng([self.seed, number])
        source = int(rng.choice(len(self.sets), p=self.shares))
        present = np.flatnonzero(self.counts[source].sum(0))
        if len(present) and rng.random() < self.settings.rare_crops:
            rarity = self.frequencies[present] ** -0.5
            image, targets = self._crop_of_class(source, rng.choice(present, p=rarity / rarity.sum()), rng)
        else:
            epoch, place = divmod(number, len(self.sets[source]))
            image, targets = self._crop(source, shuffled(len(self.sets[source]), self.seed, epoch)[place], rng)
        # From any set, or a class that one camera rarely sees would be learnt as a trait of the other cameras.
        donor = int(rng.choice(len(self.sets), p=self.shares))
        pastable = np.intersect1d(self.pasted, np.flatnonzero(self.counts[donor].sum(0)))
        if len(pastable) and rng.random() < self.settings.paste:
            other_image, other_targets = self._crop_of_class(donor, rng.choice(pastable), rng)
            objects = np.isin(self._classes(other_targets), pastable)
            image[objects], targets[objects] = other_image[objects], other_targets[objects]
        image = self._scene_changes.apply(image, targets, self._classes(targets), rng)
        return random_camera(image, self.settings, rng), targets

    def _crop_of_class(self, source: int, class_id: int, rng: np.random.Generator) -> Example:
        weights = np.sqrt(self.counts[source][:, class_id])
        return self._crop(source, rng.choice(len(weights), p=weights / weights.sum()), rng, class_id)

    def _crop(self, source: int, index: int, rng: np.random.Generator, around_class: int | None = None) -> Example:
        image, targets = self._frames[source][index]
        scale = math.sqrt(self.input_size.pixels / size_of(image).pixels) if self.input_size else 1.0
        around = None if around_class is None else self._classes(targets) == around_class
        return random_crop(image, targets, self.settings, scale, rng, around)

    def with_classes(self, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The first crops, with class ids in place of targets."""
        for number in range(count):
            image, targets = self[number]
            yield image, self._classes(targets)

    def whole_frames(self, count: int) -> Iterator[np.ndarray]:
        """Unchanged frames in the run's mix of data sets."""
        rng = np.random.default_rng(self.seed)
        for _ in range(count):
            frames = self.sets[rng.choice(len(self.sets), p=self.shares)]
            yield frames[int(rng.integers(len(frames)))][0]
