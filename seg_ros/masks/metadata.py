"""Publishing the masks' metadata: what their ids mean, and which of them repeat an unchanged camera picture."""

from __future__ import annotations

from builtin_interfaces.msg import Time
from rclpy.node import Node
from std_msgs.msg import Header, String

from seg_core.model.published import PublishedClasses
from seg_ros.masks.classes_json import ClassesSince, write_history
from seg_ros.masks.label_info import LATCHED
from seg_ros.middleware.events import create_publisher

# Both lie below the masks' topic, and so follow it when it is remapped.
CLASSES_TOPIC = "/classes"
REPEATED_TOPIC = "/repeated"
REPEATS_DEPTH = 30
# Masks with earlier classes may still be on their way.
HISTORY_LENGTH = 3


class MaskMetadataPublisher:
    """For one camera. `labels_topic` is resolved."""

    def __init__(self, node: Node, labels_topic: str, classes: PublishedClasses) -> None:
        self._node = node
        self._classes = create_publisher(node, String, labels_topic + CLASSES_TOPIC, LATCHED)
        self._repeated = create_publisher(node, Header, labels_topic + REPEATED_TOPIC, REPEATS_DEPTH)
        self._publish([ClassesSince(0, classes)])

    def announce(self, classes: PublishedClasses, stamp_ns: int, repeated: bool) -> None:
        """Call it before each mask is published."""
        newest = self._history[-1]
        if stamp_ns < newest.from_ns:
            # Time has jumped back, as when a bag loops.
            self._publish([ClassesSince(0, classes)])
        elif classes is not newest.classes:
            self._publish([*self._history, ClassesSince(stamp_ns, classes)][-HISTORY_LENGTH:])
        if repeated:
            seconds, nanoseconds = divmod(stamp_ns, 10**9)
            self._repeated.publish(Header(stamp=Time(sec=seconds, nanosec=nanoseconds)))

    def close(self) -> None:
        self._node.destroy_publisher(self._classes)
        self._node.destroy_publisher(self._repeated)

    def _publish(self, history: list[ClassesSince]) -> None:
        self._history = history
        self._classes.publish(String(data=write_history(history)))
