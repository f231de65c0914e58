"""What the well-known classes are to a planner. Each name takes its children too, and those of Cityscapes are here."""

from __future__ import annotations

from collections.abc import Iterable

from seg_core.model.label_sets import CITYSCAPES, STREET
from seg_core.model.published import PublishedClasses
from seg_core.support.errors import SegError

PEOPLE = ("pedestrian", "person", "bicyclist", "rider", "bicycle", "motorcycle")
VEHICLES = ("car", "truck", "bus", "train")
OBSTACLES = ("obstacle",)
MOVING = PEOPLE + VEHICLES
FLAT = ("road", "road_marking", "sidewalk", "terrain")
UPRIGHT = tuple(name for name in (*STREET.names, *CITYSCAPES.names) if name not in FLAT)
OWN_VEHICLE = ("ego_vehicle",)


def ids_if_there(classes: PublishedClasses, names: Iterable[str]) -> list[int]:
    return classes.ids_of(name for name in names if name in classes.tree.names)


def ids_named(classes: PublishedClasses, names: Iterable[str], setting: str) -> list[int]:
    """For names that a user gave."""
    wanted = list(names)
    if wanted and not classes.ids:
        raise SegError(
            f"{setting} needs the masks' class names, which neither their publisher nor label_info tells; "
            "set the parameter model"
        )
    for name in wanted:
        if name not in classes.tree.names:
            raise SegError(f"{setting} names '{name}', which is not one of {', '.join(classes.tree.names)}")
    return classes.ids_of(wanted)
