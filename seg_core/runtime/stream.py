"""One camera's settings and state, and the steps that each of its frames goes through."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from seg_core.media.sizes import Size, checked_size, size_of
from seg_core.model.folder import Model
from seg_core.model.label_sets import UNLABELLED
from seg_core.runtime.blindness import blindness, sample_of
from seg_core.runtime.camera_settings import CameraSettings
from seg_core.runtime.engines.job import Engine, FinishedImages, Job, PendingImages
from seg_core.runtime.masks.drawing import pictures_of
from seg_core.runtime.masks.groups import camera_classes
from seg_core.runtime.masks.legend import draw_legend
from seg_core.runtime.mounting import Mounting
from seg_core.runtime.request import OUTPUTS, Request, Result
from seg_core.runtime.scene import FamiliarScenes
from seg_core.runtime.steadying import Steadier
from seg_core.runtime.view import View
from seg_core.support.errors import SegError

DEFAULT_OUTPUTS = ("labels", "confidence", "overlay")
DEFAULT_FRAME_SECONDS = 1 / 30
FRAMES_BETWEEN_SCENE_CHECKS = 5


class LoadedModel(NamedTuple):
    """What the streams of one Segmenter share. `size` overrides the network's input size."""

    model: Model
    engine: Engine
    size: Size | None
    scenes: FamiliarScenes | None


class QueuedFrame(NamedTuple):
    """A frame that waits for the engine. `partial_result` has what is known of it without the network."""

    engine: Engine
    job: Job
    partial_result: Result
    legend: np.ndarray | None
    scenes: FamiliarScenes | None


@dataclass(frozen=True)
class FrameInFlight:
    """A frame that the engine is done with. Any thread may collect it, as long as the frame stays unchanged."""

    frame: QueuedFrame
    pending: PendingImages

    def result(self) -> Result:
        finished = self.pending.finish()
        legend, scenes = self.frame.legend, self.frame.scenes
        if legend is not None and "overlay" in finished.images:
            finished.images["overlay"][: len(legend)] = legend
        unfamiliar = None
        if scenes and finished.logits is not None:
            unfamiliar = scenes.is_unfamiliar(finished.logits)
        return replace(
            self.frame.partial_result, images=finished.images, stage_ms=finished.stage_ms, unfamiliar=unfamiliar
        )


@dataclass(frozen=True)
class _BlindFrame:
    """Skips the network, and leaves every pixel unlabelled."""

    job: Job

    def finish(self) -> FinishedImages:
        job, request = self.job, self.job.request
        labels = np.full((job.view.camera.height, job.view.camera.width), UNLABELLED, np.uint8)
        images = pictures_of(job.rgb, labels, job.classes.palette, request.opacity, request.outputs)
        images.update(labels=labels, confidence=np.zeros_like(labels))
        return FinishedImages({name: images[name] for name in request.outputs}, {})


def submit_together(frames: Sequence[QueuedFrame]) -> list[FrameInFlight]:
    """Submits several cameras' frames. On a GPU, those of one Segmenter and input size make one batch.

    Args:
        frames: What `Stream.queue` returned for each camera.
    """
    to_score = [frame for frame in frames if not frame.partial_result.blind]
    scored: deque[PendingImages] = deque()
    for engine, batch in groupby(to_score, lambda frame: frame.engine):
        scored.extend(engine.submit([frame.job for frame in batch]))
    return [
        FrameInFlight(frame, _BlindFrame(frame.job) if frame.partial_result.blind else scored.popleft())
        for frame in frames
    ]


