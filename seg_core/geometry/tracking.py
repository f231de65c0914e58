"""Ids that follow objects from scan to scan."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from seg_core.geometry.objects import Detection, Kind

KEPT_SECONDS = 1.0
GATE_METRES = 2.0
# How wrong a speed may be, in metres a second: after one sighting, and after many.
UNKNOWN_SPEED = 20.0
SPEED_ERROR = 3.0
NEW_SPEED_SHARE = 0.4
KEPT_VOTES = 0.8


@dataclass
class Track:
    id: int
    kind: Kind
    place: np.ndarray
    velocity: np.ndarray
    seen_at: float
    votes: np.ndarray
    sightings: int = 1

    def place_at(self, seconds: float) -> np.ndarray:
        return self.place + self.velocity * (seconds - self.seen_at)

    def gate_at(self, seconds: float) -> float:
        return GATE_METRES + max(UNKNOWN_SPEED / self.sightings, SPEED_ERROR) * (seconds - self.seen_at)

    def follow(self, place: np.ndarray, votes: np.ndarray, seconds: float) -> None:
        if seconds > self.seen_at:
            share = max(NEW_SPEED_SHARE, 1 / self.sightings)
            self.velocity = self.velocity + share * (place - self.place_at(seconds)) / (seconds - self.seen_at)
        self.place = place
        self.seen_at = seconds
        self.votes = KEPT_VOTES * self.votes + votes
        self.sightings += 1


class Tracker:
    """No id is given twice."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._ids = itertools.count(1)

    def update(self, detections: Sequence[Detection], origin: np.ndarray, seconds: float) -> list[Track]:
        """A track for each detection. `origin` is where their boxes are measured from."""
        self._tracks = [track for track in self._tracks if 0 <= seconds - track.seen_at <= KEPT_SECONDS]
        places = np.reshape([detection.box.centre[:2] for detection in detections], (-1, 2)) + origin[:2]
        tracks = self._assign(detections, places, seconds)
        for index, track in tracks.items():
            track.follow(places[index], detections[index].votes, seconds)
        # Most things stand still, so without odometry they share one velocity: that of the sensor, reversed.
        usual = np.median([track.velocity for track in tracks.values()], axis=0) if tracks else np.zeros(2)
        for index, detection in enumerate(detections):
            if index not in tracks:
                tracks[index] = Track(next(self._ids), detection.kind, places[index], usual, seconds, detection.votes)
                self._tracks.append(tracks[index])
        return [tracks[index] for index in range(len(detections))]

    def _assign(self, detections: Sequence[Detection], places: np.ndarray, seconds: float) -> dict[int, Track]:
        if not (detections and self._tracks):
            return {}
        expected = np.array([track.place_at(seconds) for track in self._tracks])
        gates = np.array([track.gate_at(seconds) for track in self._tracks])
        distances = np.linalg.norm(places[:, None] - expected, axis=2)
        alike = np.array([[detection.kind is track.kind for track in self._tracks] for detection in detections])
        # Minus the log likelihood, so that a track with a wide gate does not take another's detection.
        costs = (2 * distances / gates) ** 2 + 2 * np.log(gates)
        possible = alike & (distances < gates)
        rows, columns = linear_sum_assignment(np.where(possible, costs - costs[possible].max(initial=0) - 1, 0))
        return {row: self._tracks[column] for row, column in zip(rows, columns, strict=True) if possible[row, column]}
