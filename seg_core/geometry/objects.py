"""Clustering a labelled cloud into people, cyclists, vehicles and obstacles."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from seg_core.geometry.boxes import Box, fit_box
from seg_core.geometry.class_roles import ids_if_present
from seg_core.geometry.cloud_labels import has_return
from seg_core.geometry.object_kinds import KINDS, ObjectKind
from seg_core.model.label_sets import UNLABELLED
from seg_core.model.published import PublishedClasses

GROUND_CELL_METRES = 1.0
CELL_METRES = 0.15
FEWEST_POINTS = 4
SURROUNDINGS_METRES = 0.7
# Branches and roofs above an object say nothing about it.
HEADROOM_METRES = 0.5
# The share of points with its label that a cluster needs if it lies behind another, or has an unusual length.
LEAST_SHARE_IN_DOUBT = 0.8
BEHIND_WITHIN_RADIANS = 0.05
FRAGMENT_MARGIN_METRES = 0.3
# With this many points, a score is half of what it could be.
HALF_SCORE_POINTS = 5
CHILD_SHARE = 0.75


class Detection(NamedTuple):
    kind: ObjectKind
    box: Box
    score: float
    votes: np.ndarray
    """The share of its points that has each of the 256 ids."""


def class_of(votes: np.ndarray, classes: PublishedClasses) -> str:
    """The top-level class with most votes, or a child of it, such as truck, that has a clear majority of those."""
    tree = classes.tree
    totals = dict.fromkeys(tree.names, 0.0)
    for name, index in zip(tree.names, classes.ids, strict=True):
        for ancestor in tree.lineage(name) if votes[index] else ():
            totals[ancestor] += votes[index]
    chosen = max((name for name in tree.names if name not in tree.parents), key=totals.__getitem__)
    while clear := [
        child
        for child, parent in tree.parents.items()
        if parent == chosen and totals[child] > CHILD_SHARE * totals[chosen]
    ]:
        chosen = clear[0]
    return chosen


class _Scene:
    """The points near any that has an object's label, with the ground below them."""

    def __init__(self, xyz: np.ndarray, labels: np.ndarray, is_object: np.ndarray, max_range: float) -> None:
        self._side = int(2 * max_range / GROUND_CELL_METRES) + 2
        with np.errstate(all="ignore"):
            usable = xyz[0] ** 2 + xyz[1] ** 2 < max_range**2
            columns, rows = ((xyz[:2] + np.float32(max_range)) / GROUND_CELL_METRES).astype(np.int32)
        self._cells = (rows * self._side + columns) * usable
        near = np.flatnonzero(self.around(is_object & usable, max(kind.reach for kind in KINDS) + 1) & usable)
        self.xyz, self.labels, self._cells = xyz.take(near, axis=1), labels[near], self._cells[near]
        lowest = np.full((self._side, self._side), np.finfo(np.float32).max)
        np.minimum.at(lowest.ravel(), self._cells, self.xyz[2])
        self.ground = cv2.erode(lowest, np.ones((3, 3), np.uint8)).take(self._cells)

    def around(self, chosen: np.ndarray, metres: float) -> np.ndarray:
        """Which points are within about that many metres of a chosen one."""
        taken = np.zeros((self._side, self._side), np.uint8)
        taken.ravel()[self._cells[chosen]] = 1
        width = 2 * round(metres / GROUND_CELL_METRES) + 1
        return cv2.dilate(taken, np.ones((width, width), np.uint8)).view(bool).take(self._cells)


def _clusters(xy: np.ndarray, own: np.ndarray, gap: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each cluster's point indices, and its footprint: one point for each cell. Those with most `own` points first."""
    columns, rows = np.floor(xy / CELL_METRES).astype(np.int64)
    _, firsts, cell_of_point = np.unique((rows << 32) + columns, return_index=True, return_inverse=True)
    footprint = xy[:, firsts]
    pairs = cKDTree(footprint.T).query_pairs(gap, output_type="ndarray")
    links = coo_matrix((np.ones(len(pairs), bool), pairs.T), shape=(len(firsts),) * 2)
    _, cluster_of_cell = connected_components(links, directed=False)
    cluster_of_point = cluster_of_cell[cell_of_point]
    counts = np.bincount(cluster_of_point[own])
    for cluster in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= FEWEST_POINTS)]:
        yield np.flatnonzero(cluster_of_point == cluster), footprint[:, cluster_of_cell == cluster]


