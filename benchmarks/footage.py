"""A 1280x720 H.264 camera at 30 Hz: live through the node, and in `seg predict` as a short and a long bag."""

from __future__ import annotations

import argparse
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
import psutil
import rclpy
from sensor_msgs.msg import CompressedImage, Image

from benchmarks.predict import FPS, compare_lengths, looped
from seg_core.media.bags.writer import BagWriter
from seg_core.media.images import resize
from seg_core.media.messages import COMPRESSED_IMAGE
from seg_core.media.sizes import Size
from seg_core.model.drawn_street import draw_street
from seg_ros.demo.local_run import keep_to_loopback, ros_arguments, running
from seg_ros.messages import cdr

SIZE = Size(1280, 720)
BITS_PER_SECOND = 4_000_000
OUTPUTS = ("labels", "overlay")
WARM_UP_SECONDS = 3
START_WITHIN_SECONDS = 60


def encoded_second(pictures: Iterator[np.ndarray]) -> list[bytes]:
    """It starts with a key frame, so it can be played in a loop."""
    encoder: Any = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height = SIZE
    encoder.pix_fmt = "yuv420p"
    encoder.framerate = FPS
    encoder.bit_rate = BITS_PER_SECOND
    encoder.options = {"preset": "veryfast", "tune": "zerolatency"}
    frames = (av.VideoFrame.from_ndarray(resize(rgb, SIZE), format="rgb24") for rgb in islice(pictures, FPS))
    return [bytes(packet) for frame in frames for packet in encoder.encode(frame)]


def message(stamp_ns: int, packet: bytes) -> bytes:
    return cdr.write_compressed(cdr.Header(stamp_ns, b"camera"), b"h264", packet)


def write_bag(packets: list[bytes], path: Path, frames: int) -> None:
    with closing(BagWriter(path)) as bag:
        for index, packet in enumerate(islice(cycle(packets), frames)):
            time_ns = 10**18 + index * 10**9 // FPS
            bag.write("/camera/compressed", COMPRESSED_IMAGE, time_ns, message(time_ns, packet))


class Live:
    """The camera and the viewer. A frame has come back once both its labels and its overlay have."""

    def __init__(self, packets: list[bytes]) -> None:
        self._node = rclpy.create_node("camera_and_viewer")
        self._publisher = self._node.create_publisher(CompressedImage, "image/compressed", FPS)
        self._packets = cycle(packets)
        self._outputs: Counter[int] = Counter()
        self.latency_ms: dict[int, float] = {}
        for name in OUTPUTS:
            self._node.create_subscription(Image, f"segmentation/{name}", self._on_output, 10, raw=True)
        self._is_open = True
        self._viewer = threading.Thread(target=self._view)
        self._viewer.start()

    def send(self, seconds: int) -> list[int]:
        """Returns the stamps."""
        stamps = []
        began = time.monotonic()
        for index in range(seconds * FPS):
            stamps.append(time.time_ns())
            self._publisher.publish(message(stamps[-1], next(self._packets)))
            time.sleep(max(began + (index + 1) / FPS - time.monotonic(), 0))
        return stamps

    def close(self) -> None:
        self._is_open = False
        self._viewer.join()
        self._node.destroy_node()

    def _view(self) -> None:
        executor = rclpy.get_global_executor()
        executor.add_node(self._node)
        while self._is_open:
            executor.spin_once(0.1)

    def _on_output(self, output: bytes) -> None:
        stamp_ns = cdr.read_header(output).stamp_ns
        self._outputs[stamp_ns] += 1
        if self._outputs[stamp_ns] == len(OUTPUTS):
            self.latency_ms[stamp_ns] = (time.time_ns() - stamp_ns) / 1e6


def measure_live(packets: list[bytes], seconds: int) -> None:
    keep_to_loopback()
    rclpy.init(args=[])
    arguments = [*ros_arguments({"image_transport": "compressed"}), "--log-level", "error"]
    with closing(Live(packets)) as live, running("-m", "seg_ros.segmentation_node", *arguments) as node:
        for _ in range(START_WITHIN_SECONDS):
            live.send(1)
            if live.latency_ms:
                break
        live.send(WARM_UP_SECONDS)
        process = psutil.Process(node.pid)
        process.cpu_percent()
        stamps = live.send(seconds)
        load = f"{process.cpu_percent():.0f}% of a core, {process.memory_info().rss / 1e6:.0f} MB"
        live.send(1)
    rclpy.shutdown()
    latencies = [live.latency_ms[stamp] for stamp in stamps if stamp in live.latency_ms]
    if not latencies:
        raise SystemExit("no frame came back")
    p50, p99 = np.percentile(latencies, (50, 99))
    rate = len(latencies) / ((stamps[-1] - stamps[0]) / 1e9 + 1 / FPS)
    print(f"{len(latencies)} of {len(stamps)} frames back, {rate:.1f} FPS; p50 {p50:.0f} ms, p99 {p99:.0f} ms; {load}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, help="the pictures to encode; by default a drawn street")
    parser.add_argument("--seconds", type=int, default=10, help="the length of the live run and of the shorter bag")
    arguments = parser.parse_args()
    drawn = (draw_street(SIZE, index / FPS)[0] for index in count())
    packets = encoded_second(looped(arguments.source) if arguments.source else drawn)
    print("Live:", flush=True)
    measure_live(packets, arguments.seconds)
    print("From a bag:", flush=True)
    compare_lengths(partial(write_bag, packets), arguments.seconds * FPS)


if __name__ == "__main__":
    main()
