"""The nodes that ours is held against: one that computes nothing, and the one that people write around Ultralytics.

Both have our DDS profile and process settings. python -m benchmarks.plain_node [ULTRALYTICS_EXPORT PRECISION]
"""

from __future__ import annotations

import array
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image

from benchmarks.peer import Peer
from seg_ros.messages import cdr
from seg_ros.process.main import Process

QUEUE = 2


def echo(publishers: dict[str, Any], message: bytes) -> None:
    """What the transport allows: the frame goes back as the overlay, and a third of its bytes as the labels."""
    header, rgb = cdr.read_image(message)
    publishers["labels"].publish(cdr.write_image(header, rgb.ravel()[: rgb.size // 3].reshape(rgb.shape[:2])))
    publishers["overlay"].publish(message)


def label(publishers: dict[str, Any], peer: Peer, message: Image) -> None:
    rgb = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3)
    for name, pixels in peer(rgb).items():
        image = Image(header=message.header, height=message.height, width=message.width, step=pixels[0].nbytes)
        image.encoding = "bgr8" if pixels.ndim == 3 else "mono8"
        image.data = array.array("B", pixels.tobytes())
        publishers[name].publish(image)


def main(export: str | None = None, precision: str = "") -> None:
    process = Process()
    process.end_on_signals()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("segmentation")
    publishers = {name: node.create_publisher(Image, f"~/{name}", QUEUE) for name in ("labels", "overlay")}
    if export:
        peer = Peer(Path(export), precision)
        node.create_subscription(Image, "image", partial(label, publishers, peer), QUEUE)
    else:
        node.create_subscription(Image, "image", partial(echo, publishers), QUEUE, raw=True)
    executor = rclpy.get_global_executor()
    executor.add_node(node)
    while not process.ending:
        executor.spin_once(0.1)
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
