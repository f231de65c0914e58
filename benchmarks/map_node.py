"""grid_node's map from four 1280x720 cameras at 30 Hz, beside the segmentation node: python -m benchmarks.map_node [N]

The segmentation node labels the first N cameras, by default all. The others' masks are made beforehand. Needs tf2.
"""

from __future__ import annotations

import itertools
import math
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from tf2_ros import StaticTransformBroadcaster, TransformBroadcaster

from benchmarks.camera import camera_frames
from benchmarks.grid import FPS, PINHOLE, POSE, SIZE, TURN_RADIUS
from seg_core.geometry.poses import quaternion_of, turn_about
from seg_core.runtime.segmenter import Segmenter
from seg_ros.demo.local_run import keep_to_loopback, ros_arguments, running
from seg_ros.messages import cdr

CAMERAS = ("front", "left", "rear", "right")
METRES_A_SECOND = 10.0
WARM_UP_SECONDS = 8
MEASURED_SECONDS = 6


def _transform(parent: str, child: str, stamp_ns: int, place: Any, rotation: np.ndarray) -> TransformStamped:
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id, message.header.stamp = parent, Time(nanoseconds=stamp_ns).to_msg()
    shift, turn = message.transform.translation, message.transform.rotation
    shift.x, shift.y, shift.z = map(float, place)
    turn.x, turn.y, turn.z, turn.w = quaternion_of(rotation)
    return message


class Vehicle:
    """It drives in a circle. Its cameras take turns, and each frame comes with odometry."""

    def __init__(self, node: Node, labelled: int) -> None:
        frames, segmenter = camera_frames("", SIZE), Segmenter()
        masks = [segmenter(frame).labels.copy() for frame in frames]
        self._odometry, self._mounts = TransformBroadcaster(node), StaticTransformBroadcaster(node)
        turns = {name: turn_about(0, 0, index * math.pi / 2) @ POSE[:3, :3].T for index, name in enumerate(CAMERAS)}
        self._mounts.sendTransform([_transform("base_link", name, 0, (0, 0, 1.5), turns[name]) for name in CAMERAS])
        self._info = CameraInfo(width=SIZE.width, height=SIZE.height, k=list(map(float, PINHOLE.k)))
        cameras = []
        for index, name in enumerate(CAMERAS):
            topic, images = (f"{name}/image", frames) if index < labelled else (f"{name}/labels", masks)
            infos = node.create_publisher(CameraInfo, f"{name}/camera_info", 5)
            cameras.append((name, infos, node.create_publisher(Image, topic, 5), itertools.cycle(images)))
        self._cameras = itertools.cycle(cameras)

    def drive(self, seconds: float) -> None:
        start = time.monotonic()
        for step in range(round(seconds * FPS * len(CAMERAS))):
            time.sleep(max(start + step / FPS / len(CAMERAS) - time.monotonic(), 0))
            stamp_ns = time.time_ns()
            yaw = stamp_ns / 1e9 * METRES_A_SECOND / TURN_RADIUS % math.tau
            place = (TURN_RADIUS * math.sin(yaw), -TURN_RADIUS * math.cos(yaw), 0)
            self._odometry.sendTransform(_transform("odom", "base_link", stamp_ns, place, turn_about(0, 0, yaw)))
            name, infos, publisher, images = next(self._cameras)
            infos.publish(self._info)
            publisher.publish(cdr.write_image(cdr.Header(stamp_ns, name.encode()), next(images)))


def _cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def main(labelled: int) -> None:
    keep_to_loopback()
    rclpy.init(args=[])
    node = rclpy.create_node("vehicle")
    vehicle = Vehicle(node, labelled)
    reports: list[DiagnosticArray] = []
    node.create_subscription(DiagnosticArray, "/diagnostics", reports.append, 4)
    for kind, topic in ((OccupancyGrid, "grid/map"), *((LaserScan, f"grid/{name}/scan") for name in CAMERAS)):
        node.create_subscription(kind, topic, lambda _: None, 1, raw=True)
    segmentation = ros_arguments({"cameras": CAMERAS[:labelled]})
    for name in CAMERAS[:labelled]:
        segmentation += ["-r", f"~/{name}/labels:=/{name}/labels"]
    grid_arguments = ros_arguments({"cameras": CAMERAS, "fixed_frame": "odom", "model": "lite"})
    with (
        running("-m", "seg_ros.segmentation_node", *segmentation),
        running("-m", "seg_ros.grid_node", *grid_arguments) as grid,
    ):
        vehicle.drive(WARM_UP_SECONDS)
        before, began = _cpu_seconds(grid.pid), time.monotonic()
        vehicle.drive(MEASURED_SECONDS)
        share = (_cpu_seconds(grid.pid) - before) / (time.monotonic() - began)
        for _ in range(40):
            rclpy.spin_once(node, timeout_sec=0)
    statuses = {status.name: status for report in reports for status in report.status}
    for name, status in sorted(statuses.items()):
        values = {pair.key: pair.value for pair in status.values}
        if "fps" in values:
            figures = (f"{key} {values.get(key)}" for key in ("input_fps", "fps", "rejected", "processing_ms_p50"))
            print(f"{name}: {', '.join(figures)}")
    print(f"grid_node takes {share:.0%} of a core")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else len(CAMERAS))
