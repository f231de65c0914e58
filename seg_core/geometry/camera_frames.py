"""Recognising a CameraInfo whose frame_id breaks ROS's conventions, as many drivers' do."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from seg_core.geometry.camera_model import CameraModel
from seg_core.geometry.poses import OPTICAL_AXES
from seg_core.support.errors import SegError

# The sine of 30 degrees. A vehicle's camera does not look further above the horizon than that.
STEEPEST_UPWARD_SINE = 0.5
SAMPLED_POINTS = 1000
CLEAR_MAJORITY = 10
BASELINE_TOLERANCE = 0.1


def is_body_frame(to_frame: np.ndarray, xyz: np.ndarray | None = None) -> bool:
    """Whether the frame has x ahead and z up, as camera_link has, and not an optical frame's z ahead.

    `to_frame` transforms into it from a level frame, or from the frame of the (3, N) points. A cloud's frame may be
    an optical one, so the points must also lie mostly along x and not along z.
    """
    if to_frame[2, 2] < STEEPEST_UPWARD_SINE:
        return False
    if xyz is None:
        return True
    with np.errstate(all="ignore"):
        x, y, z = to_frame[:3, :3] @ xyz[:, :: xyz.shape[1] // SAMPLED_POINTS + 1]
        return bool(np.sum(x > np.hypot(y, z)) > CLEAR_MAJORITY * np.sum(z > np.hypot(x, y)))


def with_optical_axes(to_body_frame: np.ndarray) -> np.ndarray:
    return np.vstack([OPTICAL_AXES @ to_body_frame[:3], to_body_frame[3]])


def levelling_from_camera(to_camera: np.ndarray) -> np.ndarray:
    """From a cloud's frame to one with z up. A LiDAR's has that already, but a depth camera's z is its optical axis."""
    if to_camera[2, 2] > STEEPEST_UPWARD_SINE:
        return with_optical_axes(np.eye(4)).T @ to_camera
    return np.eye(4)


def baseline_of(camera: CameraModel) -> np.ndarray:
    """The position of a stereo pair's first camera relative to this one, according to P."""
    return camera.from_optical_frame[:3, 3]


def without_baseline(camera: CameraModel) -> CameraModel:
    return replace(camera, p=tuple(0.0 if index % 4 == 3 else value for index, value in enumerate(camera.p)))


def is_own_frame(frame: str, baseline: np.ndarray, other_frames: Iterable[np.ndarray]) -> bool:
    """Whether a camera with a baseline in P names its own frame. By convention it names the pair's first camera's.

    `other_frames` are the positions of TF's other frames in that frame. The pair's other camera is usually among them.
    """
    positions = np.reshape(list(other_frames), (-1, 3))
    tolerance = BASELINE_TOLERANCE * np.linalg.norm(baseline)

    def has_frame_at(position: np.ndarray) -> bool:
        return bool((np.linalg.norm(positions - position, axis=1) < tolerance).any())

    sees_first_camera = has_frame_at(baseline)
    sees_this_camera = has_frame_at(-baseline)
    if sees_first_camera != sees_this_camera:
        return sees_first_camera
    if sides := re.findall("left|right", frame.lower()):
        return sides[-1] == ("right" if baseline[0] < 0 else "left")
    if sees_first_camera:
        raise SegError(
            f"P has a baseline of {np.linalg.norm(baseline):.3f} m, and TF has frames that far to both sides of "
            f"'{frame}', so it is unclear whose frame that is; if it is this camera's own, set P's Tx to 0"
        )
    return False
