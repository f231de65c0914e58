"""Picking the frames that INT8 ranges are taken from."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from seg_core.datasets.formats.labelme import read_image
from seg_core.datasets.layouts import LAYOUTS, find_layout
from seg_core.datasets.splits import frames_of
from seg_core.media.good_frames import GoodFrames, spread_evenly
from seg_core.support.errors import SegError

CALIBRATION_FRAMES = 64


def _spread_over(footage: GoodFrames) -> Iterator[np.ndarray]:
    used = 0
    for _, _, rgb in footage.images(spread_evenly(range(footage.length), CALIBRATION_FRAMES)):
        used += 1
        yield rgb
    footage.report(used)


def calibration_frames(path: Path, topic: str | None = None) -> Iterator[np.ndarray]:
    """Spread over a data set's train split, or over the good frames of any other source."""
    layout = find_layout(path) if path.is_dir() else None
    if layout is None:
        return _spread_over(GoodFrames(path, topic))
    pairs = frames_of(LAYOUTS[layout].open(path).splits, "train")
    if not pairs:
        raise SegError(f"{path} has no frames in its train split")
    return (read_image(image) for image, _ in spread_evenly(pairs, CALIBRATION_FRAMES))
