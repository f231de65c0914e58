"""Scoring a model through the engine that is deployed, at the labels' resolution."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seg_core.datasets.frames import LabelledFrames
from seg_core.evaluation.metrics import Scores, confusion_matrix
from seg_core.media.images import write_image
from seg_core.media.sizes import checked_size, size_of
from seg_core.model.label_sets import CITYSCAPES, CITYSCAPES_LABEL_IDS
from seg_core.runtime.masks.upsample import upsampled_logits
from seg_core.runtime.segmenter import Segmenter
from seg_core.support.errors import SegError
from seg_core.support.progress import progress

PAPER_SCALES = (0.5, 0.75, 1.0, 1.25)


def predict_labels(segmenter: Segmenter, rgb: np.ndarray, scales: Sequence[float]) -> np.ndarray:
    """With `scales`, it sums the class probabilities at those multiples of the network's input size."""
    if not scales:
        return segmenter.stream(blind_check=False)(rgb, "labels").labels
    camera = size_of(rgb)
    multiple = segmenter.model.info.size_multiple
    total = np.zeros((), np.float32)
    for scale in scales:
        sides = (max(round(side * scale / multiple), 1) * multiple for side in segmenter.input_size_for(camera))
        size = checked_size(*sides)
        scores = upsampled_logits(segmenter.logits(rgb, size), camera, segmenter.model.info.align_corners)
        scores = np.exp(scores - scores.max(0))
        total = total + scores / scores.sum(0)
    return total.argmax(0).astype(np.uint8)


class Evaluation(NamedTuple):
    """`errors` is each frame's share of wrong pixels, and `frame_ms` the median time that labelling one took."""

    scores: Scores
    errors: list[float]
    frame_ms: float


def score(segmenter: Segmenter, frames: LabelledFrames, scales: Sequence[float] = ()) -> Evaluation:
    classes = len(segmenter.model.class_names)
    total = np.zeros((classes, classes + 1), np.int64)
    errors, seconds = [], []
    for index in progress(range(len(frames)), "Scoring"):
        rgb, truth = frames[index]
        began = time.perf_counter()
        labels = predict_labels(segmenter, rgb, scales)
        seconds.append(time.perf_counter() - began)
        # The extra column counts pixels that got no class, or one that the data lacks. They are wrong.
        predicted = np.minimum(frames.as_scored(labels), classes)
        confusion = confusion_matrix(truth, predicted, classes + 1)[:classes]
        total += confusion
        errors.append(float((confusion.sum() - confusion.trace()) / max(confusion.sum(), 1)))
    # The first frame also builds the engine.
    return Evaluation(Scores(total), errors, 1000 * float(np.median(seconds[1:] or seconds)))


def write_submission(segmenter: Segmenter, frames: LabelledFrames, scales: Sequence[float], folder: Path) -> None:
    """Label-id images named after the frames, as the Cityscapes server takes them."""
    if tuple(segmenter.model.class_names) != CITYSCAPES.names:
        raise SegError("a Cityscapes submission needs a model with Cityscapes' 19 classes")
    label_ids = np.zeros(256, np.uint8)  # A pixel of no class gets 0, which is Cityscapes' "unlabeled".
    label_ids[: len(CITYSCAPES_LABEL_IDS)] = CITYSCAPES_LABEL_IDS
    for index, (image_path, _) in enumerate(progress(frames.pairs, "Labelling")):
        labels = predict_labels(segmenter, frames[index][0], scales)
        write_image(folder / f"{image_path.stem}.png", label_ids[labels])
