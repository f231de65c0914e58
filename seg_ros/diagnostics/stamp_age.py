"""How old a frame was on arrival, where its stamp can be believed."""

from __future__ import annotations

# A lag grows from nothing, to any length. Another clock, such as a bag's, is far off from its first frame.
LONGEST_SUDDEN_LAG_SECONDS = 600.0
# Simulated time stands still between two /clock messages, so a fresh stamp may be up to one tick ahead of it.
LONGEST_CLOCK_TICK_SECONDS = 1.0


class StampAge:
    def __init__(self) -> None:
        self._previous_stamp_ns = 0
        self._believed_age = 0.0
        self._outdated_clock_ns = 0

    def seconds(self, stamp_ns: int, now_ns: int, is_simulated: bool = False) -> float | None:
        previous_ns, self._previous_stamp_ns = self._previous_stamp_ns, stamp_ns
        if stamp_ns < previous_ns:
            # A bag has looped, and /clock may show the old time until its next tick.
            self._outdated_clock_ns = now_ns
        if stamp_ns <= max(previous_ns, 0) or (is_simulated and now_ns in (0, self._outdated_clock_ns)):
            return None
        age = (now_ns - stamp_ns) / 1e9
        lowest = -LONGEST_CLOCK_TICK_SECONDS if is_simulated else 0
        if not lowest <= age <= self._believed_age + LONGEST_SUDDEN_LAG_SECONDS:
            return None
        self._believed_age = max(age, 0)
        return self._believed_age
