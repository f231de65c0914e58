"""The map's classes. They get ids of their own, by name, since cameras and models may number them differently."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seg_core.geometry.class_roles import FLAT, MOVING, OWN_VEHICLE, UPRIGHT, ids_if_present, ids_named
from seg_core.geometry.free_space import FREE, OCCUPIED, UNKNOWN
from seg_core.model.label_sets import UNLABELLED
from seg_core.model.published import PublishedClasses
from seg_core.support.errors import SegError

# The map's id for a mask's id that has no name.
NAMELESS = 0
NAMELESS_COLOR = (128, 128, 128)
# In an observation, ground that is occluded by something upright.
HIDDEN = 254


class IdLookup(NamedTuple):
    """From a mask's ids to the map's. `flat_classes` gives HIDDEN for the upright ones."""

    all_classes: np.ndarray
    flat_classes: np.ndarray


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

    def add(self, classes: PublishedClasses, free_classes: Sequence[str], class_costs: Sequence[str]) -> IdLookup:
        """Adds or updates one camera's classes."""
        costs = _costs_of(classes, free_classes, class_costs)
        # A class that we do not know is taken to be flat if the user would drive on it.
        is_flat = costs < OCCUPIED
        is_flat[ids_if_present(classes, UPRIGHT)] = False
        is_flat[ids_if_present(classes, FLAT) + classes.ids_of(free_classes)] = True
        is_moving = np.isin(np.arange(256), ids_if_present(classes, MOVING))

        mask_ids = list(classes.ids)
        map_ids = [self._ids.setdefault(name, len(self._ids)) for name in classes.tree.names]
        if max(map_ids, default=0) >= HIDDEN:
            raise SegError(f"a map holds at most {HIDDEN - 1} classes")
        self.costs[map_ids] = costs[mask_ids]
        self.colors[map_ids] = classes.palette[mask_ids]
        self.is_moving[map_ids] = is_moving[mask_ids]
        self.is_flat[map_ids] = is_flat[mask_ids]

        lookup = np.full(256, NAMELESS, np.uint8)
        lookup[mask_ids] = map_ids
        lookup[[UNLABELLED, *ids_if_present(classes, OWN_VEHICLE)]] = UNLABELLED
        is_upright = ~self.is_flat[lookup] & (lookup != UNLABELLED)
        return IdLookup(lookup, np.where(is_upright, np.uint8(HIDDEN), lookup))
