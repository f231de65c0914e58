"""What cloud_node and grid_node share: masks with their calibration and classes, and diagnostics."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from seg_core.geometry.camera_model import CameraModel
from seg_core.media.encodings import checked_rows
from seg_core.model.folder import load_model
from seg_core.model.published import PublishedClasses, published_classes
from seg_core.support.errors import SegError
from seg_ros.diagnostics.health import Reporter
from seg_ros.masks.calibration import Calibration
from seg_ros.masks.classes import MaskClasses
from seg_ros.middleware.subscription import FollowingSubscription, steady_timer
from seg_ros.process.camera_names import prefix_of
from seg_ros.process.parameters import Parameters, Setting

MASK_SETTINGS = {
    "rectified": Setting(False, "The masks are of rectified images rather than raw ones.", changes="live"),
    "model": Setting("", "The masks' model, for its classes; empty to learn them from the masks' publisher."),
    "label_set": Setting("", "With model: the label_set under which the masks were published."),
}


class MaskNode(Node):
    def __init__(
        self, name: str, table: Mapping[str, Setting], per_camera: Mapping[str, Setting] | None = None
    ) -> None:
        super().__init__(name)
        self.settings = Parameters(self, table, for_parts=per_camera)
        self.reporter = Reporter(self)
        self.given_classes: PublishedClasses | None = None
        if self.settings["model"]:
            self.given_classes = published_classes(load_model(self.settings["model"]), self.settings["label_set"])
        elif self.settings["label_set"]:
            raise SegError("label_set needs a model; without both, the masks' publisher tells their classes")
        steady_timer(self, 1.0, lambda: self.reporter.publish(self.statuses(time.monotonic())))

    def statuses(self, now: float) -> list[DiagnosticStatus]:
        raise NotImplementedError


class Mask(NamedTuple):
    ids: np.ndarray
    classes: PublishedClasses
    camera: CameraModel
    header: Header
    """The mask's stamp, and the frame that its CameraInfo names."""


def _class_ids(image: Image) -> np.ndarray:
    if image.encoding not in ("mono8", "8UC1"):
        raise SegError(f"the mask is {image.encoding}, not mono8 class ids; use the labels topic")
    return checked_rows(memoryview(image.data), image.height, image.step, image.width)[:, : image.width]


class MaskInput:
    """One camera's `labels` and `camera_info`, below its name if it has one."""

    def __init__(self, node: MaskNode, on_mask: Callable[[Image], None], name: str = "") -> None:
        self._node = node
        self._name = name
        prefix = prefix_of(name)
        topic = node.resolve_topic_name(f"{prefix}labels")
        # The executor serves subscriptions in the order of their making, and a mask needs what was sent before it.
        self._classes = node.given_classes or MaskClasses(node, topic)
        self._calibration = Calibration(node, node.resolve_topic_name(f"{prefix}camera_info"))
        self.subscription = FollowingSubscription(node, Image, topic, on_mask)

    def read(self, image: Image) -> Mask:
        ids = _class_ids(image)
        camera, frame = self._calibration.camera_of(image, self._node.settings.of_part(self._name, "rectified"))
        camera.check_fits(ids)
        classes = self._classes.of(image) if isinstance(self._classes, MaskClasses) else self._classes
        return Mask(ids, classes, camera, Header(stamp=image.header.stamp, frame_id=frame))
