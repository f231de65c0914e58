"""The node that plays an image, folder, video or bag as one camera or several."""

from __future__ import annotations

import heapq
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
from rclpy.node import Node

from seg_core.media.source import Frame
from seg_core.media.timing import CameraClock
from seg_core.support.errors import SegError, describe
from seg_ros.diagnostics.health import ThrottledLog
from seg_ros.launching.arguments import CAMERA_SETTINGS
from seg_ros.process.camera_names import camera_names
from seg_ros.process.main import Process
from seg_ros.process.parameters import Parameters, Setting
from seg_ros.replay.bundles import Bundle, Bundler
from seg_ros.replay.camera import ReplayCamera
from seg_ros.replay.restamping import Restamper

SETTINGS = {
    "source": Setting("", "An image, a folder of images, a video or a bag."),
    "cameras": Setting([""], "Names of several cameras; empty for one on `image`."),
    "camera_info_url": Setting("", "A calibration file, to publish as camera_info with each frame."),
    "topic": Setting("", "The image topic, in a bag with several."),
    "points_topic": Setting("", "The PointCloud2 topic, in a bag with several."),
    "bit_depth": Setting(0, "How many of a 16-bit frame's bits are used; 0 finds it from the frames.", (0, 16)),
    "rate": Setting(1.0, "Speed, as a multiple of the source's own.", (0.001, 1000)),
    "fps": Setting(0.0, "Frames a second; 0 for the source's own timing, which is 30 for images.", (0, 1000)),
    "loop": Setting(False, "Start again at the end, rather than exit."),
    "keep_stamps": Setting(False, "Publish the source's stamps rather than the present time."),
    "wait_for_node": Setting(False, "Wait for the segmentation node even when others, such as rviz2, subscribe."),
}
RESEND_SECONDS = 2.0
MOST_LAG_SECONDS = 0.1


class _Schedule:
    """Each frame's seconds from the start, at the source's own speed or at a fixed rate."""

    def __init__(self, cameras: dict[str, ReplayCamera], fixed_fps: float) -> None:
        self._clocks = {name: CameraClock(camera.source.fps) for name, camera in cameras.items()}
        self._fixed_fps = fixed_fps
        self._counts: Counter[str] = Counter()
        self._first_times_ns: dict[str, int] = {}
        self.source_fps = max(clock.fps for clock in self._clocks.values())

    def seconds_at(self, camera: str, frame: Frame) -> float:
        self._counts[camera] += 1
        if self._fixed_fps:
            return (self._counts[camera] - 1) / self._fixed_fps
        first_ns = self._first_times_ns.setdefault(camera, frame.time_ns)
        late_ns = first_ns - min(self._first_times_ns.values())
        return late_ns / 1e9 + self._clocks[camera].seconds_at(frame)


