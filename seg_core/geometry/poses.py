"""4x4 transforms between frames."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

# From x ahead, y left and z up to a camera's x right, y down and z ahead.
OPTICAL_AXES = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])


def rotation_from_vector(x: float, y: float, z: float) -> np.ndarray:
    """The rotation matrix of a rotation vector: about that axis, by as many radians as it is long."""
    return cv2.Rodrigues(np.array([x, y, z], float))[0]


def rigid_transform(translation: Sequence[float], quaternion: Sequence[float]) -> np.ndarray:
    """From a translation and an x, y, z, w quaternion."""
    axis = np.array(quaternion[:3], float)
    sine = float(np.linalg.norm(axis))
    angle = 2 * math.atan2(sine, quaternion[3])
    transform = np.eye(4)
    transform[:3, :3] = rotation_from_vector(*(axis * angle / max(sine, 1e-300)))
    transform[:3, 3] = translation
    return transform


def quaternion_of(rotation: np.ndarray) -> list[float]:
    """As x, y, z, w."""
    axis = cv2.Rodrigues(rotation)[0].ravel()
    angle = float(np.linalg.norm(axis))
    return [*(axis * math.sin(angle / 2) / max(angle, 1e-300)).tolist(), math.cos(angle / 2)]


def ground_to_camera(height: float, pitch_degrees: float, rotate: int = 0) -> np.ndarray:
    """From the ground below a camera, x ahead and y to the left, into its optical frame.

    A positive pitch looks down. `rotate` is the clockwise turn, in degrees, that makes its image upright.
    """
    rotation = (
        rotation_from_vector(0, 0, -math.radians(rotate))
        @ rotation_from_vector(math.radians(pitch_degrees), 0, 0)
        @ OPTICAL_AXES
    )
    transform = np.eye(4)
    transform[:3, :3] = rotation
    transform[:3, 3] = rotation @ (0, 0, -height)
    return transform
