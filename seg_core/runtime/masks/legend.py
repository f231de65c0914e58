"""The class names in their colours, along the top of an overlay."""

from __future__ import annotations

import cv2
import numpy as np

from seg_core.media.sizes import Size
from seg_core.model.published import PublishedClasses

FONT = cv2.FONT_HERSHEY_SIMPLEX
ROW_HEIGHT_AT_SCALE_1 = 36
MOST_OF_THE_HEIGHT = 1 / 3


def draw_legend(classes: PublishedClasses, frame: Size) -> np.ndarray:
    """A strip as wide as the frame. Classes that would take it past a third of the frame's height are left out."""
    row_height = max(round(frame.pixels**0.5 / 42), 12)
    scale = row_height / ROW_HEIGHT_AT_SCALE_1
    padding = row_height // 3
    strip = np.zeros((int(frame.height * MOST_OF_THE_HEIGHT), frame.width, 3), np.uint8)
    left = top = bottom = 0
    for name, color in zip(classes.tree.names, classes.palette[list(classes.ids)], strict=True):
        width = cv2.getTextSize(name, FONT, scale, 1)[0][0] + 2 * padding
        if left and left + width > frame.width:
            left = 0
            top += row_height
        if top + row_height > len(strip):
            break
        bottom = top + row_height
        strip[top:bottom, left : left + width] = color
        ink = (0, 0, 0) if np.dot(color, (0.3, 0.6, 0.1)) > 130 else (255, 255, 255)
        cv2.putText(strip, name, (left + padding, bottom - row_height // 4), FONT, scale, ink, 1, cv2.LINE_AA)
        left += width
    return strip[:bottom]
