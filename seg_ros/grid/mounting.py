"""Where a camera is above the ground, from its height and pitch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from seg_core.geometry.camera_model import CameraModel
from seg_core.geometry.ground_view import GroundView
from seg_core.geometry.poses import ground_to_camera
from seg_ros.diagnostics.health import Problem
from seg_ros.grid.messages import Foot
from seg_ros.masks.node import Mask


class Mounting(Protocol):
    @property
    def remarks(self) -> list[Problem]: ...

    def locate(self, mask: Mask) -> tuple[CameraModel, np.ndarray]:
        """The camera, and the transform into its optical frame from one in which the ground is z = 0."""

    def place(self, view: GroundView) -> Foot:
        """Says where the scan's frame is, to the caller and to whoever else needs to know."""


class MeasuredMounting:
    """Needs no TF, and adds nothing to it."""

    def __init__(self, setting: Callable[[str], Any], scan_frame: str) -> None:
        self.remarks: list[Problem] = []
        self._setting = setting
        self._foot = Foot(scan_frame)

    def locate(self, mask: Mask) -> tuple[CameraModel, np.ndarray]:
        return mask.camera, ground_to_camera(*map(self._setting, ("camera_height", "camera_pitch", "rotate")))

    def place(self, view: GroundView) -> Foot:
        return self._foot
