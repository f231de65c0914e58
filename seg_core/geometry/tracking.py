"""Ids that follow objects from scan to scan."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from seg_core.geometry.object_kinds import ObjectKind
from seg_core.geometry.objects import Detection

KEPT_SECONDS = 1.0
GATE_METRES = 2.0
# The error of a track's speed, in metres a second: after one observation, and after many.
UNKNOWN_SPEED = 20.0
SPEED_ERROR = 3.0
VELOCITY_GAIN = 0.4
VOTE_DECAY = 0.8


@dataclass
class Track:
    id: int
    kind: ObjectKind
    position: np.ndarray
    velocity: np.ndarray
    seen_at: float
    votes: np.ndarray
    observations: int = 1

    def position_at(self, seconds: float) -> np.ndarray:
        return self.position + self.velocity * (seconds - self.seen_at)

    def gate_at(self, seconds: float) -> float:
        return GATE_METRES + max(UNKNOWN_SPEED / self.observations, SPEED_ERROR) * (seconds - self.seen_at)

    def update(self, position: np.ndarray, votes: np.ndarray, seconds: float) -> None:
        if seconds > self.seen_at:
            gain = max(VELOCITY_GAIN, 1 / self.observations)
            self.velocity = self.velocity + gain * (position - self.position_at(seconds)) / (seconds - self.seen_at)
        self.position = position
        self.seen_at = seconds
        self.votes = VOTE_DECAY * self.votes + votes
        self.observations += 1


class Tracker:
    """Constant-velocity tracks, matched to detections by the Hungarian method. No id is used twice."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._ids = itertools.count(1)

    def update(self, detections: Sequence[Detection], origin: np.ndarray, seconds: float) -> list[Track]:
        """A track for each detection. `origin` is where their boxes are measured from."""
        self._tracks = [track for track in self._tracks if 0 <= seconds - track.seen_at <= KEPT_SECONDS]
        positions = np.reshape([detection.box.centre[:2] for detection in detections], (-1, 2)) + origin[:2]
        tracks = self._assign(detections, positions, seconds)
        for index, track in tracks.items():
            track.update(positions[index], detections[index].votes, seconds)
        # Most things stand still, so without odometry they share one velocity: that of the sensor, reversed.
        usual = np.median([track.velocity for track in tracks.values()], axis=0) if tracks else np.zeros(2)
        for index, detection in enumerate(detections):
            if index not in tracks:
                tracks[index] = Track(
                    next(self._ids), detection.kind, positions[index], usual, seconds, detection.votes
                )
                self._tracks.append(tracks[index])
        return [tracks[index] for index in range(len(detections))]

    def forget_votes(self) -> None:
        """For when the class ids change their meaning."""
        for track in self._tracks:
            track.votes = np.zeros_like(track.votes)

    def _assign(self, detections: Sequence[Detection], positions: np.ndarray, seconds: float) -> dict[int, Track]:
        if not (detections and self._tracks):
            return {}
        expected = np.array([track.position_at(seconds) for track in self._tracks])
        gates = np.array([track.gate_at(seconds) for track in self._tracks])
        distances = np.linalg.norm(positions[:, None] - expected, axis=2)
        alike = np.array([[detection.kind is track.kind for track in self._tracks] for detection in detections])
        # Minus the log likelihood, so that a track with a wide gate does not take another's detection.
        costs = (2 * distances / gates) ** 2 + 2 * np.log(gates)
        possible = alike & (distances < gates)
        # Every possible match gets a negative cost, so that it is better than none.
        costs = np.where(possible, costs - costs[possible].max(initial=0) - 1, 0)
        rows, columns = linear_sum_assignment(costs)
        return {row: self._tracks[column] for row, column in zip(rows, columns, strict=True) if possible[row, column]}
