"""A camera's pose above the ground: the interface, and the pose from the parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from seg_core.geometry.camera_model import CameraModel
from seg_core.geometry.ground_view import GroundView
from seg_core.geometry.poses import ground_to_camera
from seg_ros.diagnostics.health import Problem
from seg_ros.grid.messages import CameraFoot
from seg_ros.masks.mask_input import Mask


class CameraPoseSource(Protocol):
    @property
    def remarks(self) -> list[Problem]: ...

    def locate(self, mask: Mask) -> tuple[CameraModel, np.ndarray]:
        """The camera, and the transform into its optical frame from one in which the ground is z = 0."""

    def announce_foot(self, view: GroundView) -> CameraFoot:
        """The origin of the scan's frame. A pose from TF also broadcasts that frame."""


class PoseFromParameters:
    """Needs no TF, and adds nothing to it."""

    def __init__(self, setting: Callable[[str], Any], scan_frame: str) -> None:
        self.remarks: list[Problem] = []
        self._setting = setting
        self._foot = CameraFoot(scan_frame)

    def locate(self, mask: Mask) -> tuple[CameraModel, np.ndarray]:
        setting = self._setting
        return mask.camera, ground_to_camera(setting("camera_height"), setting("camera_pitch"), setting("rotate"))

    def announce_foot(self, view: GroundView) -> CameraFoot:
        return self._foot
