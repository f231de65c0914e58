"""What a pixel is trained towards: one class, any of a set of classes, or a teacher's two likeliest.

A frame's targets are uint8 of shape (height, width, 3): a code, a second class, and that one's weight out of 255.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seg_core.model.label_sets import UNLABELLED
from seg_core.support.errors import SegError

CODE, SECOND_CLASS, SECOND_WEIGHT = range(3)
NO_TARGET = (UNLABELLED, 0, 0)


class ClassSet(NamedTuple):
    """A pixel may be any of `members`. Where classes are counted or weighted, it is `counted_as`."""

    members: tuple[int, ...]
    counted_as: int = UNLABELLED

    @classmethod
    def counted_as_first(cls, members: Sequence[int]) -> ClassSet:
        return cls(tuple(members), members[0] if members else UNLABELLED)


class Codes:
    """A class's code is its id, and 255 is unlabelled. The codes between go to sets, as they are asked for."""

    def __init__(self, num_classes: int) -> None:
        self.num_classes = num_classes
        self.sets = [ClassSet((index,), index) for index in range(num_classes)]

    def of(self, class_set: ClassSet) -> int:
        if not class_set.members:
            return UNLABELLED
        if class_set not in self.sets:
            if len(self.sets) == UNLABELLED:
                raise SegError(f"the classes and the sets of them that the data needs are over {UNLABELLED} together")
            self.sets.append(class_set)
        return self.sets.index(class_set)

    def lookup(self, sets: Sequence[ClassSet]) -> np.ndarray:
        """From the places of `sets` to their codes."""
        table = np.full(256, UNLABELLED, np.uint8)
        table[: len(sets)] = [self.of(class_set) for class_set in sets]
        return table

    @property
    def members(self) -> np.ndarray:
        """(256, classes): whether a code allows a class. Unlabelled allows all."""
        table = np.zeros((256, self.num_classes), bool)
        table[UNLABELLED] = True
        for code, class_set in enumerate(self.sets):
            table[code, list(class_set.members)] = True
        return table

    @property
    def counted_as(self) -> np.ndarray:
        table = np.full(256, UNLABELLED, np.uint8)
        table[: len(self.sets)] = [class_set.counted_as for class_set in self.sets]
        return table


def hard_targets(codes: np.ndarray) -> np.ndarray:
    targets = np.zeros((*codes.shape, 3), np.uint8)
    targets[..., CODE] = codes
    return targets
