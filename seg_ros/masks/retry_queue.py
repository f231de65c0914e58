"""A queue for messages that may have to wait a moment for TF, a calibration or the classes."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from rclpy.node import Node

from seg_core.support.errors import SegError
from seg_ros.diagnostics.health import ERROR, WARN, Problem, ThrottledLog
from seg_ros.diagnostics.statistics import Snapshot, Statistics
from seg_ros.middleware.subscription import steady_timer

MOST_WAITING = 10
LONGEST_WAIT_SECONDS = 0.3
RETRY_EVERY_SECONDS = 0.02

Item = TypeVar("Item")


class NotReadyError(SegError):
    """Something that often arrives a little after the sensor's message is missing, so it is worth trying again."""


class RetryQueue(Generic[Item]):
    """Works on items in order, and retries on a timer so as not to block. Each is counted as labelled or rejected."""

    def __init__(self, node: Node, log: ThrottledLog, noun: str, work: Callable[[Item], None]) -> None:
        self.statistics = Statistics(time.monotonic())
        self._noun = noun
        self._work = work
        self._log = log
        self._waiting: deque[tuple[float, Item]] = deque()
        self._retries = steady_timer(node, RETRY_EVERY_SECONDS, self._drain)

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, item: Item) -> None:
        self._waiting.append((time.monotonic(), item))
        self._drain()

    def problems(self, snapshot: Snapshot) -> list[Problem]:
        if not snapshot.recent_rejection:
            return []
        return [(WARN if snapshot.percentiles else ERROR, f"{self._noun}s are rejected: {snapshot.recent_rejection}")]

    def _drain(self) -> None:
        while self._waiting and self._try_item(*self._waiting[0]):
            self._waiting.popleft()
        if self._waiting:
            self._retries.reset()
        else:
            self._retries.cancel()

    def _try_item(self, arrived: float, item: Item) -> bool:
        """False while the item should go on waiting."""
        has_room = len(self._waiting) < MOST_WAITING
        began = time.monotonic()
        try:
            self._work(item)
        except SegError as error:
            if isinstance(error, NotReadyError) and has_room and began - arrived < LONGEST_WAIT_SECONDS:
                return False
            self.statistics.rejected(began, str(error))
            # Throttled by the start of the text, as the rest may hold a stamp.
            self._log.warn(str(error)[:16], f"rejected a {self._noun}: {error}")
        else:
            done = time.monotonic()
            self.statistics.labelled(done, {"processing": (done - began) * 1000})
        return True
