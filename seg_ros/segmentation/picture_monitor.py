"""Watches for a blind camera, a frozen picture and an unfamiliar scene. Times are seconds on the steady clock."""

from __future__ import annotations

from collections import deque

from seg_core.runtime.request import Result
from seg_ros.diagnostics.health import ERROR, WARN, Problem

# Longer than the time between two reports, so that a single blind frame reaches one.
BLIND_REMEMBERED_SECONDS = 1.5
FROZEN_AFTER_SECONDS = 2.0
FROZEN_AFTER_FRAMES = 5
SCENES_REMEMBERED = 5
UNFAMILIAR = "the scene is unlike those that the model was trained on; check rotate, or run seg adapt"


class PictureMonitor:
    """One thread may add frames while another asks for the problems."""

    def __init__(self) -> None:
        self.blind_frames = 0
        self._blind: str | None = None
        self._last_blind = (-BLIND_REMEMBERED_SECONDS, "")
        self._stamp_ns = 0
        self._changed_at = 0.0
        self._repeats = 0
        self._frozen_seconds = 0.0
        self._scenes: deque[bool] = deque(maxlen=SCENES_REMEMBERED)
        self._unfamiliar = False

    def add(self, result: Result, stamp_ns: int, now: float) -> None:
        self._blind = result.blind
        if result.blind:
            self.blind_frames += 1
            self._last_blind = (now, result.blind)
        if result.unfamiliar is not None:
            self._scenes.append(result.unfamiliar)
            self._unfamiliar = 2 * sum(self._scenes) > len(self._scenes)
        if not result.repeated:
            self._changed_at = now
            self._repeats = 0
        elif stamp_ns > self._stamp_ns:
            self._repeats += 1
        self._stamp_ns = stamp_ns
        self._frozen_seconds = now - self._changed_at if self._repeats >= FROZEN_AFTER_FRAMES else 0

    def problems(self, now: float) -> list[Problem]:
        time, cause = self._last_blind
        if self._blind or now - time < BLIND_REMEMBERED_SECONDS:
            return [(ERROR, f"the camera is blind: {cause}")]
        warnings = [UNFAMILIAR] if self._unfamiliar else []
        if self._frozen_seconds >= FROZEN_AFTER_SECONDS:
            warnings.append(f"the picture has been frozen for {self._frozen_seconds:.0f} s while its stamps advance")
        return [(WARN, warning) for warning in warnings]
