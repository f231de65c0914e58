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
from seg_ros.masks.backlog import NotYet
from seg_ros.messages.stamps import jumped_back

# base_footprint is on the ground by convention; base_link often is.
BASE_FRAMES = ("base_footprint", "base_link")


class Transforms:
    def __init__(self, node: Node) -> None:
        self._buffer = tf2_ros.Buffer()
        self._listener = tf2_ros.TransformListener(self._buffer, node)
        self._latest: dict[str, Any] = {}

    def keep_time_with(self, message: Any, source: str = "") -> None:
        """After a bag has looped, tf2 would ignore every transform as older than those that it holds."""
        if jumped_back(self._latest.get(source), message):
            self._buffer.clear()
            self._latest.clear()
        self._latest[source] = message

    def places_of_frames(self, frame: str) -> list[np.ndarray]:
        """Where the frames that are connected to this one now are, in it."""
        parents = {
            name: entry["parent"] for name, entry in dict(parse_yaml(self._buffer.all_frames_as_yaml(), "TF")).items()
        }
        target = Header(frame_id=frame)
        names = (name for name in map(str, {*parents, *parents.values()}) if self._connects(name, target))
        return [self.between(Header(frame_id=name), target)[:3, 3] for name in names]

    def base_frame_of(self, sensor: Header) -> str:
        """Empty if it is connected to none."""
        return next((frame for frame in BASE_FRAMES if self._connects(frame, sensor)), "")

    def _catch_up(self) -> None:
        """The executor takes one message a topic in each round, so a busy node would fall ever further behind TF."""
        subscription = self._listener.tf_sub
        with subscription.handle:
            while taken := subscription.handle.take_message(subscription.msg_type, False):
                self._listener.callback(taken[0])

    def _connects(self, frame: str, other: Header) -> bool:
        return bool(self._buffer.can_transform(frame, other.frame_id.lstrip("/"), Time()))

    def between(self, source: Header, target: Header, fixed_frame: str = "") -> np.ndarray:
        """At the source's stamp; with a fixed frame, from that moment to the target's."""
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
            raise NotYet(f"no transform from '{start}' to '{end}': {str(error).strip()}") from None
        shift = found.transform.translation
        turn = found.transform.rotation
        return rigid_transform((shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w))
