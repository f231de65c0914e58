"""The argmax of bilinearly upsampled logits, exactly, without upsampling them.

Between two neighbouring cells, each class's score is a straight line. So the winner changes only where lines cross,
those places can be solved for, and a row of pixels is a few runs of one class. That is done down the columns of
cells first, and then along the rows of pixels.

Scores are held with the classes first, since NumPy is slow along an axis as short as theirs.
"""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from seg_core.media.sizes import Size
from seg_core.runtime.sampling import Sampling

CLEARLY_ABOVE = 1e-5
OWN_IDS = np.arange(256, dtype=np.uint8)


def top_class(scores: np.ndarray) -> np.ndarray:
    """The argmax over the first axis of (classes, places), in a sixth of NumPy's time."""
    last = len(scores) - 1
    backwards = np.arange(last, -1, -1, dtype=np.uint8)[:, None]
    return last - ((scores == scores.max(0)).view(np.uint8) * backwards).max(0)


def _at(scores: np.ndarray, places: np.ndarray) -> np.ndarray:
    return scores.take(places, 1, mode="wrap")  # That mode checks no bounds.


def _changes_of_winner(
    start: np.ndarray, end: np.ndarray, first: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For spans whose scores run from `start` to `end`: each change's span, place (0 to 1) and new winner."""
    slope = end - start
    spans = np.arange(len(first))
    found: list[tuple[np.ndarray, ...]] = []
    for passes_left in range(len(start), -1, -1):
        count = len(spans)
        at_first = first.astype(np.intp) * count + np.arange(count)
        at_last = last.astype(np.intp) * count + np.arange(count)
        last_slope = slope.take(at_last)
        closing = np.maximum(last_slope - slope.take(at_first), 1e-20)
        place = ((start.take(at_first) - start.take(at_last)) / closing).clip(0, 1)
        scores = slope * place
        scores += start
        # Where a third class is on top at the crossing, there are two changes instead, or more.
        is_split = scores.max(0) > np.maximum(scores.take(at_first), scores.take(at_last)) + CLEARLY_ABOVE
        changes = (spans, place, last, last_slope)
        if not (passes_left and is_split.any()):
            found.append(changes)
            break
        settled = np.flatnonzero(~is_split)
        found.append(tuple(values[settled] for values in changes))
        split = np.flatnonzero(is_split)
        third = _at(scores, split).argmax(0).astype(np.uint8)
        first = np.concatenate([first[split], third])
        last = np.concatenate([third, last[split]])
        twice = np.concatenate([split, split])
        spans = spans[twice]
        start = _at(start, twice)
        slope = _at(slope, twice)
    spans, places, winners, steepness = (np.concatenate(parts) for parts in zip(*found, strict=True))
    # From left to right the winners' lines get steeper, which orders them even when places tie.
    order = np.argsort(spans + steepness / (4 * np.abs(steepness).max(initial=1)).astype(np.float64), kind="stable")
    return spans[order], places[order], winners[order]


def _paint_runs(
    size: Size, leftmost: np.ndarray, row: np.ndarray, first_pixel: np.ndarray, winners: np.ndarray
) -> np.ndarray:
    """Each row starts as its `leftmost` class, and changes to each of its winners at their first pixel."""
    rows = np.arange(size.height)
    row_runs = np.searchsorted(row, rows) + rows
    later_runs = np.arange(1, len(row) + 1) + row
    starts = np.empty(len(row) + size.height + 1, np.intp)
    starts[row_runs] = rows * size.width
    starts[later_runs] = row * size.width + first_pixel
    starts[-1] = size.pixels
    classes = np.empty(len(starts) - 1, np.uint8)
    classes[row_runs] = leftmost
    classes[later_runs] = winners
    return np.repeat(classes, np.diff(np.maximum.accumulate(starts))).reshape(size.height, size.width)


def _argmax_along_rows(
    winners: np.ndarray, scores_at: Callable[[np.ndarray], np.ndarray], sampling: Sampling, ids: np.ndarray
) -> np.ndarray:
    """Upsamples each row of a grid. `winners` is its argmax, and `scores_at` gives its scores at flat indices."""
    rows, columns = winners.shape
    winners = winners.ravel()
    differs_from_next = winners[:-1] != winners[1:]
    differs_from_next[columns - 1 :: columns] = False
    left = np.flatnonzero(differs_from_next)
    right = left + 1
    spans, places, successors = _changes_of_winner(scores_at(left), scores_at(right), winners[left], winners[right])
    left = left[spans]
    row = left // columns
    first_pixel = np.ceil((left - row * columns + places - sampling.offset) / sampling.scale)
    first_pixel = first_pixel.clip(0, sampling.pixels).astype(np.intp)
    return _paint_runs(Size(sampling.pixels, rows), ids[winners[::columns]], row, first_pixel, ids[successors])


def upsampled_argmax(logits: np.ndarray, across: Sampling, down: Sampling, ids: np.ndarray = OWN_IDS) -> np.ndarray:
    """Class ids for each pixel, from logits shaped (rows, columns, classes). `ids` has the id of each class."""
    rows, columns, classes = logits.shape
    cells = np.ascontiguousarray(logits.transpose(2, 0, 1)).reshape(classes, -1)
    cell_winners = top_class(cells).reshape(rows, columns)
    if (across, down) == ((columns, 1, 0), (rows, 1, 0)):
        return ids[cell_winners]

    def scores_by_column(index: np.ndarray) -> np.ndarray:
        column, row = np.divmod(index, rows)
        return _at(cells, row * columns + column)

    # A knot is where a row of pixels meets a column of cells.
    knot_winners = cv2.transpose(_argmax_along_rows(cv2.transpose(cell_winners), scores_by_column, down, OWN_IDS))
    above, below, weight = down.neighbours(rows)
    step_down = (below - above) * columns
    knot_to_cell = (above - np.arange(down.pixels)) * columns

    def scores_at_knots(knot: np.ndarray) -> np.ndarray:
        row = knot // columns
        cell = knot + knot_to_cell[row]
        upper = _at(cells, cell)
        scores = _at(cells, cell + step_down[row])
        scores -= upper
        scores *= weight[row]
        scores += upper
        return scores

    return _argmax_along_rows(knot_winners, scores_at_knots, across, ids)


def upsampled_logits(logits: np.ndarray, size: Size, align_corners: bool) -> np.ndarray:
    """Plain bilinear upsampling, from (rows, columns, classes) to (classes, height, width)."""
    planes = np.ascontiguousarray(logits.transpose(2, 0, 1))
    for axis, pixels, shape in ((2, size.width, (-1,)), (1, size.height, (-1, 1))):
        cells = planes.shape[axis]
        before, after, weight = Sampling.between(cells, pixels, align_corners).neighbours(cells)
        planes, rise = planes.take(before, axis), planes.take(after, axis)
        rise -= planes
        rise *= weight.reshape(shape)
        planes += rise
    return planes
