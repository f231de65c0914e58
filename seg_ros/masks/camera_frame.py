"""Reading the frame that a CameraInfo names, also where the driver does not follow the convention."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

import numpy as np
from rclpy.node import Node

from seg_core.geometry.camera_frames import (
    baseline_of,
    is_body_frame,
    is_own_frame,
    with_optical_axes,
    without_baseline,
)
from seg_core.geometry.camera_model import CameraModel
from seg_ros.diagnostics.health import OK, Problem
from seg_ros.masks.node import Mask

if TYPE_CHECKING:
    from seg_ros.masks.transforms import Transforms

SURVEY_EVERY_SECONDS = 1.0


class CameraFrame:
    """`remarks` say how the last mask's frame was read, if not by the convention. Each is logged once."""

    def __init__(self, node: Node, transforms: Transforms) -> None:
        self._node = node
        self._transforms = transforms
        self._surveyed = (-math.inf, "")
        self._other_frames: list[np.ndarray] = []
        self._logged: set[str] = set()
        self.remarks: list[Problem] = []

    def locate(self, mask: Mask, to_frame: np.ndarray, xyz: np.ndarray | None = None) -> tuple[CameraModel, np.ndarray]:
        """The camera and the transform into its optical frame. `to_frame` starts level, or in the frame of `xyz`."""
        camera, frame = mask.camera, mask.header.frame_id
        self.remarks = []
        to_optical = np.eye(4)
        if is_body_frame(to_frame, xyz):
            to_optical = with_optical_axes(to_optical)
            self._remark(f"'{frame}' is no optical frame, as its z points up; the camera is taken to look along its x")
        if baseline_of(camera).any():
            turn = (camera.from_optical_frame @ to_optical)[:3, :3]
            if is_own_frame(frame, baseline_of(camera), (turn @ place for place in self._frames_around(frame))):
                camera = without_baseline(camera)
                self._remark(f"'{frame}' is this camera's own frame, so the baseline in its P is not added")
        return camera, to_optical @ to_frame

    def _frames_around(self, frame: str) -> list[np.ndarray]:
        surveyed_at, surveyed_frame = self._surveyed
        if frame != surveyed_frame or time.monotonic() - surveyed_at > SURVEY_EVERY_SECONDS:
            self._surveyed = (time.monotonic(), frame)
            self._other_frames = self._transforms.places_of_frames(frame)
        return self._other_frames

    def _remark(self, remark: str) -> None:
        self.remarks.append((OK, remark))
        if remark not in self._logged:
            self._logged.add(remark)
            self._node.get_logger().warning(remark)
