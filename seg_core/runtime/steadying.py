"""Steady labels: the last frame's logits, moved along the optical flow, are mixed into the new ones."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.media.sizes import Size, size_of
from seg_core.model.class_mapping import twin_of
from seg_core.model.class_tree import ClassTree
from seg_core.runtime.masks.enlarge import top_class

# The past fades with this time constant, whatever the frame rate.
FADE_SECONDS = 0.6
LONGEST_GAP_SECONDS = 0.6
# The past moves no logit by more than this, so it settles near ties and cannot overrule a clear sight.
LARGEST_CHANGE = 1.5
# A cell keeps less of its past, the more grey levels it differs from the place that it came from.
KEPT_AT_MISMATCH = np.exp(-((np.arange(256, dtype=np.float32) / 20) ** 2))
# The mean mismatch, as a share of the picture's own detail. Drives at 10 Hz reach 0.4, and cuts begin at 1.
MISMATCH_OF_A_CUT = 0.85
SMALLEST_FLOW_SIDE = 32
# The past never replaces one of these with a class of an earlier row, or with one that is not listed.
PRECEDENCE = (("car", "truck", "bus"), ("obstacle", "bicyclist", "bicycle", "motorcycle"), ("pedestrian",))


class _Past(NamedTuple):
    time: float
    grey: np.ndarray
    planes: np.ndarray
    flow: np.ndarray | None = None


def _ranks(classes: ClassTree) -> np.ndarray:
    ranks = np.zeros(256, np.uint8)
    for rank, names in enumerate(PRECEDENCE, 1):
        ranks[classes.ids(filter(None, (twin_of(name, classes) for name in names)))] = rank
    return ranks


def _optical_flow() -> cv2.DISOpticalFlow:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(0)
    flow.setPatchSize(4)
    flow.setPatchStride(4)
    flow.setGradientDescentIterations(4)
    flow.setUseMeanNormalization(False)
    return flow


def _moved(image: np.ndarray, origins: list[np.ndarray], into: np.ndarray | None = None) -> np.ndarray:
    return cv2.remap(image, origins[0], origins[1], cv2.INTER_LINEAR, dst=into, borderMode=cv2.BORDER_REPLICATE)


def _is_cut(grey: np.ndarray, mismatch: np.ndarray) -> bool:
    detail = cv2.absdiff(grey, cv2.blur(grey, (9, 9)))
    return cv2.mean(mismatch)[0] > MISMATCH_OF_A_CUT * cv2.mean(detail)[0]


class Steadier:
    """One camera's memory, for frames of one size."""

    def __init__(self, classes: ClassTree) -> None:
        self._ranks = _ranks(classes)
        self._flow = _optical_flow()
        self._past: _Past | None = None

    def steady(self, logits: np.ndarray, rgb: np.ndarray, time: float) -> np.ndarray:
        """`logits` is (rows, columns, classes) for the network's input `rgb`, seen at `time` seconds."""
        grid = size_of(logits)
        if min(grid) < SMALLEST_FLOW_SIDE:
            grid = Size(*(side * math.ceil(SMALLEST_FLOW_SIDE / min(grid)) for side in grid))
        grey = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), grid, interpolation=cv2.INTER_AREA)
        present = _Past(time, grey, np.ascontiguousarray(logits.transpose(2, 0, 1)))
        if self._past and 0 < time - self._past.time <= LONGEST_GAP_SECONDS:
            present = self._carried_over(self._past, present)
        self._past = present
        return present.planes.transpose(1, 2, 0)

    def _carried_over(self, past: _Past, present: _Past) -> _Past:
        flow = self._flow.calc(present.grey, past.grey, past.flow)  # type: ignore[arg-type]
        mismatch = cv2.absdiff(present.grey, _moved(past.grey, _origins(flow)))
        if _is_cut(present.grey, mismatch):
            return present
        fading = math.exp((past.time - present.time) / FADE_SECONDS)
        kept = cv2.LUT(cv2.blur(mismatch, (3, 3)), fading * KEPT_AT_MISMATCH)
        grid = size_of(present.planes[0])
        cell_flow = cv2.resize(flow, grid, interpolation=cv2.INTER_AREA) * np.float32(grid.width / flow.shape[1])
        kept = cv2.resize(kept, grid, interpolation=cv2.INTER_AREA)
        return present._replace(planes=self._mixed(past.planes, present.planes, _origins(cell_flow), kept), flow=flow)

    def _mixed(self, past: np.ndarray, new: np.ndarray, origins: list[np.ndarray], kept: np.ndarray) -> np.ndarray:
        mixed = new.copy()
        within_reach = new.max(0) - 2 * LARGEST_CHANGE
        # A class that can win nowhere costs nothing more.
        for index in np.flatnonzero((new >= within_reach).any((1, 2))):
            change = _moved(past[index], origins, into=mixed[index])
            change -= new[index]
            change *= kept
            change.clip(-LARGEST_CHANGE, LARGEST_CHANGE, out=change)
            change += new[index]
        new_cells, mixed_cells = new.reshape(len(new), -1), mixed.reshape(len(new), -1)
        new_rank = self._ranks.take(top_class(new_cells))
        guarded = np.flatnonzero(new_rank)
        overruled = guarded[self._ranks.take(top_class(mixed_cells.take(guarded, 1))) < new_rank[guarded]]
        mixed_cells[:, overruled] = new_cells[:, overruled]
        return mixed


def _origins(flow: np.ndarray) -> list[np.ndarray]:
    """The column and the row that each cell came from."""
    rows, columns = (np.arange(length, dtype=np.float32) for length in flow.shape[:2])
    return [flow[..., 0] + columns, flow[..., 1] + rows[:, None]]
