"""The frame that engines are checked on."""

from __future__ import annotations

import cv2
import numpy as np

from seg_core.media.sizes import Size
from seg_core.model.drawn_street import draw_street

BUSY_STREET = 101
GRAIN_PIXELS = (1, 2, 4, 8, 16)
# Of each grain size, in grey levels.
BRIGHTNESS_GRAIN = 5.0
COLOR_GRAIN = 2.0
DARKEST = 8


def check_frame(size: Size) -> np.ndarray:
    """A drawn street with a photograph's detail at every scale. Flat colours would hide misplaced pixels."""
    frame = draw_street(size, seed=BUSY_STREET)[0].astype(np.float32)
    random = np.random.default_rng(BUSY_STREET)
    for pixels in GRAIN_PIXELS:
        shape = (size.height // pixels + 1, size.width // pixels + 1)
        grain = BRIGHTNESS_GRAIN * random.standard_normal((*shape, 1), np.float32)
        grain = grain + COLOR_GRAIN * random.standard_normal((*shape, 3), np.float32)
        frame += cv2.resize(grain, size, interpolation=cv2.INTER_LINEAR)
    return frame.clip(DARKEST, 255).astype(np.uint8)
