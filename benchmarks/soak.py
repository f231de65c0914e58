"""The segmentation node and the map for an hour, with a change of model every minute. Needs tf2.

python -m benchmarks.soak OTHER_MODEL
"""

from __future__ import annotations

import itertools
import threading
from collections import Counter
from functools import partial
from typing import Any

import click
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import OccupancyGrid
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image

from benchmarks.vehicle import Vehicle
from seg_ros.demo.local_run import keep_to_loopback, ros_arguments, running

CAMERA = "front"
TOPICS = {"labels": (Image, f"{CAMERA}/labels"), "overlays": (Image, "overlay"), "maps": (OccupancyGrid, "grid/map")}
COUNTS = ("received", "labelled", "dropped", "rejected")


class Watcher:
    """Counts what the nodes publish, and keeps the segmentation node's own counts."""

    def __init__(self, node: Node) -> None:
        self.messages: Counter[str] = Counter()
        self.reported: dict[str, str] = {}
        for name, (kind, topic) in TOPICS.items():
            node.create_subscription(kind, topic, partial(self._count, name), 5, raw=True)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 5)

    def _count(self, name: str, message: bytes) -> None:
        self.messages[name] += 1

    def _on_diagnostics(self, message: Any) -> None:
        for status in message.status:
            values = {pair.key: pair.value for pair in status.values}
            if "segmentation" in status.name and "received" in values:
                self.reported = values


def _usage(pid: int) -> str:
    process = psutil.Process(pid)
    return f"{process.memory_info().rss / 1e6:.0f} MB, {process.num_fds()} files, {process.num_threads()} threads"


@click.command(help=__doc__)
@click.argument("other_model", type=click.Path(exists=True, resolve_path=True))
@click.option("--minutes", default=60)
@click.option("--hertz", default=30.0, help="The camera's rate. Raise it to overload the node.")
def main(other_model: str, minutes: int, hertz: float) -> None:
    keep_to_loopback()
    rclpy.init(args=[])
    node = rclpy.create_node("vehicle")
    vehicle = Vehicle(node, [CAMERA], labelled=1)
    watcher = Watcher(node)
    parameters: Any = node.create_client(SetParameters, "segmentation/set_parameters")
    spinning = threading.Thread(target=rclpy.spin, args=[node], daemon=True)
    spinning.start()
    segmentation_arguments = ros_arguments({"cameras": [CAMERA]})
    segmentation_arguments += ["-r", f"~/{CAMERA}/labels:=/{CAMERA}/labels", "-r", f"~/{CAMERA}/overlay:=/overlay"]
    grid_arguments = ros_arguments({"cameras": [CAMERA], "fixed_frame": "odom"})
    with (
        running("-m", "seg_ros.segmentation_node", *segmentation_arguments) as segmentation,
        running("-m", "seg_ros.grid_node", *grid_arguments) as grid,
    ):
        for minute, model in zip(range(1, minutes + 1), itertools.cycle([other_model, "lite"])):
            vehicle.drive(60, hertz)
            counts = {name: watcher.reported.get(name) for name in COUNTS}
            click.echo(f"minute {minute}: {counts}; published {dict(watcher.messages)}")
            click.echo(f"  segmentation {_usage(segmentation.pid)}; grid {_usage(grid.pid)}")
            change = SetParameters.Request(parameters=[Parameter("model", value=model).to_parameter_msg()])
            (answer,) = parameters.call(change).results
            if not answer.successful:
                raise click.ClickException(f"the node refused the model: {answer.reason}")
    rclpy.shutdown()
    spinning.join()


if __name__ == "__main__":
    main()
