"""Distortion models, as OpenCV defines them: from a point in the optical frame to the plane that K maps to pixels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from seg_core.support.errors import SegError

POLYNOMIAL = ("plumb_bob", "rational_polynomial", "")
EQUIDISTANT = ("equidistant", "fisheye")
WIDEST_PINHOLE_DEGREES = 89
WIDEST_FISHEYE_DEGREES = 125
SAMPLES_A_DEGREE = 20
# A rational model may have a pole that its numerator all but cancels. That disturbs a ring at most this wide.
GLITCH_SAMPLES = 2 * SAMPLES_A_DEGREE


def _angles(widest_degrees: int) -> np.ndarray:
    return np.radians(np.linspace(0, widest_degrees, widest_degrees * SAMPLES_A_DEGREE))


def _rising_samples(radii: np.ndarray) -> tuple[np.ndarray, bool]:
    """The indices of the samples up to where the distortion folds back, and whether a glitch was skipped."""
    wanted = np.ones(len(radii), bool)
    rises = np.diff(radii) > 0
    for fall in np.flatnonzero(~rises).tolist():
        before, after = max(fall - GLITCH_SAMPLES, 0), fall + GLITCH_SAMPLES
        if after >= len(rises) or not (rises[after] and radii[after] > radii[before]):
            return np.flatnonzero(wanted[: fall + 1]), not wanted[: fall + 1].all()
        wanted[before + 1 : after] = False
    return np.flatnonzero(wanted), not wanted.all()


class Pinhole:
    """With up to 14 coefficients: radial, tangential, thin prism and tilt. `widest_angle` is from the axis."""

    def __init__(self, d: Sequence[float]) -> None:
        self._d = [*d, *[0.0] * 14][:14]
        self._factor_table: tuple[np.ndarray, np.ndarray] | None = None
        angles = _angles(WIDEST_PINHOLE_DEGREES)
        squares = np.tan(angles) ** 2
        with np.errstate(all="ignore"):
            factors = self._radial_factor(squares)
            rising, has_glitch = _rising_samples(np.tan(angles) * factors)
        self.widest_angle = float(angles[rising[-1]])
        if has_glitch:  # Interpolating across it bridges the pole.
            self._factor_table = squares[rising], factors[rising]

    def distort(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = x / z, y / z
        if not any(self._d):
            return x, y
        p1, p2 = self._d[2:4]
        s1, s2, s3, s4 = self._d[8:12]
        square = x * x + y * y
        factor = self._radial_factor(square) + 2 * (p1 * y + p2 * x)
        x = x * factor + square * (p2 + s1 + s2 * square)
        y = y * factor + square * (p1 + s3 + s4 * square)
        return self._tilted(x, y) if any(self._d[12:]) else (x, y)

    def _radial_factor(self, square: np.ndarray) -> np.ndarray:
        if self._factor_table:
            return np.interp(square, *self._factor_table)
        k1, k2, _, _, k3, k4, k5, k6 = self._d[:8]
        return (1 + square * (k1 + square * (k2 + square * k3))) / (1 + square * (k4 + square * (k5 + square * k6)))

    def _tilted(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tau_x, tau_y = self._d[12:]
        rotation = cv2.Rodrigues(np.array([0, -tau_y, 0.0]))[0] @ cv2.Rodrigues(np.array([-tau_x, 0, 0.0]))[0]
        onto_sensor = np.array([[rotation[2, 2], 0, -rotation[0, 2]], [0, rotation[2, 2], -rotation[1, 2]], [0, 0, 1]])
        x, y, scale = (a * x + b * y + c for a, b, c in (onto_sensor @ rotation).tolist())
        return x / scale, y / scale


class Fisheye:
    """The equidistant model, whose field of view may be over 180 degrees."""

    def __init__(self, d: Sequence[float]) -> None:
        self._d = [*d, *[0.0] * 4][:4]
        angles = _angles(WIDEST_FISHEYE_DEGREES)
        rising, _ = _rising_samples(self._radius(angles))
        self.widest_angle = float(angles[rising[-1]])

    def distort(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        off_axis = np.sqrt(x * x + y * y) + 1e-12
        factor = self._radius(np.arctan2(off_axis, z)) / off_axis
        return x * factor, y * factor

    def _radius(self, angle: np.ndarray) -> np.ndarray:
        k1, k2, k3, k4 = self._d
        square = angle * angle
        return angle * (1 + square * (k1 + square * (k2 + square * (k3 + square * k4))))


@lru_cache(maxsize=64)
def lens_for(model: str, d: tuple[float, ...]) -> Pinhole | Fisheye:
    if model in EQUIDISTANT and not any(d[4:]):
        return Fisheye(d)
    if not any(d) or (model in POLYNOMIAL and not any(d[14:])):
        return Pinhole(d)
    raise SegError(f"unknown distortion model {model!r} with {len(d)} coefficients")
