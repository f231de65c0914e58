"""The JSON on the topic labels/classes: the last few sets of classes, each with the stamp from which it holds."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from seg_core.model.class_tree import ClassTree
from seg_core.model.label_sets import UNLABELLED, Color, distinct_color
from seg_core.model.published import PublishedClasses
from seg_core.support.errors import SegError, first_line


class ClassesSince(NamedTuple):
    """The classes of the masks from one stamp on."""

    from_ns: int
    classes: PublishedClasses


def classes_of(names: Mapping[int, str], parents: Mapping[str, str], colors: Mapping[int, Color]) -> PublishedClasses:
    """An id without a colour gets an arbitrary one."""
    palette = np.zeros((256, 3), np.uint8)
    palette[:UNLABELLED] = [colors.get(index) or distinct_color(index) for index in range(UNLABELLED)]
    tree = ClassTree(tuple(names.values()), parents)
    return PublishedClasses(tree, tuple(names), palette, np.arange(256, dtype=np.uint8))


def _class_entries(classes: PublishedClasses) -> list[dict[str, object]]:
    return [
        {"id": index, "name": name, "parent": classes.tree.parents.get(name), "color": classes.palette[index].tolist()}
        for index, name in zip(classes.ids, classes.tree.names, strict=True)
    ]


def write_history(history: Sequence[ClassesSince]) -> str:
    return json.dumps([{"from_ns": entry.from_ns, "classes": _class_entries(entry.classes)} for entry in history])


def _read_classes(entries: Sequence[dict]) -> PublishedClasses:
    names = {int(entry["id"]): str(entry["name"]) for entry in entries}
    if not all(0 <= index < UNLABELLED for index in names):
        raise ValueError("ids are 0 to 254")
    if len(names) < len(entries):
        raise ValueError("two classes have the same id")
    parents = {str(entry["name"]): str(entry["parent"]) for entry in entries if entry.get("parent")}
    colors = {int(entry["id"]): entry["color"] for entry in entries if "color" in entry}
    return classes_of(names, parents, colors)


def read_history(text: str) -> list[ClassesSince]:
    try:
        return [ClassesSince(int(entry["from_ns"]), _read_classes(entry["classes"])) for entry in json.loads(text)]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise SegError(f"it is not a JSON list of from_ns and classes ({first_line(error)})") from None
