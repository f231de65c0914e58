"""Scaling 16-bit samples to 8 bits, when a camera may fill only the lower 10 to 14, or a narrow band of values."""

from __future__ import annotations

import cv2
import numpy as np

from seg_core.support.errors import SegError

AUTOMATIC = 0
USUAL_DEPTHS = (10, 11, 12, 13, 14, 16)
# Stuck pixels, garbled rows and lines of metadata must not darken the picture.
MAX_OUTLIER_SHARE = 1 / 2000
MAX_OUTLIER_ROW_SHARE = 1 / 50
# Samples this far apart have the same colour, with 1 to 4 channels and in a Bayer mosaic.
SAME_COLOR_STEP = 12
# A row is garbage if such samples differ by more than this share of their mean. Random data gives two thirds.
GARBAGE_JUMP = 0.45
# Contrast is stretched until the range of grey levels is as wide as their middle is high, within these limits.
MIN_SPAN_WHEN_DARK = 16
MIN_SPAN_WHEN_BRIGHT = 128
SPAN_SAMPLES = 4000


def _garbage_rows(rows: np.ndarray) -> np.ndarray:
    """For each row, whether it is all 0xFFFF or looks like random 16-bit data."""
    garbage = rows.max(1) >= 1 << USUAL_DEPTHS[-2]
    values = rows[garbage].astype(np.float32)
    jumps = np.abs(values[:, SAME_COLOR_STEP:] - values[:, :-SAME_COLOR_STEP]).sum(1)
    garbage[garbage] = (jumps > GARBAGE_JUMP * values.sum(1)) | (values.min(1) == 0xFFFF)
    return garbage


def _fits_in_bits(rows: np.ndarray, bits: int) -> bool:
    """Whether all samples but a few outliers are below 2 ** bits."""
    limit = 1 << bits
    counts = np.count_nonzero(rows[rows.max(1) >= limit] >= limit, axis=1)
    without_worst_rows = np.sort(counts)[::-1][int(MAX_OUTLIER_ROW_SHARE * len(rows)) :]
    return without_worst_rows.sum() <= MAX_OUTLIER_SHARE * rows.size


def _contrast_stretch(rows: np.ndarray, counts_per_level: int) -> tuple[float, float] | None:
    """A gain and offset from samples to grey levels. None if plain scaling leaves enough contrast."""
    step = rows.size // SPAN_SAMPLES | 1  # Odd, so that it meets all colours of a Bayer mosaic.
    sample = np.sort(rows.ravel()[::step]) / counts_per_level
    margin = len(sample) // 100
    low, high = sample[margin], sample[-1 - margin]
    middle = (low + high) / 2
    wanted = np.clip(middle, MIN_SPAN_WHEN_DARK, MIN_SPAN_WHEN_BRIGHT)
    if not 0 < high - low < wanted or low > 255:
        return None
    gain = min(wanted / (high - low), counts_per_level)
    span = gain * (high - low)
    return gain / counts_per_level, np.clip(middle - span / 2, 0, 255 - span) - gain * low


class BitDepth:
    """One camera's bit depth: a given one, or else the smallest that holds its frames.

    A detected depth never falls, so a tunnel stays dark and the picture does not flicker.
    """

    def __init__(self, bits: int = AUTOMATIC) -> None:
        if bits != AUTOMATIC and not 8 <= bits <= 16:
            raise SegError(f"the bit depth must be from 8 to 16, or 0 to find it from the frames, not {bits}")
        self._is_given = bits != AUTOMATIC
        self.bits = bits

    @property
    def may_rise(self) -> bool:
        """Whether a depth has been detected, and a brighter frame could still raise it."""
        return not self._is_given and AUTOMATIC < self.bits < 16

    def to_8_bits(self, samples: np.ndarray) -> np.ndarray:
        if samples.dtype == np.uint8:
            return samples
        if samples.dtype != np.uint16:
            raise SegError(f"the image has {samples.dtype} samples; only 8 and 16 bits are supported")
        rows = samples.reshape(len(samples), -1)
        shift = (self.bits if self._is_given else self._depth_of(rows)) - 8
        if not self._is_given and (stretch := _contrast_stretch(rows, 1 << shift)):
            gain, offset = stretch
            return cv2.addWeighted(rows, gain, rows, 0, offset, dtype=cv2.CV_8U).reshape(samples.shape)
        return cv2.convertScaleAbs(rows >> shift).reshape(samples.shape)

    def _depth_of(self, rows: np.ndarray) -> int:
        """A frame that is mostly garbage is scaled as 16 bits, and leaves the depth unchanged."""
        if self.bits == 16 or (self.bits and rows.max() < 1 << self.bits):
            return self.bits
        intact = rows[~_garbage_rows(rows)]
        if 2 * len(intact) < len(rows):
            return 16
        depths = (bits for bits in USUAL_DEPTHS[:-1] if bits >= self.bits and _fits_in_bits(intact, bits))
        self.bits = next(depths, 16)
        return self.bits
