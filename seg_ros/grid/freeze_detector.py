"""Telling when a camera's picture has stopped changing. Times are seconds on the steady clock."""

from __future__ import annotations

from collections import deque

from builtin_interfaces.msg import Time
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from seg_ros.masks.metadata import REPEATED_TOPIC, REPEATS_DEPTH

# Some drivers fill a faster frame rate with copies.
FROZEN_AFTER_SECONDS = 0.5
FROZEN = "the camera is frozen: its picture does not change; for a simulator without noise, set frozen_check:=false"


class FreezeDetector:
    """A mask is a repeat if its publisher says so, or if it has the same stamp and pixels as the last."""

    def __init__(self, node: Node, labels_topic: str) -> None:
        self._repeated: deque[Time] = deque(maxlen=REPEATS_DEPTH)
        self._last: Image | None = None
        self._repeats_since: float | None = None
        node.create_subscription(Header, labels_topic + REPEATED_TOPIC, self._on_repeat, REPEATS_DEPTH)

    def is_repeat(self, mask: Image, now: float) -> bool:
        """Ask once for each mask."""
        last, self._last = self._last, mask
        stamp = mask.header.stamp
        if stamp in self._repeated:
            self._repeated.remove(stamp)
        elif not (last and last.header.stamp == stamp and last.data == mask.data):
            self._repeats_since = None
            return False
        self._repeats_since = self._repeats_since or now
        return True

    def is_frozen(self, now: float) -> bool:
        return self._repeats_since is not None and now - self._repeats_since > FROZEN_AFTER_SECONDS

    def _on_repeat(self, header: Header) -> None:
        self._repeated.append(header.stamp)
