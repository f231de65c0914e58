"""Steady labels: the last frame's logits, moved along the optical flow, are mixed into the new ones."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.media.images import resize
from seg_core.media.sizes import Size, size_of
from seg_core.model.class_mapping import equivalent_class
from seg_core.model.class_tree import ClassTree
from seg_core.runtime.masks.upsample import top_class

# The past fades with this time constant, whatever the frame rate.
FADE_SECONDS = 0.4
LONGEST_GAP_SECONDS = 0.6
# The past moves no logit by more than this, so it settles near ties and cannot overrule a confident frame.
LARGEST_CHANGE = 1.6
# Logits further than this below their cell's top are left as they are.
REACH = 4
# A cell keeps less of its past, the more grey levels it differs from the place that it came from.
KEPT_AT_MISMATCH = np.exp(-((np.arange(256, dtype=np.float32) / 25) ** 2))
# The mean mismatch, as a share of the picture's own detail. Drives at 10 Hz reach 0.4, and cuts begin at 1.
MISMATCH_OF_A_CUT = 0.85
SMALLEST_FLOW_SIDE = 32
MOST_FLOW_CELLS = 12_000
# The past never replaces one of these with a class of an earlier row, or with one that is not listed.
PRECEDENCE = (("car", "truck", "bus"), ("obstacle", "bicyclist", "bicycle", "motorcycle"), ("pedestrian",))
# Of 5 by 5. Where so many newly show one of those classes, the past has no say.
CELLS_OF_AN_OBJECT = 9


class _FrameState(NamedTuple):
    time: float
    grey: np.ndarray
    planes: np.ndarray
    flow: np.ndarray | None = None


def _ranks(classes: ClassTree) -> np.ndarray:
    ranks = np.zeros(256, np.uint8)
    for rank, names in enumerate(PRECEDENCE, 1):
        ranks[classes.ids(filter(None, (equivalent_class(name, classes) for name in names)))] = rank
    return ranks


def _optical_flow() -> cv2.DISOpticalFlow:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(0)
    flow.setPatchSize(5)
    flow.setPatchStride(4)
    flow.setGradientDescentIterations(4)
    flow.setUseMeanNormalization(False)
    return flow


def _flow_grid(logits: Size) -> Size:
    scale = min(math.sqrt(MOST_FLOW_CELLS / logits.pixels), 1)
    return Size(*(max(round(side * scale), SMALLEST_FLOW_SIDE) for side in logits))


def _origins(flow: np.ndarray, grid: Size) -> list[np.ndarray]:
    """The column and the row that each cell of a grid came from."""
    across, down = cv2.split(flow)
    if grid != size_of(flow):
        across = cv2.resize(across, grid) * (grid.width / flow.shape[1])
        down = cv2.resize(down, grid) * (grid.height / flow.shape[0])
    across += np.arange(grid.width, dtype=np.float32)
    down += np.arange(grid.height, dtype=np.float32)[:, None]
    return [across, down]


def _sampled(planes: np.ndarray, classes: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Bilinearly, each place in its own class's plane."""
    _, height, width = planes.shape
    columns, rows = columns.clip(0, width - 1), rows.clip(0, height - 1)
    left, above = np.floor(columns), np.floor(rows)
    across, down = columns - left, rows - above
    corner = classes * (height * width) + (above * width + left).astype(np.intp)
    # At the last row or column, the cell beyond it has no weight.
    a, b, c, d = (planes.take(corner + step, mode="clip") for step in (0, 1, width, width + 1))
    upper, lower = a + (b - a) * across, c + (d - c) * across
    return upper + (lower - upper) * down


def _is_cut(grey: np.ndarray, mismatch: np.ndarray) -> bool:
    detail = cv2.absdiff(grey, cv2.blur(grey, (9, 9)))
    return cv2.mean(mismatch)[0] > MISMATCH_OF_A_CUT * cv2.mean(detail)[0]


def _objects_with_outlines(cells: np.ndarray, grid: Size) -> np.ndarray:
    """A mask of those cells that make an object and no speck, and of their neighbours, which shape its outline."""
    mask = np.zeros((grid.height, grid.width), np.uint8)
    mask.put(cells, 1)
    objects = mask & (cv2.boxFilter(mask, -1, (5, 5), normalize=False) >= CELLS_OF_AN_OBJECT)
    return cv2.dilate(objects, np.ones((3, 3), np.uint8))


class Steadier:
    """One camera's memory, for frames of one size."""

    def __init__(self, classes: ClassTree) -> None:
        self._ranks = _ranks(classes)
        self._flow = _optical_flow()
        self._past: _FrameState | None = None

    def steady(self, logits: np.ndarray, rgb: np.ndarray, time: float) -> np.ndarray:
        """`logits` is (rows, columns, classes) for the network's input `rgb`, seen at `time` seconds.

        It takes `logits` over, and changes them.
        """
        grey = resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), _flow_grid(size_of(logits)))
        present = _FrameState(time, grey, np.ascontiguousarray(logits.transpose(2, 0, 1)))
        if self._past and 0 < time - self._past.time <= LONGEST_GAP_SECONDS:
            present = self._carried_over(self._past, present)
        self._past = present
        return present.planes.transpose(1, 2, 0)

    def _carried_over(self, past: _FrameState, present: _FrameState) -> _FrameState:
        flow = self._flow.calc(present.grey, past.grey, past.flow)  # type: ignore[arg-type]
        origins = _origins(flow, size_of(flow))
        moved = cv2.remap(past.grey, origins[0], origins[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        mismatch = cv2.absdiff(present.grey, moved)
        if _is_cut(present.grey, mismatch):
            return present
        fading = math.exp((past.time - present.time) / FADE_SECONDS)
        kept = cv2.LUT(cv2.blur(mismatch, (3, 3)), fading * KEPT_AT_MISMATCH)
        grid = size_of(present.planes[0])
        if grid != size_of(flow):
            origins, kept = _origins(flow, grid), cv2.resize(kept, grid)
        self._mix(past.planes, present.planes, origins, kept)
        return present._replace(flow=flow)

    def _mix(self, past: np.ndarray, new: np.ndarray, origins: list[np.ndarray], kept: np.ndarray) -> None:
        """Changes `new`, only where classes compete for a cell, so more classes cost little."""
        scores = new.reshape(len(new), -1)
        top = scores.max(0)
        rivals = scores >= top - REACH
        rivals &= rivals.view(np.uint8).sum(0, np.uint8) > 1
        places = np.flatnonzero(rivals)
        if not len(places):
            return
        classes = places // len(top)
        cells = places - classes * len(top)
        alone = scores.take(places)
        guarded = cells[(alone == top.take(cells)) & (self._ranks.take(classes) > 0)]
        rank_alone = self._rank_at(new, guarded)
        change = _sampled(past, classes, *(origin.take(cells) for origin in origins)) - alone
        scores.put(places, alone + np.clip(change * kept.take(cells), -LARGEST_CHANGE, LARGEST_CHANGE))
        as_seen = _objects_with_outlines(guarded[self._rank_at(past, guarded) < rank_alone], size_of(kept))
        as_seen.put(guarded[self._rank_at(new, guarded) < rank_alone], 1)
        undone = np.flatnonzero(as_seen.take(cells))
        scores.put(places[undone], alone[undone])

    def _rank_at(self, planes: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return self._ranks[top_class(planes.reshape(len(planes), -1).take(cells, 1))]
