"""The two CUDA kernels. Arrays are flat, and all geometry is in the tables that `tables.py` makes.

Every float is spelt as float32, since Numba would otherwise compute in float64, which is slow on a GPU.
"""

from __future__ import annotations

import math
from typing import Any

from numba import cuda
from numpy import float32

from seg_core.runtime.kernels.tables import AFTER, BEFORE, TARGET, WEIGHT, WHOLE_WEIGHT

DeviceArray = Any


@cuda.jit
def resample(
    source: DeviceArray,
    columns: DeviceArray,
    rows: DeviceArray,
    target: DeviceArray,
    channel_step: int,
    gain: DeviceArray,
    offset: DeviceArray,
    fill: int,
) -> None:
    """One bilinear step from bytes, in OpenCV's fixed point, and then `gain` and `offset` for each channel."""
    width = len(columns)
    for pixel in range(cuda.grid(1), width * len(rows), cuda.gridsize(1)):  # type: ignore[call-arg]
        y = pixel // width
        x = pixel - y * width
        left, right, across = columns[x, BEFORE], columns[x, AFTER], columns[x, WEIGHT]
        above, below, down = rows[y, BEFORE], rows[y, AFTER], rows[y, WEIGHT]
        for channel in range(len(gain)):
            value = fill
            if left >= 0 and above >= 0:
                upper = source[above + left + channel] * (WHOLE_WEIGHT - across)
                upper += source[above + right + channel] * across
                lower = source[below + left + channel] * (WHOLE_WEIGHT - across)
                lower += source[below + right + channel] * across
                value = (((upper >> 4) * (WHOLE_WEIGHT - down) >> 16) + ((lower >> 4) * down >> 16) + 2) >> 2
            place = rows[y, TARGET] + columns[x, TARGET] + channel * channel_step
            target[place] = float32(value) * gain[channel] + offset[channel]


@cuda.jit
def draw(
    logits: DeviceArray,
    cells: int,
    columns: DeviceArray,
    rows: DeviceArray,
    shown: DeviceArray,
    class_table: DeviceArray,
    frame: DeviceArray,
    opacity: float,
    least_confidence: int,
    confidence: DeviceArray,
    top_probability: DeviceArray,
    labels: DeviceArray,
    color: DeviceArray,
    overlay: DeviceArray,
    not_finite: DeviceArray,
) -> None:
    """Each pixel's class, from logits that are enlarged only in registers. Empty arrays are left out.

    `class_table` has the published id and the colour of each class, and last those of an unlabelled pixel.
    """
    width = len(columns)
    classes = len(class_table) - 1
    for pixel in range(cuda.grid(1), width * len(rows), cuda.gridsize(1)):  # type: ignore[call-arg]
        winner = classes
        if len(shown) == 0 or shown[pixel] != 0:
            y = pixel // width
            x = pixel - y * width
            left, right = columns[x, BEFORE], columns[x, AFTER]
            across = float32(columns[x, WEIGHT]) * float32(1 / WHOLE_WEIGHT)
            down = float32(rows[y, WEIGHT]) * float32(1 / WHOLE_WEIGHT)
            above, below = rows[y, BEFORE], rows[y, AFTER]
            best = float32(-3e38)
            exponentials = float32(0)
            total = float32(0)
            for index in range(classes):
                upper = logits[index * cells + above + left]
                upper += (logits[index * cells + above + right] - upper) * across
                lower = logits[index * cells + below + left]
                lower += (logits[index * cells + below + right] - lower) * across
                score = upper + (lower - upper) * down
                total += score
                if len(top_probability):
                    smaller = float32(math.exp(-abs(score - best)))
                    exponentials = exponentials * smaller + float32(1) if score > best else exponentials + smaller
                if score > best:
                    best = score
                    winner = index
            if not math.isfinite(total):
                not_finite[0] = 1
            elif len(top_probability):
                top_probability[pixel] = float32(255) / exponentials + float32(0.5)
            if len(confidence) and confidence[pixel] < least_confidence:
                winner = classes
        elif len(confidence):
            confidence[pixel] = 0
        if len(labels):
            labels[pixel] = class_table[winner, 0]
        for channel in range(3):
            paint = class_table[winner, 1 + channel]
            if len(color):
                color[3 * pixel + channel] = paint
            if len(overlay):
                seen = float32(frame[3 * pixel + channel])
                overlay[3 * pixel + channel] = seen + (float32(paint) - seen) * opacity + float32(0.5)
