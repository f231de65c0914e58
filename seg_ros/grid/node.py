"""The node that lays the cameras' masks on the ground: a grid and a scan for each, and one map for all."""

from __future__ import annotations

import importlib.util
from functools import cached_property, partial
from typing import TYPE_CHECKING

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import Image

from seg_core.geometry.ground_view import check_extent
from seg_core.geometry.map_legend import parse_costs
from seg_core.support.errors import SegError
from seg_ros.grid.camera import GridCamera, free_ids
from seg_ros.grid.camera_pose import CameraPoseSource, PoseFromParameters
from seg_ros.grid.map_builder import MapBuilder
from seg_ros.grid.settings import PER_CAMERA, SETTINGS
from seg_ros.masks.node import MaskNode
from seg_ros.process.camera_names import camera_names, prefix_of
from seg_ros.process.main import Process

if TYPE_CHECKING:
    from seg_ros.grid.tf_camera_pose import ScanFrameBroadcaster
    from seg_ros.masks.transforms import Transforms


class GridNode(MaskNode):
    def __init__(self, process: Process) -> None:
        super().__init__("grid", SETTINGS, PER_CAMERA)
        settings = self.settings
        names = camera_names(settings["cameras"])
        settings.declare_parts(names)
        check_extent(settings["max_range"], settings["resolution"])
        self._check_costs(settings["class_costs"])
        settings.before_change("class_costs", self._check_costs)
        self._transforms: Transforms | None = None
        self._map_builder = None
        if settings["fixed_frame"]:
            self._map_builder = MapBuilder(self, self._tf("the map cannot follow the odometry: leave out fixed_frame"))
        if self.given_classes:
            free_ids(self.given_classes, settings)
            if self._map_builder:
                self._map_builder.lookup_for(names[0], self.given_classes)
        self._cameras = [self._camera(name, is_first=name == names[0]) for name in names]

    def statuses(self, now: float) -> list[DiagnosticStatus]:
        return [part.status(now) for part in (*self._cameras, self._map_builder) if part]

    def _check_costs(self, entries: list[str]) -> None:
        if parse_costs([entry for entry in entries if entry]) and not self.settings["fixed_frame"]:
            raise SegError("class_costs are for the map, which needs a fixed_frame such as odom")

    def _camera(self, name: str, is_first: bool) -> GridCamera:
        """The first of several cameras also gets the topics and the scan frame that a single camera has."""
        prefixes = [prefix_of(name), ""] if name and is_first else [prefix_of(name)]
        scan_frame = self.settings.of_part(name, "scan_frame")
        node_name = self.get_fully_qualified_name()[1:]
        if not is_first and scan_frame == self.settings["scan_frame"]:
            scan_frame = f"{node_name}_{name.replace('/', '_')}_ground"
        scan_frame = scan_frame or f"{node_name}_ground"
        pose_source = self._pose_source(name, scan_frame)
        return GridCamera(self, name, prefixes, scan_frame, pose_source, self._map_builder, self._on_any_mask)

    def _pose_source(self, name: str, scan_frame: str) -> CameraPoseSource:
        setting = partial(self.settings.of_part, name)
        if setting("rotate") % 90:
            raise SegError(f"parameter rotate must be 0, 90, 180 or 270, not {setting('rotate')}")
        if setting("camera_height"):
            return PoseFromParameters(setting, scan_frame)
        if setting("camera_pitch"):
            raise SegError("camera_pitch needs a camera_height above 0; with a height of 0 the whole pose is TF's")
        transforms = self._tf("the camera's pose cannot come from TF: set a camera_height above 0")
        from seg_ros.grid.tf_camera_pose import PoseFromTf

        return PoseFromTf(self, transforms, self._scan_frames, scan_frame)

    @cached_property
    def _scan_frames(self) -> ScanFrameBroadcaster:
        from seg_ros.grid.tf_camera_pose import ScanFrameBroadcaster

        return ScanFrameBroadcaster(self)

    def _tf(self, consequence: str) -> Transforms:
        """tf2 is imported only here, since a camera with a camera_height and no map works without it."""
        if not importlib.util.find_spec("tf2_ros"):
            raise SegError(f"tf2_ros is not installed, so {consequence}, or apt install ros-$ROS_DISTRO-tf2-ros-py")
        from seg_ros.masks.transforms import Transforms

        self._transforms = self._transforms or Transforms(self)
        return self._transforms

    def _on_any_mask(self, mask: Image, camera: str) -> None:
        if self._transforms:
            self._transforms.reset_if_time_jumped(mask, camera)
