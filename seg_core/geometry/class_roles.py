"""What our classes, and those of Cityscapes, mean to a planner. Each name includes its children."""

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


def ids_if_present(classes: PublishedClasses, names: Iterable[str]) -> list[int]:
    return classes.ids_of(name for name in names if name in classes.tree.names)


def ids_named(classes: PublishedClasses, names: Iterable[str], setting: str) -> list[int]:
    """For the names that a user gave in `setting`. Raises SegError for an unknown one."""
    wanted = list(names)
    if wanted and not classes.ids:
        raise SegError(
            f"{setting} needs the masks' class names, but neither their publisher nor label_info gives them; "
            "set the parameter model"
        )
    for name in wanted:
        if name not in classes.tree.names:
            raise SegError(f"{setting} names '{name}', which is not one of {', '.join(classes.tree.names)}")
    return classes.ids_of(wanted)
