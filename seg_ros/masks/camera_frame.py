"""Finding a camera's optical frame from the frame that its CameraInfo names, which need not be that one."""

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
from seg_ros.masks.mask_input import Mask

if TYPE_CHECKING:
    from seg_ros.masks.transforms import Transforms

FRAMES_CACHED_SECONDS = 1.0


class CameraFrameResolver:
    """`remarks` name the corrections that the last mask's frame needed. Each is logged once."""

    def __init__(self, node: Node, transforms: Transforms) -> None:
        self._node = node
        self._transforms = transforms
        self._cached_for = (-math.inf, "")
        self._other_frames: list[np.ndarray] = []
        self._logged: set[str] = set()
        self.remarks: list[Problem] = []

    def locate(self, mask: Mask, to_frame: np.ndarray, xyz: np.ndarray | None = None) -> tuple[CameraModel, np.ndarray]:
        """The camera, and the transform into its optical frame.

        `to_frame` transforms into the mask's frame, from a level frame or from that of the points `xyz`.
        """
        camera, frame = mask.camera, mask.header.frame_id
        self.remarks = []
        to_optical = np.eye(4)
        if is_body_frame(to_frame, xyz):
            to_optical = with_optical_axes(to_optical)
            self._remark(f"'{frame}' is no optical frame, as its z points up; the camera is taken to look along its x")
        if baseline_of(camera).any():
            rotation = (camera.from_optical_frame @ to_optical)[:3, :3]
            others = [rotation @ position for position in self._frames_around(frame)]
            if is_own_frame(frame, baseline_of(camera), others):
                camera = without_baseline(camera)
                self._remark(f"'{frame}' is this camera's own frame, so the baseline in its P is not added")
        return camera, to_optical @ to_frame

    def _frames_around(self, frame: str) -> list[np.ndarray]:
        cached_at, cached_frame = self._cached_for
        if frame != cached_frame or time.monotonic() - cached_at > FRAMES_CACHED_SECONDS:
            self._cached_for = (time.monotonic(), frame)
            self._other_frames = self._transforms.positions_of_frames(frame)
        return self._other_frames

    def _remark(self, remark: str) -> None:
        self.remarks.append((OK, remark))
        if remark not in self._logged:
            self._logged.add(remark)
            self._node.get_logger().warning(remark)
