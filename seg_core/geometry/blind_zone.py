"""The blind zone: the ground that is nearer than the nearest in view.

The camera cannot see the base of a mapped obstacle there, but it may see its top.
"""

from __future__ import annotations

import math

import numpy as np

from seg_core.geometry.ground_view import GroundView
from seg_core.geometry.map_cells import MapCells
from seg_core.geometry.observation import Observation
from seg_core.geometry.odometry import Pose2D
from seg_core.model.label_sets import UNLABELLED

# Margins for deciding that a ray has passed through the place where an obstacle stood.
MARGIN_RADIANS = math.radians(4)
SURE_HEIGHT_SHARE = 0.8
SURE_HEIGHT_METRES = 0.05
# Side beams first meet the ground further out. They are checked to this multiple of the nearest ground in view.
WIDEST_ZONE = 3


def update_blind_zone(
    cells: MapCells, view: GroundView, pose: Pose2D, observation: Observation, lifetimes: np.ndarray
) -> np.ndarray:
    """Renews the obstacles that still occlude the nearest ground, and counts a miss for those that should but do not.

    `lifetimes` has the seconds for each id. Returns which beams begin on an obstacle that the map has already.
    """
    first_distances, first_ids = observation.first_distances, observation.first_ids
    beam_count = len(view.angles)
    finite = first_distances[np.isfinite(first_distances)]
    reach = min(finite.max(initial=0), WIDEST_ZONE * finite.min(initial=np.inf))
    rows, columns = cells.upright_cells(cells.window_around(pose.xy + np.array([-reach, reach])))
    x, y = cells.centres_of(columns, rows) - pose.xy
    distances = np.hypot(x, y)
    ids = cells.layers.ids[rows, columns]
    # Cells beside the fan get one extra beam, which sees nothing.
    beams = np.minimum(view.beams_at(np.arctan2(y, x) - pose.yaw), beam_count)

    is_in_zone = distances < np.append(first_distances, 0)[beams]
    is_still_there = is_in_zone & (np.append(first_ids, UNLABELLED)[beams] == ids)
    renewed = rows[is_still_there], columns[is_still_there]
    cells.layers.lifetimes[renewed] = lifetimes[ids[is_still_there]]
    cells.layers.conflicts[renewed] = 0

    ground_from = np.where(cells.legend.is_flat[first_ids], first_distances, np.inf)
    ground_from = view.max_over_nearby_beams(MARGIN_RADIANS, np.concatenate([[np.inf], ground_from, [np.inf]]))[1:]
    # The height, at each cell, of the lowest ray that meets the ground behind it.
    ray_heights = view.height * (1 - distances / ground_from[beams])
    sure_heights = SURE_HEIGHT_SHARE * cells.layers.heights[rows, columns] / 100 - SURE_HEIGHT_METRES
    is_gone = (ray_heights > 0) & (ray_heights < sure_heights)
    cells.count_miss(rows[is_gone], columns[is_gone])

    obstacles_on_beams = np.bincount(beams[is_still_there], minlength=beam_count)
    return view.max_over_nearby_beams(MARGIN_RADIANS, obstacles_on_beams) > 0
