"""Learning what a mask's ids mean."""

from __future__ import annotations

import math
import time

from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import String

from seg_core.model.label_sets import LABEL_SETS, STREET, UNLABELLED
from seg_core.model.published import PublishedClasses
from seg_core.support.errors import SegError
from seg_ros.masks.backlog import PATIENCE_SECONDS, NotYet
from seg_ros.masks.label_info import HAS_VISION_MSGS, LATCHED, subscribe_to_label_info
from seg_ros.masks.notices import CLASSES_TOPIC, Period, classes_of, read_periods
from seg_ros.messages.stamps import nanoseconds_of

NAMELESS = classes_of({}, {}, {})


def from_label_info(listed: dict[int, str]) -> PublishedClasses:
    """It has names only. Those that the street's classes have take their parents, and a known list its colours."""
    names = {index: name for index, name in listed.items() if index < UNLABELLED}
    parents = {child: parent for child, parent in STREET.parents.items() if {child, parent} <= {*names.values()}}
    colors = next((known.colors for known in LABEL_SETS.values() if dict(enumerate(known.names)) == names), ())
    return classes_of(names, parents, dict(enumerate(colors)))


class MaskClasses:
    """From the masks' publisher, or else from label_info. Neither counts once nobody publishes it any more."""

    def __init__(self, node: Node, labels_topic: str) -> None:
        self._node = node
        self._topic = labels_topic + CLASSES_TOPIC
        self._info_topic = node.resolve_topic_name("label_info")
        if self._info_topic == node.resolve_topic_name("label_info", only_expand=True):
            self._info_topic = f"{labels_topic.rpartition('/')[0]}/label_info"
        self._told: str | None = None
        self._periods: list[Period] = []
        self._listed: PublishedClasses | None = None
        self._asked_since = math.inf
        node.create_subscription(String, self._topic, self._on_classes, LATCHED)
        subscribe_to_label_info(node, self._info_topic, self._on_label_info)

    def of(self, mask: Image) -> PublishedClasses:
        self._asked_since = min(self._asked_since, time.monotonic())
        if self._node.count_publishers(self._topic):
            return self._told_for(mask)
        self._told = None
        if HAS_VISION_MSGS and self._node.count_publishers(self._info_topic):
            if self._listed is None:
                raise NotYet(f"no classes have arrived on {self._info_topic}; latch it, or set the parameter model")
            return self._listed
        self._listed = None
        if time.monotonic() - self._asked_since < PATIENCE_SECONDS / 2:
            raise NotYet("no publisher of the classes has been discovered yet")
        return NAMELESS

    def _told_for(self, mask: Image) -> PublishedClasses:
        if self._told is None:
            raise NotYet(f"no classes have arrived on {self._topic}; latch it, or set the parameter model")
        try:
            self._periods = self._periods or read_periods(self._told)
        except SegError as error:
            raise SegError(f"the classes on {self._topic} cannot be read: {error}") from None
        for period in reversed(self._periods):
            if period.from_ns <= nanoseconds_of(mask):
                return period.classes
        raise SegError(f"the mask is older than any classes on {self._topic}")

    def _on_classes(self, message: String) -> None:
        self._told = message.data
        self._periods = []

    def _on_label_info(self, names: dict[int, str]) -> None:
        self._listed = from_label_info(names)
