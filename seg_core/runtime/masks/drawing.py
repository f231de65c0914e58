"""Class colours, alone and over the frame."""

from __future__ import annotations

import cv2
import numpy as np

BAND_PIXELS = 60_000


def _as_words(palette: np.ndarray) -> np.ndarray:
    """Looking up one 32-bit word a pixel takes half the time of three bytes."""
    return cv2.cvtColor(palette[None], cv2.COLOR_RGB2RGBA).view(np.int32).ravel()


def _look_up_colors(labels: np.ndarray, words: np.ndarray, into: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.LUT(labels, words).view(np.uint8).reshape(*labels.shape, 4), cv2.COLOR_RGBA2RGB, dst=into)


def _bands(image: np.ndarray) -> list[slice]:
    """Small enough that their colours never leave the processor's cache."""
    rows = max(BAND_PIXELS // image.shape[1], 1)
    return [slice(top, top + rows) for top in range(0, len(image), rows)]


def colorise(labels: np.ndarray, palette: np.ndarray) -> np.ndarray:
    color = np.empty((*labels.shape, 3), np.uint8)
    words = _as_words(palette)
    for band in _bands(labels):
        _look_up_colors(labels[band], words, color[band])
    return color


def blend(rgb: np.ndarray, color: np.ndarray, opacity: float, into: np.ndarray | None = None) -> np.ndarray:
    return cv2.addWeighted(rgb, 1 - opacity, color, opacity, 0, dst=into)


def overlay_of(rgb: np.ndarray, labels: np.ndarray, palette: np.ndarray, opacity: float) -> np.ndarray:
    # The usual opacity needs no floats, and a quarter of the time. One half rounds up and the other down.
    in_halves = opacity == 0.5
    words = _as_words(palette - palette // 2 if in_halves else palette)
    overlay = np.empty(rgb.shape, np.uint8)
    for band in _bands(labels):
        color = _look_up_colors(labels[band], words, overlay[band])
        if in_halves:
            color += rgb[band] // 2
        else:
            blend(rgb[band], color, opacity, into=color)
    return overlay


def pictures_of(
    rgb: np.ndarray, labels: np.ndarray, palette: np.ndarray, opacity: float, wanted: frozenset[str]
) -> dict[str, np.ndarray]:
    """Those of `color` and `overlay` that are wanted."""
    if "color" not in wanted:
        return {"overlay": overlay_of(rgb, labels, palette, opacity)} if "overlay" in wanted else {}
    color = colorise(labels, palette)
    return {"color": color, "overlay": blend(rgb, color, opacity)} if "overlay" in wanted else {"color": color}
