"""One camera of the segmentation node: the way of its frames, and its health."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from rclpy.node import Node

from seg_core.media import camera_decoder
from seg_core.media.bit_depth import BitDepth
from seg_core.media.sizes import Size, size_of
from seg_core.runtime.request import Result
from seg_core.runtime.stream import QueuedFrame, Stream
from seg_core.support.errors import SegError
from seg_ros.diagnostics.health import ERROR, OK, Problem, Reporter, is_silent, problems_in, values_of
from seg_ros.diagnostics.statistics import StampAge, Statistics
from seg_ros.messages import cdr
from seg_ros.middleware.subscription import DEPTH, FollowingSubscription, is_published_as
from seg_ros.process.camera_names import prefix_of
from seg_ros.segmentation import transports
from seg_ros.segmentation.intake import MOST_WAITING_PACKETS, Intake, Receipt
from seg_ros.segmentation.outputs import Outputs, outputs_for
from seg_ros.segmentation.sight import Sight

UNKNOWN_LATENCY = "unknown: the stamps are zero, repeated or on another clock"


class Arrival(NamedTuple):
    header: cdr.Header
    picture: camera_decoder.Decoded[Receipt]
    time: float
    age_seconds: float | None


class DecodedFrame(NamedTuple):
    """`rgb` is `reduction` times smaller than the camera's `size`, as far as the `stream` and `topics` allow."""

    arrival: Arrival
    stream: Stream
    topics: list[str]
    size: Size
    reduction: int
    rgb: np.ndarray
    stage_ms: dict[str, float]

    def queue(self, opacity: float, threshold: float) -> QueuedFrame:
        # A driver that leaves its stamps at zero gets steady labels by the frames' arrival.
        seconds = self.arrival.header.stamp_ns / 1e9 or self.arrival.time
        return self.stream.queue(self.rgb, outputs_for(self.topics), opacity, threshold, self.reduction, time=seconds)


