"""A camera's pose above the ground, from TF."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import TransformStamped, Vector3
from rclpy.node import Node
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from seg_core.geometry.camera_model import CameraModel
from seg_core.geometry.ground_view import GroundView
from seg_ros.diagnostics.health import Problem
from seg_ros.grid.messages import CameraFoot
from seg_ros.masks.camera_frame import CameraFrameResolver
from seg_ros.masks.label_info import LATCHED
from seg_ros.masks.mask_input import Mask
from seg_ros.masks.node import MaskNode
from seg_ros.masks.retry_queue import NotReadyError
from seg_ros.masks.transforms import BASE_FRAMES, Transforms


class ScanFrameBroadcaster:
    """A scan's beams must start where the camera's rays do, so its frame is added to TF, below the camera."""

    def __init__(self, node: Node) -> None:
        # tf2's static broadcaster never updates a frame that it has sent.
        self._publisher = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._feet: dict[str, CameraFoot] = {}

    def announce(self, scan_frame: str, foot: CameraFoot) -> None:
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


class PoseFromTf:
    def __init__(
        self, node: MaskNode, transforms: Transforms, scan_frames: ScanFrameBroadcaster, scan_frame: str
    ) -> None:
        self._settings = node.settings
        self._transforms = transforms
        self._camera_frame = CameraFrameResolver(node, transforms)
        self._scan_frames = scan_frames
        self._scan_frame = scan_frame
        self._ground_frame = ""

    @property
    def remarks(self) -> list[Problem]:
        return self._camera_frame.remarks

    def locate(self, mask: Mask) -> tuple[CameraModel, np.ndarray]:
        self._ground_frame = self._settings["ground_frame"].lstrip("/") or self._transforms.base_frame_of(mask.header)
        if not self._ground_frame:
            raise NotReadyError(
                f"no transform from {' or '.join(BASE_FRAMES)} to '{mask.header.frame_id}'; "
                "set ground_frame, or for a camera without TF a camera_height above 0"
            )
        raised = np.eye(4)
        raised[2, 3] = self._settings["ground_z"]
        to_frame = self._transforms.lookup(Header(frame_id=self._ground_frame, stamp=mask.header.stamp), mask.header)
        return self._camera_frame.locate(mask, to_frame @ raised)

    def announce_foot(self, view: GroundView) -> CameraFoot:
        foot = CameraFoot(self._ground_frame, *view.foot, self._settings["ground_z"])
        self._scan_frames.announce(self._scan_frame, foot)
        return foot
