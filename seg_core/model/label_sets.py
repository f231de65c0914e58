"""Classes, and the ids and colours that stand for them in a data set's masks."""

from __future__ import annotations

import colorsys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from seg_core.model.class_tree import ClassTree

UNLABELLED = 255
BACKGROUND = "background"

Color = tuple[int, int, int]


@dataclass(frozen=True)
class LabelSet:
    names: tuple[str, ...]
    colors: tuple[Color, ...]
    class_of_id: Mapping[int, int] = field(default_factory=dict)
    class_of_color: Mapping[Color, int] = field(default_factory=dict)
    ignore_other_colors: bool = False
    # Whether the meaning of 255 was given explicitly. If not, it may be the white of a black-and-white mask.
    is_255_explicit: bool = False
    parents: Mapping[str, str] = field(default_factory=dict)

    @property
    def tree(self) -> ClassTree:
        return ClassTree(self.names, self.parents)


def is_background(name: str) -> bool:
    return name.strip("_").lower() in (BACKGROUND, "bg")


def ids_in_order(count: int) -> dict[int, int]:
    return {**{index: index for index in range(count)}, UNLABELLED: UNLABELLED}


def _indices(colors: Sequence[Color]) -> dict[Color, int]:
    return {color: index for index, color in enumerate(colors)}


def distinct_color(index: int) -> Color:
    red, green, blue = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.85 - 0.25 * (index % 2), 0.95 - 0.2 * (index % 3))
    return round(red * 255), round(green * 255), round(blue * 255)


_CITYSCAPES: dict[str, tuple[int, Color]] = {
    "road": (7, (128, 64, 128)),
    "sidewalk": (8, (244, 35, 232)),
    "building": (11, (70, 70, 70)),
    "wall": (12, (102, 102, 156)),
    "fence": (13, (190, 153, 153)),
    "pole": (17, (153, 153, 153)),
    "traffic light": (19, (250, 170, 30)),
    "traffic sign": (20, (220, 220, 0)),
    "vegetation": (21, (107, 142, 35)),
    "terrain": (22, (152, 251, 152)),
    "sky": (23, (70, 130, 180)),
    "person": (24, (220, 20, 60)),
    "rider": (25, (255, 0, 0)),
    "car": (26, (0, 0, 142)),
    "truck": (27, (0, 0, 70)),
    "bus": (28, (0, 60, 100)),
    "train": (31, (0, 80, 100)),
    "motorcycle": (32, (0, 0, 230)),
    "bicycle": (33, (119, 11, 32)),
}
_CITYSCAPES_UNSCORED_COLORS = (
    (0, 0, 0), (111, 74, 0), (81, 0, 81), (250, 170, 160), (230, 150, 140),
    (180, 165, 180), (150, 100, 100), (150, 120, 90), (0, 0, 90), (0, 0, 110),
)  # fmt: skip
CITYSCAPES_LABEL_IDS = tuple(label_id for label_id, _ in _CITYSCAPES.values())
_CITYSCAPES_COLORS = tuple(color for _, color in _CITYSCAPES.values())
CITYSCAPES = LabelSet(
    tuple(_CITYSCAPES),
    _CITYSCAPES_COLORS,
    {**dict.fromkeys([*range(34), UNLABELLED], UNLABELLED), **{v: i for i, v in enumerate(CITYSCAPES_LABEL_IDS)}},
    {**dict.fromkeys(_CITYSCAPES_UNSCORED_COLORS, UNLABELLED), **_indices(_CITYSCAPES_COLORS)},
)

# With CITYSCAPES the numbering is detected from the masks. These two fix it.
CITYSCAPES_BY_LABEL_ID = replace(CITYSCAPES, is_255_explicit=True)
CITYSCAPES_BY_TRAIN_ID = replace(CITYSCAPES_BY_LABEL_ID, class_of_id={**ids_in_order(19), 19: UNLABELLED})

# From 0.9.14 on, CARLA's tags 1 to 19 are Cityscapes' classes in order.
_CARLA_ROAD_LINE = 24
_CARLA_TAGS = {**dict.fromkeys(range(30), UNLABELLED), **{index + 1: index for index in range(19)}, _CARLA_ROAD_LINE: 0}
CARLA = LabelSet(CITYSCAPES.names, CITYSCAPES.colors, _CARLA_TAGS)

# Per class: its Cityscapes counterpart, whose colour it is shown in, and its own colour in CamVid's colour masks.
_CAMVID: dict[str, tuple[str, Color]] = {
    "sky": ("sky", (128, 128, 128)),
    "building": ("building", (128, 0, 0)),
    "pole": ("pole", (192, 192, 128)),
    "road": ("road", (128, 64, 128)),
    "sidewalk": ("sidewalk", (0, 0, 192)),
    "tree": ("vegetation", (128, 128, 0)),
    "sign": ("traffic sign", (192, 128, 128)),
    "fence": ("fence", (64, 64, 128)),
    "car": ("car", (64, 0, 128)),
    "pedestrian": ("person", (64, 64, 0)),
    "bicyclist": ("rider", (0, 128, 192)),
}
CAMVID = LabelSet(
    tuple(_CAMVID),
    tuple(_CITYSCAPES[counterpart][1] for counterpart, _ in _CAMVID.values()),
    {**ids_in_order(11), 11: UNLABELLED},
)
CAMVID_COLOR = LabelSet(
    CAMVID.names, CAMVID.colors, {}, _indices([color for _, color in _CAMVID.values()]), ignore_other_colors=True
)
_EDPNET_CAMVID = {
    **{name: color for name, (_, color) in _CAMVID.items() if name not in ("pole", "sign")},
    **{"truck or bus": (192, 128, 192), "other vegetation": (192, 192, 0), "wall": (64, 192, 0)},
}
_EDPNET_CAMVID_COLORS = tuple(_EDPNET_CAMVID.values())
CAMVID_COLOR_12 = LabelSet(
    tuple(_EDPNET_CAMVID), _EDPNET_CAMVID_COLORS, {}, _indices(_EDPNET_CAMVID_COLORS), ignore_other_colors=True
)

