"""Comparing an engine with FP32 on the check frame, before it is trusted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seg_core.runtime.reference import Reference, subsampled
from seg_core.support.errors import SegError


class Tolerance(NamedTuple):
    """How far a class's scores may be from FP32's, as a share of their size; and the share of its cells to keep."""

    most_error: float
    least_kept: float


TOLERANCES = {"fp32": Tolerance(0.04, 0.95), "fp16": Tolerance(0.08, 0.9), "int8": Tolerance(0.2, 0.6)}
ROOM_OVER_KNOWN_ERROR = 1.25
FEWEST_CELLS_JUDGED = 4
# A winner's lead, as a share of the spread of a cell's scores.
NEAR_TIE = 0.25


def tolerance_of(precision: str, reference: Reference) -> Tolerance:
    """A model that was trained on quite other scenes than the check frame is known to be further off on it as INT8."""
    usual = TOLERANCES[precision]
    known = reference.int8_error if precision == "int8" else 0
    return usual._replace(most_error=max(usual.most_error, ROOM_OVER_KNOWN_ERROR * known))


def check_scores(logits: np.ndarray, expected: np.ndarray, tolerance: Tolerance, names: Sequence[str]) -> float:
    """Each class by itself, since people are too few of the pixels to move an average. Returns the largest error."""
    if logits.shape[2] != len(names):
        raise SegError(f"the network has {logits.shape[2]} classes, and model.json lists {len(names)}")
    if logits.shape != expected.shape or not np.isfinite(logits).all():
        raise SegError("self-check failed: the output holds NaN or infinity, or has the wrong shape")
    logits, expected = (scores.reshape(-1, len(names)) for scores in (logits, expected))
    errors = class_errors(logits, expected)
    if errors.max() > tolerance.most_error:
        raise SegError(
            f"self-check failed: the scores of {names[int(errors.argmax())]} are {errors.max():.0%} off FP32's"
        )
    # Near ties flip under any rounding, and so may any lead that the tolerated errors of two classes add up to.
    kept = kept_shares(logits, expected, max(NEAR_TIE, 2 * tolerance.most_error))
    if kept.min() < tolerance.least_kept:
        raise SegError(
            f"self-check failed: it finds only {kept.min():.0%} of FP32's surest {names[int(kept.argmin())]}"
        )
    return float(errors.max())


def class_errors(logits: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """What is added to all of a cell's scores changes nothing, so it is taken off."""
    difference = logits - expected
    difference -= difference.mean(1, keepdims=True)
    sizes = np.linalg.norm(expected - expected.mean(1, keepdims=True), axis=0)
    # A class whose scores hover around the others' mean is not held to a finer standard than they are.
    return np.linalg.norm(difference, axis=0) / np.maximum(sizes, max(float(sizes.mean()), 1e-12))


def kept_shares(logits: np.ndarray, expected: np.ndarray, least_lead: float) -> np.ndarray:
    """For each class, the share of the cells that it clearly wins in FP32 which it still wins."""
    classes = expected.shape[1]
    ranked = np.sort(expected, 1)
    clear = ranked[:, -1] - ranked[:, -2] > least_lead * expected.std(1).mean()
    winners = expected.argmax(1)[clear]
    won = np.bincount(winners, minlength=classes)
    kept = np.bincount(winners[logits.argmax(1)[clear] == winners], minlength=classes)
    return np.where(won >= FEWEST_CELLS_JUDGED, kept / np.maximum(won, 1), 1)


def check_reference(logits: np.ndarray, reference: Reference, tolerance: Tolerance, names: Sequence[str]) -> float:
    """`logits` are an engine's for the reference's frame."""
    return check_scores(subsampled(logits, reference.most_cells), reference.logits, tolerance, names)
