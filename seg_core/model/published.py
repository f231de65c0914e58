"""The class ids and colours in our outputs, which a `label_set` can change from the model's own."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seg_core.model.class_file import load_label_set
from seg_core.model.class_mapping import nearest_equivalent
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import Model
from seg_core.model.label_sets import CITYSCAPES, CITYSCAPES_BY_TRAIN_ID, UNLABELLED, LabelSet
from seg_core.support.errors import SegError


class PublishedClasses(NamedTuple):
    """`ids` has the published id of each name in `tree`.

    `palette` is RGB for each of the 256 published ids, and `lookup` the published id for each of the model's 256.
    """

    tree: ClassTree
    ids: tuple[int, ...]
    palette: np.ndarray
    lookup: np.ndarray

    def ids_of(self, names: Iterable[str]) -> list[int]:
        """The published ids of these classes and of their children."""
        return [self.ids[index] for index in self.tree.ids(names)]


def _stored_ids(label_set: LabelSet, origin: object) -> tuple[int, ...]:
    """Each class's id in masks; the lowest, if it has several."""
    id_of = {index: value for value, index in sorted(label_set.class_of_id.items(), reverse=True)}
    for index, name in enumerate(label_set.names):
        if index not in id_of:
            raise SegError(f"label_set {origin} has colours and no ids; give camvid, cityscapes or a class file")
        if id_of[index] >= UNLABELLED:
            raise SegError(f"label_set {origin}: '{name}' has the id {id_of[index]}; published ids are 0 to 254")
    return tuple(id_of[index] for index in range(len(label_set.names)))


def published_classes(model: Model, label_set: str | Path | None = None) -> PublishedClasses:
    """The model's own, or those of a named set or class file. A missing class gets its parent's id, or 255."""
    own = model.class_tree
    target = load_label_set(label_set) if label_set else model.label_set
    if target is CITYSCAPES:
        target = CITYSCAPES_BY_TRAIN_ID
    ids = _stored_ids(target, label_set)
    tree = target.tree
    lookup = np.full(256, UNLABELLED, np.uint8)
    for index, name in enumerate(own.names):
        if twin := nearest_equivalent(name, own, tree):
            lookup[index] = ids[tree.names.index(twin)]
    if (lookup == UNLABELLED).all():
        raise SegError(f"label_set {label_set} has none of the model's classes; name some of {', '.join(own.names)}")
    palette = np.zeros((256, 3), np.uint8)
    palette[list(ids)] = target.colors
    return PublishedClasses(tree, ids, palette, lookup)
