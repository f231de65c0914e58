"""Free space on flat ground from one mask, as a grid of cells and as ranges."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from seg_core.geometry.ground_view import GroundView, ids_at
from seg_core.model.label_sets import UNLABELLED

# An OccupancyGrid's values as unsigned bytes, in which its -1 is 255.
FREE = 0
OCCUPIED = 100
UNKNOWN = 255
# Not published: the vehicle's own bonnet.
BONNET = 254
# The edge of a bonnet wavers by this many of a beam's steps.
WAVERING_STEPS = 5


def _first_true(flags: np.ndarray) -> np.ndarray:
    """The first true step of each beam, or one past its last step."""
    steps = flags.argmax(1)
    return np.where(flags[np.arange(len(flags)), steps], steps, flags.shape[1])


class FreeSpace:
    """`never_labelled` marks the pixels that no mask of this camera has labelled; pass it on from mask to mask.

    Class 255 there is a masked bonnet, and class 255 elsewhere is unlabelled ground. It is kept by pixel, since the
    bonnet stays in place in the image when the camera pitches.
    """

    def __init__(
        self,
        view: GroundView,
        mask: np.ndarray,
        free_ids: Sequence[int],
        own_vehicle_ids: Sequence[int] = (),
        never_labelled: np.ndarray | None = None,
    ) -> None:
        view.camera.check_fits(mask)
        self._view = view
        self._mask = mask
        self._state_of_id = np.full(256, OCCUPIED, np.uint8)
        self._state_of_id[list(free_ids)] = FREE
        self._state_of_id[list(own_vehicle_ids)] = BONNET
        self._state_of_id[UNLABELLED] = UNKNOWN
        self._states = cv2.LUT(ids_at(mask, view.beam_pixels), self._state_of_id)
        self._obstacle_steps = _first_true(self._states == OCCUPIED)
        self._labelled_from = _first_true(self._states <= OCCUPIED)
        self.never_labelled = mask == UNLABELLED
        for own_id in own_vehicle_ids:
            self.never_labelled |= mask == int(own_id)
        if never_labelled is not None and never_labelled.shape == mask.shape:
            self.never_labelled &= never_labelled

    @property
    def is_blind(self) -> bool:
        return bool(self._labelled_from.min() >= self._view.scan_steps)

    @property
    def range_min(self) -> float:
        return float(self._view.ranges[self._starts.min()])

    @property
    def range_max(self) -> float:
        return float(self._view.ranges[self._view.scan_steps])

    @cached_property
    def cells(self) -> np.ndarray:
        """int8, rows along y and columns along x, from the view's corner: 0 free, 100 occupied, -1 unknown."""
        view = self._view
        open_until = view.ranges[self._obstacle_steps]
        states = cv2.LUT(ids_at(self._mask, view.cell_pixels), self._state_of_id)
        not_free = (states != FREE) | (view.cell_distances > open_until.take(view.cell_beams))
        cells = -not_free.view(np.int8)
        blocked = np.flatnonzero(self._obstacle_steps < self._states.shape[1])
        cells[view.cells_at(blocked, open_until[blocked])] = OCCUPIED
        return cells

    @cached_property
    def ranges(self) -> np.ndarray:
        """Metres for each of the view's angles: infinite where all is free, and NaN where nothing can be said.

        A planner takes all ground before a range as free, so the range ends at the first step that is not.
        """
        view = self._view
        step_count = self._states.shape[1]
        started = np.arange(step_count, dtype=np.int16) >= self._starts.astype(np.int16)[:, None]
        free_until = _first_true(started & (self._states != FREE))
        ranges = np.where(self._obstacle_steps < step_count, view.ranges[free_until], np.float32(np.nan))
        ranges[free_until >= view.scan_steps] = np.inf
        ranges[self._labelled_from >= view.scan_steps] = np.nan
        return ranges

    @cached_property
    def _starts(self) -> np.ndarray:
        """Each beam's first step that is in view and beyond the bonnet, whether that is masked or labelled."""
        starts = _first_true(ids_at(self.never_labelled.view(np.uint8), self._view.beam_pixels) == 0)
        if (is_bonnet := self._states == BONNET).any():
            is_bonnet &= np.arange(is_bonnet.shape[1]) < self._labelled_from[:, None]
            after_bonnet = is_bonnet.shape[1] - _first_true(is_bonnet[:, ::-1])
            starts = np.maximum(starts, after_bonnet)
        return np.where(self._labelled_from <= starts + WAVERING_STEPS, self._labelled_from, starts)
