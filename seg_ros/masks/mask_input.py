"""One camera's masks, each with its calibration and classes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from seg_core.geometry.camera_model import CameraModel
from seg_core.media.encodings import checked_rows
from seg_core.model.published import PublishedClasses
from seg_core.support.errors import SegError
from seg_ros.masks.calibration import CalibrationHistory
from seg_ros.masks.classes import ClassListener
from seg_ros.masks.node import MaskNode
from seg_ros.middleware.subscription import FollowingSubscription
from seg_ros.process.camera_names import prefix_of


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
    """Subscribes to `labels` and `camera_info`, or for a named camera to `NAME/labels` and `NAME/camera_info`."""

    def __init__(self, node: MaskNode, on_mask: Callable[[Image], None], name: str = "") -> None:
        self._node = node
        self._name = name
        prefix = prefix_of(name)
        topic = node.resolve_topic_name(f"{prefix}labels")
        # The executor serves subscriptions in the order they were made, so the masks' comes after those it needs.
        self._classes = node.given_classes or ClassListener(node, topic)
        self._calibration = CalibrationHistory(node, node.resolve_topic_name(f"{prefix}camera_info"))
        self.subscription = FollowingSubscription(node, Image, topic, on_mask)

    def read(self, image: Image) -> Mask:
        ids = _class_ids(image)
        camera, frame = self._calibration.camera_of(image, self._node.settings.of_part(self._name, "rectified"))
        camera.check_fits(ids)
        classes = self._classes.of(image) if isinstance(self._classes, ClassListener) else self._classes
        return Mask(ids, classes, camera, Header(stamp=image.header.stamp, frame_id=frame))
