"""A rolling square of cells, and the rule by which sightings change what each one holds."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.geometry.free_space import OCCUPIED
from seg_core.geometry.map_legend import HIDDEN, Legend
from seg_core.model.label_sets import UNLABELLED

# A sighting's weight is this over its distance in metres.
WEIGHT_AT_A_METRE = 120
WEIGHTS = (1, 60)
# The map moves on when the vehicle is this share of the range from its middle.
ROLL_SHARE = 0.1

Window = tuple[slice, slice]


def weight_at(distances: np.ndarray) -> np.ndarray:
    return np.clip(WEIGHT_AT_A_METRE / np.maximum(distances, 1), *WEIGHTS).astype(np.uint8)


class Layers(NamedTuple):
    """Rows lie along y and columns along x."""

    ids: np.ndarray
    weights: np.ndarray
    """Of the nearest sighting that agrees with a flat cell, or the last of an upright one."""
    doubts: np.ndarray
    """The summed weight of recent sightings that disagree."""
    lives: np.ndarray
    """Seconds until the cell is unknown again."""
    heights: np.ndarray
    """Centimetres, of an upright thing; 0 for any other cell."""
    finders: np.ndarray
    """The number of the camera whose one frame is all that is known of the cell; else 0."""


def _unknown(side: int) -> Layers:
    ids = np.full((side, side), UNLABELLED, np.uint8)
    weights, doubts, heights, finders = (np.zeros_like(ids) for _ in range(4))
    return Layers(ids, weights, doubts, np.zeros(ids.shape, np.float32), heights, finders)


def _assign(target: np.ndarray, values: np.ndarray, where: np.ndarray) -> None:
    """In place; many times faster than NumPy's masked assignment."""
    cv2.copyTo(values, where.view(np.uint8), target)


class MapCells:
    """`first` is the column and row of the first cell, counted from the fixed frame's origin."""

    def __init__(self, max_range: float, resolution: float, legend: Legend) -> None:
        self.resolution = resolution
        self.legend = legend
        self._reach = math.ceil(max_range / resolution)
        self._slack = math.ceil(ROLL_SHARE * self._reach)
        self.side = 2 * (self._reach + self._slack)
        self.first = np.zeros(2, np.int64)
        self.layers = _unknown(self.side)
        offsets = np.arange(-self.side, self.side, dtype=np.float32) * resolution
        self._weights_around = weight_at(np.hypot(offsets, offsets[:, None]))

    def clear(self) -> None:
        self.layers = _unknown(self.side)

    def cells_of(self, xy: np.ndarray) -> np.ndarray:
        """The columns and rows of (2, N) places, inside the map or not."""
        return np.floor(xy / self.resolution).astype(np.int64) - self.first[:, None]

    def upright_cells(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Their rows and columns."""
        heights = self.layers.heights[window]
        rows, columns = np.divmod(np.flatnonzero(heights > 0), max(heights.shape[1], 1))
        return rows + window[0].start, columns + window[1].start

    def window_around(self, xy: np.ndarray) -> Window:
        cells = self.cells_of(xy)
        (left, top), (right, bottom) = np.clip([cells.min(1), cells.max(1) + 1], 0, self.side).tolist()
        return slice(top, bottom), slice(left, right)

    def centre_on(self, xy: np.ndarray) -> None:
        shift = self.cells_of(xy[:, None])[:, 0] - self.side // 2
        if np.abs(shift).max() <= self._slack:
            return
        old, self.layers = self.layers, _unknown(self.side)
        self.first = self.first + shift
        if np.abs(shift).max() < self.side:
            source, target = (
                tuple(slice(max(cells, 0), self.side + min(cells, 0)) for cells in way[::-1]) for way in (shift, -shift)
            )
            for new_layer, old_layer in zip(self.layers, old, strict=True):
                new_layer[target] = old_layer[source]

    def grow_older(self, seconds: float) -> None:
        lives = self.layers.lives
        lives -= seconds
        self.forget((slice(None), slice(None)), (lives < 0) & (self.layers.ids != UNLABELLED))

    def forget(self, window: Window, where: np.ndarray) -> None:
        if not where.any():
            return
        ids, weights, doubts, _, heights, _ = (layer[window] for layer in self.layers)
        _assign(ids, np.full_like(ids, UNLABELLED), where)
        for layer in (weights, doubts, heights):
            layer *= ~where

    def doubt(self, rows: np.ndarray, columns: np.ndarray) -> None:
        """Forgets those of the cells that were in doubt already."""
        ids, weights, doubts, _, heights, _ = self.layers
        doubted = doubts[rows, columns] > 0
        doubts[rows, columns] = ~doubted
        gone = rows[doubted], columns[doubted]
        ids[gone] = UNLABELLED
        weights[gone] = heights[gone] = 0

    def see_ground(self, window: Window, seen: np.ndarray, camera: int, foot: np.ndarray, memory: float) -> None:
        """`seen` has a flat class, HIDDEN or 255 for each cell of the window. Cameras are numbered from 1.

        A sighting agrees with a cell if their classes cost the same. One that does not is ignored if it has under half
        of the cell's weight, and is otherwise believed on top of earlier doubt. Only unknown ground is freed at once.
        """
        ids, weights, doubts, lives, heights, finders = (layer[window] for layer in self.layers)
        left, top = (self.side - self.cells_of(foot)[:, 0].clip(0, self.side)).tolist()
        weight = self._weights_around[top:, left:][window]
        costs, seen_costs = cv2.LUT(ids, self.legend.costs), cv2.LUT(seen, self.legend.costs)
        is_seen = seen < HIDDEN
        agrees = is_seen & (seen_costs == costs)
        disagrees = is_seen & ~agrees & (weight + weight >= weights)
        is_found = disagrees & (ids == UNLABELLED) & (seen_costs < OCCUPIED)
        overturns = is_found | (disagrees & (doubts > 0))
        # Passable ground is not kept behind an obstacle on the word of one frame, or of far ones.
        is_unsure = (finders == camera) | (weight > weights + weights)
        self.forget(window, (seen == HIDDEN) & is_unsure & (costs < OCCUPIED) & (heights == 0))

        replaces = overturns | (agrees & ((weight >= weights) | (heights > 0)))
        _assign(ids, seen, replaces)
        _assign(weights, weight, replaces)
        heights *= ~replaces
        renews = agrees | overturns
        _assign(lives, np.full_like(lives, memory), renews)
        _assign(finders, is_found * np.uint8(camera), renews)
        # The 1 lets doubt outlast an agreeing camera at the same distance.
        _assign(doubts, cv2.add(doubts, weight + np.uint8(1)), disagrees)
        _assign(doubts, cv2.subtract(doubts, weight), agrees)
        doubts *= ~overturns
