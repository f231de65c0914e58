"""The names of the files and folders that `seg predict` writes for a camera."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from seg_core.prediction.records import CameraRecord, RunRecord
from seg_core.prediction.table import TABLE
from seg_core.prediction.thumbnails import THUMBNAILS
from seg_core.support.result_folder import RECORD_FILE, ResultFolder

LABELS = "labels"
GROUPS = "groups"
OVERLAY = "overlay"  # A choice of --outputs, which is written as OVERLAYS or as VIDEO.
OVERLAYS = "overlays"
VIDEO = "overlay.mp4"
BAG = "bag"
ALL_RESULTS = (LABELS, GROUPS, OVERLAYS, VIDEO, BAG, TABLE, THUMBNAILS)


def result_folder(out: Path, names: Sequence[str], overwrite: bool) -> ResultFolder:
    return ResultFolder(out, names, overwrite, also_replaces=[name for name in ALL_RESULTS if name not in names])


def holds_results(folder: Path) -> bool:
    """Such a folder is not searched for drives, as its overlay video or bag would be taken for one."""
    signs = (LABELS, CameraRecord.FILE, RunRecord.FILE)
    return os.path.exists(folder / RECORD_FILE) and any((folder / name).exists() for name in signs)
