"""Labelled and model-labelled frames in one form, as training takes them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from seg_core.datasets.frames import LabelledFrames
from seg_core.model.class_mapping import map_classes
from seg_core.model.class_tree import ClassTree
from seg_core.support.errors import SegError
from seg_core.training.road_paint import mark_paint
from seg_core.training.targets import ClassSet, Codes, hard_targets

Example = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class TrainingFrames:
    """`read` gives a frame's RGB image and its targets. `frames` serves to count and describe them."""

    frames: LabelledFrames
    read: Callable[[int], Example]

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> Example:
        return self.read(index)


def training_frames(
    frames: LabelledFrames, classes: ClassTree, renames: dict[str, str], codes: Codes
) -> TrainingFrames:
    mapping = map_classes(frames.label_set.tree, classes, renames)
    lookup = codes.lookup([ClassSet.counted_as_first(members) for members in mapping.members])

    def read(index: int) -> Example:
        image, labels = frames[index]
        return image, hard_targets(lookup[labels])

    return TrainingFrames(replace(frames, mapping=mapping), read)


def with_road_paint(frames: TrainingFrames, classes: ClassTree, codes: Codes) -> TrainingFrames:
    if not {"road", "road_marking"} <= set(classes.names):
        raise SegError("road_paint needs the classes road and road_marking")
    road = classes.names.index("road")
    paint = classes.names.index("road_marking")

    def read(index: int) -> Example:
        image, targets = frames[index]
        mark_paint(image, targets, codes, road, paint)
        return image, targets

    return replace(frames, read=read)
