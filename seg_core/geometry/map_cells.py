"""A rolling square of cells, and the rule by which observations change what each one holds."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.geometry.free_space import OCCUPIED
from seg_core.geometry.map_legend import HIDDEN, Legend
from seg_core.model.label_sets import UNLABELLED

# An observation's weight is this over its distance in metres.
WEIGHT_AT_A_METRE = 120
WEIGHT_RANGE = (1, 60)
# The map is recentred when the vehicle is this share of the range from its middle.
ROLL_SHARE = 0.1

Window = tuple[slice, slice]


def weight_at(distances: np.ndarray) -> np.ndarray:
    return np.clip(WEIGHT_AT_A_METRE / np.maximum(distances, 1), *WEIGHT_RANGE).astype(np.uint8)


class CellLayers(NamedTuple):
    """Rows lie along y and columns along x."""

    ids: np.ndarray
    weights: np.ndarray
    """For a flat cell, of the nearest observation that agrees with it; for an upright one, of the last."""
    conflicts: np.ndarray
    """The summed weight of recent observations that disagree."""
    lifetimes: np.ndarray
    """Seconds until the cell is unknown again."""
    heights: np.ndarray
    """Centimetres, of an upright thing; 0 for any other cell."""
    only_cameras: np.ndarray
    """For a cell that has been seen in only one frame, the number of that camera; else 0."""


def _unknown(side: int) -> CellLayers:
    ids = np.full((side, side), UNLABELLED, np.uint8)
    weights, conflicts, heights, only_cameras = (np.zeros_like(ids) for _ in range(4))
    return CellLayers(ids, weights, conflicts, np.zeros(ids.shape, np.float32), heights, only_cameras)


def _assign(target: np.ndarray, values: np.ndarray, where: np.ndarray) -> None:
    """In place; many times faster than NumPy's masked assignment."""
    cv2.copyTo(values, where.view(np.uint8), target)


class MapCells:
    """`corner` is the column and row of the first cell, counted from the fixed frame's origin."""

    def __init__(self, max_range: float, resolution: float, legend: Legend) -> None:
        self.resolution = resolution
        self.legend = legend
        reach = math.ceil(max_range / resolution)
        self._margin = math.ceil(ROLL_SHARE * reach)
        self.side = 2 * (reach + self._margin)
        self.corner = np.zeros(2, np.int64)
        self.layers = _unknown(self.side)
        # Twice the map's size, so that a slice of it serves for a camera anywhere on the map.
        offsets = np.arange(-self.side, self.side, dtype=np.float32) * resolution
        self._weights_around = weight_at(np.hypot(offsets, offsets[:, None]))

    def clear(self) -> None:
        self.layers = _unknown(self.side)

    def cells_of(self, xy: np.ndarray) -> np.ndarray:
        """The columns and rows of (2, N) points, inside the map or not."""
        return np.floor(xy / self.resolution).astype(np.int64) - self.corner[:, None]

    def centres_of(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """As (2, N) points in the fixed frame."""
        return (np.array([columns, rows]) + self.corner[:, None] + 0.5) * self.resolution

    def upright_cells(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of the window's cells that hold something upright."""
        heights = self.layers.heights[window]
        rows, columns = np.divmod(np.flatnonzero(heights > 0), max(heights.shape[1], 1))
        return rows + window[0].start, columns + window[1].start

    def window_around(self, xy: np.ndarray) -> Window:
        cells = self.cells_of(xy)
        (left, top), (right, bottom) = np.clip([cells.min(1), cells.max(1) + 1], 0, self.side).tolist()
        return slice(top, bottom), slice(left, right)

    def centre_on(self, xy: np.ndarray) -> None:
        shift = self.cells_of(xy[:, None])[:, 0] - self.side // 2
        if np.abs(shift).max() <= self._margin:
            return
        old, self.layers = self.layers, _unknown(self.side)
        self.corner = self.corner + shift
        if np.abs(shift).max() < self.side:
            source, target = self._overlap(shift), self._overlap(-shift)
            for new_layer, old_layer in zip(self.layers, old, strict=True):
                new_layer[target] = old_layer[source]

    def _overlap(self, shift: np.ndarray) -> Window:
        """The part of the map that a copy of it, moved by so many columns and rows, also covers."""
        columns, rows = (slice(max(cells, 0), self.side + min(cells, 0)) for cells in shift)
        return rows, columns

    def age_by(self, seconds: float) -> None:
        lifetimes = self.layers.lifetimes
        lifetimes -= seconds
        self.forget((slice(None), slice(None)), (lifetimes < 0) & (self.layers.ids != UNLABELLED))

    def forget(self, window: Window, where: np.ndarray) -> None:
        if not where.any():
            return
        ids, weights, conflicts, _, heights, _ = (layer[window] for layer in self.layers)
        _assign(ids, np.full_like(ids, UNLABELLED), where)
        for layer in (weights, conflicts, heights):
            layer *= ~where

    def count_miss(self, rows: np.ndarray, columns: np.ndarray) -> None:
        """For cells whose obstacle was looked for and not seen. The second miss makes a cell unknown."""
        ids, weights, conflicts, _, heights, _ = self.layers
        was_missed = conflicts[rows, columns] > 0
        conflicts[rows, columns] = ~was_missed
        gone = rows[was_missed], columns[was_missed]
        ids[gone] = UNLABELLED
        weights[gone] = heights[gone] = 0

    def merge_ground(self, window: Window, seen: np.ndarray, camera: int, foot: np.ndarray, memory: float) -> None:
        """`seen` has a flat class, HIDDEN or 255 for each cell of the window. Cameras are numbered from 1.

        An observation agrees with a cell if their classes cost the same. One that disagrees is ignored if it has under
        half of the cell's weight. Otherwise it counts as a conflict, and the second conflict replaces the cell's class.
        Only unknown ground becomes passable at the first observation.
        """
        ids, weights, conflicts, lifetimes, heights, only_cameras = (layer[window] for layer in self.layers)
        left, top = (self.side - self.cells_of(foot)[:, 0].clip(0, self.side)).tolist()
        weight = self._weights_around[top:, left:][window]
        costs, seen_costs = cv2.LUT(ids, self.legend.costs), cv2.LUT(seen, self.legend.costs)
        is_seen = seen < HIDDEN
        agrees = is_seen & (seen_costs == costs)
        disagrees = is_seen & ~agrees & (weight + weight >= weights)
        is_new = disagrees & (ids == UNLABELLED) & (seen_costs < OCCUPIED)
        overturns = is_new | (disagrees & (conflicts > 0))
        # Passable ground that is now occluded is forgotten if it was seen in only one frame, or only from afar.
        is_unsure = (only_cameras == camera) | (weight > weights + weights)
        self.forget(window, (seen == HIDDEN) & is_unsure & (costs < OCCUPIED) & (heights == 0))

        replaces = overturns | (agrees & ((weight >= weights) | (heights > 0)))
        _assign(ids, seen, replaces)
        _assign(weights, weight, replaces)
        heights *= ~replaces
        renews = agrees | overturns
        _assign(lifetimes, np.full_like(lifetimes, memory), renews)
        _assign(only_cameras, is_new * np.uint8(camera), renews)
        # The extra 1 keeps a conflict from being cancelled by a second camera that agrees from the same distance.
        _assign(conflicts, cv2.add(conflicts, weight + np.uint8(1)), disagrees)
        _assign(conflicts, cv2.subtract(conflicts, weight), agrees)
        conflicts *= ~overturns
