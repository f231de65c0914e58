"""Models that were scored on the same frames. The first is the one that the others are compared with."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seg_core.datasets.frames import LabelledFrames
from seg_core.evaluation.scoring import Evaluation, predict_labels
from seg_core.runtime.segmenter import Segmenter

WORST_FRAMES = 10


class ScoredModel(NamedTuple):
    """`frames` are mapped to this model's classes."""

    name: str
    segmenter: Segmenter
    frames: LabelledFrames
    scales: Sequence[float]
    evaluation: Evaluation

    @property
    def classes(self) -> dict[int, str]:
        """The model's classes that the data has too, by id."""
        scored_as = self.frames.as_scored(np.arange(256))
        data_names = self.frames.label_set.names
        model_names = enumerate(self.segmenter.model.class_names)
        return {index: name for index, name in model_names if scored_as[index] == index or name in data_names}

    @property
    def iou(self) -> dict[str, float | None]:
        """None for a class that is neither labelled nor predicted."""
        iou = self.evaluation.scores.iou.tolist()
        return {name: None if math.isnan(iou[index]) else iou[index] for index, name in self.classes.items()}

    @property
    def overall(self) -> dict[str, float]:
        scores = self.evaluation.scores
        return {"mIoU": scores.miou, "PA": scores.pixel_accuracy, "mPA": scores.mean_pixel_accuracy}

    def frame_with_prediction(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A frame's image, its labels, and the prediction as it was scored."""
        rgb, truth = self.frames[index]
        return rgb, truth, self.frames.as_scored(predict_labels(self.segmenter, rgb, self.scales))


def model_letter(index: int) -> str:
    """A model's name in a table or a file name."""
    return chr(ord("A") + index) if index < 26 else str(index + 1)


def worst_frames(errors: Sequence[float] | np.ndarray) -> list[int]:
    return np.argsort(np.negative(errors), kind="stable")[:WORST_FRAMES].tolist()


def worsened_frames(baseline: ScoredModel, model: ScoredModel) -> list[int]:
    """The frames whose share of wrong pixels grew most."""
    growth = np.subtract(model.evaluation.errors, baseline.evaluation.errors)
    return [index for index in worst_frames(growth) if growth[index] > 0]
