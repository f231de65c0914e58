"""Lookup tables from points on flat ground to a camera's pixels (inverse perspective mapping), for one pose.

Points are measured from the camera's foot, the point on the ground below it, along the ground frame's axes.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from seg_core.geometry.camera_model import CameraModel
from seg_core.model.label_sets import UNLABELLED
from seg_core.support.errors import SegError

LOWEST_CAMERA_METRES = 0.01
NEAREST_METRES = 0.05
MOST_CELLS_IN_RANGE = 1000
# Each step along a beam is this much farther than the one before, so all ranges have the same relative precision.
STEP_RATIO = 1.01
WIDEST_BEAM = math.radians(0.25)
# A coarse pass over every fourth beam and step finds the part of the ground that is in view.
COARSE_STRIDE = 4
OUT_OF_VIEW = -1


def check_extent(max_range: float, resolution: float) -> None:
    if not 1 <= max_range / resolution <= MOST_CELLS_IN_RANGE:
        raise SegError(
            f"max_range {max_range:g} must be from 1 to {MOST_CELLS_IN_RANGE} times the resolution of {resolution:g}"
        )


def ids_at(mask: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The mask's ids at one of a view's pixel tables; 255 out of view."""
    return cv2.remap(mask, pixels, None, cv2.INTER_NEAREST, borderValue=UNLABELLED)  # type: ignore[call-overload]


def _span(wanted: np.ndarray, stride: int = 1, margin: int = 0) -> slice:
    """The slice from the first true value to the last. `wanted` samples every `stride`th item of what is sliced."""
    indices = np.flatnonzero(wanted) * stride
    return slice(max(indices[0] - margin, 0), indices[-1] + margin + 1)


