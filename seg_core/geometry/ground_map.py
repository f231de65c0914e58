"""A map around the vehicle that merges its cameras' masks and remembers what has left their view."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.geometry.blind_zone import update_blind_zone
from seg_core.geometry.free_space import OCCUPIED
from seg_core.geometry.ground_view import GroundView
from seg_core.geometry.map_cells import MapCells, Window, weight_at
from seg_core.geometry.map_legend import HIDDEN, IdLookup, Legend
from seg_core.geometry.observation import GroundContacts, observe_ground
from seg_core.geometry.odometry import Pose2D
from seg_core.model.label_sets import UNLABELLED

AGEING_STEP_SECONDS = 0.1
# A ground contact is confirmed by one nearby in the camera's last frames. One of the same class may be further off.
CONFIRMING_FRAMES = 2
ANY_CLASS_METRES = 0.15
SAME_CLASS_METRES = 0.5
MOVING_METRES_A_SECOND = 15.0
LONGEST_FRAME_GAP_SECONDS = 0.2
# A camera that is this many times nearer to a cell, and sees ground there, overrules a contact.
OVERRULING_NEARNESS = 2


class Memory(NamedTuple):
    """The seconds for which the map keeps what is out of view: things that stand still, and people and vehicles."""

    still: float
    moving: float


class _MergedFrame(NamedTuple):
    seconds: float
    pose: Pose2D
    view: GroundView
    cells: np.ndarray
    contact_xy: np.ndarray
    contact_ids: np.ndarray


def _has_neighbour(
    xy: np.ndarray, ids: np.ndarray, other_xy: np.ndarray, other_ids: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """Whether another point of the same id is in the 3x3 squares around. `reach` has the squares' side for each id."""

    def keys(points: np.ndarray, point_ids: np.ndarray) -> np.ndarray:
        columns, rows = np.floor(points / reach[point_ids]).astype(np.int64)
        return (point_ids.astype(np.int64) << 54) + (rows << 24) + columns

    # Three squares side by side have consecutive keys, so one binary search covers each row.
    taken = np.append(np.sort(keys(other_xy, other_ids)), np.iinfo(np.int64).max)
    row_middles = keys(xy, ids) + np.array([[-1], [0], [1]]) * (1 << 24)
    return np.logical_or.reduce(taken[np.searchsorted(taken, row_middles - 1)] <= row_middles + 1)


