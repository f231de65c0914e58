"""Labelling 3D points from a mask."""

from __future__ import annotations

import math

import cv2
import numpy as np

from seg_core.geometry.camera_model import FARTHEST_METRES, CameraModel
from seg_core.model.label_sets import UNLABELLED

# The occlusion angle spans this many cells of the depth buffer.
REACH_CELLS = 6
OCCLUDED_BEYOND_RATIO = 1.05
OCCLUDED_BEYOND_METRES = 0.3


def has_return(xyz: np.ndarray) -> np.ndarray:
    """Many LiDARs send (0, 0, 0) for a beam that met nothing."""
    return (xyz[0] != 0) | (xyz[1] != 0) | (xyz[2] != 0)


def _occluded(rows: np.ndarray, columns: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Points that have clearly nearer ones on all four sides.

    A plain depth buffer would let the road hide itself, as its nearer part is always just below; and a surface's
    points never surround a farther point of the same surface.
    """
    nearest = np.full((rows.max() + 1, columns.max() + 1), FARTHEST_METRES, np.float32)
    cells = rows * nearest.shape[1] + columns
    np.minimum.at(nearest.ravel(), cells, distances)
    reach = REACH_CELLS
    padded = np.pad(nearest, reach, constant_values=FARTHEST_METRES)
    wide = cv2.erode(padded, np.ones((reach, reach + 1), np.uint8), anchor=(0, 0))
    tall = cv2.erode(padded, np.ones((reach + 1, reach), np.uint8), anchor=(0, 0))
    height, width = nearest.shape
    # Four windows that tile the neighbourhood like a pinwheel, each named by its top left corner.
    sides = ((wide, 0, reach), (tall, reach, reach + 1), (wide, reach + 1, 0), (tall, 0, 0))
    occluder = np.maximum.reduce([side[top : top + height, left : left + width] for side, top, left in sides])
    return distances > occluder.ravel()[cells] * OCCLUDED_BEYOND_RATIO + OCCLUDED_BEYOND_METRES


def label_points(
    xyz: np.ndarray, to_camera: np.ndarray, camera: CameraModel, mask: np.ndarray, occlusion_degrees: float
) -> np.ndarray:
    """A class id for each of the (3, N) points, or 255 where the camera cannot see it.

    `occlusion_degrees` is the widest gap between points that still counts as one surface; 0 hides nothing.
    """
    camera.check_fits(mask)
    cell = max(float(camera.matrix[1, 1]) * math.radians(occlusion_degrees) / REACH_CELLS, 1.0)
    # Points just outside the image still hide those just inside.
    margin = cell * REACH_CELLS
    ahead = camera.project(xyz, to_camera)
    near = ahead.only(ahead.within(camera.size, margin))
    if not (returned := has_return(xyz)).all():
        near = near.only(returned[near.indices])
    visible = near.within(camera.size)
    if occlusion_degrees and visible.any():
        rows = ((near.v + margin) / cell).astype(np.intp)
        columns = ((near.u + margin) / cell).astype(np.intp)
        visible &= ~_occluded(rows, columns, near.distances.astype(np.float32))
    seen = near.only(visible)
    labels = np.full(xyz.shape[1], UNLABELLED, np.uint8)
    labels[seen.indices] = mask[seen.v.astype(np.intp), seen.u.astype(np.intp)]
    return labels
