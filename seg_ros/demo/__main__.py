"""Source, node and viewer over ROS 2 on loopback: prints rate and latency, and writes an overlay video."""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Float32

from seg_core.media.opening import open_source
from seg_core.media.sizes import Size
from seg_core.media.source import DEFAULT_FPS
from seg_core.media.video import VideoWriter
from seg_core.model.drawn_street import draw_street
from seg_core.support.errors import SegError
from seg_core.support.files import refuse_overwrite
from seg_ros.demo.local_run import keep_to_loopback, ros_arguments, running
from seg_ros.messages import cdr
from seg_ros.process.main import Process

DRAWN_SIZE, DRAWN_SECONDS = Size(640, 360), 6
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


def _drawn_video(folder: Path) -> Path:
    print("Playing a street drawn by code, not real footage. For your own: make demo SOURCE=video.mp4", flush=True)
    with closing(VideoWriter(folder / "street.mp4", DEFAULT_FPS)) as video:
        for index in range(round(DRAWN_SECONDS * DEFAULT_FPS)):
            video.write(draw_street(DRAWN_SIZE, index / DEFAULT_FPS)[0])
    return folder / "street.mp4"


def _show(process: Process, path: Path, topic: str, out: Path) -> None:
    source = open_source(path, topic or None)
    keep_to_loopback()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="", help="an image, folder, video or bag; by default a drawn street")
    parser.add_argument("--topic", default="", help="the image topic, in a bag with several")
    parser.add_argument("--out", default="", help="the video to write; by default a new one in runs/")
    arguments, process = parser.parse_args(), Process()
    process.end_on_signals()
    out = Path(arguments.out or time.strftime(f"runs/demo-%Y%m%d-%H%M%S-{os.getpid()}.mp4"))

    def demo() -> None:
        refuse_overwrite([out], None)
        with tempfile.TemporaryDirectory() as folder:
            _show(process, Path(arguments.source or _drawn_video(Path(folder))), arguments.topic, out)

    process.guarded(demo)
    return process.report()


if __name__ == "__main__":
    raise SystemExit(main())
