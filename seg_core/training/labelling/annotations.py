"""What the boxes and hints that came with a source say about its pixels."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.datasets.mask_readers import IdReader
from seg_core.media.sizes import size_of
from seg_core.model.class_mapping import map_classes
from seg_core.model.class_tree import ClassTree
from seg_core.model.label_sets import UNLABELLED, LabelSet, ids_in_order
from seg_core.support.errors import SegError
from seg_core.training.labelling.coco_boxes import read_boxes
from seg_core.training.labelling.outlines import Outlines
from seg_core.training.recipe import FootageEntry
from seg_core.training.targets import ClassSet, Codes

# Where outlines cover less of a box, SAM has missed its object.
LEAST_FILL = 0.2
# Shares of the frame's height.
TALLEST_BONNET = 0.35
BONNET_MARGIN = 0.03


class KnownPixels(NamedTuple):
    """A code for each pixel, and where that may be wrong because an outline left out part of its object."""

    codes: np.ndarray
    doubtful: np.ndarray

    @classmethod
    def nothing(cls, rgb: np.ndarray) -> KnownPixels:
        return cls(np.full(rgb.shape[:2], UNLABELLED, np.uint8), np.zeros(rgb.shape[:2], bool))


def _grow_bonnet(hint: np.ndarray, road: int, bonnet: int) -> None:
    """Up to just under the road, in the columns where both are hinted."""
    height = len(hint)
    rows = np.arange(height)[:, None]
    road_end = np.where(hint == road, rows, -1).max(0)
    # Neighbouring columns have a say, as the road may end early behind a car or between lanes.
    road_end = cv2.dilate(road_end[None].astype(np.float32), np.ones((1, hint.shape[1] // 5 | 1), np.uint8))[0]
    columns = (hint[-1] == bonnet) & (road_end > (1 - TALLEST_BONNET) * height)
    hint[columns & (rows > road_end + BONNET_MARGIN * height)] = bonnet


class Annotations:
    def __init__(self, source: FootageEntry, data: Path, classes: ClassTree, outlines: Outlines) -> None:
        self.codes = Codes(len(classes.names))
        self._outlines = outlines
        self._boxes_file = data / source.boxes if source.boxes else None
        self._hints = data / source.hints if source.hints else None
        if self._boxes_file:
            self._boxes, categories = read_boxes(self._boxes_file)
            self._box_codes = self._codes_by_name(categories, classes, source.box_classes, "box_classes")
            boxed = self.codes.members[[code for code in self._box_codes.values() if code != UNLABELLED]].any(0)
            others = np.flatnonzero(~boxed).tolist()
            if not others:
                raise SegError(f"{self._boxes_file} has boxes of every class; add one for the rest, such as background")
            self._unboxed = self.codes.of(ClassSet(tuple(others), others[0] if len(others) == 1 else UNLABELLED))
        if self._hints:
            if not self._hints.is_dir():
                raise SegError(f"{self._hints}: no such folder of hints")
            self._hinted = self._codes_by_name(source.hint_classes, classes, {}, "hint_classes")
            self._hint_codes = np.full(256, UNLABELLED, np.uint8)
            self._hint_codes[: len(source.hint_classes)] = list(self._hinted.values())
            self._hint_reading = IdReader(
                LabelSet(tuple(source.hint_classes), (), ids_in_order(len(source.hint_classes)))
            )

    def _codes_by_name(self, names: list[str], classes: ClassTree, renames: dict[str, str], key: str) -> dict[str, int]:
        try:
            members = map_classes(ClassTree(tuple(names)), classes, renames).members
        except SegError as error:
            raise SegError(f"{key}: {error}") from None
        return {name: self.codes.of(ClassSet.counted_as_first(ids)) for name, ids in zip(names, members, strict=True)}

    def check_listed(self, frame: str) -> None:
        if self._boxes_file and frame not in self._boxes:
            raise SegError(f"{self._boxes_file} does not list the image {frame}")

    def has_hint(self, frame: str) -> bool:
        return bool(self._hints and (self._hints / f"{frame}.png").is_file())

    def known(self, frame: str, rgb: np.ndarray) -> KnownPixels:
        """A class that has boxes occurs only within their outlines. Hints fill in the rest."""
        known = KnownPixels.nothing(rgb)
        if self._boxes_file:
            known.codes[:] = self._unboxed
        if self._hints and self.has_hint(frame):
            hint = self._hint_codes[self._hint_reading.read(self._hints / f"{frame}.png")]
            if {"road", "ego_vehicle"} <= self._hinted.keys():
                _grow_bonnet(hint, self._hinted["road"], self._hinted["ego_vehicle"])
            hint = cv2.resize(hint, size_of(rgb), interpolation=cv2.INTER_NEAREST_EXACT)
            np.copyto(known.codes, hint, where=hint != UNLABELLED)
        if self._boxes_file:
            self._paint_boxes(frame, rgb, known)
        return known

    def _paint_boxes(self, frame: str, rgb: np.ndarray, known: KnownPixels) -> None:
        boxes = self._boxes[frame]
        numbers = self._outlines.of(rgb, boxes)
        outlined = numbers > 0
        for box in boxes:
            window = box.window(numbers.shape)
            known.doubtful[box.window(numbers.shape, margin=1)] = True
            if outlined[window].sum() < LEAST_FILL * outlined[window].size:
                known.codes[window] = UNLABELLED
        codes = np.array([UNLABELLED, *(self._box_codes[box.category] for box in boxes)], np.uint8)
        known.codes[outlined] = codes[numbers[outlined]]
        known.doubtful[outlined] = False