class GroundView:
    """Beams that fan out from the foot, and square cells over the part of the ground that they cover.

    The pixel tables hold (column, row) pairs, as cv2.remap takes them.
    """

    def __init__(self, camera: CameraModel, to_camera: np.ndarray, max_range: float, resolution: float) -> None:
        """`to_camera` leads into the optical frame from one in which the ground is z = 0."""
        check_extent(max_range, resolution)
        self.camera = camera
        self.resolution = resolution
        self._to_camera = to_camera
        pose = np.linalg.inv(camera.from_optical_frame @ to_camera)
        self.foot = (float(pose[0, 3]), float(pose[1, 3]))
        self.height = float(pose[2, 3])
        if not self.height >= LOWEST_CAMERA_METRES:
            raise SegError(f"the camera is at or under the ground: its height is {self.height:.2f} m")
        self._make_beams(math.atan2(pose[1, 2], pose[0, 2]), max_range)
        self._make_cells()

    def _pixels(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The pixel table for points on the ground; `x` and `y` are broadcast against each other."""
        shape = np.broadcast_shapes(x.shape, y.shape)
        xyz = np.zeros((3, *shape), np.float32)
        xyz[0] = x + self.foot[0]
        xyz[1] = y + self.foot[1]
        ahead = self.camera.project(xyz.reshape(3, -1), self._to_camera)
        in_image = ahead.within(self.camera.size)
        indices = ahead.indices[in_image]
        columns, rows = np.full((2, xyz[0].size), OUT_OF_VIEW, np.int16)
        columns[indices] = ahead.u[in_image].astype(np.int16)
        rows[indices] = ahead.v[in_image].astype(np.int16)
        return cv2.merge([columns.reshape(shape), rows.reshape(shape)])

    def _fan(self, angles: np.ndarray, starts: np.ndarray) -> np.ndarray:
        middles = starts * math.sqrt(STEP_RATIO)
        return self._pixels(np.outer(np.cos(angles), middles), np.outer(np.sin(angles), middles))

    def _make_beams(self, heading: float, max_range: float) -> None:
        # No cell may lie between two beams.
        beams_in_half_turn = math.ceil(math.pi / min(WIDEST_BEAM, self.resolution / max_range))
        self.angle_step = math.pi / beams_in_half_turn
        angles = heading + self.angle_step * np.arange(-beams_in_half_turn, beams_in_half_turn)
        starts = max_range / STEP_RATIO ** np.arange(int(math.log(max_range / NEAREST_METRES, STEP_RATIO)), 0, -1)

        coarse = self._fan(angles[::COARSE_STRIDE], starts[::COARSE_STRIDE])[..., 0] != OUT_OF_VIEW
        if not coarse.any():
            raise SegError(f"no ground is in view within {max_range:g} m; check the camera's pitch and height")
        angles = angles[_span(coarse.any(1), COARSE_STRIDE, 2 * COARSE_STRIDE)]
        starts = starts[_span(coarse.any(0), COARSE_STRIDE, 2 * COARSE_STRIDE)]

        pixels = self._fan(angles, starts)
        in_view = pixels[..., 0] != OUT_OF_VIEW
        beams = _span(in_view.any(1))
        steps = _span(in_view.any(0))
        self.angles = angles[beams]
        self.beam_pixels = np.ascontiguousarray(pixels[beams, steps])
        # Where each step begins, and then where the last one ends.
        self.ranges = np.append(starts[steps], starts[steps][-1] * STEP_RATIO).astype(np.float32)
        self._in_view = in_view[beams, steps]

        # A camera that looks down sees less far than max_range, and the scan must end where its view does.
        seeing = np.flatnonzero(self._in_view.any(1))
        straight_ahead = seeing[np.abs(self.angles[seeing] - heading).argmin()]
        self.scan_steps = _span(self._in_view[straight_ahead]).stop

    def _make_cells(self) -> None:
        nearest = self.ranges[self._in_view.argmax(1)]
        farthest = self.ranges[len(self.ranges) - 1 - self._in_view[:, ::-1].argmax(1)]
        ends = np.stack([nearest, farthest])[:, self._in_view.any(1)]
        angles = self.angles[self._in_view.any(1)]
        outline = np.stack([ends * np.cos(angles), ends * np.sin(angles)]).reshape(2, -1)
        self.outline = cv2.convexHull(outline.T.astype(np.float32))[:, 0].T
        corner, centres = [], []
        for coordinates in outline:
            first = math.floor(coordinates.min() / self.resolution)
            last = math.floor(coordinates.max() / self.resolution)
            corner.append(first * self.resolution)
            centres.append(((np.arange(first, last + 1) + 0.5) * self.resolution).astype(np.float32))
        self.corner = (corner[0], corner[1])
        x, y = np.meshgrid(*centres, sparse=True)
        self.cell_distances = np.sqrt(x * x + y * y)
        self.cell_pixels = self._pixels(x, y)

        # Angles are slow to compute, and a cell that is out of view needs none.
        in_view = self.cell_pixels[..., 0] != OUT_OF_VIEW
        x, y = (values[in_view] for values in np.broadcast_arrays(x, y))
        self.cell_beams = np.zeros(in_view.shape, np.intp)
        self.cell_beams[in_view] = self.beams_at(np.arctan2(y, x))
        off_the_fan = in_view & ((self.cell_beams >= len(self.angles)) | (self.cell_distances > self.ranges[-1]))
        self.cell_beams[off_the_fan] = 0
        self.cell_pixels.reshape(-1, 2)[np.flatnonzero(off_the_fan)] = OUT_OF_VIEW

    def beams_at(self, angles: np.ndarray) -> np.ndarray:
        """An angle that no beam covers gets an index beyond the last one's."""
        turned = angles - self.angles[0] + self.angle_step / 2
        turned -= math.tau * np.floor(turned / math.tau)  # Several times as fast as %.
        return (turned / self.angle_step).astype(np.intp)

    def max_over_nearby_beams(self, radians: float, values: np.ndarray) -> np.ndarray:
        """For each beam, the maximum of the values of all beams within that angle."""
        width = 2 * math.ceil(radians / self.angle_step) + 1
        return cv2.dilate(values.astype(np.float32)[None], np.ones((1, width), np.uint8))[0]

    def cells_at(self, beams: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of points on the beams."""
        height, width = self.cell_distances.shape
        rows = (distances * np.sin(self.angles[beams]) - self.corner[1]) / self.resolution
        columns = (distances * np.cos(self.angles[beams]) - self.corner[0]) / self.resolution
        return rows.astype(np.intp).clip(0, height - 1), columns.astype(np.intp).clip(0, width - 1)
