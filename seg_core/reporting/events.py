"""Searching the frames for the times at which some classes were in view."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seg_core.model.class_tree import ClassTree
from seg_core.prediction.table import to_cell
from seg_core.reporting.results import CameraRows
from seg_core.support.errors import SegError

COLUMNS = (
    *("find", "drive", "camera", "start_seconds", "duration_seconds", "first_frame", "last_frame"),
    *("first_stamp", "last_stamp", "peak_frame", "peak_share"),
)


class Thresholds(NamedTuple):
    """An event's classes cover `min_share` of the frame for `min_seconds`. A gap of over `max_gap` seconds ends it."""

    min_share: float
    min_seconds: float
    max_gap: float


class Search(NamedTuple):
    text: str
    columns: list[int]

    @classmethod
    def parse(cls, text: str, tree: ClassTree) -> Search:
        names = [text] if text in tree.names else [name.strip() for name in text.split("+")]
        try:
            return cls(text, tree.ids(names))
        except SegError as error:
            raise SegError(f"--find {text}: {error}") from None

    def shares(self, camera: CameraRows) -> np.ndarray:
        return camera.shares[:, self.columns].sum(1)


class Event(NamedTuple):
    """`first`, `last` and `peak` are rows of the camera."""

    search: Search
    camera: CameraRows
    first: int
    last: int
    peak: int
    peak_share: float

    @property
    def start(self) -> float:
        return float(self.camera.seconds[self.first])

    @property
    def duration(self) -> float:
        return float(self.camera.seconds[self.last]) - self.start + self.camera.period


def find_events(search: Search, camera: CameraRows, thresholds: Thresholds) -> list[Event]:
    shares = search.shares(camera)
    rows = np.flatnonzero((shares >= np.float32(thresholds.min_share)) & (shares > 0))
    if not len(rows):
        return []
    # Half a frame allows for stamps that jitter.
    is_gap = np.diff(camera.seconds[rows]) > thresholds.max_gap + 1.5 * camera.period
    starts = np.append(0, np.flatnonzero(is_gap) + 1)
    ends = np.append(starts[1:], len(rows))
    lasts_enough = (ends - starts + 0.5) * camera.period >= thresholds.min_seconds
    events = []
    for start, end in zip(starts[lasts_enough].tolist(), ends[lasts_enough].tolist(), strict=True):
        first, last = int(rows[start]), int(rows[end - 1])
        peak = first + int(shares[first : last + 1].argmax())
        events.append(Event(search, camera, first, last, peak, float(shares[peak])))
    return events


def write_events(events: Sequence[Event], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for event in events:
            camera = event.camera
            names = map(to_cell, (event.search.text, camera.drive, camera.camera))
            first, last, peak = (to_cell(camera.frame_name(row)) for row in (event.first, event.last, event.peak))
            times = f"{event.start:.3f}", f"{event.duration:.3f}"
            stamps = camera.stamps[event.first], camera.stamps[event.last]
            writer.writerow([*names, *times, first, last, *stamps, peak, f"{event.peak_share:.6g}"])
