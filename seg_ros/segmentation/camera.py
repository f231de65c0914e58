"""One camera of the segmentation node: receiving, decoding and publishing its frames, and its health."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node

from seg_core.media import camera_decoder
from seg_core.media.bit_depth import BitDepth
from seg_core.media.messages import Header
from seg_core.media.sizes import Size, size_of
from seg_core.runtime.request import Result
from seg_core.runtime.stream import QueuedFrame, Stream
from seg_core.support.errors import SegError
from seg_ros.diagnostics.health import ERROR, OK, WARN, Problem, Reporter, is_silent, problems_in, values_of
from seg_ros.diagnostics.stamp_age import StampAge
from seg_ros.diagnostics.statistics import Statistics
from seg_ros.process.camera_names import prefix_of
from seg_ros.segmentation import transports
from seg_ros.segmentation.camera_input import CameraInput
from seg_ros.segmentation.decode_queue import DecodeQueue, MessageInfo
from seg_ros.segmentation.picture_monitor import PictureMonitor
from seg_ros.segmentation.publishers import CameraPublishers, outputs_for

UNKNOWN_LATENCY = "unknown: the stamps are zero, repeated or on another clock"


class ReceivedFrame(NamedTuple):
    """`age_seconds` is from its stamp to its arrival, if the stamp can be believed."""

    header: Header
    picture: camera_decoder.LazyImage[MessageInfo]
    arrival_time: float
    age_seconds: float | None


class DecodedFrame(NamedTuple):
    """`rgb` is `reduction` times smaller than the camera's `size`. The results go to `topics`."""

    received: ReceivedFrame
    stream: Stream
    topics: list[str]
    size: Size
    reduction: int
    rgb: np.ndarray
    stage_ms: dict[str, float]

    def queue(self, opacity: float, threshold: float) -> QueuedFrame:
        # A driver that leaves its stamps at zero gets steady labels by the frames' arrival.
        seconds = self.received.header.stamp_ns / 1e9 or self.received.arrival_time
        return self.stream.queue(self.rgb, outputs_for(self.topics), opacity, threshold, self.reduction, time=seconds)


