"""One camera's settings and state."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from seg_core.media.sizes import Size, checked_size, size_of
from seg_core.model.folder import Model
from seg_core.model.label_sets import UNLABELLED
from seg_core.runtime.backends.engine import Finished, Work
from seg_core.runtime.blindness import blindness, sample_of
from seg_core.runtime.engines import Engines
from seg_core.runtime.masks.drawing import pictures_of
from seg_core.runtime.masks.groups import mask_table, parse_groups
from seg_core.runtime.masks.legend import draw_legend
from seg_core.runtime.mounting import Mounting
from seg_core.runtime.request import OUTPUTS, Request, Result
from seg_core.runtime.scene import FamiliarScenes
from seg_core.runtime.view import View
from seg_core.support.errors import SegError

USUAL_OUTPUTS = ("labels", "confidence", "overlay")
FRAMES_BETWEEN_SCENE_CHECKS = 5


@dataclass(frozen=True)
class FrameInFlight:
    """A frame that the engine is done with. Any thread may collect it, as long as the frame stays unchanged."""

    work: Work
    known: Result
    legend: np.ndarray | None
    scenes: FamiliarScenes | None = None

    def result(self) -> Result:
        finished = self.work.finish()
        if self.legend is not None and "overlay" in finished.images:
            finished.images["overlay"][: len(self.legend)] = self.legend
        unfamiliar = None
        if self.scenes and finished.logits is not None:
            unfamiliar = self.scenes.is_unfamiliar(finished.logits)
        return replace(self.known, images=finished.images, stage_ms=finished.stage_ms, unfamiliar=unfamiliar)


@dataclass(frozen=True)
class _NothingSeen:
    rgb: np.ndarray
    camera: Size
    request: Request
    palette: np.ndarray

    def finish(self) -> Finished:
        labels = np.full((self.camera.height, self.camera.width), UNLABELLED, np.uint8)
        images = pictures_of(self.rgb, labels, self.palette, self.request.opacity, self.request.outputs)
        images.update(labels=labels, confidence=np.zeros_like(labels))
        return Finished({name: images[name] for name in self.request.outputs}, {})


class Stream:
    def __init__(
        self,
        model: Model,
        engines: Engines,
        size: Size | None,
        scenes: FamiliarScenes | None,
        rotate: int,
        crop: str | Sequence[int] | None,
        mask: str | Path | None,
        groups: str | Iterable[str],
        legend: bool,
        blind_check: bool,
    ) -> None:
        self.mounting = Mounting.parse(rotate, crop, mask)
        tables = parse_groups(groups, model.class_names)
        self.group_names = list(tables)
        self._mask_tables: Mapping[str, np.ndarray] = {
            **{name: mask_table([index]) for index, name in enumerate(model.class_names)},
            **tables,
        }
        self._model = model
        self._engines = engines
        self._size = size
        self._wants_legend = legend
        self._blind_check = blind_check
        # A crop moves the horizon, and the statistics are of whole frames.
        self._scenes = scenes if blind_check and not self.mounting.crop else None
        self._frames = 0
        self._view: View | None = None
        self._legend: np.ndarray | None = None
        self._last_sample: np.ndarray | None = None

    def __call__(
        self,
        rgb: np.ndarray,
        outputs: str | Iterable[str] = USUAL_OUTPUTS,
        opacity: float = 0.5,
        threshold: float = 0.0,
    ) -> Result:
        """Pixels less confident than `threshold` get class 255."""
        return self.submit(rgb, outputs, opacity, threshold).result()

    def submit(
        self,
        rgb: np.ndarray,
        outputs: str | Iterable[str] = USUAL_OUTPUTS,
        opacity: float = 0.5,
        threshold: float = 0.0,
        reduction: int = 1,
    ) -> FrameInFlight:
        """The engine's half of a call. Another thread may do the other half while the next frame is submitted.

        With the `reduction` that `reduction_for` allows, `rgb` is that many times smaller than the camera's frame.
        """
        _check_frame(rgb)
        request = _checked_request(outputs, opacity, threshold)
        view = self.view_of(Size(*(side * reduction for side in size_of(rgb))))
        known = self._look_at(view.window.of(rgb))
        if known.blind:
            return FrameInFlight(_NothingSeen(rgb, view.camera, request, self._model.palette), known, self._legend)
        scenes = None if self._frames % FRAMES_BETWEEN_SCENE_CHECKS else self._scenes
        self._frames += 1
        work = self._engines.for_view(view).submit(rgb, view, replace(request, wants_logits=bool(scenes)))
        return FrameInFlight(work, known, self._legend, scenes)

    def reduction_for(self, camera: Size, outputs: Collection[str]) -> int:
        """By how much a frame may be shrunk as it is decoded. Only the overlay needs all of its pixels."""
        if "overlay" in outputs or not self._engines.take_reduced_frames:
            return 1
        return self.view_of(camera).spare_reduction

    def prepare(self, camera: Size) -> None:
        """Builds and checks the engine for a camera now, rather than on its first frame."""
        self._engines.for_view(self.view_of(camera))

    def view_of(self, camera: Size) -> View:
        """Refuses a size that the crop or the mask does not fit."""
        if self._view is None or self._view.camera != camera:
            self._view = View.of(self._model, checked_size(*camera), self.mounting, self._size)
            self._legend = draw_legend(self._model.info.classes, camera) if self._wants_legend else None
        return self._view

    def _look_at(self, rgb: np.ndarray) -> Result:
        """What can be said of a frame without the network."""
        known = Result({}, mask_tables=self._mask_tables)
        sample = sample_of(rgb) if self._blind_check else None
        if sample is None:
            return known
        repeated = self._last_sample is not None and np.array_equal(sample, self._last_sample)
        self._last_sample = sample
        return replace(known, blind=blindness(sample), repeated=repeated)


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
