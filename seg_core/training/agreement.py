"""How well a model agrees with its teacher, on model-labelled frames that it was not trained on."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seg_core.evaluation.metrics import Scores, confusion_matrix
from seg_core.media.good_frames import spread_evenly
from seg_core.media.images import encode_image, resize
from seg_core.media.sizes import Size, fit_pixel_count, size_of
from seg_core.model.class_mapping import nearest_equivalent
from seg_core.model.class_tree import ClassTree
from seg_core.runtime.segmenter import Segmenter
from seg_core.support.atomic import write_atomically
from seg_core.training.training_frames import Example

# The IoU of a class with fewer of the teacher's pixels is mostly chance.
LEAST_PIXEL_SHARE = 0.001
PICTURES = 6
PICTURE_SIZE = Size(800, 450)


class Agreement(NamedTuple):
    """In percent. `iou` has the classes that the frames show enough of."""

    pixel_accuracy: float
    iou: dict[str, float]

    @property
    def miou(self) -> float:
        return float(np.mean(list(self.iou.values())))


def measure_agreement(segmenter: Segmenter, frames: Sequence[Example], classes: ClassTree) -> Agreement:
    """`frames` are images with the teacher's ids in `classes`. The model's own classes are matched by name."""
    count, own = len(classes.names), segmenter.model.class_tree
    lookup = np.full(256, count, np.uint8)
    for index, name in enumerate(own.names):
        if twin := nearest_equivalent(name, own, classes):
            lookup[index] = classes.names.index(twin)
    confusion = np.zeros((count, count + 1), np.int64)
    for rgb, labels in frames:
        confusion += confusion_matrix(labels, lookup[segmenter(rgb, "labels").labels], count + 1)[:count]
    scores = Scores(confusion)
    shown = np.flatnonzero(confusion.sum(1) > LEAST_PIXEL_SHARE * confusion.sum())
    return Agreement(scores.pixel_accuracy, {classes.names[index]: float(scores.iou[index]) for index in shown})


def write_side_by_side(segmenters: Sequence[Segmenter], frames: Sequence[Example], folder: Path) -> None:
    for number, (rgb, _) in enumerate(spread_evenly(frames, PICTURES)):
        size = fit_pixel_count(size_of(rgb), PICTURE_SIZE)
        overlays = [resize(segmenter(rgb, "overlay").overlay, size) for segmenter in segmenters]
        write_atomically(folder / f"{number}.jpg", encode_image(np.hstack(overlays), ".jpg"))
