"""A camera's timing, from stamps and log times that may be zero, repeat or jump."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from seg_core.media.source import DEFAULT_FPS, Frame

SHORTEST_STEP_NS = 10**6 // 2
LONGEST_PERIOD_NS = 60 * 10**9
SHORT_PAUSE_NS = 5 * 10**9
LONG_PAUSE_NS = 3600 * 10**9


def estimate_fps(*clocks: Sequence[int]) -> float:
    """The frame rate, from the first list of times in which at least half of the steps are plausible."""
    for times in clocks:
        steps = np.diff(np.sort(np.array(times, float)))
        plausible = np.sort(steps[(steps >= SHORTEST_STEP_NS) & (steps <= LONGEST_PERIOD_NS)])
        if len(plausible) and 2 * len(plausible) >= len(steps):
            median = plausible[(len(plausible) - 1) // 2]
            # The mean evens out jitter, once the gaps and bursts are left out.
            return float(1e9 / plausible[abs(plausible - median) <= median / 2].mean())
    return DEFAULT_FPS


class CameraClock:
    """The time since the first frame. An implausible step, as when the clock was set, counts as one frame period."""

    def __init__(self, fps: float | None, follows_pauses: bool = False) -> None:
        """The longest plausible step is an hour with `follows_pauses`, and otherwise 5 s."""
        self.fps = fps or DEFAULT_FPS
        self._period_ns = round(1e9 / self.fps)
        self._longest_ns = max(LONG_PAUSE_NS if follows_pauses else SHORT_PAUSE_NS, 3 * self._period_ns)
        self._last: tuple[int, int, int] | None = None
        self._elapsed_ns = 0

    def seconds_at(self, frame: Frame) -> float:
        """Call it for the frames in order. It uses their stamps, or else their log times, or else the frame rate."""
        if self._last:
            stamp_ns, time_ns, number = self._last
            steps = (frame.stamp_ns - stamp_ns, frame.time_ns - time_ns)
            nominal = self._period_ns * min(frame.number - number, self._longest_ns // self._period_ns)
            self._elapsed_ns += next((step for step in steps if SHORTEST_STEP_NS <= step <= self._longest_ns), nominal)
        self._last = (frame.stamp_ns, frame.time_ns, frame.number)
        return self._elapsed_ns / 1e9
