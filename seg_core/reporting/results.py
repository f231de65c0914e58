"""Reading what `seg predict` wrote. frames.csv is enough; the records beside it add colours, problems and pictures."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps

from seg_core.media.source import DEFAULT_FPS
from seg_core.media.timing import LONG_PAUSE_NS, SHORTEST_STEP_NS
from seg_core.model.class_tree import ClassTree
from seg_core.model.label_sets import STREET
from seg_core.prediction.records import CameraRecord, RecordedClass, RunRecord, camera_records
from seg_core.prediction.table import KEY_COLUMNS, TABLE, from_cell, to_cell
from seg_core.support.errors import SegError, first_line

ENCODING = "utf-8-sig"
REMEDY = "move it away, and run seg predict again"


@dataclass(frozen=True)
class CameraRows:
    """One camera of one drive. `frames` and `stamps` are the table's cells; `shares` has a column for each class."""

    drive: str
    camera: str
    frames: np.ndarray
    stamps: np.ndarray
    shares: np.ndarray
    stamp_seconds: np.ndarray
    folder: Path | None = None
    record: CameraRecord | None = None

    @cached_property
    def _steps(self) -> np.ndarray:
        """From each frame to the next; NaN where the clock stood still or jumped."""
        steps = np.diff(self.stamp_seconds)
        return np.where((steps >= SHORTEST_STEP_NS / 1e9) & (steps <= LONG_PAUSE_NS / 1e9), steps, np.nan)

    @cached_property
    def period(self) -> float:
        if not np.isnan(self._steps).all():
            return float(np.nanmedian(self._steps))
        return self.record.period_seconds if self.record else 1 / DEFAULT_FPS

    @cached_property
    def seconds(self) -> np.ndarray:
        """Since the drive's first frame, as `seg predict --start` counts them."""
        first = self.record.first_seconds if self.record else 0.0
        return np.cumsum([first, *np.nan_to_num(self._steps, nan=self.period).tolist()])

    @property
    def duration(self) -> float:
        return float(self.seconds[-1] - self.seconds[0]) + self.period

    @cached_property
    def _row_of_frame(self) -> dict[str, int]:
        return dict(zip(self.frames.tolist(), range(len(self.frames)), strict=True))

    def row_of(self, frame_name: str) -> int | None:
        row = self._row_of_frame.get(to_cell(frame_name))
        if row is None and frame_name.isdecimal():  # A spreadsheet drops a number's leading zeros.
            return self._row_of_frame.get(str(int(frame_name)))
        return row

    def frame_name(self, row: int) -> str:
        return from_cell(self.frames[row])


@dataclass(frozen=True)
class PredictionResults:
    folder: Path
    classes: list[RecordedClass]
    cameras: list[CameraRows]
    run: RunRecord | None

    @cached_property
    def tree(self) -> ClassTree:
        parents = {entry.name: entry.parent for entry in self.classes if entry.parent}
        return ClassTree(tuple(entry.name for entry in self.classes), parents)


def _class_names(table: Path) -> list[str]:
    header: list[str] = []
    with table.open(encoding=ENCODING, errors="replace", newline="") as file, suppress(csv.Error):
        header = next(csv.reader(file), [])
    if tuple(header[: len(KEY_COLUMNS)]) != KEY_COLUMNS or len(header) == len(KEY_COLUMNS):
        raise SegError(f"{table} does not begin with {','.join(KEY_COLUMNS)} and the classes; {REMEDY}")
    return [from_cell(cell) for cell in header[len(KEY_COLUMNS) :]]


def _classes(names: list[str], records: Iterable[CameraRecord]) -> list[RecordedClass]:
    """As they were recorded, or else as the street's classes of those names."""
    for record in records:
        if [entry.name for entry in record.classes] == names:
            return record.classes
    colors = dict(zip(STREET.names, STREET.colors, strict=True))
    parents = {child: parent for child, parent in STREET.parents.items() if parent in names}
    spare_colors = colormaps["tab20"](np.arange(len(names)) % 20, bytes=True)[:, :3].tolist()
    return [
        RecordedClass(name=name, id=index, color=colors.get(name, spare_colors[index]), parent=parents.get(name))
        for index, name in enumerate(names)
    ]


def _in_frame_order(rows: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Someone may have sorted the table by another column. Frames that are not numbered stay as they are."""
    names = frames[rows]
    # int() alone would also take a name such as 12_5.
    if "".join(names).isdecimal():
        with suppress(ValueError, OverflowError):
            return rows[np.argsort(names.astype(np.int64), kind="stable")]
    return rows


def read_results(folder: Path) -> PredictionResults:
    table = folder / TABLE
    if not table.is_file():
        raise SegError(f"{folder} has no {TABLE}; run seg predict again, to its end")
    names = _class_names(table)
    class_columns = [f"class {index}" for index in range(len(names))]
    try:
        rows = pd.read_csv(
            table,
            header=0,
            names=[*KEY_COLUMNS, *class_columns],
            index_col=False,
            dtype={**dict.fromkeys(KEY_COLUMNS, object), **dict.fromkeys(class_columns, np.float32)},
            na_filter=False,
            encoding=ENCODING,
        )
        stamps = rows["stamp"].to_numpy()
        stamp_seconds = stamps.astype(float)
    except ValueError as error:
        raise SegError(f"{table} is cut short or changed: {first_line(error)}; {REMEDY}") from None
    if rows.empty:
        raise SegError(f"{table} has no frames")

    records = camera_records(folder)
    recorded = {(record.drive, record.camera): (place, record) for place, record in records.items()}
    frames = rows["frame"].to_numpy()
    shares = rows[class_columns].to_numpy()
    groups = rows.groupby(["drive", "camera"]).indices
    cameras = []
    for (drive, camera), own in sorted(groups.items(), key=lambda group: group[1][0]):
        own = _in_frame_order(own, frames)
        key = from_cell(drive), from_cell(camera)
        camera_folder, record = recorded.get(key, (None, None))
        cameras.append(
            CameraRows(*key, frames[own], stamps[own], shares[own], stamp_seconds[own], camera_folder, record)
        )
    return PredictionResults(folder, _classes(names, records.values()), cameras, RunRecord.read(folder))
