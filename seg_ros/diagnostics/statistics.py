"""Counts, rates and times of one stream of messages. Times are seconds on the steady clock."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict, deque
from typing import NamedTuple

import numpy as np

WINDOW_SECONDS = 5.0
MOST_SAMPLES = 2000
RANKS = {"p50": 50, "p95": 95, "p99": 99, "max": 100}
TOTALS = ("processing", "latency")


class Rate:
    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=MOST_SAMPLES)

    def tick(self, now: float) -> None:
        self._times.append(now)
        while len(self._times) > 2 and self._times[0] < now - WINDOW_SECONDS:
            self._times.popleft()

    def per_second(self, now: float) -> float:
        """Falls towards zero when the ticks stop."""
        if len(self._times) < 2:
            return 0.0
        first, last, gaps = self._times[0], self._times[-1], len(self._times) - 1
        if now - last > WINDOW_SECONDS + (last - first) / gaps:
            return 0.0
        return gaps / max(last - first, now - first - (last - first) / gaps, 1e-6)


class Distribution:
    """Times of a run of any length, each to two significant digits."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()

    def add(self, ms: float) -> None:
        self._counts[float(f"{ms:.2g}")] += 1

    def __str__(self) -> str:
        times = sorted(self._counts)
        shares = np.cumsum([self._counts[ms] for ms in times]) / self._counts.total()
        return ", ".join(f"{name} {times[np.searchsorted(shares, rank / 100)]:g}" for name, rank in RANKS.items())


class Snapshot(NamedTuple):
    counts: dict[str, int]
    input_rate: float
    output_rate: float
    silent_seconds: float
    last_gap_seconds: float
    recent_rejection: str | None
    percentiles: dict[str, dict[str, float]]


class Statistics:
    """Safe to use from the executor and the worker at once."""

    def __init__(self, now: float) -> None:
        self._lock = threading.Lock()
        self._counts = Counter({"received": 0, "labelled": 0, "dropped": 0, "rejected": 0})
        self._input, self._output = Rate(), Rate()
        self._last_arrival, self._last_gap = now, 0.0
        self._rejection: tuple[float, str] | None = None
        self._stages: deque[tuple[float, dict[str, float]]] = deque(maxlen=MOST_SAMPLES)
        self._totals: dict[str, Distribution] = defaultdict(Distribution)

    def received(self, now: float) -> None:
        with self._lock:
            self._counts["received"] += 1
            self._input.tick(now)
            # A long gap is an outage, not a slow camera.
            gap = now - self._last_arrival
            self._last_arrival = now
            self._last_gap = gap if self._counts["received"] > 1 and gap < WINDOW_SECONDS else 0

    def dropped(self) -> None:
        with self._lock:
            self._counts["dropped"] += 1

    def rejected(self, now: float, cause: str) -> None:
        with self._lock:
            self._counts["rejected"] += 1
            self._rejection = (now, cause)

    def labelled(self, now: float, stage_ms: dict[str, float]) -> float:
        """Returns the output rate."""
        with self._lock:
            self._counts["labelled"] += 1
            self._output.tick(now)
            self._stages.append((now, stage_ms))
            for name in TOTALS:
                if name in stage_ms:
                    self._totals[name].add(stage_ms[name])
            return self._output.per_second(now)

    def counts(self) -> dict[str, int]:
        with self._lock:
            return dict(self._counts)

    def summary(self) -> str | None:
        """Of the whole run, if anything arrived."""
        with self._lock:
            counts = ", ".join(f"{count} {name}" for name, count in self._counts.items())
            times = [f"{name} in ms: {distribution}" for name, distribution in self._totals.items()]
            return "; ".join([counts, *times]) if self._counts["received"] else None

    def snapshot(self, now: float) -> Snapshot:
        with self._lock:
            recent = [stages for time, stages in self._stages if time >= now - WINDOW_SECONDS]
            rejection = self._rejection[1] if self._rejection and self._rejection[0] >= now - WINDOW_SECONDS else None
            rates = self._input.per_second(now), self._output.per_second(now)
            counts, silent = dict(self._counts), now - self._last_arrival
        percentiles = {}
        for name in dict.fromkeys(name for stages in recent for name in stages):
            values = np.percentile([stages[name] for stages in recent if name in stages], list(RANKS.values()))
            percentiles[name] = dict(zip(RANKS, values.tolist(), strict=True))
        return Snapshot(counts, *rates, silent, self._last_gap, rejection, percentiles)
