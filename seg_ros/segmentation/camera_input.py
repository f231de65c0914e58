"""One camera's subscription, and why its frames do not arrive when they do not."""

from __future__ import annotations

import os
import posixpath
import time
from collections.abc import Callable

from rclpy.node import Node
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import CameraInfo

from seg_core.media.messages import Header, read_header
from seg_ros.diagnostics.frame_loss import WINDOW_SECONDS, FrameLoss, LossDetector
from seg_ros.middleware.dds_profile import cure_for_loss, is_fast_dds
from seg_ros.middleware.draining_subscription import DrainingSubscription
from seg_ros.middleware.subscription import FollowingSubscription, is_published_as
from seg_ros.middleware.udp_drops import dropped_packets
from seg_ros.segmentation import transports
from seg_ros.segmentation.decode_queue import MOST_WAITING_PACKETS

# A reliable publisher resends up to ten frames in a burst, which must not look like a queue that we let run full.
RAW_DEPTH = 10
CAMERA_INFO_DEPTH = 100


class CameraInput:
    """`image_topic` is resolved. `on_message` gets each serialised message with its header."""

    def __init__(
        self, node: Node, image_topic: str, transport: str, on_message: Callable[[bytes, Header], None]
    ) -> None:
        self._node = node
        self._image_topic = image_topic
        self._transport = transport
        self._on_message = on_message
        self._detector = LossDetector(overflow_is_loss=not is_fast_dds(get_rmw_implementation_identifier()))
        self._dropped_packets = dropped_packets()
        self._camera_info: FollowingSubscription | None = None
        self._camera_info_needed_until = 0.0
        self._images = DrainingSubscription(
            node,
            transports.message_class(transport),
            transports.transport_topic(image_topic, transport),
            fallback_topic=image_topic,
            # One lost packet of a video costs every frame up to the next key frame.
            depth=RAW_DEPTH if transport == transports.RAW else MOST_WAITING_PACKETS,
            on_message=self._receive,
            on_lost=lambda count: self._detector.add_report(time.monotonic(), count),
        )

    @property
    def topic(self) -> str:
        return self._images.topic

    def close(self) -> None:
        self._images.close()
        if self._camera_info:
            self._camera_info.close()

    def check_for_loss(self, now: float, is_silent: bool) -> FrameLoss:
        """Call it every second."""
        if is_silent or self._detector.has_uneven_stamps(now):
            self._camera_info_needed_until = now + WINDOW_SECONDS
        self._follow_camera_info(now)
        dropped_before, self._dropped_packets = self._dropped_packets, dropped_packets()
        if self._dropped_packets > dropped_before:
            self._detector.add_socket_overflow(now)
        nothing_arrives = is_silent and is_published_as(self._node, self.topic, transports.KINDS[self._transport])
        return self._detector.loss(now, nothing_arrives)

    def explain_loss(self, loss: FrameLoss) -> str:
        cure = cure_for_loss(get_rmw_implementation_identifier(), os.environ, loss.socket_overflows)
        frames = f"{loss.share:.0%} of the frames" if loss.share >= 0.01 else "frames"
        return f"{frames} on {self.topic} are lost on the way ({loss.evidence}); {cure}"

    def explain_silence(self) -> str:
        hints = [f"for the {other} one, set image_transport:={other}" for other in self._other_published_transports()]
        return "; ".join([self._images.explain_silence(), *hints])

    def _receive(self, message: bytes, queue_was_full: bool) -> None:
        header = read_header(message)
        self._detector.add_frame(time.monotonic(), header.stamp_ns, queue_was_full)
        self._on_message(message, header)

    def _follow_camera_info(self, now: float) -> None:
        """It is subscribed to only while frames seem to be missing, since each message costs the executor time."""
        is_needed = now < self._camera_info_needed_until
        if self._camera_info and not is_needed:
            self._camera_info.close()
            self._camera_info = None
        elif is_needed and not self._camera_info:
            base_topic = self._image_topic.removesuffix(f"/{self._transport}")
            topic = posixpath.join(posixpath.dirname(base_topic), "camera_info")
            if is_published_as(self._node, topic, "sensor_msgs/msg/CameraInfo"):
                self._detector.expect_camera_info(now)
                self._camera_info = FollowingSubscription(
                    self._node, CameraInfo, topic, self._on_camera_info, raw=True, depth=CAMERA_INFO_DEPTH
                )

    def _on_camera_info(self, message: bytes) -> None:
        self._detector.add_camera_info(time.monotonic(), read_header(message).stamp_ns)

    def _other_published_transports(self) -> list[str]:
        found = []
        for transport, kind in transports.KINDS.items():
            topics = (self._image_topic, transports.transport_topic(self._image_topic, transport))
            if transport != self._transport and any(is_published_as(self._node, topic, kind) for topic in topics):
                found.append(transport)
        return found
