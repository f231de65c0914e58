"""What the masks' publisher tells beside them: what their ids mean, and which of them show an old picture."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.node import Node
from std_msgs.msg import Header, String

from seg_core.model.class_tree import ClassTree
from seg_core.model.label_sets import UNLABELLED, Color, distinct_color
from seg_core.model.published import PublishedClasses
from seg_core.support.errors import SegError, first_line
from seg_ros.masks.label_info import LATCHED
from seg_ros.middleware.events import PublisherEventCallbacks

# Both lie below the masks' topic, and so follow it when it is remapped.
CLASSES_TOPIC = "/classes"
REPEATED_TOPIC = "/repeated"
REPEATS_DEPTH = 30
# Masks of the earlier ones may still be under way.
PERIODS_KEPT = 3


class Period(NamedTuple):
    """The classes of the masks from one stamp on."""

    from_ns: int
    classes: PublishedClasses


def classes_of(names: Mapping[int, str], parents: Mapping[str, str], colors: Mapping[int, Color]) -> PublishedClasses:
    """An id without a colour gets one that means nothing."""
    palette = np.zeros((256, 3), np.uint8)
    palette[:UNLABELLED] = [colors.get(index) or distinct_color(index) for index in range(UNLABELLED)]
    tree = ClassTree(tuple(names.values()), parents)
    return PublishedClasses(tree, tuple(names), palette, np.arange(256, dtype=np.uint8))


def write_periods(periods: Sequence[Period]) -> str:
    def entries(classes: PublishedClasses) -> list[dict[str, object]]:
        return [
            {"id": index, "name": name, "parent": classes.tree.parents.get(name), "color": color.tolist()}
            for index, name, color in zip(classes.ids, classes.tree.names, classes.palette[[*classes.ids]], strict=True)
        ]

    return json.dumps([{"from_ns": period.from_ns, "classes": entries(period.classes)} for period in periods])


def _read_classes(entries: Sequence[dict]) -> PublishedClasses:
    names = {int(entry["id"]): str(entry["name"]) for entry in entries}
    if not all(0 <= index < UNLABELLED for index in names):
        raise ValueError("ids are 0 to 254")
    parents = {entry["name"]: entry["parent"] for entry in entries if entry.get("parent")}
    return classes_of(names, parents, {entry["id"]: entry["color"] for entry in entries if "color" in entry})


def read_periods(text: str) -> list[Period]:
    try:
        return [Period(int(period["from_ns"]), _read_classes(period["classes"])) for period in json.loads(text)]
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise SegError(f"it is no JSON list of from_ns and classes ({first_line(error)})") from None


class MaskNotices:
    """For one camera. `labels_topic` is resolved."""

    def __init__(self, node: Node, labels_topic: str, classes: PublishedClasses) -> None:
        self._node = node
        # The executor would go through each publisher's warning handlers for every frame.
        publisher = partial(node.create_publisher, event_callbacks=PublisherEventCallbacks(use_default_callbacks=False))
        self._classes = publisher(String, labels_topic + CLASSES_TOPIC, LATCHED)
        self._repeated = publisher(Header, labels_topic + REPEATED_TOPIC, REPEATS_DEPTH)
        self._publish([Period(0, classes)])

    def announce(self, classes: PublishedClasses, stamp_ns: int, repeated: bool) -> None:
        """Call it before each mask is published."""
        newest = self._periods[-1]
        if stamp_ns < newest.from_ns:
            # Time has started afresh, as when a bag loops.
            self._publish([Period(0, classes)])
        elif classes is not newest.classes:
            self._publish([*self._periods, Period(stamp_ns, classes)][-PERIODS_KEPT:])
        if repeated:
            seconds, nanoseconds = divmod(stamp_ns, 10**9)
            self._repeated.publish(Header(stamp=Time(sec=seconds, nanosec=nanoseconds)))

    def close(self) -> None:
        self._node.destroy_publisher(self._classes)
        self._node.destroy_publisher(self._repeated)

    def _publish(self, periods: list[Period]) -> None:
        self._periods = periods
        self._classes.publish(String(data=write_periods(periods)))
