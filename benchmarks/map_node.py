"""grid_node's map from four 1280x720 cameras at 30 Hz, beside the segmentation node: python -m benchmarks.map_node [N]

The segmentation node labels the first N cameras, by default all. The others' masks are made beforehand. Needs tf2.
"""

from __future__ import annotations

import sys
import time
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import LaserScan

from benchmarks.vehicle import Vehicle
from seg_ros.demo.local_run import keep_to_loopback, ros_arguments, running

CAMERAS = ("front", "left", "rear", "right")
WARM_UP_SECONDS = 8
MEASURED_SECONDS = 6


def _cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def main(labelled: int) -> None:
    keep_to_loopback()
    rclpy.init(args=[])
    node = rclpy.create_node("vehicle")
    vehicle = Vehicle(node, CAMERAS, labelled)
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
