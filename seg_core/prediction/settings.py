"""The settings that all drives of a run share."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from seg_core.model.folder import INFO_FILE, REFERENCE_FILE, load_model
from seg_core.prediction.result_files import BAG, GROUPS, LABELS, OVERLAY, OVERLAYS, VIDEO
from seg_core.prediction.selection import Selection
from seg_core.prediction.table import TABLE
from seg_core.prediction.thumbnails import THUMBNAILS
from seg_core.runtime.segmenter import Segmenter
from seg_core.runtime.stream import Stream

CAMERA_FILES = ("mask", "label_set")


def _absolute(name: str | Path | None) -> str | Path | None:
    """A name that is no path, such as `lite` or `cityscapes`, stays as it is."""
    if name and (path := Path(name).expanduser()).exists():
        return str(path.resolve())
    return name


def _checksum(*paths: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths if path.is_file())).hexdigest()


@dataclass(frozen=True)
class PredictionSettings:
    """`engine` holds the arguments of Segmenter, and `camera` those of its stream, where `steady` may be None."""

    engine: dict[str, Any]
    camera: dict[str, Any]
    topics: tuple[str, ...]
    selection: Selection
    outputs: frozenset[str]
    to_bag: bool
    opacity: float
    threshold: float
    bit_depth: int

    def with_absolute_paths(self) -> PredictionSettings:
        engine = {**self.engine, "model": _absolute(self.engine["model"])}
        camera = {**self.camera, **{name: _absolute(self.camera[name]) for name in CAMERA_FILES}}
        return replace(self, engine=engine, camera=camera)

    def open_stream(self, segmenter: Segmenter, is_sequence: bool) -> Stream:
        steady = is_sequence if self.camera["steady"] is None else self.camera["steady"]
        return segmenter.stream(**{**self.camera, "steady": steady})

    def result_names(self, of_images: bool) -> list[str]:
        is_written = {
            LABELS: LABELS in self.outputs,
            OVERLAYS if of_images else VIDEO: OVERLAY in self.outputs,
            GROUPS: GROUPS in self.outputs and bool(self.camera["groups"]),
            BAG: self.to_bag,
        }
        return [name for name in is_written if is_written[name]] + [TABLE, THUMBNAILS]

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        """Every setting that affects the results, under its option's name. Files are given by their checksums."""
        model = load_model(self.engine["model"]).folder
        values = {
            **self.engine,
            **self.camera,
            "model": _checksum(model / INFO_FILE, model / REFERENCE_FILE),
            "topic": "several" if len(self.topics) > 1 else "one",  # Which one is in each camera's record.
            "every": self.selection.every,
            "start": repr(tuple(self.selection.start)),
            "end": repr(tuple(self.selection.end)),
            "outputs": sorted(self.outputs),
            "bag": self.to_bag,
            "opacity": self.opacity,
            "threshold": self.threshold,
            "bit_depth": self.bit_depth,
        }
        del values["gpu"]
        for name in CAMERA_FILES:
            if values[name] and (path := Path(values[name]).expanduser()).is_file():
                values[name] = _checksum(path)
        return json.loads(json.dumps(values, default=str))

    def differences(self, earlier: dict[str, Any]) -> list[str]:
        """The options that differ from an earlier fingerprint's."""
        return [f"--{name.replace('_', '-')}" for name, value in self.fingerprint.items() if earlier.get(name) != value]
