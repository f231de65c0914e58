"""frames.csv: a row for each frame, with each class's share of its pixels."""

from __future__ import annotations

import csv
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from seg_core.media.source import Frame
from seg_core.prediction.records import CameraRecord

TABLE = "frames.csv"
KEY_COLUMNS = ("drive", "camera", "frame", "stamp")
# The guard character itself, and those with which a spreadsheet's formula can start.
GUARDED_STARTS = ("'", "=", "+", "-", "@", "\t", "\r", "\n")


def printable(text: str | Path) -> str:
    """Escapes the bytes of a file's name that are not valid UTF-8."""
    return str(text).encode(errors="surrogateescape").decode(errors="backslashreplace")


def to_cell(name: str) -> str:
    """Guards a name, so that a spreadsheet does not run it as a formula."""
    return f"'{name}" if name.lstrip(" ").startswith(GUARDED_STARTS) else name


def from_cell(cell: str) -> str:
    return cell.removeprefix("'")


def stamp_text(stamp_ns: int) -> str:
    """In seconds, without the rounding of a float."""
    seconds, nanoseconds = divmod(max(stamp_ns, 0), 10**9)
    return f"{seconds}.{nanoseconds:09d}"


def count_pixels(labels: np.ndarray) -> np.ndarray:
    """The count of each of the 256 ids. Counting runs of equal labels takes a tenth of the time of counting pixels."""
    flat = labels.ravel()
    run_ends = np.append(np.flatnonzero(flat[1:] != flat[:-1]), flat.size - 1)
    return np.bincount(flat[run_ends], np.diff(run_ends, prepend=-1), minlength=256)


class TableWriter:
    def __init__(self, file: TextIO, record: CameraRecord) -> None:
        self._writer = csv.writer(file)
        self._names = [to_cell(record.drive), to_cell(record.camera)]
        self._ids = [entry.id for entry in record.classes]
        self._writer.writerow([*KEY_COLUMNS, *(to_cell(entry.name) for entry in record.classes)])

    def add(self, frame: Frame, labels: np.ndarray) -> None:
        shares: Iterable[float] = (count_pixels(labels)[self._ids] / labels.size).tolist()
        keys = [*self._names, to_cell(printable(frame.name)), stamp_text(frame.stamp_ns or frame.time_ns)]
        self._writer.writerow([*keys, *(f"{share:.6g}" for share in shares)])


def join_tables(tables: Sequence[Path], target: Path) -> None:
    """Concatenates tables that have the same columns, under one header."""
    with target.open("w", encoding="utf-8", newline="") as joined:
        for index, table in enumerate(tables):
            with table.open(encoding="utf-8", newline="") as rows:
                if index:
                    next(csv.reader(rows))
                shutil.copyfileobj(rows, joined)
