"""Weak labels of road paint, which few data sets have: by day, it is what is narrow and brighter than the road."""

from __future__ import annotations

from itertools import pairwise

import cv2
import numpy as np

from seg_core.training.targets import CODE, Codes

NIGHT_UNDER = 55
PAINT_OVER = 1.25
BARE_UNDER = 1.12
# Noise on a dark road is not paint, whatever its ratio.
LEAST_STEP = 12
BANDS = 8
SHORTEST_PIXELS = 9
LEAST_SOLIDITY = 0.8
WIDEST_GAP_SHARE = 0.06
WIDEST_SHARES = (0.02, 0.16)


def _bare_road(grey: np.ndarray, road: np.ndarray) -> np.ndarray:
    """Each row without its narrow bright stretches. Paint is wider towards the bottom."""
    rows = np.flatnonzero(road.any(1))
    # A dark car or gutter would make the road beside it seem bright.
    bare = np.where(road, grey, 255).astype(np.uint8)
    edges = np.linspace(rows[0], rows[-1] + 1, BANDS + 1).astype(int)
    for (top, bottom), share in zip(pairwise(edges), np.linspace(*WIDEST_SHARES, BANDS), strict=True):
        if bottom > top:
            window = np.ones((1, round(share * grey.shape[1]) | 1), np.uint8)
            bare[top:bottom] = cv2.morphologyEx(bare[top:bottom], cv2.MORPH_OPEN, window)
    return bare.astype(np.float32)


def _regular_parts(bright: np.ndarray) -> np.ndarray:
    """Paint is long and has straight edges. Sun through leaves and reflections are ragged, and litter is compact."""
    kept = np.zeros(bright.shape, np.uint8)
    for outline in cv2.findContours(bright.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        # Outlines run through the pixels' centres.
        width, length = sorted(side + 1 for side in cv2.minAreaRect(outline)[1])
        area = cv2.contourArea(outline) + len(outline) / 2
        hull_area = cv2.contourArea(cv2.convexHull(outline)) + len(outline) / 2
        is_dash = length >= SHORTEST_PIXELS and length > 1.8 * width and area > LEAST_SOLIDITY * hull_area
        is_line = length >= 4 * SHORTEST_PIXELS and length > 7 * width
        if is_dash or is_line:
            cv2.drawContours(kept, [outline], 0, [1], cv2.FILLED)
    return bright & (kept > 0)


def mark_paint(rgb: np.ndarray, targets: np.ndarray, codes: Codes, road_id: int, paint_id: int) -> None:
    """Splits the road's pixels in place. Those in doubt, and all at night, keep their targets."""
    pixel_codes = targets[..., CODE]
    road = (codes.counted_as == road_id)[pixel_codes]
    if rgb.mean() < NIGHT_UNDER or not road.any():
        return
    # Masks of the drivable area leave out the lines between lanes.
    window = np.ones((1, round(WIDEST_GAP_SHARE * road.shape[1]) | 1), np.uint8)
    closed = cv2.morphologyEx(road.astype(np.uint8), cv2.MORPH_CLOSE, window) > 0
    road = closed & codes.members[:, road_id][pixel_codes]
    # Yellow paint is dark in blue.
    grey = cv2.GaussianBlur(cv2.addWeighted(rgb[..., 0], 0.5, rgb[..., 1], 0.5, 0), (3, 3), 0.6)
    bare = _bare_road(grey, road)
    # A crossing's stripes are too wide to be told from the road in their row, and sun in a shadow is no paint.
    usual = np.median(grey[road])
    pixel_codes[road & (grey < BARE_UNDER * bare + LEAST_STEP / 2) & (grey < PAINT_OVER * usual)] = road_id
    bright = road & (grey > PAINT_OVER * bare) & (grey > bare + LEAST_STEP) & (grey > usual)
    pixel_codes[_regular_parts(bright)] = paint_id
