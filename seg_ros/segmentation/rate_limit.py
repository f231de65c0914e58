"""Letting at most so many events a second through."""

from __future__ import annotations

import math


class RateLimit:
    def __init__(self) -> None:
        self._last_slot = -math.inf

    def allows(self, now: float, per_second: float) -> bool:
        """0 is no limit. Each event that passes takes the next slot, so the events' jitter does not lower the rate."""
        if not per_second:
            return True
        period = 1 / per_second
        slot = self._last_slot + period
        if now < slot:
            return False
        is_after_pause = now - slot >= period
        self._last_slot = now if is_after_pause else slot
        return True
