"""A view's geometry as tables, so that the kernels know nothing of crops, turns or letterboxes.

A table has a line for each column, or each row, of a kernel's output. The line has the two places that are mixed,
the second one's weight, and the place that is written. A place is an offset in a flat array, and a pixel's is the
sum of its column's and its row's.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from seg_core.media.sizes import Size, resize_steps
from seg_core.runtime.masks.confidence import confidence_grid
from seg_core.runtime.mounting import Window, turned_size
from seg_core.runtime.sampling import Sampling
from seg_core.runtime.view import View

BEFORE, AFTER, WEIGHT, TARGET = range(4)
WHOLE_WEIGHT = 2048
OUTSIDE = -1


class Tables(NamedTuple):
    columns: np.ndarray
    rows: np.ndarray

    @property
    def pixels(self) -> int:
        return len(self.columns) * len(self.rows)


def _offsets(size: Size, step: int = 1, rotate: int = 0) -> Tables:
    """Those of an image's columns and rows, in an array that holds it turned clockwise, `step` apart a pixel."""
    stored = turned_size(size, rotate)
    along, down = np.arange(stored.width) * step, np.arange(stored.height) * stored.width * step
    by_turn = {0: (along, down), 90: (down, along[::-1]), 180: (along[::-1], down[::-1]), 270: (down[::-1], along)}
    return Tables(*by_turn[rotate])


def _within(offsets: Tables, window: Window) -> Tables:
    columns = offsets.columns[window.x : window.x + window.width]
    return Tables(columns, offsets.rows[window.y : window.y + window.height])


def _table(source: np.ndarray, sampling: Sampling, target: np.ndarray, start: int) -> np.ndarray:
    before, after, weight = sampling.neighbours(len(source))
    table = np.full((len(target), 4), OUTSIDE, np.int32)
    table[:, TARGET] = target
    filled = table[start : start + sampling.pixels]
    filled[:, BEFORE] = source[before]
    filled[:, AFTER] = source[after]
    filled[:, WEIGHT] = np.rint(weight * WHOLE_WEIGHT)
    return table


def _tables(source: Tables, samplings: tuple[Sampling, Sampling], target: Tables, filled: Window) -> Tables:
    columns = _table(source.columns, samplings[0], target.columns, filled.x)
    return Tables(columns, _table(source.rows, samplings[1], target.rows, filled.y))


def _resizing(source: Tables, target: Tables, filled: Window) -> Tables:
    across = Sampling.between(len(source.columns), filled.width, align_corners=False)
    down = Sampling.between(len(source.rows), filled.height, align_corners=False)
    return _tables(source, (across, down), target, filled)


class InputTables(NamedTuple):
    """The `halvings` write RGB bytes. The last step writes the network's planes, or the same picture as RGB bytes."""

    halvings: list[Tables]
    to_planes: Tables
    to_bytes: Tables


def input_tables(view: View, frame: Size) -> InputTables:
    """`frame` is the camera's size, or a fraction of it where there is no crop."""
    window = view.window if frame == view.camera else Window(0, 0, *frame)
    source = _within(_offsets(frame, 3), window)
    halvings = []
    for size in resize_steps(window.size, view.content.size)[:-1]:
        halvings.append(_resizing(source, _offsets(size, 3), Window(0, 0, *size)))
        source = _offsets(size, 3)
    to_planes, to_bytes = (_resizing(source, _offsets(view.canvas, step, view.rotate), view.content) for step in (1, 3))
    return InputTables(halvings, to_planes, to_bytes)


class OutputTables(NamedTuple):
    """Confidence takes two steps, as on the CPU: to a grid twice as fine as the logits, and from there."""

    to_camera: Tables
    to_confidence_grid: Tables
    from_confidence_grid: Tables


def output_tables(view: View, upright_logits: Size) -> OutputTables:
    cells = turned_size(upright_logits, view.rotate)
    logits = _offsets(cells, rotate=view.rotate)
    grid = confidence_grid(cells, view.canvas)
    camera = _offsets(view.camera)
    return OutputTables(
        _tables(logits, view.samplings(cells), camera, view.window),
        _resizing(logits, _offsets(grid), Window(0, 0, *grid)),
        _tables(_offsets(grid), view.samplings(grid), camera, view.window),
    )
