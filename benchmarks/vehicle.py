"""A simulated vehicle for the benchmarks of the map: cameras, their calibration, and odometry. Needs tf2."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from tf2_ros import StaticTransformBroadcaster, TransformBroadcaster

from benchmarks.camera import camera_frames
from benchmarks.grid import FPS, PINHOLE, POSE, SIZE, TURN_RADIUS
from seg_core.geometry.poses import quaternion_of, rotation_from_vector
from seg_core.runtime.segmenter import Segmenter
from seg_ros.messages import cdr

METRES_A_SECOND = 10.0


def _transform(parent: str, child: str, stamp_ns: int, place: Any, rotation: np.ndarray) -> TransformStamped:
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id, message.header.stamp = parent, Time(nanoseconds=stamp_ns).to_msg()
    shift, turn = message.transform.translation, message.transform.rotation
    shift.x, shift.y, shift.z = map(float, place)
    turn.x, turn.y, turn.z, turn.w = quaternion_of(rotation)
    return message


class Vehicle:
    """It drives in a circle. Its cameras take turns, and each frame comes with odometry."""

    def __init__(self, node: Node, names: Sequence[str], labelled: int) -> None:
        """The first `labelled` cameras publish images, and the others masks that are made beforehand."""
        frames, segmenter = camera_frames("", SIZE), Segmenter()
        masks = [segmenter(frame).labels.copy() for frame in frames]
        self._odometry, self._mounts = TransformBroadcaster(node), StaticTransformBroadcaster(node)
        turns = {
            name: rotation_from_vector(0, 0, index * math.pi / 2) @ POSE[:3, :3].T for index, name in enumerate(names)
        }
        self._mounts.sendTransform([_transform("base_link", name, 0, (0, 0, 1.5), turns[name]) for name in names])
        self._info = CameraInfo(width=SIZE.width, height=SIZE.height, k=list(map(float, PINHOLE.k)))
        cameras = []
        for index, name in enumerate(names):
            topic, images = (f"{name}/image", frames) if index < labelled else (f"{name}/labels", masks)
            infos = node.create_publisher(CameraInfo, f"{name}/camera_info", 5)
            cameras.append((name, infos, node.create_publisher(Image, topic, 5), itertools.cycle(images)))
        self._count = len(cameras)
        self._cameras = itertools.cycle(cameras)

    def drive(self, seconds: float, hertz: float = FPS) -> None:
        start = time.monotonic()
        for step in range(round(seconds * hertz * self._count)):
            time.sleep(max(start + step / hertz / self._count - time.monotonic(), 0))
            stamp_ns = time.time_ns()
            yaw = stamp_ns / 1e9 * METRES_A_SECOND / TURN_RADIUS % math.tau
            place = (TURN_RADIUS * math.sin(yaw), -TURN_RADIUS * math.cos(yaw), 0)
            self._odometry.sendTransform(
                _transform("odom", "base_link", stamp_ns, place, rotation_from_vector(0, 0, yaw))
            )
            name, infos, publisher, images = next(self._cameras)
            infos.publish(self._info)
            publisher.publish(cdr.write_image(cdr.Header(stamp_ns, name.encode()), next(images)))
