"""The classes in a map. It numbers them by name, as its cameras may number them differently, and models may change."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seg_core.geometry.class_roles import FLAT, MOVING, OWN_VEHICLE, UPRIGHT, ids_if_there, ids_named
from seg_core.geometry.free_space import FREE, OCCUPIED, UNKNOWN
from seg_core.model.label_sets import UNLABELLED
from seg_core.model.published import PublishedClasses
from seg_core.support.errors import SegError

# What an id that has no name is shown as.
NAMELESS = 0
NAMELESS_COLOR = (128, 128, 128)
# In a sighting, ground that is behind something upright.
HIDDEN = 254


class Lookup(NamedTuple):
    """From a mask's ids to the map's. `flat` has HIDDEN for the classes that do not lie on the ground."""

    any: np.ndarray
    flat: np.ndarray


def parse_costs(entries: Sequence[str]) -> dict[str, int]:
    costs: dict[str, int] = {}
    for entry in entries:
        name, _, cost = (part.strip() for part in entry.rpartition("="))
        if not (name and cost.isdecimal() and int(cost) <= OCCUPIED):
            raise SegError(f"class_costs has {entry!r}; write CLASS=COST with a whole cost of 0 to 100, as sidewalk=60")
        if costs.setdefault(name, int(cost)) != int(cost):
            raise SegError(f"class_costs gives '{name}' two costs")
    return costs


def _costs_of(classes: PublishedClasses, free_classes: Sequence[str], class_costs: Sequence[str]) -> np.ndarray:
    given = [(ids_named(classes, [name], "free_classes"), FREE) for name in free_classes]
    given += [(ids_named(classes, [name], "class_costs"), cost) for name, cost in parse_costs(class_costs).items()]
    costs = np.full(256, OCCUPIED, np.uint8)
    # A child's own cost wins over its parent's.
    for ids, cost in sorted(given, key=lambda entry: -len(entry[0])):
        costs[ids] = cost
    return costs


class Legend:
    """Each table has an entry for each of the map's 256 ids, of which 255 is unknown ground."""

    def __init__(self) -> None:
        self.costs = np.full(256, OCCUPIED, np.uint8)
        self.costs[UNLABELLED] = UNKNOWN
        self.colors = np.zeros((256, 3), np.uint8)
        self.colors[NAMELESS] = NAMELESS_COLOR
        self.is_moving = np.zeros(256, bool)
        self.is_flat = np.zeros(256, bool)
        self._ids = {"": NAMELESS}

    def add(self, classes: PublishedClasses, free_classes: Sequence[str], class_costs: Sequence[str]) -> Lookup:
        costs = _costs_of(classes, free_classes, class_costs)
        # A class that we do not know lies on the ground if the user would drive on it.
        is_flat = costs < OCCUPIED
        is_flat[ids_if_there(classes, UPRIGHT)] = False
        is_flat[ids_if_there(classes, FLAT) + classes.ids_of(free_classes)] = True
        is_moving = np.isin(np.arange(256), ids_if_there(classes, MOVING))

        theirs = list(classes.ids)
        ours = [self._ids.setdefault(name, len(self._ids)) for name in classes.tree.names]
        if max(ours, default=0) >= HIDDEN:
            raise SegError(f"a map holds at most {HIDDEN - 1} classes")
        self.costs[ours] = costs[theirs]
        self.colors[ours] = classes.palette[theirs]
        self.is_moving[ours] = is_moving[theirs]
        self.is_flat[ours] = is_flat[theirs]

        lookup = np.full(256, NAMELESS, np.uint8)
        lookup[theirs] = ours
        lookup[[UNLABELLED, *ids_if_there(classes, OWN_VEHICLE)]] = UNLABELLED
        return Lookup(lookup, np.where(self.is_flat[lookup] | (lookup == UNLABELLED), lookup, np.uint8(HIDDEN)))
