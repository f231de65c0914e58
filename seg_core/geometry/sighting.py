"""What one mask shows of the ground around its camera's foot."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.geometry.ground_view import STEP_RATIO, GroundView, ids_at
from seg_core.geometry.map_legend import Lookup
from seg_core.model.label_sets import UNLABELLED

# A mask's edges are ragged to about this angle.
RAGGED_RADIANS = math.radians(0.6)
CLEARLY_FARTHER = 1.1


class Contacts(NamedTuple):
    """Where upright things meet the ground. The rest of their pixels only hide ground."""

    beams: np.ndarray
    distances: np.ndarray
    ids: np.ndarray
    heights: np.ndarray
    is_cut_off: np.ndarray
    """True where the thing's base is out of view, so that it stands somewhere nearer."""

    def only(self, wanted: np.ndarray) -> Contacts:
        return Contacts(*(values[wanted] for values in self))


class Sighting(NamedTuple):
    """Ids are the map's."""

    cells: np.ndarray
    """For each of the view's cells the flat class that is seen there, or HIDDEN, or 255."""
    contacts: Contacts
    first_distances: np.ndarray
    """For each beam, where its labels begin; infinite if it has none."""
    first_ids: np.ndarray


def _grazes(view: GroundView, contacts: Contacts) -> np.ndarray:
    """Which contacts lie on the side of a nearer thing's outline, where a beam drifts in and out of it."""
    beams, firsts = np.unique(contacts.beams, return_index=True)
    starts, ends = np.full(len(view.angles), np.inf), np.zeros(len(view.angles))
    starts[beams] = contacts.distances[firsts]
    ends[beams] = starts[beams] / (1 - contacts.heights[firsts] / view.height)
    hidden_from = -view.greatest_within(RAGGED_RADIANS, -starts)[contacts.beams]
    hidden_to = view.greatest_within(RAGGED_RADIANS, ends)[contacts.beams]
    return (contacts.distances > hidden_from * CLEARLY_FARTHER) & (contacts.distances < hidden_to)


def sight_ground(view: GroundView, mask: np.ndarray, lookup: Lookup, is_flat: np.ndarray) -> Sighting:
    view.camera.check_fits(mask)
    along_beams = cv2.LUT(ids_at(mask, view.beam_pixels), lookup.any)
    beam_count, step_count = along_beams.shape

    # Runs of one class along a beam, without the unlabelled ones.
    begins_run = np.ones(along_beams.shape, bool)
    begins_run[:, 1:] = along_beams[:, 1:] != along_beams[:, :-1]
    starts = np.flatnonzero(begins_run)
    lengths = np.diff(starts, append=along_beams.size)
    ids = along_beams.take(starts)
    labelled = ids != UNLABELLED
    ids, lengths = ids[labelled], lengths[labelled]
    beams, steps = np.divmod(starts[labelled], step_count)

    distances = view.ranges[steps]
    is_first = np.diff(beams, prepend=-1) != 0
    first_distances = np.full(beam_count, np.inf, np.float32)
    first_distances[beams[is_first]] = distances[is_first]
    first_ids = np.full(beam_count, UNLABELLED, np.uint8)
    first_ids[beams[is_first]] = ids[is_first]

    flat = is_flat[ids]
    heights = view.height * (1 - STEP_RATIO**-lengths)
    contacts = Contacts(beams, distances, ids, heights, is_first).only(~flat & (is_first | np.roll(flat, 1)))
    contacts = contacts.only(~_grazes(view, contacts))
    return Sighting(cv2.LUT(ids_at(mask, view.cell_pixels), lookup.flat), contacts, first_distances, first_ids)
