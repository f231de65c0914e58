"""The masks that a result offers: one for each class with its children, and one for each group, such as drivable."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import Model
from seg_core.model.label_sets import UNLABELLED
from seg_core.model.published import PublishedClasses, published_classes
from seg_core.runtime.camera_settings import CameraSettings
from seg_core.support.errors import SegError


def _mask_table(ids: Iterable[int]) -> np.ndarray:
    table = np.zeros(256, np.uint8)
    table[list(ids)] = 255
    return table


def _class_tables(own: ClassTree, published: PublishedClasses) -> dict[str, np.ndarray]:
    """Mask values by published id: for the published classes, and for those of the model that can be told by id."""
    tables = {name: _mask_table(published.ids_of([name])) for name in published.tree.names}
    for name in (name for name in own.names if name not in tables):
        members = own.ids([name])
        ids = set(published.lookup[members])
        others = np.delete(published.lookup[: len(own.names)], members)
        if ids.isdisjoint([UNLABELLED, *others]):
            tables[name] = _mask_table(ids)
    return tables


def _group_tables(groups: str | Iterable[str], classes: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """From entries such as people=pedestrian+bicyclist."""
    tables = {}
    for entry in [groups] if isinstance(groups, str) else groups:
        name, equals, listed = (part.strip() for part in entry.partition("="))
        # The name becomes part of a topic and of a path.
        if not equals or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name):
            raise SegError(f"group {entry!r} is not NAME=CLASS+CLASS, with a name of letters, digits and underscores")
        if name in tables:
            raise SegError(f"two groups are named {name}")
        members = [member.strip() for member in listed.split("+")]
        for member in members:
            if member not in classes:
                raise SegError(f"group {name}: '{member}' is not one of the model's classes, {', '.join(classes)}")
        tables[name] = np.maximum.reduce([classes[member] for member in members])
    return tables


class CameraClasses(NamedTuple):
    published: PublishedClasses
    group_names: list[str]
    mask_tables: dict[str, np.ndarray]


def camera_classes(model: Model, settings: CameraSettings) -> CameraClasses:
    published = published_classes(model, settings.label_set)
    classes = _class_tables(model.class_tree, published)
    groups = _group_tables(settings.groups, classes)
    return CameraClasses(published, list(groups), {**classes, **groups})
