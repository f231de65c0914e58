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
from seg_ros.masks.classes_json import ClassesSince, classes_of, read_history
from seg_ros.masks.label_info import HAS_VISION_MSGS, LATCHED, subscribe_to_label_info
from seg_ros.masks.metadata import CLASSES_TOPIC
from seg_ros.masks.retry_queue import LONGEST_WAIT_SECONDS, NotReadyError
from seg_ros.messages.stamps import nanoseconds_of

NAMELESS = classes_of({}, {}, {})


def from_label_info(listed: dict[int, str]) -> PublishedClasses:
    """LabelInfo has names only. Parents come from the street's classes, and colours from a label set that matches."""
    names = {index: name for index, name in listed.items() if index < UNLABELLED}
    parents = {child: parent for child, parent in STREET.parents.items() if {child, parent} <= {*names.values()}}
    colors = next((known.colors for known in LABEL_SETS.values() if dict(enumerate(known.names)) == names), ())
    return classes_of(names, parents, dict(enumerate(colors)))


class ClassListener:
    """Takes the classes from labels/classes, or else from label_info. A topic counts only while it has a publisher."""

    def __init__(self, node: Node, labels_topic: str) -> None:
        self._node = node
        self._topic = labels_topic + CLASSES_TOPIC
        self._info_topic = node.resolve_topic_name("label_info")
        if self._info_topic == node.resolve_topic_name("label_info", only_expand=True):
            self._info_topic = f"{labels_topic.rpartition('/')[0]}/label_info"
        self._json: str | None = None
        self._history: list[ClassesSince] = []
        self._from_label_info: PublishedClasses | None = None
        self._first_asked_at = math.inf
        node.create_subscription(String, self._topic, self._on_classes, LATCHED)
        subscribe_to_label_info(node, self._info_topic, self._on_label_info)

    def of(self, mask: Image) -> PublishedClasses:
        self._first_asked_at = min(self._first_asked_at, time.monotonic())
        if self._node.count_publishers(self._topic):
            return self._from_history(mask)
        self._json = None
        if HAS_VISION_MSGS and self._node.count_publishers(self._info_topic):
            if self._from_label_info is None:
                raise NotReadyError(
                    f"no classes have arrived on {self._info_topic}; latch it, or set the parameter model"
                )
            return self._from_label_info
        self._from_label_info = None
        if time.monotonic() - self._first_asked_at < LONGEST_WAIT_SECONDS / 2:
            raise NotReadyError("no publisher of the classes has been discovered yet")
        return NAMELESS

    def _from_history(self, mask: Image) -> PublishedClasses:
        if self._json is None:
            raise NotReadyError(f"no classes have arrived on {self._topic}; latch it, or set the parameter model")
        try:
            self._history = self._history or read_history(self._json)
        except SegError as error:
            raise SegError(f"the classes on {self._topic} cannot be read: {error}") from None
        for entry in reversed(self._history):
            if entry.from_ns <= nanoseconds_of(mask):
                return entry.classes
        raise SegError(f"the mask is older than any classes on {self._topic}")

    def _on_classes(self, message: String) -> None:
        self._json = message.data
        self._history = []

    def _on_label_info(self, names: dict[int, str]) -> None:
        self._from_label_info = from_label_info(names)