class ReplayNode(Node):
    def __init__(self, process: Process) -> None:
        super().__init__("replay")
        self._process = process
        self._log = ThrottledLog(self)
        per_camera = {name: SETTINGS[name] for name in CAMERA_SETTINGS["replay"]}
        settings = self._settings = Parameters(self, SETTINGS, for_parts=per_camera)
        names = camera_names(settings["cameras"])
        settings.declare_parts(names)
        self._cameras = {name: ReplayCamera(self, settings, name, is_first=name == names[0]) for name in names}
        if len({camera.origin for camera in self._cameras.values()}) < len(names):
            raise SegError(
                f"two cameras would play the same frames; give each its own, as {names[-1]}.topic or .source"
            )
        if len({not camera.source.bag_camera for camera in self._cameras.values()}) > 1:
            raise SegError("some cameras' sources are bags and some are not, so they have no time in common")
        self._restamper: Restamper | None = None
        process.start_thread(self._play)

    def _play(self) -> None:
        cameras = self._cameras.values()
        quiet_until = time.monotonic() + RESEND_SECONDS
        while not any(camera.images.get_subscription_count() for camera in cameras) and self._sleep(0.1):
            if time.monotonic() > quiet_until:
                topics = " or ".join(camera.images.topic_name for camera in cameras)
                self._log.warn("waiting", f"waiting for a subscriber on {topics}")
        start = time.monotonic()
        while not self._process.ending:
            start = self._play_once(start)
            if not self._settings["loop"]:
                break
        for camera in cameras:
            camera.wait_until_delivered()
        remarks = dict.fromkeys(remark for camera in cameras for remark in camera.source.findings.remarks)
        for line in (*remarks, f"published {self._published()} frames"):
            self.get_logger().info(line)
        self._process.end(None if self._process.ending else self._damage() or None)

    def _published(self) -> int:
        return sum(camera.published for camera in self._cameras.values())

    def _damage(self) -> str:
        damages = dict.fromkeys(camera.source.findings.damage for camera in self._cameras.values())
        return "; ".join(filter(None, damages))

    def _play_once(self, start: float) -> float:
        """Returns the time at which the frame after the last one would be due."""
        rate = self._settings["rate"]
        schedule = _Schedule(self._cameras, self._settings["fps"])
        fps = self._settings["fps"] or schedule.source_fps
        if not self._settings["keep_stamps"]:
            self._restamper = Restamper(speed=rate * fps / schedule.source_fps)
        published_before = self._published()
        offset = 0.0
        problem = "it is empty"
        for bundle in self._bundles(schedule.source_fps):
            rgb = None
            if bundle.frame:
                offset = max(schedule.seconds_at(bundle.camera, bundle.frame) / rate, offset)
                try:
                    rgb = bundle.frame.read()
                except (SegError, OSError) as error:
                    problem = describe(error)
                    self._log.warn("bad frame", f"skipped {problem}")
            if not self._sleep(start + offset - time.monotonic()):
                return start
            self._publish(bundle, rgb)
            if rgb is None:
                continue
            camera = self._cameras[bundle.camera]
            camera.published += 1
            if camera.published == 1:
                self._wait_until_labelled(camera, bundle, rgb)
            # After a hold-up, carry on from here rather than catch up in a burst.
            if camera.published == 1 or time.monotonic() - start - offset > MOST_LAG_SECONDS:
                start = time.monotonic() - offset
        if self._published() == published_before:
            raise SegError(f"no frame of the source can be played: {self._damage() or problem}")
        return start + offset + 1 / fps / rate

    def _bundles(self, fps: float) -> Iterator[Bundle]:
        cameras = self._cameras.values()
        warn = partial(self._log.warn, "damage")
        events = heapq.merge(*(camera.events(warn) for camera in cameras), key=lambda event: event.item.time_ns)
        sparse = [camera.name for camera in cameras if camera.auxiliary_topics.has_sparse_camera_info]
        return Bundler(round(1e9 / fps), sparse, warn).bundle(events)

    def _wait_until_labelled(self, camera: ReplayCamera, bundle: Bundle, rgb: np.ndarray) -> None:
        """The node builds its engine for the first frame's size, and would drop the frames sent meanwhile."""
        resend_at = time.monotonic() + RESEND_SECONDS
        while self._settings["wait_for_node"] or self.count_publishers(camera.answers.topic_name):
            if camera.answered.wait(0.1) or self._process.ending:
                return
            if time.monotonic() > resend_at:
                self._log.warn("waiting", f"waiting for an answer on {camera.answers.topic_name}")
                self._publish(bundle, rgb)
                resend_at += RESEND_SECONDS

    def _publish(self, bundle: Bundle, rgb: np.ndarray | None) -> None:
        """The frame goes last, so that its calibration and pose are there when its mask comes."""
        stamp_ns = bundle.frame.stamp_ns if bundle.frame else 0
        if bundle.frame and self._restamper:
            stamp_ns = self._restamper.stamp_for_frame(bundle.camera, stamp_ns, self.get_clock().now().nanoseconds)
        for auxiliary in bundle.auxiliaries:
            self._cameras[auxiliary.camera].auxiliary_topics.publish(auxiliary, self._restamper)
        if bundle.frame and rgb is not None:
            self._cameras[bundle.camera].publish(bundle.frame, rgb, stamp_ns)

    def _sleep(self, seconds: float) -> bool:
        """False when the process is ending."""
        until = time.monotonic() + seconds
        while not self._process.ending and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
        return not self._process.ending
