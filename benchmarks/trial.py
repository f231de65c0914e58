"""One measured run: camera and node as processes of their own, and this process as the viewer."""

from __future__ import annotations

import json
import signal
import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image

from seg_core.media.sizes import Size
from seg_core.support.errors import SegError
from seg_ros.demo.local_run import ros_arguments, running
from seg_ros.messages import cdr

WARM_UP_SECONDS = 2.0
START_WITHIN_SECONDS = 60.0
RATE_WINDOW_SECONDS = 1.5


class Scenario(NamedTuple):
    size: Size
    hertz: float
    jpeg: bool = False
    cameras: int = 1
    growth: float = 1.0
    overlay: bool = True
    steady: bool = True

    def __str__(self) -> str:
        kind = " JPEG" * self.jpeg + " to labels alone" * (not self.overlay)
        return f"{f'{self.cameras} x ' * (self.cameras > 1)}{self.size}{kind} at {self.hertz:.0f} Hz"

    @property
    def prefixes(self) -> list[str]:
        return [f"camera{index}/" for index in range(self.cameras)] if self.cameras > 1 else [""]


class Arrival(NamedTuple):
    camera: str
    number: int
    time: float
    latency_ms: float


@dataclass
class Trial:
    """A frame has come back once both its labels and its overlay have."""

    arrivals: list[Arrival] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)
    cpu_percent: float = 0.0
    first_mask_seconds: float = 0.0
    diagnostics: dict[str, dict[str, str]] = field(default_factory=dict)

    def per_camera(self) -> list[list[Arrival]]:
        return [
            [each for each in self.arrivals if each.camera == name]
            for name in sorted({a.camera for a in self.arrivals})
        ]

    @property
    def rates(self) -> list[float]:
        return [(len(seen) - 1) / (seen[-1].time - seen[0].time) for seen in self.per_camera()]

    @property
    def share_returned(self) -> float:
        return len(self.arrivals) / sum(seen[-1].number - seen[0].number + 1 for seen in self.per_camera())

    def best_rate(self) -> float:
        times = np.array([arrival.time for arrival in self.arrivals])
        within_window = np.searchsorted(times, times + RATE_WINDOW_SECONDS) - np.arange(len(times))
        return float(within_window.max() / RATE_WINDOW_SECONDS)

    def latency(self, percentile: float) -> float:
        return float(np.percentile([arrival.latency_ms for arrival in self.arrivals], percentile))


class Viewer:
    def __init__(self, prefixes: list[str], overlay: bool) -> None:
        self._topics = ("labels", "overlay") if overlay else ("labels",)
        self.node, self.trial = rclpy.create_node("viewer"), Trial()
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._halves: set[tuple[str, cdr.Header]] = set()
        for prefix in prefixes:
            for name in self._topics:
                self.node.create_subscription(
                    Image, f"segmentation/{prefix}{name}", partial(self._on_image, prefix), 10, raw=True
                )
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def spin(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def _on_image(self, camera: str, message: bytes) -> None:
        header = cdr.read_header(message)
        if len(self._topics) > 1:
            self._halves ^= {(camera, header)}
        if (camera, header) not in self._halves:
            latency_ms = (time.time_ns() - header.stamp_ns) / 1e6
            self.trial.arrivals.append(Arrival(camera, int(header.frame_id), time.monotonic(), latency_ms))

    def _on_diagnostics(self, message: Any) -> None:
        for status in message.status:
            self.trial.diagnostics[status.name] = {pair.key: pair.value for pair in status.values}


def our_node(scenario: Scenario) -> list[str]:
    parameters = {
        "cameras": [prefix.rstrip("/") for prefix in scenario.prefixes],
        "image_transport": "compressed" if scenario.jpeg else "raw",
        "steady": scenario.steady,
    }
    return ["-m", "seg_ros.segmentation_node", *ros_arguments(parameters), "--log-level", "error"]


def run_trial(scenario: Scenario, source: str, seconds: float, command: list[str] | None = None) -> Trial:
    """`command` has Python's arguments for a node other than ours."""
    viewer = Viewer(scenario.prefixes, scenario.overlay)
    trial = viewer.trial
    camera_arguments = json.dumps(
        [source, scenario.size, scenario.hertz, scenario.jpeg, scenario.growth, scenario.prefixes]
    )
    with running("-m", "benchmarks.camera", camera_arguments) as camera:
        while "camera" not in viewer.node.get_node_names() and camera.poll() is None:
            viewer.spin(0.1)
        started = time.monotonic()
        with running(*(command or our_node(scenario))) as node:
            while not trial.arrivals:
                viewer.spin(0.02)
                if time.monotonic() - started > START_WITHIN_SECONDS:
                    raise SegError(f"no mask came back for {scenario}")
            trial.first_mask_seconds = trial.arrivals[0].time - started
            viewer.spin(WARM_UP_SECONDS)
            trial.arrivals.clear()
            camera.send_signal(signal.SIGUSR1)
            process = psutil.Process(node.pid)
            process.cpu_percent()
            for _ in range(round(seconds)):
                viewer.spin(1)
                trial.megabytes.append(process.memory_info().rss / 1e6)
            trial.cpu_percent, measured = process.cpu_percent(), list(trial.arrivals)
            # With the camera stopped, no frame is under way when the counts are read.
            camera.terminate()
            viewer.spin(0 if command else 1.5)
    viewer.node.destroy_node()
    trial.arrivals = measured
    return trial
