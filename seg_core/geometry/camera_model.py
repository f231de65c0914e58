"""Where a point in the camera's optical frame lands in its image."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from seg_core.geometry.lenses import Fisheye, Pinhole, lens_for
from seg_core.media.sizes import Size, size_of
from seg_core.support.errors import SegError

FARTHEST_METRES = 1e9
# A real principal point is within a few percent of the image's centre, and a crop moves it along one axis.
# If it is off by this factor along both, the calibration is for another image size.
CENTRED_WITHIN = 1.18
ROTATION_TOLERANCE = 0.1


class Projection(NamedTuple):
    """The points in the lens's field of view, inside the image or not. Pixel (0, 0) covers 0 to 1 in `u` and `v`."""

    indices: np.ndarray
    u: np.ndarray
    v: np.ndarray
    distances: np.ndarray

    def within(self, size: Size, margin: float = 0) -> np.ndarray:
        across = (self.u >= -margin) & (self.u < size.width + margin)
        return across & (self.v >= -margin) & (self.v < size.height + margin)

    def only(self, wanted: np.ndarray) -> Projection:
        kept = np.flatnonzero(wanted)
        return Projection(*(values[kept] for values in self))


@dataclass(frozen=True)
class CameraModel:
    """The fields of a CameraInfo. `roi` is x, y, width, height, at full resolution."""

    full_size: Size
    k: tuple[float, ...]
    d: tuple[float, ...] = ()
    r: tuple[float, ...] = (0.0,) * 9
    p: tuple[float, ...] = (0.0,) * 12
    distortion_model: str = "plumb_bob"
    binning: tuple[int, int] = (0, 0)
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)
    rectified: bool = False

    def __post_init__(self) -> None:
        name = "P" if self._uses_p else "K"
        (fx, _, cx), (_, fy, cy), _ = self._full_matrix
        if not (fx > 0 and fy > 0 and np.isfinite([*self.k, *self.d, *self.r, *self.p]).all()):
            raise SegError(f"the camera matrix {name} is zero or not finite: the camera is not calibrated")
        centred_size = np.array([2 * cx + 1, 2 * cy + 1])
        full_size = np.array(self.full_size)
        if (centred_size > full_size * CENTRED_WITHIN).all() or (centred_size < full_size / CENTRED_WITHIN).all():
            raise SegError(
                f"the camera matrix {name} has its centre at ({cx:.0f}, {cy:.0f}), as for images of about "
                f"{2 * cx:.0f}x{2 * cy:.0f}, but these are {self.full_size}; "
                "calibrate at this size, or state a crop as the CameraInfo's roi"
            )
        if abs(np.linalg.det(self.from_optical_frame) - 1) > ROTATION_TOLERANCE:
            raise SegError("the rectification matrix R is not a rotation; a single camera's is the identity")
        _ = self.lens  # Raises for an unknown distortion model.

    @property
    def size(self) -> Size:
        """Of the images that the camera sends."""
        full = self.roi[2:] if all(self.roi[2:]) else self.full_size
        return Size(full[0] // max(self.binning[0], 1), full[1] // max(self.binning[1], 1))

    @property
    def lens(self) -> Pinhole | Fisheye:
        return lens_for("", ()) if self.rectified else lens_for(self.distortion_model, self.d)

    @cached_property
    def matrix(self) -> np.ndarray:
        """K, or the left of P, for the binned region of interest."""
        bins = np.maximum(self.binning, 1)
        to_sent = np.eye(3)
        to_sent[:2, :2] = np.diag(1 / bins)
        to_sent[:2, 2] = (0.5 - np.array(self.roi[:2])) / bins - 0.5
        return to_sent @ self._full_matrix

    @cached_property
    def from_optical_frame(self) -> np.ndarray:
        """4x4, into the frame that is projected. For rectified images it rotates by R and adds P's baseline."""
        transform = np.eye(4)
        if self._uses_p:
            transform[:3, :3] = np.reshape(self.r, (3, 3)) if any(self.r) else np.eye(3)
            transform[:3, 3] = np.linalg.solve(self._full_matrix, self.p[3::4])
        return transform

    @property
    def _uses_p(self) -> bool:
        """A driver whose images have no distortion may leave P empty."""
        return self.rectified and (any(self.p) or any(self.d))

    @cached_property
    def _full_matrix(self) -> np.ndarray:
        """K, or the left of P, at full resolution. The last row is always (0, 0, 1), which drivers may leave at 0."""
        rows = np.reshape(self.p, (3, 4))[:2, :3] if self._uses_p else np.reshape(self.k, (3, 3))[:2]
        return np.triu(np.vstack([rows, (0.0, 0.0, 1.0)]))

    def check_fits(self, mask: np.ndarray) -> None:
        if size_of(mask) != self.size:
            raise SegError(f"the mask is {size_of(mask)}, but the calibration is for {self.size}")

    def project(self, xyz: np.ndarray, to_camera: np.ndarray) -> Projection:
        """Projects (3, N) points. `to_camera` transforms them into the optical frame."""
        transform = (self.from_optical_frame @ to_camera).astype(np.float32)
        with np.errstate(all="ignore"):
            x, y, z = (a * xyz[0] + b * xyz[1] + c * xyz[2] + shift for a, b, c, shift in transform[:3])
            distances = np.sqrt(x * x + y * y + z * z)
            seen = np.flatnonzero((z > distances * math.cos(self.lens.widest_angle)) & (distances < FARTHEST_METRES))
            x, y = self.lens.distort(x[seen], y[seen], z[seen])
        (fx, skew, cx), (_, fy, cy) = self.matrix[:2].tolist()
        return Projection(seen, fx * x + skew * y + (cx + 0.5), fy * y + (cy + 0.5), distances[seen])
