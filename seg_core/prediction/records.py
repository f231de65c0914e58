"""The JSON files that `seg predict` keeps beside its results, for resuming and for `seg report`."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ValidationError

from seg_core.support.atomic import write_atomically

R = TypeVar("R", bound="Record")


class Record(BaseModel):
    FILE: ClassVar[str]

    @classmethod
    def read(cls: type[R], folder: Path) -> R | None:
        try:
            return cls.model_validate_json((folder / cls.FILE).read_bytes())
        except (OSError, ValidationError):
            return None

    def write(self, folder: Path) -> None:
        write_atomically(folder / self.FILE, self.model_dump_json().encode())


class FrameSpan(BaseModel):
    """Consecutive frames with the same problem. `first` and `last` are their names."""

    cause: str
    first: str
    last: str
    frames: int = 1


class RecordedClass(BaseModel):
    name: str
    id: int
    color: tuple[int, int, int]
    parent: str | None = None


class CameraRecord(Record):
    """One camera of one drive. `topic` is as it was asked for, and `camera` as it was found."""

    FILE = ".seg-camera.json"

    drive: str
    camera: str
    topic: str | None
    source: str
    files: list[str]
    fingerprint: str
    settings: dict[str, Any]
    classes: list[RecordedClass]
    backend: str = ""
    first_seconds: float = 0
    period_seconds: float = 0
    frames: int = 0
    table_bytes: int = 0
    blind: list[FrameSpan] = []
    unfamiliar: list[FrameSpan] = []
    remarks: list[str] = []
    problem: str = ""
    is_finished: bool = False


class RunRecord(Record):
    """A run over several drives or cameras. `failures` are by drive, for those that left no finished result."""

    FILE = ".seg-run.json"

    settings: dict[str, Any]
    failures: dict[str, str] = {}
    is_finished: bool = False


def camera_folders(out: Path) -> list[Path]:
    return [path.parent for depth in ("*", "*/*") for path in out.glob(f"{depth}/{CameraRecord.FILE}")]


def camera_records(out: Path) -> dict[Path, CameraRecord]:
    """By folder, the records of the latest run in `out`, and of earlier runs with the same settings."""
    run = RunRecord.read(out)
    if run is None:
        return {out: record} if (record := CameraRecord.read(out)) else {}
    records = {folder: CameraRecord.read(folder) for folder in camera_folders(out)}
    return {
        folder: record
        for folder, record in records.items()
        if record and record.is_finished and record.settings == run.settings
    }
