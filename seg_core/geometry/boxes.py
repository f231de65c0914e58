"""Upright boxes around the points that a sensor sees of an object."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

HEADINGS = np.radians(np.arange(0, 90, 3), dtype=np.float32)
ON_THE_EDGE_METRES = 0.1
# Points that span less than this many of the object's usual widths do not show its heading.
HEADING_FROM_WIDTHS = 0.6
# A face that is longer than this many usual widths is the object's side.
SIDE_FROM_WIDTHS = 1.4


class Box(NamedTuple):
    """`size` is length, width and height. The length lies along `yaw`, and nothing tells front from back."""

    centre: np.ndarray
    size: np.ndarray
    yaw: float

    def covers(self, xy: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Which of the (2, N) points lie in the box, seen from above."""
        inside = _axes(self.yaw) @ (xy - self.centre[:2, None])
        return (np.abs(inside) <= self.size[:2, None] / 2 + margin).all(0)


def _axes(yaw: float) -> np.ndarray:
    return np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])


def _heading(xy: np.ndarray) -> float:
    """L-shape fitting: the yaw that puts most points on the box's edges. The smallest rectangle may lie diagonally."""
    cos, sin = np.cos(HEADINGS)[:, None], np.sin(HEADINGS)[:, None]
    along = np.stack([cos * xy[0] + sin * xy[1], cos * xy[1] - sin * xy[0]])
    to_edge = np.minimum(along - along.min(2, keepdims=True), along.max(2, keepdims=True) - along).min(0)
    return float(HEADINGS[(1 / (to_edge + ON_THE_EDGE_METRES)).sum(1).argmax()])


def fit_box(xy: np.ndarray, bottom: float, top: float, least_size: tuple[float, float]) -> Box:
    """Fits (2, N) points that were seen from the origin. The box grows away from there to the least size."""
    yaw = _heading(xy)
    along = _axes(yaw) @ xy
    near, far = along.min(1), along.max(1)
    seen = far - near
    least_length, least_width = least_size
    if seen.max() < HEADING_FROM_WIDTHS * least_width:
        least_length = least_width
    # Of a car that shows only its front or back, the length lies along the line of sight.
    only_an_end = least_length > least_width and seen.max() < SIDE_FROM_WIDTHS * least_width
    lengthwise = int(np.abs(near + far).argmax() if only_an_end else seen.argmax())
    size = np.maximum(seen, np.roll((least_length, least_width), lengthwise))
    away = np.where(near > 0, 1, np.where(far < 0, -1, 0))
    centre = _axes(yaw).T @ ((near + far + away * (size - seen)) / 2)
    return Box(
        np.array([*centre, (bottom + top) / 2]),
        np.array([*np.roll(size, lengthwise), top - bottom]),
        yaw - lengthwise * math.pi / 2,
    )
