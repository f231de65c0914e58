"""Matching one list of classes with another, by names and parents."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from seg_core.model.class_tree import ClassTree
from seg_core.model.label_sets import CAMVID, CITYSCAPES, STREET, UNLABELLED, is_background
from seg_core.support.errors import SegError

IGNORE = "ignore"
_CITYSCAPES_NAME = {
    "tree": "vegetation",
    "sign": "traffic sign",
    "traffic_light": "traffic light",
    "pedestrian": "person",
    "bicyclist": "rider",
}
_OTHER_NAME = {**_CITYSCAPES_NAME, **{theirs: ours for ours, theirs in _CITYSCAPES_NAME.items()}}
# CamVid's labels are not consistent about these.
_NOT_IN_CAMVID = ("terrain", "motorcycle", "bicycle")


def equivalent_class(name: str, classes: ClassTree) -> str | None:
    """The name that this class has in `classes`, such as person for pedestrian. None if it is not there."""
    spellings = [name, _OTHER_NAME.get(name, name)]
    if is_background(name):
        spellings += filter(is_background, classes.names)
    return next((spelling for spelling in spellings if spelling in classes.names), None)


def _with_known_parents(classes: ClassTree) -> ClassTree:
    """Gives Cityscapes' classes, which state no parents, those of the same classes in our street set."""
    if set(classes.names) != set(CITYSCAPES.names):
        return classes
    twins = {name: twin for name in STREET.names if (twin := equivalent_class(name, classes))}
    parents = {twins[child]: twins[parent] for child, parent in STREET.parents.items() if child in twins}
    return ClassTree(classes.names, parents)


def nearest_equivalent(name: str, source: ClassTree, target: ClassTree) -> str | None:
    """The target's name for a class of the source, or else for the nearest ancestor that the target has."""
    twins = (equivalent_class(ancestor, target) for ancestor in _with_known_parents(source).lineage(name))
    return next(filter(None, twins), None)


class ClassMapping(NamedTuple):
    """For each of the data's classes, `members` has the model's ids that count as it. The first represents them."""

    model: ClassTree
    members: tuple[tuple[int, ...], ...]

    @property
    def lookup(self) -> np.ndarray:
        """From the data's ids to the model's."""
        table = np.full(256, UNLABELLED, np.uint8)
        table[: len(self.members)] = [ids[0] if ids else UNLABELLED for ids in self.members]
        return table

    @property
    def scored_as(self) -> np.ndarray:
        """From the model's ids to those of `lookup`; 255 for a class that the data does not know."""
        table = np.full(256, UNLABELLED, np.uint8)
        known = [ids for ids in self.members if ids]
        for ids in known:
            table[list(ids)] = ids[0]
        for ids in known:
            table[ids[0]] = ids[0]
        return table


def _default_renames(data: ClassTree, model: ClassTree) -> dict[str, str]:
    if set(data.names) != set(CITYSCAPES.names) or not set(model.names) >= set(CAMVID.names):
        return {}
    return {name: IGNORE for name in ("train", *_NOT_IN_CAMVID) if name not in model.names}


def _model_classes_for(name: str, renamed: str | None, data: ClassTree, model: ClassTree) -> list[str]:
    """The model's classes that one of the data's maps to, without their children."""
    if renamed is None and (twin := nearest_equivalent(name, data, model)):
        return [twin]
    renamed = renamed or name
    if renamed in model.names:
        return [renamed]
    parts = [] if renamed == IGNORE else [part.strip() for part in renamed.split("+")]
    for part in parts:
        if part not in model.names:
            raise SegError(
                f"the data's class '{part}' is not one of the model's ({', '.join(model.names)}); "
                f"map it to one of them or to 'ignore' (--map '{name}' ignore, or a recipe's map)"
            )
    return parts


def map_classes(data: ClassTree, model: ClassTree, renames: Mapping[str, str]) -> ClassMapping:
    """A class of the data covers the same class of the model, and each child of it that the data does not label itself.

    `renames` maps the data's names to the model's, to several joined by '+', or to 'ignore'.
    """
    for name in renames:
        if name not in data.names:
            listed = ", ".join(data.names)
            raise SegError(f"the class map names '{name}', which is not one of the data's classes: {listed}")
    renames = {**_default_renames(data, model), **renames}
    targets = {name: _model_classes_for(name, renames.get(name), data, model) for name in data.names}
    in_data = {own for names in targets.values() for own in names}
    # A class that is ignored in the data must not count as its parent either.
    in_data.update(filter(None, (equivalent_class(name, model) for name in data.names if not targets[name])))
    tree = _with_known_parents(model)
    # For each of the model's classes, itself or its nearest ancestor that the data labels.
    owners = [next((name for name in tree.lineage(own) if name in in_data), None) for own in model.names]
    members = []
    for names in targets.values():
        children = [index for index, owner in enumerate(owners) if owner in names]
        members.append(tuple(dict.fromkeys([*map(model.names.index, names), *children])))
    return ClassMapping(model, tuple(members))
