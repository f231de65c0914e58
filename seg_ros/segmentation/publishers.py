"""One camera's publishers. Only what has a subscriber is computed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Float32

from seg_core.media.images import encode_image
from seg_core.runtime.request import OUTPUTS, Result
from seg_core.runtime.stream import Stream
from seg_ros.masks.metadata import MaskMetadataPublisher
from seg_ros.messages import cdr
from seg_ros.middleware.events import create_publisher
from seg_ros.segmentation.rate_limit import RateLimit

JPEG_OVERLAY = "overlay/compressed"
GROUPS = "groups/"
METRICS = ("latency_ms", "processing_ms", "fps")
# Reliable publishers reach every subscriber, and with a short history a stalled one is skipped, not waited for.
IMAGE_DEPTH = 2
METRIC_DEPTH = 10
TIMING_DEPTH = 100


def outputs_for(topics: Iterable[str]) -> set[str]:
    """What the engine must give for these topics."""
    return {"labels" if topic.startswith(GROUPS) else topic.partition("/")[0] for topic in topics}


class CameraPublishers:
    def __init__(self, node: Node, prefix: str, stream: Stream) -> None:
        self._node = node
        topics = [*OUTPUTS, *(GROUPS + name for name in stream.group_names)]
        self._images = {topic: self._publisher(Image, f"~/{prefix}{topic}", IMAGE_DEPTH) for topic in topics}
        # image_transport looks for it beside the overlay, wherever that is remapped to.
        jpeg_topic = f"{self._images['overlay'].topic_name}/compressed"
        self._images[JPEG_OVERLAY] = self._publisher(CompressedImage, jpeg_topic, IMAGE_DEPTH)
        self._metrics = {metric: self._publisher(Float32, f"~/{prefix}{metric}", METRIC_DEPTH) for metric in METRICS}
        self._timing = self._publisher(DiagnosticArray, f"~/{prefix}timing", TIMING_DEPTH)
        self.metadata = MaskMetadataPublisher(node, self._images["labels"].topic_name, stream.classes)
        self._jpeg_limit = RateLimit()

    def _publisher(self, kind: Any, topic: str, depth: int) -> Any:
        overrides = QoSOverridingOptions.with_default_policies()
        return create_publisher(self._node, kind, topic, depth, qos_overriding_options=overrides)

    def close(self) -> None:
        for publisher in (*self._images.values(), *self._metrics.values(), self._timing):
            self._node.destroy_publisher(publisher)
        self.metadata.close()

    def subscribed_topics(self) -> list[str]:
        return [topic for topic, publisher in self._images.items() if publisher.get_subscription_count()]

    def due_topics(self, subscribed: list[str], now: float, max_jpeg_fps: float) -> list[str]:
        """Leaves out the JPEG overlay when this frame would exceed its rate."""
        return [topic for topic in subscribed if topic != JPEG_OVERLAY or self._jpeg_limit.allows(now, max_jpeg_fps)]

    def publish_images(self, topics: Iterable[str], header: cdr.Header, result: Result) -> None:
        for topic in topics:
            if topic == JPEG_OVERLAY:
                message = cdr.write_jpeg(header, encode_image(result.overlay, ".jpg"))
            elif topic.startswith(GROUPS):
                message = cdr.write_image(header, result.mask(topic.removeprefix(GROUPS)))
            else:
                message = cdr.write_image(header, result.images[topic])
            self._images[topic].publish(message)

    def publish_metric(self, metric: str, value: float) -> None:
        if self._metrics[metric].get_subscription_count():
            self._metrics[metric].publish(Float32(data=value))

    def is_timing_subscribed(self) -> bool:
        return bool(self._timing.get_subscription_count())

    def publish_timing(self, header: cdr.Header, status: DiagnosticStatus) -> None:
        message = DiagnosticArray(status=[status])
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(header.stamp_ns, 10**9)
        message.header.frame_id = header.frame_id.decode(errors="replace")
        self._timing.publish(message)
