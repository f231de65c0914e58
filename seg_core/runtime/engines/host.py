"""The pixels before and after a network on the CPU, in OpenCV and NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from seg_core.media.sizes import size_of
from seg_core.model.label_sets import UNLABELLED
from seg_core.runtime.backends.interface import NOT_FINITE, Scorer
from seg_core.runtime.engines.job import FinishedImages, Job, Stopwatch
from seg_core.runtime.masks.confidence import confidence_of
from seg_core.runtime.masks.drawing import pictures_of
from seg_core.runtime.masks.upsample import upsampled_argmax
from seg_core.runtime.view import View
from seg_core.support.errors import SegError


def _in_camera(image: np.ndarray, view: View, hidden_value: int) -> np.ndarray:
    """From the view's window to the whole frame."""
    if view.shown is None:
        return image
    whole = np.full(view.shown.shape, hidden_value, np.uint8)
    cv2.copyTo(image, view.window.of(view.shown), view.window.of(whole))
    return whole


def draw_images(job: Job, upright_logits: np.ndarray) -> dict[str, np.ndarray]:
    view, request = job.view, job.request
    logits = np.rot90(upright_logits, view.rotate // 90)
    images = {}
    if request.needs_confidence:
        images["confidence"] = _in_camera(confidence_of(logits, view), view, 0)
    if request.needs_labels:
        labels = upsampled_argmax(logits, *view.samplings(size_of(logits)), job.classes.lookup)
        labels = images["labels"] = _in_camera(labels, view, UNLABELLED)
        if request.threshold:
            highest_unsure = request.least_confidence - 1
            labels |= cv2.threshold(images["confidence"], highest_unsure, UNLABELLED, cv2.THRESH_BINARY_INV)[1]
        images.update(pictures_of(job.rgb, labels, job.classes.palette, request.opacity, request.outputs))
    return {name: images[name] for name in request.outputs}


@dataclass
class ScoredFrame:
    """Drawn by the thread that collects it, while the network works on the next."""

    job: Job
    logits: np.ndarray
    stage_ms: dict[str, float]

    def finish(self) -> FinishedImages:
        watch = Stopwatch()
        images = draw_images(self.job, self.logits)
        watch.lap("masks")
        return FinishedImages(images, {**self.stage_ms, **watch.stage_ms}, self.logits)


def check_and_steady(job: Job, logits: np.ndarray, network_input: np.ndarray) -> np.ndarray:
    if not np.isfinite(logits).all():
        raise SegError(NOT_FINITE)
    return job.steady(logits, network_input) if job.steady else logits


def score_from_host(jobs: Sequence[Job], score: Callable[[list[np.ndarray]], list[np.ndarray]]) -> list[ScoredFrame]:
    watch = Stopwatch()
    inputs = [job.view.network_input(job.rgb) for job in jobs]
    watch.lap("resize")
    scores = score(inputs)
    watch.lap("network")
    scores = list(map(check_and_steady, jobs, scores, inputs))
    if any(job.steady for job in jobs):
        watch.lap("steady")
    return [ScoredFrame(job, logits, watch.stage_ms) for job, logits in zip(jobs, scores, strict=True)]


class HostEngine:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def prepare(self, view: View) -> None:
        self._scorer.prepare(view.input_size)

    def submit(self, jobs: Sequence[Job]) -> list[ScoredFrame]:
        return score_from_host(jobs, lambda inputs: list(map(self._scorer.logits, inputs)))
