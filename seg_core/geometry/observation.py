"""What one mask shows of the ground around its camera, in the map's class ids."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.geometry.ground_view import STEP_RATIO, GroundView, ids_at
from seg_core.geometry.map_legend import IdLookup
from seg_core.model.label_sets import UNLABELLED

# A mask's edges are ragged to about this angle.
RAGGED_RADIANS = math.radians(0.6)
CLEARLY_FARTHER_RATIO = 1.1


class GroundContacts(NamedTuple):
    """Where upright things meet the ground. Their other pixels only occlude the ground behind."""

    beams: np.ndarray
    distances: np.ndarray
    ids: np.ndarray
    heights: np.ndarray
    is_cut_off: np.ndarray
    """True where the thing's base is out of view, so it stands nearer than `distances` says."""

    def only(self, wanted: np.ndarray) -> GroundContacts:
        return GroundContacts(*(values[wanted] for values in self))


class Observation(NamedTuple):
    cells: np.ndarray
    """For each of the view's cells: the flat class that is seen there, HIDDEN, or 255."""
    contacts: GroundContacts
    first_distances: np.ndarray
    """For each beam, the distance of its first label; infinite if it has none."""
    first_ids: np.ndarray
    """For each beam, its first label; 255 if it has none."""


def _is_on_ragged_edge(view: GroundView, contacts: GroundContacts) -> np.ndarray:
    """Finds false contacts: a beam that runs along a nearer thing's outline leaves it and enters it again."""
    beams, firsts = np.unique(contacts.beams, return_index=True)
    # The part of each beam that its first thing occludes.
    starts = np.full(len(view.angles), np.inf)
    ends = np.zeros(len(view.angles))
    starts[beams] = contacts.distances[firsts]
    ends[beams] = starts[beams] / (1 - contacts.heights[firsts] / view.height)
    hidden_from = -view.max_over_nearby_beams(RAGGED_RADIANS, -starts)[contacts.beams]
    hidden_to = view.max_over_nearby_beams(RAGGED_RADIANS, ends)[contacts.beams]
    return (contacts.distances > hidden_from * CLEARLY_FARTHER_RATIO) & (contacts.distances < hidden_to)


def observe_ground(view: GroundView, mask: np.ndarray, lookup: IdLookup, is_flat: np.ndarray) -> Observation:
    view.camera.check_fits(mask)
    along_beams = cv2.LUT(ids_at(mask, view.beam_pixels), lookup.all_classes)
    beam_count, step_count = along_beams.shape

    # Run-length encode the beams, and leave out the unlabelled runs.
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
    follows_ground = np.roll(flat, 1)
    runs = GroundContacts(beams, distances, ids, heights, is_cut_off=is_first)
    contacts = runs.only(~flat & (is_first | follows_ground))
    contacts = contacts.only(~_is_on_ragged_edge(view, contacts))
    cells = cv2.LUT(ids_at(mask, view.cell_pixels), lookup.flat_classes)
    return Observation(cells, contacts, first_distances, first_ids)