class GroundMap:
    """A camera's pose is the point on the ground below it, with the yaw of its GroundView's axes."""

    def __init__(self, max_range: float, resolution: float, legend: Legend, memory: Memory) -> None:
        self.memory = memory
        self._legend = legend
        self._cells = MapCells(max_range, resolution, legend)
        self._frames: dict[str, deque[_MergedFrame]] = {}
        self._camera_numbers: dict[str, int] = {}
        self._pending_seconds = 0.0

    @property
    def origin(self) -> tuple[float, float]:
        """The outer corner of the first cell."""
        x, y = (self._cells.corner * self._cells.resolution).tolist()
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

    def age_by(self, seconds: float) -> None:
        self._pending_seconds += seconds
        if self._pending_seconds >= min(AGEING_STEP_SECONDS, min(self.memory) / 4):
            self._cells.age_by(self._pending_seconds)
            self._pending_seconds = 0.0

    def drop_camera(self, camera: str) -> None:
        """For a camera that has failed. The passable ground in its last view becomes unknown."""
        if frames := self._frames.pop(camera, None):
            window, seen = self._warp_to_map(frames[-1])
            if seen.size:
                ids, heights = self._cells.layers.ids[window], self._cells.layers.heights[window]
                passable = (cv2.LUT(ids, self._legend.costs) < OCCUPIED) & (heights == 0)
                in_view = cv2.erode(seen, np.ones((5, 5), np.uint8)) != UNLABELLED
                self._cells.forget(window, passable & in_view)

    def update(
        self, camera: str, view: GroundView, mask: np.ndarray, lookup: IdLookup, pose: Pose2D, seconds: float
    ) -> None:
        observation = observe_ground(view, mask, lookup, self._legend.is_flat)
        contacts = observation.contacts
        angles = view.angles[contacts.beams]
        xy = pose.place(contacts.distances * np.array([np.cos(angles), np.sin(angles)]))
        frame = _MergedFrame(seconds, pose, view, observation.cells, xy, contacts.ids)
        others = [frames[-1] for name, frames in self._frames.items() if name != camera]
        self._cells.centre_on(np.mean([each.pose[:2] for each in (frame, *others)], axis=0))

        cells = self._cells.cells_of(xy)
        inside = ((cells >= 0) & (cells < self._cells.side)).all(0)
        number = self._camera_numbers.setdefault(camera, len(self._camera_numbers) + 1)
        self._merge_ground(frame, number, cells[:, inside])
        lifetimes = np.where(self._legend.is_moving, self.memory.moving, self.memory.still)
        is_mapped_already = update_blind_zone(self._cells, view, pose, observation, lifetimes)

        earlier = self._frames.setdefault(camera, deque(maxlen=CONFIRMING_FRAMES))
        accepted = inside & self._confirmed(frame, earlier) & ~(contacts.is_cut_off & is_mapped_already[contacts.beams])
        for other in others:
            accepted &= ~self._overruled(frame, contacts.distances, other)
        self._mark(cells[:, accepted], contacts.only(accepted), lifetimes)
        earlier.append(frame)

    def _warp_to_map(self, frame: _MergedFrame) -> tuple[Window, np.ndarray]:
        """The frame's cells, turned and moved onto the map's."""
        view, pose = frame.view, frame.pose
        rows, columns = window = self._cells.window_around(pose.place(view.outline))
        size = (columns.stop - columns.start, rows.stop - rows.start)
        if not all(size):
            return window, np.empty(size[::-1], np.uint8)
        first_centre = self._cells.centres_of(np.array([columns.start]), np.array([rows.start]))[:, 0]
        shift = (pose.rotation.T @ (first_centre - pose[:2]) - view.corner) / view.resolution - 0.5
        to_view = np.column_stack([pose.rotation.T, shift])
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return window, cv2.warpAffine(frame.cells, to_view, size, flags=flags, borderValue=(UNLABELLED,))

    def _merge_ground(self, frame: _MergedFrame, number: int, contact_cells: np.ndarray) -> None:
        window, seen = self._warp_to_map(frame)
        if not seen.size:
            return
        # A cell that holds a contact is not free just because its middle is.
        columns, rows = contact_cells - [[window[1].start], [window[0].start]]
        seen[rows.clip(0, seen.shape[0] - 1), columns.clip(0, seen.shape[1] - 1)] = UNLABELLED
        self._cells.merge_ground(window, seen, number, frame.pose.xy, self.memory.still)

    def _confirmed(self, frame: _MergedFrame, earlier: deque[_MergedFrame]) -> np.ndarray:
        xy, ids = frame.contact_xy, frame.contact_ids
        if not (len(ids) and any(len(each.contact_ids) for each in earlier)):
            return np.zeros(len(ids), bool)
        old_xy = np.hstack([each.contact_xy for each in earlier])
        old_ids = np.concatenate([each.contact_ids for each in earlier])
        elapsed = min(abs(frame.seconds - earlier[-1].seconds), LONGEST_FRAME_GAP_SECONDS)
        reach = SAME_CLASS_METRES + self._legend.is_moving * MOVING_METRES_A_SECOND * elapsed
        same_class = _has_neighbour(xy, ids, old_xy, old_ids, reach)
        any_class = _has_neighbour(xy, np.zeros_like(ids), old_xy, np.zeros_like(old_ids), np.array([ANY_CLASS_METRES]))
        return same_class | any_class

    def _overruled(self, frame: _MergedFrame, distances: np.ndarray, other: _MergedFrame) -> np.ndarray:
        """Which of the frame's contacts lie where a much nearer camera has just seen flat ground."""
        if abs(frame.seconds - other.seconds) > LONGEST_FRAME_GAP_SECONDS:
            return np.zeros(len(distances), bool)
        around = other.pose.rotation.T @ (frame.contact_xy - other.pose.xy)
        from_corner = around - np.array(other.view.corner)[:, None]
        columns, rows = np.floor(from_corner / other.view.resolution).astype(np.intp)
        height, width = other.cells.shape
        in_view = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        is_ground = in_view & (other.cells.take(rows * width + columns, mode="clip") < HIDDEN)
        return is_ground & (OVERRULING_NEARNESS * np.hypot(*around) < distances)

    def _mark(self, cells: np.ndarray, contacts: GroundContacts, lifetimes: np.ndarray) -> None:
        layers, at = self._cells.layers, (cells[1], cells[0])
        # People and vehicles get the least weight, so that two observations from any distance clear their cell.
        layers.weights[at] = np.where(self._legend.is_moving[contacts.ids], 1, weight_at(contacts.distances))
        layers.ids[at] = contacts.ids
        layers.conflicts[at] = 0
        layers.lifetimes[at] = lifetimes[contacts.ids]
        layers.heights[at] = np.clip(contacts.heights * 100, 1, 255)
