"""What a model folder keeps so that its engines can be checked: a frame, its FP32 scores, and its files' digests."""

from __future__ import annotations

import hashlib
import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seg_core.media.sizes import Size, fit_pixel_count, size_of
from seg_core.model.folder import REFERENCE_FILE, Model
from seg_core.runtime.backends.registry import exact_scorer
from seg_core.runtime.check_frame import check_frame
from seg_core.support.atomic import atomic_path
from seg_core.support.errors import SegError, first_line

LARGEST_STORED = Size(512, 384)
MOST_CELLS_A_SIDE = 160
MOST_CELLS_A_SIDE_IN_FORMAT_1 = 64
# Our own models reach 0.95.
LEAST_INT8_IOU = 0.85


class Reference(NamedTuple):
    """`digests` has those of the folder's files, by name. Format 1 kept none.

    `int8_error` is how far the INT8 graph's scores were off when it was made, and `int8_iou` the mean IoU of its
    labels with FP32's on the calibration frames.
    """

    frame: np.ndarray
    logits: np.ndarray
    most_cells: int = MOST_CELLS_A_SIDE
    digests: dict[str, str] | None = None
    int8_error: float = 0.0
    int8_iou: float = 1.0

    @property
    def int8_objection(self) -> str | None:
        """Why INT8 is used only when it is asked for."""
        if self.int8_iou >= LEAST_INT8_IOU:
            return None
        return f"its labels have a mean IoU of only {self.int8_iou:.0%} with FP32's; precision int8 takes it anyway"

    @property
    def size(self) -> Size:
        return size_of(self.frame)


def subsampled(logits: np.ndarray, most_cells: int = MOST_CELLS_A_SIDE) -> np.ndarray:
    step = math.ceil(max(logits.shape[:2]) / most_cells)
    return logits[::step, ::step].copy()


def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def compute_reference(model: Model) -> Reference:
    """With the frame, so that the check needs neither torch nor today's drawing code."""
    size = model.info.input_size
    if size.pixels > LARGEST_STORED.pixels and not model.info.fixed_size:
        size = fit_pixel_count(size, LARGEST_STORED, model.info.size_multiple)
    frame = check_frame(size)
    logits = subsampled(exact_scorer(model, size, from_weights=True).logits(frame))
    if not np.isfinite(logits).all():
        raise SegError(f"{model.folder} gives NaN or infinity even in FP32")
    return Reference(frame, logits)


def write_reference(model: Model, reference: Reference) -> None:
    with atomic_path(model.folder / REFERENCE_FILE) as draft:
        np.savez_compressed(
            draft,
            frame=reference.frame,
            logits=reference.logits,
            most_cells=reference.most_cells,
            int8_error=reference.int8_error,
            int8_iou=reference.int8_iou,
            digests=json.dumps(reference.digests),
        )


def stored_reference(model: Model) -> Reference:
    path = model.folder / REFERENCE_FILE
    if not path.exists():
        return compute_reference(model)
    try:
        with np.load(path) as stored:
            most_cells = int(stored.get("most_cells", MOST_CELLS_A_SIDE_IN_FORMAT_1))
            digests = json.loads(str(stored.get("digests", "null")))
            int8_error, int8_iou = float(stored.get("int8_error", 0)), float(stored.get("int8_iou", 1))
            return Reference(stored["frame"], stored["logits"], most_cells, digests, int8_error, int8_iou)
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise SegError(f"{path} is corrupt: {first_line(error)}") from None