# CamVid's classes in their order, and ten more. Per class: its colour and its parent.
_STREET: dict[str, tuple[Color, str | None]] = {
    **{name: (color, None) for name, color in zip(CAMVID.names, CAMVID.colors, strict=True)},
    "fence": ((215, 165, 120), None),
    "bicyclist": ((255, 130, 0), None),
    "road_marking": ((255, 255, 255), "road"),
    "traffic_light": ((0, 215, 0), "sign"),
    "terrain": ((152, 251, 152), "tree"),
    "wall": ((130, 80, 35), "building"),
    "truck": ((0, 130, 120), "car"),
    "bus": ((70, 110, 255), "car"),
    "bicycle": ((119, 11, 32), "bicyclist"),
    "motorcycle": ((215, 175, 255), "bicyclist"),
    "ego_vehicle": ((0, 70, 25), None),
    "obstacle": ((0, 255, 255), None),
}
_STREET_COLORS = tuple(color for color, _ in _STREET.values())
STREET = LabelSet(
    tuple(_STREET),
    _STREET_COLORS,
    ids_in_order(len(_STREET)),
    {(0, 0, 0): UNLABELLED, **_indices(_STREET_COLORS)},
    parents={name: parent for name, (_, parent) in _STREET.items() if parent},
)

# All 32 colours of CamVid's original masks, in the street's classes where they have one.
_CAMVID_32: dict[str, list[Color]] = {
    **{name: [color] for name, (_, color) in _CAMVID.items()},
    "building": [(128, 0, 0), (192, 0, 128), (0, 128, 64), (64, 0, 64)],
    "road": [(128, 64, 128), (128, 128, 192)],
    "sidewalk": [(0, 0, 192), (64, 192, 128)],
    "tree": [(128, 128, 0), (192, 192, 0)],
    "sign": [(192, 128, 128), (128, 128, 64)],
    "car": [(64, 0, 128), (64, 128, 192)],
    "pedestrian": [(64, 64, 0), (192, 128, 64)],
    "road_marking": [(128, 0, 192), (192, 0, 64)],
    "traffic_light": [(0, 64, 64)],
    "wall": [(64, 192, 0)],
    "truck+bus": [(192, 128, 192)],
    "motorcycle": [(192, 0, 192)],
    "obstacle": [(0, 0, 64), (64, 128, 64), (64, 0, 192)],
}
CAMVID_32 = LabelSet(
    tuple(_CAMVID_32),
    tuple(colors[0] for colors in _CAMVID_32.values()),
    class_of_color={color: index for index, colors in enumerate(_CAMVID_32.values()) for color in colors},
    ignore_other_colors=True,
)

_VOC_NAMES = (
    "background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
)  # fmt: skip


def _voc_color(index: int) -> Color:
    """VOC deals out the index's bits to red, green and blue in turn, from their highest bit down."""
    red, green, blue = (
        sum((index >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3)) for channel in range(3)
    )
    return red, green, blue


_VOC_COLORS = tuple(_voc_color(index) for index in range(len(_VOC_NAMES)))
VOC = LabelSet(_VOC_NAMES, _VOC_COLORS, ids_in_order(21), {**_indices(_VOC_COLORS), _voc_color(255): UNLABELLED})

_ETRIMS_COLORS = (
    (128, 0, 0), (128, 0, 128), (128, 128, 0), (128, 128, 128), (128, 64, 0), (0, 128, 128), (0, 128, 0), (0, 0, 128),
)  # fmt: skip
ETRIMS = LabelSet(
    ("building", "car", "door", "pavement", "road", "sky", "vegetation", "window"),
    _ETRIMS_COLORS,
    {0: UNLABELLED, **{index + 1: index for index in range(8)}},
    {(0, 0, 0): UNLABELLED, **_indices(_ETRIMS_COLORS)},
)

LABEL_SETS = {
    "street": STREET,
    "camvid": CAMVID,
    "camvid-32": CAMVID_32,
    "cityscapes": CITYSCAPES,
    "cityscapes-label-ids": CITYSCAPES_BY_LABEL_ID,
    "cityscapes-train-ids": CITYSCAPES_BY_TRAIN_ID,
    "carla-0.9.14": CARLA,
    "voc": VOC,
    "etrims": ETRIMS,
}


def covers_whole_street(names: Sequence[str]) -> bool:
    """Whether they include all of CamVid's or Cityscapes' classes, and so need no background."""
    return any(set(names) >= set(street.names) for street in (CAMVID, CITYSCAPES))
