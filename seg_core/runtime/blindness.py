"""Whether a camera sees anything, from a few thousand of its pixels.

A street has outlines. A covered lens has only smooth light and sensor noise, at whatever brightness.
"""

from __future__ import annotations

import cv2
import numpy as np

from seg_core.media.sizes import Size, size_of

SAMPLE = Size(128, 72)
BLOCK = 4
INNER = np.s_[2:-2, 2:-2]
SMALLEST_JUDGED_SIDE = 32
# The Laplacian of the Laplacian, which a glow does not pass, scaled so that noise keeps its strength.
_LAPLACIAN = np.pad(np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]], np.float32), 1)
_TWICE = cv2.filter2D(_LAPLACIAN, -1, _LAPLACIAN, borderType=cv2.BORDER_CONSTANT)
OUTLINES = _TWICE / np.linalg.norm(_TWICE)
# Under the top, which a burnt-in clock or a few hot pixels would reach.
OUTLINE_RANK = 0.94
NOISE_RANK = 0.75
NOISE_ALLOWANCE = 0.6
# In grey levels. Drawn covered lenses reach 0.9, and the dullest of 3,000 day and night dashcam frames 2.9.
LEAST_OUTLINE = 1.5
# Headlights light only a part of a dark frame, and dimly.
DARK = 30
LIT_RANK = 0.75
LEAST_LIGHT = 3
LEAST_LIT_OUTLINE = 0.9


def sample_of(rgb: np.ndarray) -> np.ndarray | None:
    """Evenly spread pixels; None for a frame that is too small to judge."""
    size = size_of(rgb)
    if min(size) < SMALLEST_JUDGED_SIDE:
        return None
    most = SAMPLE if size.width >= size.height else SAMPLE[::-1]
    width, height = (min(side, limit) // BLOCK * BLOCK for side, limit in zip(size, most, strict=True))
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_NEAREST)


def _ranked(values: np.ndarray, rank: float) -> float:
    place = int(values.size * rank)
    return float(np.partition(values.ravel(), place)[place])


def _outline_where_lit(blocks: np.ndarray, outlines: np.ndarray) -> float:
    """In a dark frame's pool of light. A line of text or a hot pixel is too narrow to be one."""
    light = cv2.morphologyEx(blocks, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))[INNER]
    if _ranked(blocks, 0.5) > DARK or np.ptp(light) < LEAST_LIGHT:
        return 0.0
    return _ranked(outlines[light >= _ranked(light, LIT_RANK)], OUTLINE_RANK)


def blindness(sample: np.ndarray) -> str | None:
    """Why the camera cannot see, or None when it can."""
    grey = cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY).astype(np.float32)
    blocks = cv2.resize(grey, None, fx=1 / BLOCK, fy=1 / BLOCK, interpolation=cv2.INTER_AREA)
    outlines = np.abs(cv2.filter2D(blocks, -1, OUTLINES)[INNER])
    noise = _ranked(np.abs(cv2.filter2D(grey, -1, OUTLINES)[::2, ::2]), NOISE_RANK)
    outlines -= NOISE_ALLOWANCE * noise
    if _ranked(outlines, OUTLINE_RANK) > LEAST_OUTLINE or _outline_where_lit(blocks, outlines) > LEAST_LIT_OUTLINE:
        return None
    brightness = float(blocks.mean())
    if noise > 15:
        return "the picture is only noise"
    if brightness < 20:
        return "the picture is black"
    return "the picture is white" if brightness > 235 else "the picture has no outlines, as if the lens were covered"
