"""The top class's probability for each pixel."""

from __future__ import annotations

import cv2
import numpy as np

from seg_core.media.sizes import Size, size_of
from seg_core.runtime.view import View


def confidence_grid(logits: Size, canvas: Size) -> Size:
    """Twice as fine as the logits, which shows the doubt along outlines at a cost that no camera size changes."""
    return Size(min(2 * logits.width, canvas.width), min(2 * logits.height, canvas.height))


def confidence_of(logits: np.ndarray, view: View) -> np.ndarray:
    """From (rows, columns, classes) to 0..255 at the size of the view's window."""
    grid = confidence_grid(size_of(logits), view.canvas)
    scores = np.empty((logits.shape[2], grid.height, grid.width), np.float32)
    for plane, enlarged in zip(np.ascontiguousarray(logits.transpose(2, 0, 1)), scores, strict=True):
        cv2.resize(plane, grid, dst=enlarged, interpolation=cv2.INTER_LINEAR)
    scores -= scores.max(0)
    flat = scores.reshape(len(scores), -1)
    cv2.exp(flat, dst=flat)  # Several times as fast as NumPy's.
    top = cv2.convertScaleAbs(255 / scores.sum(0))
    if not (view.is_letterboxed or view.align_corners):
        return cv2.resize(top, view.window.size, interpolation=cv2.INTER_LINEAR)
    across, down = view.samplings(grid)
    places = np.array([[across.scale, 0, across.offset], [0, down.scale, down.offset]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(top, places, view.window.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
