"""The plot of what one camera had in view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from seg_core.prediction.records import RecordedClass
from seg_core.reporting.page import MARGINS, new_figure, plot_uri, set_time_axis
from seg_core.reporting.results import CameraRows

COLUMNS = 1000
STACK_PIXELS = 120
MARKER_ROW_PIXELS = 14
AXIS_PIXELS = 24
UNLABELLED_COLOR = (0, 0, 0)
UNMARKED_COLOR = (240, 240, 240)
PAUSE_COLOR = (255, 255, 255)
FRAMES_IN_A_PAUSE = 5


class MarkerRow(NamedTuple):
    """Spans of time, as (start, end), marked under the shares."""

    color: tuple[int, int, int]
    spans: Sequence[tuple[float, float]]


def _stacked_shares(camera: CameraRows, edges: np.ndarray, classes: Sequence[RecordedClass]) -> np.ndarray:
    """RGB, with a column for the mean of the frames between each two edges. A frame lasts until the next."""
    firsts = np.maximum(np.searchsorted(camera.seconds, edges[:-1], "right") - 1, 0)
    counts = np.maximum(np.diff(firsts, append=len(camera.seconds)), 1)
    tops = np.cumsum(np.add.reduceat(camera.shares, firsts) / counts[:, None], 1)
    heights = (np.arange(STACK_PIXELS) + 0.5) / STACK_PIXELS
    colors = np.array([*(entry.color for entry in classes), UNLABELLED_COLOR], np.uint8)
    # In each column, a class fills the rows up to its top, and the unlabelled rest fills those that are left.
    ends = np.maximum.accumulate(np.searchsorted(heights, tops, "right"), 1)
    row_counts = np.diff(ends, prepend=0, append=STACK_PIXELS)
    columns = np.repeat(np.tile(colors, (len(tops), 1)), row_counts.ravel(), axis=0)
    stack = columns.reshape(len(tops), STACK_PIXELS, 3).swapaxes(0, 1)
    is_pause = (counts == 1) & (edges[:-1] - camera.seconds[firsts] > FRAMES_IN_A_PAUSE * camera.period)
    stack[:, is_pause] = PAUSE_COLOR
    return stack


def _marks(marker_row: MarkerRow, edges: np.ndarray) -> np.ndarray:
    """However short a span is, it gets two columns."""
    pixels = np.full((MARKER_ROW_PIXELS, COLUMNS, 3), PAUSE_COLOR, np.uint8)
    pixels[3:] = UNMARKED_COLOR
    for first, last in np.searchsorted(edges, np.reshape(marker_row.spans, (-1, 2))).tolist():
        first = min(max(first - 1, 0), COLUMNS - 2)
        pixels[3:, first : max(last, first + 2)] = marker_row.color
    return pixels


class TimelinePlotter:
    """Reuses one figure for all cameras, since making a figure takes longer than drawing it."""

    def __init__(self, classes: Sequence[RecordedClass], marker_labels: Sequence[str]) -> None:
        self._classes = classes
        rows = STACK_PIXELS + MARKER_ROW_PIXELS * len(marker_labels)
        height = rows + AXIS_PIXELS + 2
        self._figure = new_figure(height / 100)
        self._figure.subplots_adjust(**MARGINS, bottom=AXIS_PIXELS / height, top=1 - 2 / height)
        self._axes: Any = self._figure.subplots()
        self._image = self._axes.imshow(np.zeros((rows, COLUMNS, 3), np.uint8), aspect="auto", interpolation="nearest")
        self._rows = rows
        middles = STACK_PIXELS + MARKER_ROW_PIXELS * (np.arange(len(marker_labels)) + 0.6)
        self._axes.set_yticks([STACK_PIXELS / 2, *middles], ["in view", *marker_labels])
        self._axes.tick_params(labelsize=8)
        self._axes.tick_params("y", length=0)
        self._axes.spines[:].set_visible(False)

    def draw(self, camera: CameraRows, marker_rows: Sequence[MarkerRow]) -> str:
        start = float(camera.seconds[0])
        end = start + camera.duration
        edges = np.linspace(start, end, COLUMNS + 1)
        marks = [_marks(marker_row, edges) for marker_row in marker_rows]
        self._image.set_data(np.vstack([_stacked_shares(camera, edges, self._classes), *marks]))
        self._image.set_extent((start, end, self._rows, 0))
        set_time_axis(self._axes, start, end)
        return plot_uri(self._figure)
