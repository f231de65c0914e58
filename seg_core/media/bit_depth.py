"""Scaling 16-bit samples to 8 bits, when a camera may fill only the lower 10 to 14, or a narrow band of values."""

from __future__ import annotations

import cv2
import numpy as np

from seg_core.support.errors import SegError

AUTOMATIC = 0
GUESSES = (10, 11, 12, 13, 14, 16)
# Stuck pixels, garbled rows and lines of metadata must not darken the picture.
STRAY_SHARE = 1 / 2000
STRAY_ROW_SHARE = 1 / 50
# In samples, whatever the number of channels.
SAME_COLOR_STEP = 12
# The mean difference over that step, as a share of the mean value. Random bytes have two thirds.
GARBAGE_JUMP = 0.45
# In grey levels. A picture should span as many as it is bright, within these limits.
LEAST_SPAN_WHEN_DARK = 16
LEAST_SPAN_WHEN_BRIGHT = 128
SPAN_SAMPLES = 4000


def _is_garbage(rows: np.ndarray) -> np.ndarray:
    """For each row: whether it is all ones, or jumps about over all 16 bits as no picture does."""
    garbage = rows.max(1) >= 1 << GUESSES[-2]
    values = rows[garbage].astype(np.float32)
    jumps = np.abs(values[:, SAME_COLOR_STEP:] - values[:, :-SAME_COLOR_STEP]).sum(1)
    garbage[garbage] = (jumps > GARBAGE_JUMP * values.sum(1)) | (values.min(1) == 0xFFFF)
    return garbage


def _fits(rows: np.ndarray, bits: int) -> bool:
    counts = np.count_nonzero(rows[rows.max(1) >= 1 << bits] >= 1 << bits, axis=1)
    without_worst_rows = np.sort(counts)[::-1][int(STRAY_ROW_SHARE * len(rows)) :]
    return without_worst_rows.sum() <= STRAY_SHARE * rows.size


def _contrast_stretch(rows: np.ndarray, counts_a_level: int) -> tuple[float, float] | None:
    """The gain and offset to grey levels, for a picture that plain scaling would leave with too few of them."""
    sample = np.sort(rows.ravel()[:: rows.size // SPAN_SAMPLES | 1]) / counts_a_level
    margin = len(sample) // 100
    low, high = sample[margin], sample[-1 - margin]
    middle = (low + high) / 2
    wanted = np.clip(middle, LEAST_SPAN_WHEN_DARK, LEAST_SPAN_WHEN_BRIGHT)
    if not 0 < high - low < wanted or low > 255:
        return None
    gain = min(wanted / (high - low), counts_a_level)
    span = gain * (high - low)
    return gain / counts_a_level, np.clip(middle - span / 2, 0, 255 - span) - gain * low


class BitDepth:
    """One camera's depth: a given one, or the least that holds its frames.

    A found one never falls, so a tunnel stays dark and the picture does not flicker.
    """

    def __init__(self, bits: int = AUTOMATIC) -> None:
        if bits != AUTOMATIC and not 8 <= bits <= 16:
            raise SegError(f"the bit depth must be from 8 to 16, or 0 to find it from the frames, not {bits}")
        self._is_given = bits != AUTOMATIC
        self.bits = bits

    @property
    def may_rise(self) -> bool:
        """False too while no 16-bit frame has been seen."""
        return not self._is_given and AUTOMATIC < self.bits < 16

    def to_8_bits(self, samples: np.ndarray) -> np.ndarray:
        if samples.dtype == np.uint8:
            return samples
        if samples.dtype != np.uint16:
            raise SegError(f"{samples.dtype} samples are not a picture; 8 and 16 bits are")
        rows = samples.reshape(len(samples), -1)
        shift = (self.bits if self._is_given else self._depth_of(rows)) - 8
        if not self._is_given and (stretch := _contrast_stretch(rows, 1 << shift)):
            gain, offset = stretch
            return cv2.addWeighted(rows, gain, rows, 0, offset, dtype=cv2.CV_8U).reshape(samples.shape)
        return cv2.convertScaleAbs(rows >> shift).reshape(samples.shape)

    def _depth_of(self, rows: np.ndarray) -> int:
        """A frame that is mostly garbage is shown whole, and is not remembered."""
        if self.bits == 16 or (self.bits and rows.max() < 1 << self.bits):
            return self.bits
        sound = rows[~_is_garbage(rows)]
        if 2 * len(sound) < len(rows):
            return 16
        self.bits = next(bits for bits in GUESSES if bits >= self.bits and (bits == 16 or _fits(sound, bits)))
        return self.bits
