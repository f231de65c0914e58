"""Telling which of a graph's tensors are masks of the image."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seg_core.media.sizes import Size
from seg_core.support.errors import SegError

COARSEST_STRIDE = 32
# A detector's table of objects may by chance be as long as a coarse grid has cells.
COARSEST_FLAT_STRIDE = 16
BOX_NUMBERS = 4
QUERY_CLASSES = "class_queries_logits"
QUERY_MASKS = "masks_queries_logits"


class MaskLayout(NamedTuple):
    channels: int
    channels_last: bool
    # Where all pixels lie along one axis, row after row: the size that they make.
    flattened: Size | None = None


class Chosen(NamedTuple):
    """With `query_classes`, the channels of `masks` are queries, and that output scores the classes of each."""

    masks: str
    query_classes: str | None = None


def _covers(rows: int, columns: int, image: Size) -> bool:
    """Whether the grid is the image's, scaled alike in both directions and then rounded."""
    down, across = rows / image.height, columns / image.width
    rounding = 1 / image.height + 1 / image.width
    is_fine_enough = min(rows, columns) > 1 and min(down, across) + rounding >= 1 / COARSEST_STRIDE
    return is_fine_enough and abs(down - across) <= rounding


def _grid_of(pixels: int, image: Size) -> Size | None:
    if pixels * COARSEST_FLAT_STRIDE**2 < image.pixels:
        return None
    about = round(math.sqrt(pixels * image.height / image.width))
    fitting = (rows for rows in (about, about - 1, about + 1) if rows > 0 and pixels % rows == 0)
    return next((Size(pixels // rows, rows) for rows in fitting if _covers(rows, pixels // rows, image)), None)


def _shape_without_batch(value: np.ndarray, rank: int) -> tuple[int, ...] | None:
    """With just `rank` axes, by adding or dropping leading ones."""
    shape = (1,) * rank + value.shape
    return shape[-rank:] if value.ndim and math.prod(shape[:-rank]) == 1 else None


def _flat_layouts(value: np.ndarray, image: Size, classes: int) -> list[MaskLayout]:
    shape = _shape_without_batch(value, 2)
    if shape is None:
        return []
    layouts = [
        MaskLayout(shape[1], True, _grid_of(shape[0], image)),
        MaskLayout(shape[0], False, _grid_of(shape[1], image)),
    ]
    # At the image's own size it is a mask even for other classes than are listed, which is reported later.
    return [each for each in layouts if each.flattened == image or (each.flattened and each.channels in (1, classes))]


def mask_layout(value: np.ndarray, image: Size, classes: int, may_stretch: bool = False) -> MaskLayout | None:
    """None for what is no mask of one image. `may_stretch` admits scores of the classes in another aspect ratio."""
    shape = _shape_without_batch(value, 3)
    if shape is None:
        return None
    first, middle, last = shape
    grids = {MaskLayout(first, False): (middle, last), MaskLayout(last, True): (first, middle)}
    layouts = [layout for layout, grid in grids.items() if _covers(*grid, image)] or _flat_layouts(
        value, image, classes
    )
    if may_stretch and not layouts:
        least = max(min(image) / COARSEST_STRIDE, 2)
        layouts = [layout for layout, grid in grids.items() if layout.channels == classes and min(grid) >= least]
    return max(layouts, key=lambda layout: layout.channels in (1, classes), default=None)


def holds_whole_numbers(value: np.ndarray) -> bool:
    return value.dtype.kind != "f" or bool((value == value.round()).all())


def _shape(value: np.ndarray) -> str:
    return "x".join(map(str, value.shape))


def _could_be_labels(value: np.ndarray, layout: MaskLayout, classes: int) -> bool:
    return (classes == 2 or holds_whole_numbers(value)) if layout.channels == 1 else layout.channels == classes


def _query_tables(outputs: Mapping[str, np.ndarray], queries: int, is_asked: bool) -> dict[str, int]:
    """The widths of the outputs that may score each query's classes."""
    per_query = {name: value for name, value in outputs.items() if value.shape[:2] == (1, queries) and value.ndim <= 3}
    widths = {name: value.shape[2] for name, value in per_query.items() if value.ndim == 3}
    if QUERY_CLASSES in widths:
        return {QUERY_CLASSES: widths[QUERY_CLASSES]}
    # Queries with boxes find objects, and may leave the rest of the image to chance.
    has_boxes = len(per_query) > 1 and BOX_NUMBERS in widths.values()
    return {} if has_boxes and not is_asked else widths


def _query_choices(
    path: Path, outputs: Mapping[str, np.ndarray], masks: Mapping[str, MaskLayout], classes: int, is_asked: bool
) -> list[Chosen]:
    """A query's last score is that of 'no object'."""
    choices = []
    for name, layout in masks.items():
        others = {other: value for other, value in outputs.items() if other != name}
        widths = _query_tables(others, layout.channels, is_asked) if layout.channels > 1 else {}
        choices += [Chosen(name, table) for table, width in widths.items() if width == classes + 1]
        if not choices and len(widths) == 1 and layout.channels != classes and widths.keys().isdisjoint(masks):
            ((table, width),) = widths.items()
            raise SegError(
                f"{path} scores {width - 1} classes and 'no object' for each query in {table}, but {classes} are listed"
            )
    return choices


def _lists_objects(table: np.ndarray, prototypes: int, classes: int) -> bool:
    """Boxes alone, or with a weight for each prototype and with the classes' scores or the best of them."""
    widths = {BOX_NUMBERS + prototypes + scores for scores in (2, classes, classes + 1)}
    return table.ndim in (2, 3) and (table.shape[-1] == BOX_NUMBERS or not widths.isdisjoint(table.shape))


def choose_output(
    path: Path, outputs: Mapping[str, np.ndarray], wanted: str | None, image: Size, classes: int
) -> Chosen:
    listing = ", ".join(f"{name} ({_shape(value)})" for name, value in outputs.items())
    if wanted is not None and wanted not in outputs:
        raise SegError(f"{path} has no output '{wanted}'; choose from {listing}")
    offered = [wanted] if wanted else [QUERY_MASKS] if QUERY_MASKS in outputs else list(outputs)
    masks = {name: layout for name in offered if (layout := mask_layout(outputs[name], image, classes))}
    masks = masks or {name: layout for name in offered if (layout := mask_layout(outputs[name], image, classes, True))}
    others = {name: value for name, value in outputs.items() if name not in masks}

    query_choices = _query_choices(path, outputs, masks, classes, bool(wanted))
    labels = [name for name, layout in masks.items() if _could_be_labels(outputs[name], layout, classes)]
    # Beside a table of objects, what looks like a mask is only their outlines, or prototypes of them.
    tables = [
        name
        for name, value in others.items()
        if (value.ndim == 3 and not labels)
        or any(_lists_objects(value, each.channels, classes) for each in masks.values())
    ]
    if not masks or (tables and not wanted and not query_choices):
        name = (tables or offered)[0] if masks else offered[0]
        way_out = ", or name its mask with --output" if masks else ""
        raise SegError(
            f"{path} gives {name} ({_shape(outputs[name])}), which is no mask of a {image} image in {classes} classes "
            f"but perhaps a detector's boxes; import a semantic segmentation model{way_out}"
        )
    choices = query_choices or [Chosen(name) for name in labels or masks]
    if len(choices) > 1:
        raise SegError(f"{path} has several outputs: {listing}; name the one that holds the mask with --output")
    return choices[0]
