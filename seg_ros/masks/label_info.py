"""The latched list of classes that Nav2's semantic layer waits for."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from seg_ros.diagnostics.health import WARN, Problem

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
HAS_VISION_MSGS = importlib.util.find_spec("vision_msgs") is not None
NO_LABEL_INFO: Problem = (
    WARN,
    "label_info, which Nav2's semantic layer needs, cannot be published: apt install ros-$ROS_DISTRO-vision-msgs",
)


def publish_label_info(node: Node, names: Sequence[str], ids: Sequence[int] | None = None) -> Any:
    """Returns the publisher, or None where vision_msgs is not installed. Without `ids`, they count from 0."""
    if not HAS_VISION_MSGS:
        node.get_logger().info("no label_info, as vision_msgs is not installed; see the parameter class_names")
        return None
    from vision_msgs.msg import LabelInfo, VisionClass

    publisher = node.create_publisher(LabelInfo, "~/label_info", LATCHED)
    classes = zip(ids or range(len(names)), names, strict=True)
    info = LabelInfo(class_map=[VisionClass(class_id=index, class_name=name) for index, name in classes])
    info.header.stamp = node.get_clock().now().to_msg()
    publisher.publish(info)
    return publisher


def subscribe_to_label_info(node: Node, topic: str, on_names: Callable[[dict[int, str]], None]) -> None:
    """Hears nothing where vision_msgs is not installed."""
    if not HAS_VISION_MSGS:
        return
    from vision_msgs.msg import LabelInfo

    def on_info(info: LabelInfo) -> None:
        on_names({entry.class_id: entry.class_name for entry in info.class_map})

    node.create_subscription(LabelInfo, topic, on_info, LATCHED)
