"""Where a camera is above the ground, from TF."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import TransformStamped, Vector3
from rclpy.node import Node
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from seg_core.geometry.camera_model import CameraModel
from seg_core.geometry.ground_view import GroundView
from seg_ros.diagnostics.health import Problem
from seg_ros.grid.messages import Foot
from seg_ros.masks.backlog import NotYet
from seg_ros.masks.camera_frame import CameraFrame
from seg_ros.masks.label_info import LATCHED
from seg_ros.masks.node import Mask, MaskNode
from seg_ros.masks.transforms import BASE_FRAMES, Transforms


class ScanFrames:
    """A scan's beams must start where the camera's rays do, so its frame is added to TF, below the camera."""

    def __init__(self, node: Node) -> None:
        # tf2's static broadcaster never updates a frame that it has sent.
        self._publisher = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._feet: dict[str, Foot] = {}

    def announce(self, scan_frame: str, foot: Foot) -> None:
        if self._feet.get(scan_frame) == foot:
            return
        self._feet[scan_frame] = foot
        message = TFMessage()
        for child, (parent, x, y, z) in self._feet.items():
            transform = TransformStamped(header=Header(frame_id=parent), child_frame_id=child)
            transform.transform.translation = Vector3(x=x, y=y, z=z)
            transform.transform.rotation.w = 1.0
            message.transforms.append(transform)
        self._publisher.publish(message)


class TfMounting:
    def __init__(self, node: MaskNode, transforms: Transforms, scan_frames: ScanFrames, scan_frame: str) -> None:
        self._settings = node.settings
        self._transforms = transforms
        self._camera_frame = CameraFrame(node, transforms)
        self._scan_frames = scan_frames
        self._scan_frame = scan_frame
        self._ground_frame = ""

    @property
    def remarks(self) -> list[Problem]:
        return self._camera_frame.remarks

    def locate(self, mask: Mask) -> tuple[CameraModel, np.ndarray]:
        self._ground_frame = self._settings["ground_frame"].lstrip("/") or self._transforms.base_frame_of(mask.header)
        if not self._ground_frame:
            raise NotYet(
                f"no transform from {' or '.join(BASE_FRAMES)} to '{mask.header.frame_id}'; "
                "set ground_frame, or for a camera without TF a camera_height above 0"
            )
        raised = np.eye(4)
        raised[2, 3] = self._settings["ground_z"]
        to_frame = self._transforms.between(Header(frame_id=self._ground_frame, stamp=mask.header.stamp), mask.header)
        return self._camera_frame.locate(mask, to_frame @ raised)

    def place(self, view: GroundView) -> Foot:
        foot = Foot(self._ground_frame, *view.foot, self._settings["ground_z"])
        self._scan_frames.announce(self._scan_frame, foot)
        return foot
