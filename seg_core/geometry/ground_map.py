"""A map around the vehicle that merges its cameras' masks and remembers what has left their view."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.geometry.blind_zone import check_blind_zone
from seg_core.geometry.free_space import OCCUPIED
from seg_core.geometry.ground_view import GroundView
from seg_core.geometry.map_cells import MapCells, Window, weight_at
from seg_core.geometry.map_legend import HIDDEN, Legend, Lookup
from seg_core.geometry.odometry import Pose
from seg_core.geometry.sighting import Contacts, sight_ground
from seg_core.model.label_sets import UNLABELLED

AGEING_STEP_SECONDS = 0.1
# A contact is believed if one of the camera's last frames had one nearby: of any class, or further off of its own.
CONFIRMING_FRAMES = 2
ANY_CLASS_METRES = 0.15
SAME_CLASS_METRES = 0.5
MOVING_METRES_A_SECOND = 15.0
LONGEST_FRAME_GAP_SECONDS = 0.2
# A camera that is this many times nearer to a cell, and sees ground there, overrules a contact.
OVERRULING_NEARNESS = 2


class Memory(NamedTuple):
    """Seconds."""

    still: float
    moving: float


class _Frame(NamedTuple):
    seconds: float
    pose: Pose
    view: GroundView
    cells: np.ndarray
    contact_places: np.ndarray
    contact_ids: np.ndarray


def _has_neighbour(
    xy: np.ndarray, ids: np.ndarray, other_xy: np.ndarray, other_ids: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """Whether another place of the same id is in the same square or the next. `reach` is their side, for each id."""

    def keys(places: np.ndarray, of: np.ndarray) -> np.ndarray:
        columns, rows = np.floor(places / reach[of]).astype(np.int64)
        return (of.astype(np.int64) << 54) + (rows << 24) + columns

    taken = np.append(np.sort(keys(other_xy, other_ids)), np.iinfo(np.int64).max)
    rows_of_three = keys(xy, ids) + np.array([[-1], [0], [1]]) * (1 << 24)
    return np.logical_or.reduce(taken[np.searchsorted(taken, rows_of_three - 1)] <= rows_of_three + 1)


class GroundMap:
    """A camera's pose is that of its foot, with the yaw of its view's axes."""

    def __init__(self, max_range: float, resolution: float, legend: Legend, memory: Memory) -> None:
        self.memory = memory
        self._legend = legend
        self._cells = MapCells(max_range, resolution, legend)
        self._frames: dict[str, deque[_Frame]] = {}
        self._numbers: dict[str, int] = {}
        self._unspent_seconds = 0.0

    @property
    def origin(self) -> tuple[float, float]:
        """The outer corner of the first cell."""
        x, y = (self._cells.first * self._cells.resolution).tolist()
        return x, y

    def costs(self) -> np.ndarray:
        """int8, rows along y and columns along x: 0 to 100, and -1 for unknown."""
        return cv2.LUT(self._cells.layers.ids, self._legend.costs).view(np.int8)

    def picture(self) -> np.ndarray:
        """RGB from above, with x to the right and y up. Unknown ground is black."""
        ids = cv2.flip(self._cells.layers.ids, 0)
        return cv2.applyColorMap(ids, self._legend.colors[:, None])

    def clear(self) -> None:
        self._cells.clear()
        self._frames.clear()

    def grow_older(self, seconds: float) -> None:
        self._unspent_seconds += seconds
        if self._unspent_seconds >= min(AGEING_STEP_SECONDS, min(self.memory) / 4):
            self._cells.grow_older(self._unspent_seconds)
            self._unspent_seconds = 0.0

    def lose_camera(self, camera: str) -> None:
        """Nobody watches the ground in its last view, so none of that is known to be passable."""
        if frames := self._frames.pop(camera, None):
            window, seen = self._placed(frames[-1])
            if seen.size:
                ids, heights = self._cells.layers.ids[window], self._cells.layers.heights[window]
                passable = (cv2.LUT(ids, self._legend.costs) < OCCUPIED) & (heights == 0)
                in_view = cv2.erode(seen, np.ones((5, 5), np.uint8)) != UNLABELLED
                self._cells.forget(window, passable & in_view)

    def update(
        self, camera: str, view: GroundView, mask: np.ndarray, lookup: Lookup, pose: Pose, seconds: float
    ) -> None:
        sighting = sight_ground(view, mask, lookup, self._legend.is_flat)
        contacts = sighting.contacts
        angles = view.angles[contacts.beams]
        places = pose.place(contacts.distances * np.array([np.cos(angles), np.sin(angles)]))
        frame = _Frame(seconds, pose, view, sighting.cells, places, contacts.ids)
        others = [frames[-1] for name, frames in self._frames.items() if name != camera]
        self._cells.centre_on(np.mean([each.pose[:2] for each in (frame, *others)], axis=0))

        cells = self._cells.cells_of(places)
        inside = ((cells >= 0) & (cells < self._cells.side)).all(0)
        self._see_ground(frame, self._numbers.setdefault(camera, len(self._numbers) + 1), cells[:, inside])
        lives = np.where(self._legend.is_moving, self.memory.moving, self.memory.still)
        explained = check_blind_zone(self._cells, view, pose, sighting, lives)

        earlier = self._frames.setdefault(camera, deque(maxlen=CONFIRMING_FRAMES))
        believed = inside & self._confirmed(frame, earlier) & ~(contacts.is_cut_off & explained[contacts.beams])
        for other in others:
            believed &= ~self._overruled(frame, contacts.distances, other)
        self._mark(cells[:, believed], contacts.only(believed), lives)
        earlier.append(frame)

    def _placed(self, frame: _Frame) -> tuple[Window, np.ndarray]:
        """The frame's cells, turned and moved onto the map's."""
        view, pose = frame.view, frame.pose
        rows, columns = window = self._cells.window_around(pose.place(view.outline))
        size = (columns.stop - columns.start, rows.stop - rows.start)
        if not all(size):
            return window, np.empty(size[::-1], np.uint8)
        first_centre = (self._cells.first + np.array([columns.start, rows.start]) + 0.5) * view.resolution
        shift = (pose.rotation.T @ (first_centre - pose[:2]) - view.corner) / view.resolution - 0.5
        to_view = np.column_stack([pose.rotation.T, shift])
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return window, cv2.warpAffine(frame.cells, to_view, size, flags=flags, borderValue=(UNLABELLED,))

    def _see_ground(self, frame: _Frame, number: int, contact_cells: np.ndarray) -> None:
        window, seen = self._placed(frame)
        if not seen.size:
            return
        # A cell that holds a contact is not free just because its middle is.
        columns, rows = contact_cells - [[window[1].start], [window[0].start]]
        seen[rows.clip(0, seen.shape[0] - 1), columns.clip(0, seen.shape[1] - 1)] = UNLABELLED
        self._cells.see_ground(window, seen, number, frame.pose.xy, self.memory.still)

    def _confirmed(self, frame: _Frame, earlier: deque[_Frame]) -> np.ndarray:
        places, ids = frame.contact_places, frame.contact_ids
        if not (len(ids) and any(len(each.contact_ids) for each in earlier)):
            return np.zeros(len(ids), bool)
        old_places = np.hstack([each.contact_places for each in earlier])
        old_ids = np.concatenate([each.contact_ids for each in earlier])
        elapsed = min(abs(frame.seconds - earlier[-1].seconds), LONGEST_FRAME_GAP_SECONDS)
        reach = SAME_CLASS_METRES + self._legend.is_moving * MOVING_METRES_A_SECOND * elapsed
        same_class = _has_neighbour(places, ids, old_places, old_ids, reach)
        return same_class | _has_neighbour(places, 0 * ids, old_places, 0 * old_ids, np.array([ANY_CLASS_METRES]))

    def _overruled(self, frame: _Frame, distances: np.ndarray, other: _Frame) -> np.ndarray:
        if abs(frame.seconds - other.seconds) > LONGEST_FRAME_GAP_SECONDS:
            return np.zeros(len(distances), bool)
        around = other.pose.rotation.T @ (frame.contact_places - other.pose.xy)
        columns, rows = np.floor((around - np.array(other.view.corner)[:, None]) / other.view.resolution).astype(
            np.intp
        )
        height, width = other.cells.shape
        in_view = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        is_ground = in_view & (other.cells.take(rows * width + columns, mode="clip") < HIDDEN)
        return is_ground & (OVERRULING_NEARNESS * np.hypot(*around) < distances)

    def _mark(self, cells: np.ndarray, contacts: Contacts, lives: np.ndarray) -> None:
        layers, at = self._cells.layers, (cells[1], cells[0])
        # What moves has the least weight, so that any two sightings of the ground clear its place.
        layers.weights[at] = np.where(self._legend.is_moving[contacts.ids], 1, weight_at(contacts.distances))
        layers.ids[at] = contacts.ids
        layers.doubts[at] = 0
        layers.lives[at] = lives[contacts.ids]
        layers.heights[at] = np.clip(contacts.heights * 100, 1, 255)