def _count_around(others: np.ndarray, footprint: np.ndarray, top: float) -> int:
    """How many of the (3, N) other points, sorted by x, lie around the footprint."""
    low, high = footprint.min(1) - SURROUNDINGS_METRES, footprint.max(1) + SURROUNDINGS_METRES
    _, y, z = others[:, slice(*np.searchsorted(others[0], (low[0], high[0])))]
    return int(np.count_nonzero((y > low[1]) & (y < high[1]) & (z < top + HEADROOM_METRES)))


def _is_behind(point: np.ndarray, others: np.ndarray) -> bool:
    """Whether one of the (2, N) other points is clearly nearer, in nearly the same direction."""
    distance = np.linalg.norm(point)
    along, across = np.array([point, (-point[1], point[0])]) / distance @ others
    return bool(((np.abs(across) < BEHIND_WITHIN_RADIANS * along) & (along < distance - SURROUNDINGS_METRES)).any())


def _is_part_of(footprint: np.ndarray, larger: list[Detection]) -> bool:
    return any(detection.box.covers(footprint, FRAGMENT_MARGIN_METRES).mean() > 0.5 for detection in larger)


class _Candidate(NamedTuple):
    footprint: np.ndarray
    labels: np.ndarray
    bottom: float
    top: float
    own_share: float


def _candidates(kind: ObjectKind, scene: _Scene, own: np.ndarray) -> Iterator[_Candidate]:
    """The clusters of a plausible height. `own` marks the points that have one of the kind's labels."""
    raised = scene.xyz[2] - scene.ground > kind.clearance
    unlabelled = scene.labels == UNLABELLED
    members = np.flatnonzero(raised & (own | (unlabelled & scene.around(own & raised, kind.reach))))
    if len(members) < FEWEST_POINTS:
        return
    others = scene.xyz[:, raised & ~own & ~unlabelled]
    others = others[:, others[0].argsort()]
    for indices, footprint in _clusters(scene.xyz[:2, members], own[members], kind.gap):
        points = members[indices][own[members[indices]]]
        bottom, top = float(scene.ground[points].min()), float(scene.xyz[2, points].max())
        if kind.heights[0] <= top - bottom <= kind.heights[1]:
            own_share = len(points) / (len(points) + _count_around(others, footprint, top))
            yield _Candidate(footprint, scene.labels[points], bottom, top, own_share)


def _is_doubtful(kind: ObjectKind, candidate: _Candidate, candidates: list[_Candidate]) -> bool:
    """Labels bleed onto the background: a wall labelled as a person lies behind one, or is longer than one."""
    shortest, longest = kind.usual_lengths
    if not shortest <= np.linalg.norm(np.ptp(candidate.footprint, axis=1)) <= longest:
        return True
    return any(
        _is_behind(candidate.footprint.mean(1), other.footprint) for other in candidates if other is not candidate
    )


def _detect(kind: ObjectKind, scene: _Scene, own: np.ndarray) -> list[Detection]:
    candidates = list(_candidates(kind, scene, own))
    found: list[Detection] = []
    for candidate in candidates:
        footprint, labels, bottom, top, own_share = candidate
        if own_share < kind.least_share or _is_part_of(footprint, found):
            continue
        if own_share < LEAST_SHARE_IN_DOUBT and _is_doubtful(kind, candidate, candidates):
            continue
        score = own_share * len(labels) / (len(labels) + HALF_SCORE_POINTS)
        votes = np.bincount(labels, minlength=256) / len(labels)
        found.append(Detection(kind, fit_box(footprint, bottom, top, kind.least_size), score, votes))
    return found


def find_objects(
    xyz: np.ndarray,
    labels: np.ndarray,
    classes: PublishedClasses,
    levelling: np.ndarray,
    viewpoint: np.ndarray,
    max_range: float,
) -> list[Detection]:
    """`xyz` is (3, N). `levelling` rotates it so that z is up; boxes are in those axes, measured from `viewpoint`."""
    kind_of_id = np.zeros(256, np.uint8)
    for number, kind in enumerate(KINDS, 1):
        kind_of_id[ids_if_present(classes, kind.classes)] = number
    with np.errstate(all="ignore"):
        level = levelling.astype(np.float32) @ (xyz - viewpoint.astype(np.float32)[:, None])
    level[0, ~has_return(xyz)] = np.nan
    scene = _Scene(level, labels, kind_of_id.take(labels) > 0, max_range)
    kinds = kind_of_id.take(scene.labels)
    vehicles, people, obstacles = (_detect(kind, scene, kinds == number) for number, kind in enumerate(KINDS, 1))
    # A bicycle's wheel or a car's load may be labelled as an obstacle.
    known = vehicles + people
    return known + [obstacle for obstacle in obstacles if not _is_part_of(obstacle.box.centre[:2, None], known)]
