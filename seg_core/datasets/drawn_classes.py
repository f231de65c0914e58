"""The classes of a data set of shapes, and what becomes of the pixels that no shape covers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seg_core.datasets.contents import CLASS_FILE, Drawings
from seg_core.datasets.pairing import NothingLabelledError
from seg_core.datasets.shapes import Label, Painter
from seg_core.model.class_file import label_set_of
from seg_core.model.label_sets import BACKGROUND, UNLABELLED, LabelSet, cover_a_street, is_background
from seg_core.support.errors import SegError

# These mean the background only where nobody has drawn them.
CATCH_ALL_NAMES = ("other", "others", "none", "void", "unlabeled", "unlabelled")


def check_for_outlines(root: Path, drawings: Drawings) -> None:
    if all(shape.label is None for drawing in drawings.of_image.values() for shape in drawing.shapes):
        raise NothingLabelledError(
            f"{root} holds boxes or nothing, and no outline; export it for segmentation, not detection"
        )


def _names_of_labels(drawings: Drawings, numbered: Sequence[str]) -> dict[Label, str]:
    names: dict[Label, str] = {}
    for image, drawing in drawings.of_image.items():
        for label, _ in drawing.shapes:
            if isinstance(label, int) and label >= len(numbered):
                raise SegError(
                    f"{image} has a shape of class {label}, but {len(numbered)} classes are named; "
                    f"name them all in data.yaml or {CLASS_FILE}"
                )
            if label is not None:
                names[label] = numbered[label] if isinstance(label, int) else label
    return names


def painter_for(root: Path, drawings: Drawings, given: LabelSet | None) -> tuple[LabelSet, Painter]:
    check_for_outlines(root, drawings)
    names = list(given.names if given else drawings.names)
    name_of = _names_of_labels(drawings, drawings.names or names)
    drawn = set(name_of.values())
    if unlisted := sorted(drawn.difference(names)):
        raise SegError(f"{root} has shapes of {unlisted[0]!r}, which is not among {', '.join(names)}; add it to them")

    backgrounds = [name for name in names if is_background(name)]
    backgrounds += [name for name in names if name.lower() in CATCH_ALL_NAMES and name not in drawn]
    if not backgrounds and not cover_a_street(names):
        backgrounds = [BACKGROUND]
        names.insert(len(names) if drawings.background_last else 0, BACKGROUND)
    uncovered = names.index(backgrounds[0]) if backgrounds else UNLABELLED
    painter = Painter(drawings.of_image, {label: names.index(name) for label, name in name_of.items()}, uncovered)

    label_set = label_set_of(names, root)
    given_colors = dict(zip(given.names, given.colors, strict=True)) if given else {}
    colors = tuple(given_colors.get(name, color) for name, color in zip(names, label_set.colors, strict=True))
    return replace(label_set, colors=colors, parents=given.parents if given else {}), painter
