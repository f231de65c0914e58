"""A camera for the benchmarks. Its frames are prepared beforehand, and each one's frame_id is its number."""

from __future__ import annotations

import itertools
import json
import signal
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CompressedImage, Image

from seg_core.media.images import encode_image
from seg_core.media.opening import open_source
from seg_core.media.sizes import Size
from seg_core.model.drawn_street import draw_street
from seg_ros.messages import cdr
from seg_ros.process.main import Process

FRAMES = 20


def camera_frames(source: str, size: Size) -> list[np.ndarray]:
    if not source:
        return [draw_street(size, index / 10)[0] for index in range(FRAMES)]
    return [cv2.resize(frame.read(), size) for frame in itertools.islice(open_source(Path(source)).frames(), FRAMES)]


def main(source: str, size: Size, hertz: float, jpeg: bool, growth: float, prefixes: list[str]) -> None:
    """From a SIGUSR1 on, the rate is multiplied by `growth` each second."""
    process = Process()
    process.end_on_signals()
    growing_since = []
    signal.signal(signal.SIGUSR1, lambda *_: growing_since.append(time.monotonic()))
    frames = camera_frames(source, Size(*size))
    jpegs = [encode_image(frame, ".jpg") for frame in frames]
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("camera")
    kind, topic = (CompressedImage, "image/compressed") if jpeg else (Image, "image")
    publishers = [node.create_publisher(kind, prefix + topic, 5) for prefix in prefixes]
    due = time.monotonic()
    number = 0
    while not process.ending:
        for publisher in publishers:
            time.sleep(max(due - time.monotonic(), 0))
            rate = hertz * growth ** (time.monotonic() - growing_since[0]) if growing_since else hertz
            due = max(due + 1 / rate / len(publishers), time.monotonic() - 0.1)
            header, index = cdr.Header(time.time_ns(), str(number).encode()), number % len(frames)
            publisher.publish(cdr.write_jpeg(header, jpegs[index]) if jpeg else cdr.write_image(header, frames[index]))
        number += 1
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