class Stream:
    """Labels one camera's frames; `Segmenter.stream` makes it. `classes` describes the ids in its labels."""

    def __init__(self, loaded: LoadedModel, settings: CameraSettings) -> None:
        self.mounting = Mounting.parse(settings.rotate, settings.crop, settings.mask)
        self.classes, self.group_names, self._mask_tables = camera_classes(loaded.model, settings)
        self._loaded = loaded
        self._settings = settings
        # A crop moves the horizon, and the statistics are of whole frames.
        self._scenes = loaded.scenes if settings.blind_check and not self.mounting.crop else None
        self._steadier: Steadier | None = None
        self._frames = 0
        self._time = 0.0
        self._view: View | None = None
        self._legend: np.ndarray | None = None
        self._last_sample: np.ndarray | None = None

    def __call__(
        self,
        rgb: np.ndarray,
        outputs: str | Iterable[str] = DEFAULT_OUTPUTS,
        opacity: float = 0.5,
        threshold: float = 0.0,
        *,
        time: float | None = None,
    ) -> Result:
        """Labels one frame. The result's images have the frame's own size and orientation.

        Args:
            rgb: The frame, as uint8 shaped (height, width, 3).
            outputs: Which images to make, of "labels", "confidence", "color" and "overlay".
            opacity: How strongly the overlay shows the class colours, from 0 to 1.
            threshold: Pixels whose confidence is under this, from 0 to 1, get the id 255.
            time: The frame's stamp in seconds, for steady labels. Without it, frames are taken to come at 30 Hz.
        """
        return self.submit(rgb, outputs, opacity, threshold, time=time).result()

    def submit(
        self,
        rgb: np.ndarray,
        outputs: str | Iterable[str] = DEFAULT_OUTPUTS,
        opacity: float = 0.5,
        threshold: float = 0.0,
        reduction: int = 1,
        *,
        time: float | None = None,
    ) -> FrameInFlight:
        """Like a call, but returns once the network has run. Another thread may then draw, with `result()`.

        Args:
            reduction: `rgb` is this many times smaller than the camera's frame; `reduction_for` gives the most.
        """
        return submit_together([self.queue(rgb, outputs, opacity, threshold, reduction, time=time)])[0]

    def queue(
        self,
        rgb: np.ndarray,
        outputs: str | Iterable[str] = DEFAULT_OUTPUTS,
        opacity: float = 0.5,
        threshold: float = 0.0,
        reduction: int = 1,
        *,
        time: float | None = None,
    ) -> QueuedFrame:
        """Like `submit`, but leaves running the network to `submit_together`."""
        _check_frame(rgb)
        request = _checked_request(outputs, opacity, threshold)
        view = self.view_of(Size(*(side * reduction for side in size_of(rgb))))
        if reduction > (most := self.reduction_for(view.camera, request.outputs)):
            raise SegError(f"these outputs of a {view.camera} camera allow a reduction of {most}, not {reduction}")
        partial_result = self._check_picture(view.window.of(rgb))
        self._time = self._time + DEFAULT_FRAME_SECONDS if time is None else time
        scenes = None
        if partial_result.blind:
            self._steadier = None
        else:
            scenes = None if self._frames % FRAMES_BETWEEN_SCENE_CHECKS else self._scenes
            self._frames += 1
        job = Job(rgb, view, replace(request, wants_logits=bool(scenes)), self.classes)
        if self._settings.steady and not partial_result.blind:
            self._steadier = self._steadier or Steadier(self._loaded.model.class_tree)
            job = job._replace(steady=partial(self._steadier.steady, time=self._time))
        return QueuedFrame(self._loaded.engine, job, partial_result, self._legend, scenes)

    def reduction_for(self, camera: Size, outputs: Collection[str]) -> int:
        """By how much a frame may be shrunk as it is decoded. Only the overlay needs all of its pixels."""
        return 1 if "overlay" in outputs else self.view_of(camera).largest_reduction

    def prepare(self, camera: Size) -> None:
        """Builds and checks the engine for frames of this size now, rather than on the first one."""
        self._loaded.engine.prepare(self.view_of(camera))

    def view_of(self, camera: Size) -> View:
        """Refuses a size that the crop or the mask does not fit."""
        if self._view is None or self._view.camera != camera:
            self._view = View.of(self._loaded.model, checked_size(*camera), self.mounting, self._loaded.size)
            self._legend = draw_legend(self.classes, camera) if self._settings.legend else None
            self._steadier = None
        return self._view

    def _check_picture(self, rgb: np.ndarray) -> Result:
        """Whether the camera is blind or frozen, as a result without images."""
        result = Result({}, mask_tables=self._mask_tables)
        sample = sample_of(rgb) if self._settings.blind_check else None
        if sample is None:
            return result
        repeated = self._last_sample is not None and np.array_equal(sample, self._last_sample)
        self._last_sample = sample
        return replace(result, blind=blindness(sample), repeated=repeated)


def _check_frame(rgb: object) -> None:
    if not isinstance(rgb, np.ndarray):
        given = type(rgb).__name__
    elif rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        given = f"{rgb.dtype} shaped {rgb.shape}"
    else:
        return
    raise SegError(f"a frame must be a uint8 RGB array shaped (height, width, 3), and this is {given}")


def _checked_request(outputs: str | Iterable[str], opacity: float, threshold: float) -> Request:
    wanted = frozenset([outputs] if isinstance(outputs, str) else outputs)
    if unknown := wanted.difference(OUTPUTS):
        raise SegError(f"unknown output '{min(unknown)}'; choose from {', '.join(OUTPUTS)}")
    if not (0 <= opacity <= 1 and 0 <= threshold <= 1):
        raise SegError("opacity and threshold must be from 0 to 1")
    return Request(wanted, opacity, threshold)
