"""The classes of a data set of shapes, and what becomes of the pixels that no shape covers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seg_core.datasets.contents import CLASS_FILE, ShapeLabels
from seg_core.datasets.pairing import NothingLabelledError
from seg_core.datasets.shapes import Painter, ShapeClass
from seg_core.model.class_file import label_set_of
from seg_core.model.label_sets import BACKGROUND, UNLABELLED, LabelSet, covers_whole_street, is_background
from seg_core.support.errors import SegError

# A class with one of these names is the background, unless a shape has it.
CATCH_ALL_NAMES = ("other", "others", "none", "void", "unlabeled", "unlabelled")


def require_outlines(root: Path, shape_labels: ShapeLabels) -> None:
    if all(shape.label is None for image_shapes in shape_labels.of_image.values() for shape in image_shapes.shapes):
        raise NothingLabelledError(
            f"{root} holds boxes or nothing, and no outline; export it for segmentation, not detection"
        )


def _names_of_labels(shape_labels: ShapeLabels, numbered: Sequence[str]) -> dict[ShapeClass, str]:
    names: dict[ShapeClass, str] = {}
    for image, image_shapes in shape_labels.of_image.items():
        for label, _ in image_shapes.shapes:
            if isinstance(label, int) and label >= len(numbered):
                raise SegError(
                    f"{image} has a shape of class {label}, but {len(numbered)} classes are named; "
                    f"name them all in data.yaml or {CLASS_FILE}"
                )
            if label is not None:
                names[label] = numbered[label] if isinstance(label, int) else label
    return names


def painter_for(root: Path, shape_labels: ShapeLabels, given: LabelSet | None) -> tuple[LabelSet, Painter]:
    """The classes, with a background added if they need one, and the painter of their masks."""
    require_outlines(root, shape_labels)
    names = list(given.names if given else shape_labels.names)
    name_of = _names_of_labels(shape_labels, shape_labels.names or names)
    drawn = set(name_of.values())
    if unlisted := sorted(drawn.difference(names)):
        raise SegError(f"{root} has shapes of {unlisted[0]!r}, which is not among {', '.join(names)}; add it to them")

    backgrounds = [name for name in names if is_background(name)]
    backgrounds += [name for name in names if name.lower() in CATCH_ALL_NAMES and name not in drawn]
    if not backgrounds and not covers_whole_street(names):
        backgrounds = [BACKGROUND]
        names.insert(len(names) if shape_labels.background_last else 0, BACKGROUND)
    uncovered = names.index(backgrounds[0]) if backgrounds else UNLABELLED
    painter = Painter(shape_labels.of_image, {label: names.index(name) for label, name in name_of.items()}, uncovered)

    label_set = label_set_of(names, root)
    given_colors = dict(zip(given.names, given.colors, strict=True)) if given else {}
    colors = tuple(given_colors.get(name, color) for name, color in zip(names, label_set.colors, strict=True))
    return replace(label_set, colors=colors, parents=given.parents if given else {}), painter
