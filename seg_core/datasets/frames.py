"""Labelled frames, read from disk one at a time."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from seg_core.datasets.formats.labelme import read_image
from seg_core.datasets.mask_readers import IdReader, MaskReader
from seg_core.datasets.opening import open_labels
from seg_core.datasets.pairing import Pair
from seg_core.datasets.shapes import Painter
from seg_core.datasets.splits import Splits, frames_of, is_held_out, standard_split_name
from seg_core.media.sizes import Size, size_of
from seg_core.model.class_file import load_label_set
from seg_core.model.class_mapping import ClassMapping, map_classes
from seg_core.model.class_tree import ClassTree
from seg_core.model.drawn_street import draw_street
from seg_core.model.label_sets import CAMVID, STREET, UNLABELLED, LabelSet
from seg_core.support.errors import SegError
from seg_core.support.progress import progress

DRAWN_FRAMES = 64
READING_THREADS = 8


@dataclass(frozen=True)
class LabelledFrames:
    """Without a `reader`, the masks hold the label set's ids. A `mapping` converts those to a model's ids."""

    pairs: list[Pair]
    label_set: LabelSet
    reader: MaskReader | Painter | None = None
    origin: str = ""
    mapping: ClassMapping | None = None

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """An RGB image and its class ids."""
        image, labels = self._read(*self.pairs[index])
        return image, self.mapping.lookup[labels] if self.mapping else labels

    def mapped_to(self, classes: ClassTree, renames: Mapping[str, str]) -> LabelledFrames:
        return replace(self, mapping=map_classes(self.label_set.tree, classes, renames))

    def as_scored(self, predicted: np.ndarray) -> np.ndarray:
        """Merges a model's classes as far as these frames' labels do. A class that they lack becomes 255."""
        return self.mapping.scored_as[predicted] if self.mapping else predicted

    def count_pixels(self) -> np.ndarray:
        """A histogram of the 256 ids for each frame. It reads every file, and so finds a bad one early."""

        def count(index: int) -> np.ndarray:
            return np.bincount(self[index][1].ravel(), minlength=256)

        with ThreadPoolExecutor(READING_THREADS) as pool:
            return np.array(list(progress(pool.map(count, range(len(self))), "Checking frames", len(self))))

    def summary(self, pixel_counts: np.ndarray) -> str:
        """Two lines: how the data set was read, and each class's share. It takes one histogram, or one a frame."""
        counts = np.atleast_2d(pixel_counts).sum(0)
        shares = 100 * counts / max(counts.sum(), 1)
        names = dict(enumerate(self.mapping.model.names if self.mapping else self.label_set.names))
        if len(counts) > UNLABELLED and counts[UNLABELLED]:
            names[UNLABELLED] = "unlabelled"
        parts = [f"{name} {shares[index]:.3g}%" for index, name in names.items() if counts[index]]
        absent = [name for index, name in names.items() if not counts[index]]
        frames = f"{len(self)} frame{'' if len(self) == 1 else 's'} {self.origin}".rstrip()
        lacking = f"; no {', '.join(absent)}" if absent else ""
        return f"{frames}\n  {', '.join(parts)}{lacking}"

    def _read(self, image_path: Path, labels_path: Path) -> tuple[np.ndarray, np.ndarray]:
        image = read_image(image_path)
        if isinstance(self.reader, Painter):
            return image, self.reader.paint(image_path, labels_path, size_of(image))
        labels = (self.reader or IdReader(self.label_set)).read(labels_path)
        if size_of(image) != size_of(labels):
            raise SegError(f"{image_path} is {size_of(image)} but its mask {labels_path} is {size_of(labels)}")
        return image, labels


class DrawnStreets(LabelledFrames):
    def _read(self, image_path: Path, labels_path: Path) -> tuple[np.ndarray, np.ndarray]:
        seed = int(image_path.name)
        return draw_street(Size(480, 360), seconds=seed * 0.37, seed=seed)


def _drawn_streets(split: str, label_set: LabelSet) -> DrawnStreets:
    # Street 0 is the demo's, and stays unseen.
    first, count = (1, DRAWN_FRAMES) if split == "train" else (1 + DRAWN_FRAMES, DRAWN_FRAMES // 8)
    pairs = [(Path(str(seed)), Path(str(seed))) for seed in range(first, first + count)]
    return DrawnStreets(pairs, label_set, origin="of drawn streets")


def _frames(root: Path, splits: Splits, split: str) -> list[Pair]:
    pairs = [pair for part in split.split("+") for pair in frames_of(splits, part)]
    if pairs:
        return pairs
    if is_held_out(splits, split) and frames_of(splits, "val"):
        raise SegError(f"{root} has too few frames to hold one out and train on the rest; label more")
    raise SegError(f"{root} has no frames in its '{split}' split")


def _split_in_words(splits: Splits, split: str) -> str:
    if not is_held_out(splits, split):
        return split
    part = "the last fifth" if standard_split_name(split) == "val" else "all but the last fifth"
    return f"{split} ({part})"


def open_dataset(root: Path, split: str, layout: str = "auto", classes: str | Path | None = None) -> LabelledFrames:
    """`split` may join several with '+'. `classes` replaces those that the data set names."""
    if layout == "drawn":
        return _drawn_streets(split, STREET if classes == "street" else CAMVID)
    if root.is_file():
        raise SegError(f"{root} is a file; give the data set's folder, unpacked")
    if not root.is_dir():
        raise SegError(f"{root}: no such data folder")
    labels = open_labels(root, layout, load_label_set(classes) if classes else None)
    origin = f"in {_split_in_words(labels.splits, split)} of {root}: {labels.description}"
    return LabelledFrames(_frames(root, labels.splits, split), labels.label_set, labels.reader, origin)