class Camera:
    def __init__(
        self, node: Node, reporter: Reporter, name: str, transport: str, bit_depth: int, stream: Stream
    ) -> None:
        self._node = node
        self._reporter = reporter
        self._transport = transport
        self._message_class = transports.message_class(transport)
        self._bit_depth = BitDepth(bit_depth)
        self.name = name or "camera"
        prefix = prefix_of(name)
        self._image_topic = node.resolve_topic_name(f"{prefix}image")
        self.stream = stream
        self.size: Size | None = None
        self.statistics = Statistics(time.monotonic())
        self._stamps = StampAge()
        self._sight = Sight()
        self._subscription: FollowingSubscription | None = None
        self._intake: Intake | None = None
        self._outputs = Outputs(node, prefix, stream)

    @property
    def topic(self) -> str:
        subscription = self._subscription
        return subscription.topic if subscription else transports.transport_topic(self._image_topic, self._transport)

    def subscribe(self, offer: Callable[[Camera, Arrival], bool]) -> None:
        """`offer` passes a frame on, and says whether that dropped another."""
        self.statistics = Statistics(time.monotonic())
        self._sight = Sight()
        self._intake = Intake(transports.KINDS[self._transport], self._bit_depth, partial(self._on_picture, offer))
        self._subscription = FollowingSubscription(
            self._node,
            self._message_class,
            self.topic,
            self._on_message,
            raw=True,
            # One lost packet of a video costs every frame up to the next key frame.
            depth=DEPTH if self._transport == transports.RAW else MOST_WAITING_PACKETS,
            other_topic=self._image_topic,
        )

    def unsubscribe(self) -> None:
        if self._subscription:
            self._subscription.close()
            self._subscription = None
        if self._intake:
            self._intake.close()
            self._intake = None

    def _on_message(self, message: bytes) -> None:
        if self._intake and not self._intake.take(message):
            self.statistics.received(time.monotonic())
            self._reject("the video arrives faster than it can be decoded")

    def _on_picture(self, offer: Callable[[Camera, Arrival], bool], picture: camera_decoder.Decoded[Receipt]) -> None:
        now = time.monotonic()
        header, arrived = picture.tag
        self.statistics.received(now)
        age = self._stamps.seconds(header.stamp_ns, self._node.get_clock().now().nanoseconds)
        if age is not None:
            age = max(age - (now - arrived), 0)
        if picture.problem:
            self._reject(picture.problem)
        elif offer(self, Arrival(header, picture, arrived, age)):
            self.statistics.dropped()

    def _reject(self, cause: str) -> None:
        self.statistics.rejected(time.monotonic(), cause)
        self._reporter.warn(f"{self.name} rejects", f"rejected a frame on {self.topic}: {cause}")

    def close(self) -> None:
        self._outputs.close()

    def decode(self, arrival: Arrival) -> DecodedFrame | None:
        """None for a frame that is rejected, also because the crop or the mask does not fit it."""
        began = time.monotonic()
        stream = self.stream
        topics = self._outputs.wanted_topics()
        reducible = arrival.picture.reducible
        try:
            reduction = stream.reduction_for(reducible.size, outputs_for(topics)) if reducible else 1
            rgb = reducible.read(reduction) if reducible else arrival.picture.read()
            size = reducible.size if reducible else size_of(rgb)
            stream.view_of(size)
        except SegError as error:
            self._reject(str(error))
            return None
        stage_ms = {"waiting": (began - arrival.time) * 1000, "decode": (time.monotonic() - began) * 1000}
        return DecodedFrame(arrival, stream, topics, size, reduction, rgb, stage_ms)

    def publish(self, frame: DecodedFrame, result: Result, batch: int) -> None:
        header = frame.arrival.header
        drawn = time.monotonic()
        self._outputs.notices.announce(frame.stream.classes, header.stamp_ns, result.repeated)
        self._outputs.publish_images(frame.topics, header, result)
        done = time.monotonic()
        self._sight.note(result, header.stamp_ns, done)
        stage_ms = {
            **frame.stage_ms,
            **result.stage_ms,
            "publish": (done - drawn) * 1000,
            "processing": (done - frame.arrival.time) * 1000,
        }
        if frame.arrival.age_seconds is not None:
            stage_ms["latency"] = frame.arrival.age_seconds * 1000 + stage_ms["processing"]
            self._outputs.publish_figure("latency_ms", stage_ms["latency"])
        self._outputs.publish_figure("processing_ms", stage_ms["processing"])
        self._outputs.publish_figure("fps", self.statistics.labelled(done, stage_ms))
        if self._outputs.wants_timing():
            times = {f"{stage}_ms": f"{ms:.3f}" for stage, ms in stage_ms.items()}
            values = {**times, **self.statistics.counts(), "batch": batch}
            status = self._reporter.status(f"{self.name} timing", [(OK, result.blind or "OK")], values)
            status.hardware_id = self.topic
            self._outputs.publish_timing(header, status)

    def health(self, target_fps: float, budget_ms: float) -> tuple[list[Problem], dict[str, object]]:
        now = time.monotonic()
        snapshot = self.statistics.snapshot(now)
        values = {"topic": self.topic, **values_of(snapshot), "blind": self._sight.blind_frames}
        problems = [*self._sight.problems(now), *problems_in(snapshot, target_fps, budget_ms)]
        if "processing" in snapshot.percentiles and "latency" not in snapshot.percentiles:
            values["latency"] = UNKNOWN_LATENCY
            problems.append((OK, f"latency is {UNKNOWN_LATENCY}"))
        if self._subscription and is_silent(snapshot):
            explanation = self._subscription.explain_silence()
            for transport in self._other_transports():
                explanation += f"; for the {transport} one, set image_transport:={transport}"
            self._reporter.warn(f"{self.name} silence", explanation)
            return [(ERROR, f"the camera is silent: {explanation}")], values
        return problems, values

    def _other_transports(self) -> list[str]:
        """Those in which the camera is published."""
        return [
            transport
            for transport, kind in transports.KINDS.items()
            if transport != self._transport
            if any(
                is_published_as(self._node, topic, kind)
                for topic in (self._image_topic, transports.transport_topic(self._image_topic, transport))
            )
        ]
