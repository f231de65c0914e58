"""TF's transforms as matrices."""

from __future__ import annotations

from typing import Any

import numpy as np
import tf2_ros
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from seg_core.geometry.poses import rigid_transform
from seg_core.support.settings import parse_yaml
from seg_ros.masks.retry_queue import NotReadyError
from seg_ros.messages.stamps import jumped_back

# base_footprint is on the ground by convention; base_link often is.
BASE_FRAMES = ("base_footprint", "base_link")


class Transforms:
    def __init__(self, node: Node) -> None:
        self._buffer = tf2_ros.Buffer()
        self._listener = tf2_ros.TransformListener(self._buffer, node)
        self._latest: dict[str, Any] = {}

    def reset_if_time_jumped(self, message: Any, source: str = "") -> None:
        """After a bag has looped, tf2 would ignore every transform as older than those that it holds."""
        if jumped_back(self._latest.get(source), message):
            self._buffer.clear()
            self._latest.clear()
        self._latest[source] = message

    def positions_of_frames(self, frame: str) -> list[np.ndarray]:
        """The latest positions, in this frame, of all frames that are connected to it."""
        tree = dict(parse_yaml(self._buffer.all_frames_as_yaml(), "TF"))
        all_names = {str(name) for child, entry in tree.items() for name in (child, entry["parent"])}
        target = Header(frame_id=frame)
        names = [name for name in all_names if self._connects(name, target)]
        return [self.lookup(Header(frame_id=name), target)[:3, 3] for name in names]

    def base_frame_of(self, sensor: Header) -> str:
        """The first of BASE_FRAMES that the sensor is connected to; empty if there is none."""
        return next((frame for frame in BASE_FRAMES if self._connects(frame, sensor)), "")

    def _catch_up(self) -> None:
        """The executor takes one message a topic in each round, so a busy node would fall ever further behind TF."""
        subscription = self._listener.tf_sub
        with subscription.handle:
            while taken := subscription.handle.take_message(subscription.msg_type, False):
                self._listener.callback(taken[0])

    def _connects(self, frame: str, other: Header) -> bool:
        return bool(self._buffer.can_transform(frame, other.frame_id.lstrip("/"), Time()))

    def lookup(self, source: Header, target: Header, fixed_frame: str = "") -> np.ndarray:
        """The 4x4 transform at the source's stamp. With a fixed frame, it includes the motion until the target's."""
        self._catch_up()
        # Bags from ROS 1 have the leading slash that tf2 forbids.
        start, end, fixed = (name.lstrip("/") for name in (source.frame_id, target.frame_id, fixed_frame))
        started = Time.from_msg(source.stamp)
        try:
            if fixed:
                found = self._buffer.lookup_transform_full(end, Time.from_msg(target.stamp), start, started, fixed)
            else:
                found = self._buffer.lookup_transform(end, start, started)
        except tf2_ros.TransformException as error:
            raise NotReadyError(f"no transform from '{start}' to '{end}': {str(error).strip()}") from None
        shift = found.transform.translation
        rotation = found.transform.rotation
        return rigid_transform((shift.x, shift.y, shift.z), (rotation.x, rotation.y, rotation.z, rotation.w))
