"""Correcting the teacher with the boxes that came with a source."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from seg_core.support.errors import SegError
from seg_core.training.labelling.coco_boxes import Box, read_boxes

MARGIN_PIXELS = 1.5
USUAL_FILL = 0.35
LEAST_FAVOUR = 0.3
MOST_FAVOUR = 4.0
FAVOUR_LOST_AT_CORNERS = 1.5


class BoxRules:
    """A class that has boxes occurs only in them, and is favoured there until it fills its share of each."""

    def __init__(
        self, path: Path, names: Sequence[str], renames: Mapping[str, str], fills: Mapping[str, float]
    ) -> None:
        self._path = path
        self._boxes, categories = read_boxes(path)
        for category in (*renames, *fills):
            if category not in categories:
                raise SegError(f"{path} has no category '{category}'; it has {', '.join(categories)}")
        self._class_of = {}
        for category in categories:
            name = renames.get(category, category)
            if name in names:
                self._class_of[category] = names.index(name)
            elif name != "ignore":
                raise SegError(f"{path}: '{name}' is not one of the classes; map it in box_classes, or to 'ignore'")
        self._fills = fills

    def check_lists(self, frame: str) -> None:
        if frame not in self._boxes:
            raise SegError(f"{self._path} does not list the image {frame}")

    def corrected(self, frame: str, probabilities: np.ndarray) -> np.ndarray:
        """From and to (classes, height, width)."""
        self.check_lists(frame)
        boxes = [box for box in self._boxes[frame] if box.category in self._class_of]
        scores = np.log(self._confined(probabilities, boxes) + 1e-9)
        for box in boxes:
            self._favour(scores, box)
        weights = np.exp(scores - scores.max(0))
        return weights / weights.sum(0)

    def _confined(self, probabilities: np.ndarray, boxes: list[Box]) -> np.ndarray:
        boxed = sorted(set(self._class_of.values()))
        allowed = np.zeros((len(boxed), *probabilities.shape[1:]), bool)
        for box in boxes:
            allowed[boxed.index(self._class_of[box.category])][box.window(allowed.shape[1:], MARGIN_PIXELS)] = True
        # What is taken from one boxed class goes to those that are allowed: a person in a rider's box is the rider.
        kept = (probabilities[boxed] + 1e-6) * allowed
        confined = probabilities.copy()
        confined[boxed] = kept * (probabilities[boxed].sum(0) / np.maximum(kept.sum(0), 1e-9))
        return confined

    def _favour(self, scores: np.ndarray, box: Box) -> None:
        inside = scores[(slice(None), *box.window(scores.shape[1:]))]
        if not inside.size:
            return
        own = self._class_of[box.category]
        down, across = (np.linspace(-1, 1, side, dtype=np.float32) for side in inside.shape[1:])
        off_centre = (down[:, None] ** 2 + across**2) / 2 * FAVOUR_LOST_AT_CORNERS
        behind = np.delete(inside, own, 0).max(0) - inside[own] + off_centre
        # Past a bare win, or the confidence limit would leave these pixels out again.
        needed = float(np.quantile(behind, self._fills.get(box.category, USUAL_FILL))) + math.log(2)
        inside[own] += np.maximum(min(max(needed, LEAST_FAVOUR), MOST_FAVOUR) - off_centre, 0)
