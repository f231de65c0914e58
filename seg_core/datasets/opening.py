"""Decides a data set's layout, its classes and how its labels are read."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from seg_core.datasets.contents import CLASS_FILE, MaskLabels, ShapeLabels
from seg_core.datasets.formats.cvat import MODEL_LABELLED_MARK
from seg_core.datasets.layouts import LAYOUTS, open_layout, other_layouts
from seg_core.datasets.mask_readers import MaskReader
from seg_core.datasets.reader_choice import choose_reader
from seg_core.datasets.shape_classes import painter_for
from seg_core.datasets.shapes import Painter
from seg_core.datasets.splits import Splits, every_usable_frame
from seg_core.model.class_file import load_label_set
from seg_core.model.label_sets import UNLABELLED, LabelSet, ids_in_order
from seg_core.support.errors import SegError


class DatasetLabels(NamedTuple):
    """`description` tells the user how the labels are read."""

    splits: Splits
    label_set: LabelSet
    reader: MaskReader | Painter
    description: str


def _own_classes(root: Path) -> LabelSet | None:
    return load_label_set(root / CLASS_FILE) if (root / CLASS_FILE).is_file() else None


def _gives_only_names(label_set: LabelSet) -> bool:
    has_default_ids = label_set.class_of_id == ids_in_order(len(label_set.names))
    return has_default_ids and not label_set.class_of_color and not label_set.is_255_explicit


def _with_exported_values(own: LabelSet, exported: LabelSet) -> LabelSet:
    """The user's classes in the user's order, with the ids and colours that the export has for the same names."""
    own_index = {UNLABELLED: UNLABELLED} | {index: own.names.index(name) for index, name in enumerate(exported.names)}
    colors = dict(zip(own.names, own.colors, strict=True)) | dict(zip(exported.names, exported.colors, strict=True))
    return replace(
        own,
        colors=tuple(colors.values()),
        class_of_id={value: own_index[index] for value, index in exported.class_of_id.items()},
        class_of_color={color: own_index[index] for color, index in exported.class_of_color.items()},
        is_255_explicit=exported.is_255_explicit,
    )


def _label_sets_to_try(root: Path, masks: MaskLabels) -> list[LabelSet]:
    own = _own_classes(root)
    if own is None:
        return [label_set for label_set in (masks.exported_classes(), masks.default_classes) if label_set]
    if not _gives_only_names(own):
        return [own]
    exported = masks.exported_classes()
    if exported and set(exported.names) <= set(own.names):
        return [_with_exported_values(own, exported)]
    # A list of a public data set's names says nothing of its ids or colours.
    usual = masks.default_classes
    return [own, replace(usual, parents=own.parents)] if usual and usual.names == own.names else [own]


def _read_masks(root: Path, masks: MaskLabels, given: LabelSet | None) -> DatasetLabels:
    label_sets = [given] if given else _label_sets_to_try(root, masks)
    # The masks of all splits are used, so that train and val are never read differently.
    files = [mask for _, mask in every_usable_frame(masks.splits)]
    errors = []
    for label_set in label_sets:
        try:
            reader = choose_reader(root, files, label_set)
        except SegError as error:
            errors.append(error)
        else:
            return DatasetLabels(masks.splits, label_set, reader, f"masks read as {reader}")
    if errors:
        raise errors[0]
    raise SegError(f"{root} has no {CLASS_FILE}; add one, or name the classes (such as 'cityscapes')")


def _read_shapes(root: Path, shape_labels: ShapeLabels, given: LabelSet | None) -> DatasetLabels:
    label_set, painter = painter_for(root, shape_labels, given or _own_classes(root))
    uncovered = "unlabelled" if painter.uncovered_class == UNLABELLED else label_set.names[painter.uncovered_class]
    return DatasetLabels(shape_labels.splits, label_set, painter, f"pixels outside every shape are {uncovered}")


def open_labels(root: Path, layout: str, given: LabelSet | None) -> DatasetLabels:
    """`layout` may be 'auto'. The `given` classes replace those that the data set names."""
    if layout != "auto" and layout not in LAYOUTS:
        raise SegError(f"unknown layout '{layout}'; choose from {', '.join(LAYOUTS)}, drawn")
    name, contents = open_layout(root) if layout == "auto" else (layout, LAYOUTS[layout].open(root))
    try:
        if isinstance(contents, MaskLabels):
            labels = _read_masks(root, contents, given)
        else:
            labels = _read_shapes(root, contents, given)
    except SegError as error:
        if layout == "auto" and (others := other_layouts(root, name)):
            raise SegError(f"{error}; or, in place of layout {name}, give the layout {' or '.join(others)}") from None
        raise
    parts = [f"layout {name}", labels.description]
    if (root / MODEL_LABELLED_MARK).is_file():
        parts.insert(1, "model-labelled")
    if contents.left_out:
        parts.append(f"{contents.left_out} image(s) without labels left out of the data set")
    return labels._replace(description=", ".join(parts))
