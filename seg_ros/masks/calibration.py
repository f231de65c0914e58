"""The calibration that goes with a mask."""

from __future__ import annotations

from collections import deque
from functools import lru_cache

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image

from seg_core.geometry.camera_model import CameraModel
from seg_core.media.sizes import Size
from seg_ros.masks.retry_queue import NotReadyError
from seg_ros.messages.stamps import seconds_of
from seg_ros.middleware.subscription import FollowingSubscription

MOST_CALIBRATIONS = 60

_camera_model = lru_cache(maxsize=32)(CameraModel)


class CalibrationHistory:
    def __init__(self, node: Node, topic: str) -> None:
        self._infos: deque[tuple[float, CameraInfo]] = deque(maxlen=MOST_CALIBRATIONS)
        self._subscription = FollowingSubscription(node, CameraInfo, topic, self._on_info)

    def camera_of(self, mask: Image, rectified: bool) -> tuple[CameraModel, str]:
        """From the CameraInfo nearest in time, with the name of its frame."""
        if not self._infos:
            raise NotReadyError(f"no CameraInfo: {self._subscription.explain_silence()}")
        taken = seconds_of(mask)
        _, info = min(reversed(self._infos), key=lambda stamped: abs(stamped[0] - taken))
        k, d, r, p = (tuple(map(float, values)) for values in (info.k, info.d, info.r, info.p))
        camera = _camera_model(
            full_size=Size(info.width or mask.width, info.height or mask.height),
            k=k,
            d=d,
            r=r,
            p=p,
            distortion_model=info.distortion_model,
            binning=(info.binning_x, info.binning_y),
            roi=(info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height),
            rectified=rectified,
        )
        return camera, info.header.frame_id or mask.header.frame_id

    def _on_info(self, info: CameraInfo) -> None:
        self._infos.append((seconds_of(info), info))
