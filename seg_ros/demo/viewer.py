"""Plays a source through the segmentation node, and writes the overlays that come back to a video."""

from __future__ import annotations

import time
from contextlib import closing
from pathlib import Path

import numpy as np
import rclpy
from sensor_msgs.msg import Image
from std_msgs.msg import Float32

from seg_core.media.opening import open_source
from seg_core.media.source import DEFAULT_FPS
from seg_core.media.video import VideoWriter
from seg_core.support.errors import SegError
from seg_ros.demo.local_run import ros_arguments, running
from seg_ros.messages import cdr
from seg_ros.process.main import Process, start_ros

QUIET_SECONDS = 1.0


class Viewer:
    def __init__(self, video: VideoWriter) -> None:
        self.node = rclpy.create_node("viewer")
        self.arrivals: list[float] = []
        self.latencies: list[float] = []
        self._video = video
        self._overlay = self.node.create_subscription(Image, "segmentation/overlay", self._on_overlay, 30, raw=True)
        self.node.create_subscription(Float32, "segmentation/latency_ms", self._on_latency, 30)

    def is_connected(self) -> bool:
        return self.node.count_publishers(self._overlay.topic_name) > 0

    def _on_overlay(self, message: bytes) -> None:
        self.arrivals.append(time.monotonic())
        self._video.write(cdr.read_image(message)[1])

    def _on_latency(self, message: Float32) -> None:
        self.latencies.append(message.data)

    def summary(self, sent: int | None) -> str:
        text = f"{len(self.arrivals)}{f' of {sent}' if sent else ''} frames came back"
        # The first frame waits for its engine to be built.
        arrivals, latencies = self.arrivals[1:], self.latencies[1:]
        if len(arrivals) > 1 and latencies:
            p50, p95, p99 = np.percentile(latencies, (50, 95, 99))
            text += f", at {(len(arrivals) - 1) / (arrivals[-1] - arrivals[0]):.1f} FPS"
            text += f"\nLatency from stamp to mask: p50 {p50:.1f} ms, p95 {p95:.1f} ms, p99 {p99:.1f} ms"
        return text


def play_and_view(process: Process, path: Path, topic: str, out: Path) -> None:
    source = open_source(path, topic or None)
    start_ros([])
    replay_arguments = ros_arguments({"source": str(path), "topic": topic, "wait_for_node": True})
    with (
        closing(VideoWriter(out, source.fps or DEFAULT_FPS)) as video,
        running("-m", "seg_ros.segmentation_node") as node,
    ):
        viewer = Viewer(video)
        executor = rclpy.get_global_executor()
        executor.add_node(viewer.node)

        def spin() -> bool:
            executor.spin_once(0.1)
            if node.poll():
                raise SegError("the segmentation node failed")
            return not process.ending

        while spin() and not viewer.is_connected():
            pass
        with running("-m", "seg_ros.replay_node", *replay_arguments) as replay:
            while spin() and replay.poll() is None:
                pass
            ended = time.monotonic()
            while spin() and time.monotonic() - max([ended, *viewer.arrivals[-1:]]) < QUIET_SECONDS:
                pass
            if replay.poll():
                raise SegError("the replay failed")
    rclpy.shutdown()
    if viewer.arrivals:
        print(f"{viewer.summary(source.length)}\nOverlay video: {out}")
    elif not process.ending:
        raise SegError("no mask came back")
