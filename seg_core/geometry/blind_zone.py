"""Mapped things that are now nearer than the first ground in view. The camera may still see their tops."""

from __future__ import annotations

import math

import numpy as np

from seg_core.geometry.ground_view import GroundView
from seg_core.geometry.map_cells import MapCells
from seg_core.geometry.odometry import Pose
from seg_core.geometry.sighting import Sighting
from seg_core.model.label_sets import UNLABELLED

# Margins for saying that a ray has passed through where something stood.
BESIDE_RADIANS = math.radians(4)
SURE_HEIGHT_SHARE = 0.8
SURE_HEIGHT_METRES = 0.05
# Side beams begin further out. This is how far they are checked, as a multiple of the nearest ground in view.
WIDEST_ZONE = 3


def check_blind_zone(
    cells: MapCells, view: GroundView, pose: Pose, sighting: Sighting, lives: np.ndarray
) -> np.ndarray:
    """Renews what still hides the nearest ground, and doubts what should but does not. `lives` is seconds for each id.

    Returns which beams begin on a thing that the map has already.
    """
    begins = sighting.first_distances[np.isfinite(sighting.first_distances)]
    reach = min(begins.max(initial=0), WIDEST_ZONE * begins.min(initial=np.inf))
    rows, columns = cells.upright_cells(cells.window_around(pose.xy + np.array([-reach, reach])))
    x, y = (np.array([columns, rows]) + cells.first[:, None] + 0.5) * cells.resolution - pose.xy
    beams = np.minimum(view.beams_at(np.arctan2(y, x) - pose.yaw), len(view.angles))
    ids = cells.layers.ids[rows, columns]
    distances = np.hypot(x, y)

    is_hidden = distances < np.append(sighting.first_distances, 0)[beams]
    is_there = is_hidden & (np.append(sighting.first_ids, UNLABELLED)[beams] == ids)
    renewed = rows[is_there], columns[is_there]
    cells.layers.lives[renewed] = lives[ids[is_there]]
    cells.layers.doubts[renewed] = 0

    clear_from = np.where(cells.legend.is_flat[sighting.first_ids], sighting.first_distances, np.inf)
    clear_from = view.greatest_within(BESIDE_RADIANS, np.concatenate([[np.inf], clear_from, [np.inf]]))[1:]
    # The height, at each cell, of the lowest ray that meets the ground behind it.
    ray_heights = view.height * (1 - distances / clear_from[beams])
    sure_heights = SURE_HEIGHT_SHARE * cells.layers.heights[rows, columns] / 100 - SURE_HEIGHT_METRES
    is_gone = (ray_heights > 0) & (ray_heights < sure_heights)
    cells.doubt(rows[is_gone], columns[is_gone])

    return view.greatest_within(BESIDE_RADIANS, np.bincount(beams[is_there], minlength=len(view.angles))) > 0