class Camera:
    """The executor receives and calls `health`, the worker calls `decode`, and the publishing thread `publish`."""

    def __init__(
        self, node: Node, reporter: Reporter, name: str, transport: str, bit_depth: int, stream: Stream
    ) -> None:
        transports.message_class(transport)  # A missing message package fails the configuring, not the activation.
        self.name = name or "camera"
        self.stream = stream
        self.size: Size | None = None
        self.statistics = Statistics(time.monotonic())
        self._node = node
        self._reporter = reporter
        self._transport = transport
        self._bit_depth = BitDepth(bit_depth)
        self._image_topic = node.resolve_topic_name(f"{prefix_of(name)}image")
        self._stamp_age = StampAge()
        self._publishers = CameraPublishers(node, prefix_of(name), stream)
        self._is_subscribed = False

    def subscribe(self, enqueue: Callable[[Camera, ReceivedFrame], bool]) -> None:
        """`enqueue` hands a frame to the worker, and says whether that dropped an older one."""
        self.statistics = Statistics(time.monotonic())
        self._monitor = PictureMonitor()
        kind = transports.KINDS[self._transport]
        self._decode_queue = DecodeQueue(kind, self._bit_depth, partial(self._on_picture, enqueue))
        self._input = CameraInput(self._node, self._image_topic, self._transport, self._on_message)
        self._is_subscribed = True

    def unsubscribe(self) -> None:
        if self._is_subscribed:
            self._input.close()
            self._decode_queue.close()
            self._is_subscribed = False

    def close(self) -> None:
        self._publishers.close()

    def _on_message(self, message: bytes, header: Header) -> None:
        if not self._decode_queue.put(message, header):
            self.statistics.received(time.monotonic())
            self._reject("the video arrives faster than it can be decoded")

    def _on_picture(
        self, enqueue: Callable[[Camera, ReceivedFrame], bool], picture: camera_decoder.LazyImage[MessageInfo]
    ) -> None:
        now = time.monotonic()
        header, arrival_time = picture.tag
        self.statistics.received(now)
        clock: Any = self._node.get_clock()
        age = self._stamp_age.seconds(header.stamp_ns, clock.now().nanoseconds, clock.ros_time_is_active)
        if age is not None:
            age = max(age - (now - arrival_time), 0)
        if picture.problem:
            self._reject(picture.problem)
        elif enqueue(self, ReceivedFrame(header, picture, arrival_time, age)):
            self.statistics.dropped()

    def decode(self, frame: ReceivedFrame, max_jpeg_fps: float) -> DecodedFrame | None:
        """None for a frame that is rejected, also because the crop or the mask does not fit it."""
        began = time.monotonic()
        stream = self.stream
        subscribed = self._publishers.subscribed_topics()
        reducible = frame.picture.reducible
        try:
            # By what is subscribed and not by what is due, so that the labels do not change with the JPEG's turns.
            reduction = stream.reduction_for(reducible.size, outputs_for(subscribed)) if reducible else 1
            rgb = reducible.read(reduction) if reducible else frame.picture.read()
            size = reducible.size if reducible else size_of(rgb)
            stream.view_of(size)
        except SegError as error:
            self._reject(str(error))
            return None
        topics = self._publishers.due_topics(subscribed, frame.arrival_time, max_jpeg_fps)
        stage_ms = {"waiting": (began - frame.arrival_time) * 1000, "decode": (time.monotonic() - began) * 1000}
        return DecodedFrame(frame, stream, topics, size, reduction, rgb, stage_ms)

    def publish(self, frame: DecodedFrame, result: Result, batch: int) -> None:
        header, _, arrival_time, age_seconds = frame.received
        publishers = self._publishers
        began = time.monotonic()
        publishers.metadata.announce(frame.stream.classes, header.stamp_ns, result.repeated)
        publishers.publish_images(frame.topics, header, result)
        done = time.monotonic()
        self._monitor.add(result, header.stamp_ns, done)
        stage_ms = {
            **frame.stage_ms,
            **result.stage_ms,
            "publish": (done - began) * 1000,
            "processing": (done - arrival_time) * 1000,
        }
        if age_seconds is not None:
            stage_ms["latency"] = age_seconds * 1000 + stage_ms["processing"]
            publishers.publish_metric("latency_ms", stage_ms["latency"])
        publishers.publish_metric("processing_ms", stage_ms["processing"])
        publishers.publish_metric("fps", self.statistics.labelled(done, stage_ms))
        if publishers.is_timing_subscribed():
            times = {f"{stage}_ms": f"{ms:.3f}" for stage, ms in stage_ms.items()}
            values = {**times, **self.statistics.counts(), "batch": batch}
            status = self._reporter.status(f"{self.name} timing", [(OK, result.blind or "OK")], values)
            status.hardware_id = self._input.topic
            publishers.publish_timing(header, status)

    def health(self, target_fps: float, budget_ms: float) -> tuple[list[Problem], dict[str, object]]:
        """The problems and values of its diagnostic status. Call it every second while it is subscribed."""
        now = time.monotonic()
        snapshot = self.statistics.snapshot(now)
        loss = self._input.check_for_loss(now, is_silent(snapshot))
        values = {"topic": self._input.topic, **values_of(snapshot)}
        values.update(blind=self._monitor.blind_frames, lost_percent=f"{100 * loss.share:.1f}")
        lacks_latency = "processing" in snapshot.percentiles and "latency" not in snapshot.percentiles
        if lacks_latency:
            values["latency"] = UNKNOWN_LATENCY

        if is_silent(snapshot):
            problems = [self._logged("silence", ERROR, f"the camera is silent: {self._input.explain_silence()}")]
        else:
            problems = [*self._monitor.problems(now), *problems_in(snapshot, target_fps, budget_ms)]
            if lacks_latency:
                problems.append((OK, f"latency is {UNKNOWN_LATENCY}"))
        if loss.is_recurring:
            problems.append(self._logged("loss", WARN, self._input.explain_loss(loss)))
        return problems, values

    def _logged(self, subject: str, level: bytes, message: str) -> Problem:
        self._reporter.warn(f"{self.name} {subject}", message)
        return level, message

    def _reject(self, cause: str) -> None:
        self.statistics.rejected(time.monotonic(), cause)
        self._reporter.warn(f"{self.name} rejects", f"rejected a frame on {self._input.topic}: {cause}")
