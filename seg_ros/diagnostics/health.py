"""Turning statistics into /diagnostics and into log lines that do not flood."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from seg_ros.diagnostics.statistics import Snapshot
from seg_ros.middleware.events import create_publisher

OK = DiagnosticStatus.OK
WARN = DiagnosticStatus.WARN
ERROR = DiagnosticStatus.ERROR
SILENT_AFTER_SECONDS = 2.0
RATE_TOLERANCE = 0.9
LOG_EVERY_SECONDS = 5.0

Problem = tuple[bytes, str]


def is_silent(snapshot: Snapshot) -> bool:
    return snapshot.silent_seconds > max(SILENT_AFTER_SECONDS, 3 * snapshot.last_gap_seconds)


def problems_in(snapshot: Snapshot, target_fps: float, budget_ms: float) -> list[Problem]:
    problems = []
    if snapshot.recent_rejection:
        level = WARN if snapshot.percentiles else ERROR
        problems.append((level, f"frames are rejected: {snapshot.recent_rejection}"))
    target = min(target_fps, snapshot.input_rate)
    if snapshot.output_rate < RATE_TOLERANCE * target and snapshot.counts["received"] > 2:
        level = WARN if snapshot.percentiles else ERROR
        problems.append((level, f"rate {snapshot.output_rate:.1f} FPS is under the target of {target:.1f}"))
    for name in ("latency", "processing"):
        if name in snapshot.percentiles and (p95 := snapshot.percentiles[name]["p95"]) > budget_ms:
            problems.append((WARN, f"{name} p95 of {p95:.0f} ms is over the latency budget of {budget_ms:g} ms"))
            break
    return problems


def values_of(snapshot: Snapshot) -> dict[str, object]:
    times = {
        f"{stage}_ms_{rank}": f"{value:.2f}"
        for stage, ranks in snapshot.percentiles.items()
        for rank, value in ranks.items()
    }
    return {"fps": f"{snapshot.output_rate:.2f}", "input_fps": f"{snapshot.input_rate:.2f}", **snapshot.counts, **times}


class ThrottledLog:
    """At most one line a subject in five seconds; rclpy's throttle would share one between all cameras."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._logged: dict[str, float] = {}

    def warn(self, subject: str, message: str) -> None:
        now = time.monotonic()
        if subject not in self._logged or now - self._logged[subject] >= LOG_EVERY_SECONDS:
            self._logged[subject] = now
            self._node.get_logger().warning(message)


class Reporter(ThrottledLog):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._publisher = create_publisher(node, DiagnosticArray, "/diagnostics", 10)

    def status(self, subject: str, problems: Sequence[Problem], values: Mapping[str, object]) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=max((level for level, _ in problems), default=OK),
            name=f"{self._node.get_fully_qualified_name()[1:]}: {subject}",
            message="; ".join(message for _, message in problems) or "OK",
            hardware_id=str(values.get("topic", "none")),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )

    def publish(self, statuses: list[DiagnosticStatus]) -> None:
        array = DiagnosticArray(status=statuses)
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
