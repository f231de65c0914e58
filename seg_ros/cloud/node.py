"""The node that labels point clouds from a camera's masks, and finds the objects in them."""

from __future__ import annotations

import importlib.util
import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header

from seg_core.geometry.camera_frames import levelling_from_camera
from seg_core.geometry.class_roles import ids_named
from seg_core.geometry.cloud_labels import label_points
from seg_core.model.label_sets import UNLABELLED
from seg_core.model.published import PublishedClasses
from seg_ros.cloud.labelled_cloud import LabelledCloud
from seg_ros.cloud.pairing import CloudMaskPairer
from seg_ros.cloud.point_cloud import read_xyz, with_labels
from seg_ros.cloud.settings import SETTINGS
from seg_ros.diagnostics.health import ERROR, SILENT_AFTER_SECONDS, WARN, Problem, values_of
from seg_ros.masks.camera_frame import CameraFrameResolver
from seg_ros.masks.mask_input import MaskInput
from seg_ros.masks.node import MaskNode
from seg_ros.masks.retry_queue import RetryQueue
from seg_ros.masks.transforms import Transforms
from seg_ros.middleware.subscription import FollowingSubscription
from seg_ros.process.main import Process

OBJECT_MESSAGES = ("vision_msgs", "visualization_msgs")
NO_POINT_LABELLED = "no point gets a label: the mask has none, or no point is in view; check the camera's frame in TF"


class CloudNode(MaskNode):
    def __init__(self, process: Process) -> None:
        super().__init__("cloud", SETTINGS)
        if self.given_classes:
            self._dropped_ids(self.given_classes)
        self._transforms = Transforms(self)
        self._camera_frame = CameraFrameResolver(self, self._transforms)
        self._publisher = self.create_publisher(PointCloud2, "~/points", 2)
        self._objects = None
        if missing := [package for package in OBJECT_MESSAGES if not importlib.util.find_spec(package)]:
            self.get_logger().warning(f"no objects: apt install ros-$ROS_DISTRO-{missing[0].replace('_', '-')}")
        else:
            from seg_ros.cloud.objects import ObjectPublisher

            self._objects = ObjectPublisher(self)
        self._masks = MaskInput(self, self._on_mask)
        self._inputs = {
            "points": FollowingSubscription(self, PointCloud2, self.resolve_topic_name("points"), self._on_cloud),
            "labels": self._masks.subscription,
        }
        self._queue = RetryQueue(self, self.reporter, "cloud", self._label)
        self._statistics = self._queue.statistics
        self._pairer = CloudMaskPairer(self.settings["max_skew"], self._on_pair, self._statistics.dropped)
        self._last_pair = time.monotonic()
        self._last_heard = dict.fromkeys(self._inputs, self._last_pair)
        self._has_labels = True

    def statuses(self, now: float) -> list[DiagnosticStatus]:
        self._pairer.release_ready(now)
        snapshot = self._statistics.snapshot(now)
        problems = self._input_problems(now) + self._queue.problems(snapshot) + self._camera_frame.remarks
        if not self._has_labels:
            problems.append((WARN, NO_POINT_LABELLED))
        if self._objects:
            problems += self._objects.problems
        values = {
            "topic": self._inputs["points"].topic,
            **values_of(snapshot),
            "waiting": len(self._pairer) + len(self._queue),
        }
        return [self.reporter.status("points", problems, values)]

    def _on_cloud(self, cloud: PointCloud2) -> None:
        now = self._last_heard["points"] = time.monotonic()
        self._statistics.received(now)
        self._transforms.reset_if_time_jumped(cloud)
        self._pairer.add_cloud(cloud, now)

    def _on_mask(self, mask: Image) -> None:
        now = self._last_heard["labels"] = time.monotonic()
        self._pairer.add_mask(mask, now)

    def _on_pair(self, cloud: PointCloud2, mask: Image) -> None:
        self._last_pair = time.monotonic()
        self._queue.add((cloud, mask))

    def _label(self, pair: tuple[PointCloud2, Image]) -> None:
        cloud, image = pair
        mask = self._masks.read(image)
        xyz = read_xyz(cloud)
        to_frame = self._transforms.lookup(cloud.header, mask.header, self.settings["fixed_frame"])
        camera, to_camera = self._camera_frame.locate(mask, to_frame, xyz)
        labels = label_points(xyz, to_camera, camera, mask.ids, self.settings["occlusion_angle"])
        self._has_labels = bool(labels.min(initial=UNLABELLED) != UNLABELLED)
        dropped_ids = self._dropped_ids(mask.classes)
        if self._publisher.get_subscription_count():
            self._publisher.publish(with_labels(cloud, labels, mask.classes.palette, dropped_ids))
        # A blind camera must not be taken for an empty street.
        if self._objects and self._objects.has_subscribers() and self._has_labels:
            viewpoint = np.linalg.inv(to_camera)[:3, 3]
            to_level = self._to_level(cloud.header, to_camera)
            self._objects.publish(LabelledCloud(cloud.header, xyz, labels, mask.classes, viewpoint, to_level))

    def _to_level(self, cloud: Header, to_camera: np.ndarray) -> np.ndarray:
        if fixed_frame := self.settings["fixed_frame"]:
            return self._transforms.lookup(cloud, Header(frame_id=fixed_frame))
        if base_frame := self._transforms.base_frame_of(cloud):
            # The newest transform will do for which way is up, and needs no waiting.
            return self._transforms.lookup(Header(frame_id=cloud.frame_id), Header(frame_id=base_frame))
        return levelling_from_camera(to_camera)

    def _dropped_ids(self, classes: PublishedClasses) -> list[int]:
        names = self.settings["drop_classes"]
        # A model may have a class of that name too.
        named = [name for name in names if name != "unlabelled" or name in classes.tree.names]
        return ids_named(classes, named, "drop_classes") + ([UNLABELLED] if "unlabelled" in names else [])

    def _input_problems(self, now: float) -> list[Problem]:
        silent = [name for name, heard in self._last_heard.items() if now - heard > SILENT_AFTER_SECONDS]
        causes = {name: self._inputs[name].explain_silence() for name in silent}
        skew = self._pairer.skew_seconds()
        if not silent and skew is not None and now - self._last_pair > SILENT_AFTER_SECONDS:
            causes["pairing"] = f"stamps never pair: the newest cloud's is {skew:+.3f} s from the newest mask's"
        for subject, cause in causes.items():
            self.reporter.warn(subject, cause)
        return [(ERROR, cause) for cause in causes.values()]
