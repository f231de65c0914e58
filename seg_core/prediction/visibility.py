"""The spans of frames in which the camera was blind, or the scene unfamiliar."""

from __future__ import annotations

from seg_core.prediction.records import FrameSpan
from seg_core.runtime.request import Result
from seg_core.runtime.stream import FRAMES_BETWEEN_SCENE_CHECKS

# Three verdicts in a row, since one familiar frame in 200 is judged unfamiliar.
FEWEST_UNFAMILIAR_FRAMES = 2 * FRAMES_BETWEEN_SCENE_CHECKS + 1
UNFAMILIAR = "the scene is unlike those that the model was trained on"


class _SpanFinder:
    """Give it every frame in order, with the cause of its problem or None."""

    def __init__(self) -> None:
        self.found: list[FrameSpan] = []
        self._cause: str | None = None

    def add(self, name: str, cause: str | None) -> None:
        if cause and cause == self._cause:
            self.found[-1].last = name
            self.found[-1].frames += 1
        elif cause:
            self.found.append(FrameSpan(cause=cause, first=name, last=name))
        self._cause = cause


class VisibilityLog:
    def __init__(self) -> None:
        self._blind = _SpanFinder()
        self._unfamiliar = _SpanFinder()
        self._is_unfamiliar = False

    def add(self, name: str, result: Result) -> None:
        if result.unfamiliar is not None or result.blind:  # Only some frames are judged.
            self._is_unfamiliar = bool(result.unfamiliar)
        self._blind.add(name, result.blind)
        self._unfamiliar.add(name, UNFAMILIAR if self._is_unfamiliar else None)

    @property
    def blind(self) -> list[FrameSpan]:
        return self._blind.found

    @property
    def unfamiliar(self) -> list[FrameSpan]:
        return [span for span in self._unfamiliar.found if span.frames >= FEWEST_UNFAMILIAR_FRAMES]
