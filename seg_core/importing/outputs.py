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
    # If the pixels are flattened into one axis: the size to reshape them to.
    flattened: Size | None = None


class MaskOutput(NamedTuple):
    """Output names. In a MaskFormer, `masks` has a channel a query, and `query_classes` their class scores."""

    masks: str
    query_classes: str | None = None


def _covers(rows: int, columns: int, image: Size) -> bool:
    """Whether a grid has the image's aspect ratio, up to rounding, at a stride that a segmentation network has."""
    down, across = rows / image.height, columns / image.width
    rounding = 1 / image.height + 1 / image.width
    is_fine_enough = min(rows, columns) > 1 and min(down, across) + rounding >= 1 / COARSEST_STRIDE
    return is_fine_enough and abs(down - across) <= rounding


def _grid_of(pixels: int, image: Size) -> Size | None:
    """The size with this many pixels and the image's aspect ratio, if there is one."""
    if pixels * COARSEST_FLAT_STRIDE**2 < image.pixels:
        return None
    about = round(math.sqrt(pixels * image.height / image.width))
    for rows in (about, about - 1, about + 1):
        if rows > 0 and pixels % rows == 0 and _covers(rows, pixels // rows, image):
            return Size(pixels // rows, rows)
    return None


def _shape_without_batch(value: np.ndarray, rank: int) -> tuple[int, ...] | None:
    """The shape with `rank` axes, by adding or dropping leading axes of length 1. None if that cannot be done."""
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
    # At the image's full size it is a mask even if its number of classes is wrong, which is reported later.
    return [each for each in layouts if each.flattened == image or (each.flattened and each.channels in (1, classes))]


def mask_layout(value: np.ndarray, image: Size, classes: int, may_stretch: bool = False) -> MaskLayout | None:
    """None if it is not a mask of one image. `may_stretch` also accepts class scores in another aspect ratio."""
    shape = _shape_without_batch(value, 3)
    if shape is None:
        return None
    first, middle, last = shape
    grids = {MaskLayout(first, False): (middle, last), MaskLayout(last, True): (first, middle)}
    layouts = [layout for layout, grid in grids.items() if _covers(*grid, image)]
    if not layouts:
        layouts = _flat_layouts(value, image, classes)
    if may_stretch and not layouts:
        least = max(min(image) / COARSEST_STRIDE, 2)
        layouts = [layout for layout, grid in grids.items() if layout.channels == classes and min(grid) >= least]
    return max(layouts, key=lambda layout: layout.channels in (1, classes), default=None)


def holds_whole_numbers(value: np.ndarray) -> bool:
    return value.dtype.kind != "f" or bool((value == value.round()).all())


def _shape(value: np.ndarray) -> str:
    return "x".join(map(str, value.shape))


def _could_be_labels(value: np.ndarray, layout: MaskLayout, classes: int) -> bool:
    if layout.channels == 1:
        return classes == 2 or holds_whole_numbers(value)
    return layout.channels == classes


def _query_tables(outputs: Mapping[str, np.ndarray], queries: int, is_named: bool) -> dict[str, int]:
    """The outputs that may hold the queries' class scores, each with its number of scores for a query."""
    per_query = {name: value for name, value in outputs.items() if value.shape[:2] == (1, queries) and value.ndim <= 3}
    widths = {name: value.shape[2] for name, value in per_query.items() if value.ndim == 3}
    if QUERY_CLASSES in widths:
        return {QUERY_CLASSES: widths[QUERY_CLASSES]}
    # Queries with boxes are a detector's, whose masks need not cover the image.
    has_boxes = len(per_query) > 1 and BOX_NUMBERS in widths.values()
    return {} if has_boxes and not is_named else widths


def _query_choices(
    path: Path, outputs: Mapping[str, np.ndarray], masks: Mapping[str, MaskLayout], classes: int, is_named: bool
) -> list[MaskOutput]:
    """The pairs of query masks and class scores. A query's last score is that of 'no object'."""
    choices = []
    for name, layout in masks.items():
        others = {other: value for other, value in outputs.items() if other != name}
        widths = _query_tables(others, layout.channels, is_named) if layout.channels > 1 else {}
        choices += [MaskOutput(name, table) for table, width in widths.items() if width == classes + 1]
        if not choices and len(widths) == 1 and layout.channels != classes and widths.keys().isdisjoint(masks):
            ((table, width),) = widths.items()
            raise SegError(
                f"{path} scores {width - 1} classes and 'no object' for each query in {table}, but {classes} are listed"
            )
    return choices


def _is_detections(table: np.ndarray, prototypes: int, classes: int) -> bool:
    """Whether it is shaped like a detector's output: boxes alone, or with class scores and mask coefficients."""
    widths = {BOX_NUMBERS + prototypes + scores for scores in (2, classes, classes + 1)}
    return table.ndim in (2, 3) and (table.shape[-1] == BOX_NUMBERS or not widths.isdisjoint(table.shape))


def choose_output(
    path: Path, outputs: Mapping[str, np.ndarray], wanted: str | None, image: Size, classes: int
) -> MaskOutput:
    listing = ", ".join(f"{name} ({_shape(value)})" for name, value in outputs.items())
    if wanted is not None and wanted not in outputs:
        raise SegError(f"{path} has no output '{wanted}'; choose from {listing}")
    offered = [QUERY_MASKS] if QUERY_MASKS in outputs else list(outputs)
    if wanted:
        offered = [wanted]
    masks = {name: layout for name in offered if (layout := mask_layout(outputs[name], image, classes))}
    masks = masks or {name: layout for name in offered if (layout := mask_layout(outputs[name], image, classes, True))}
    others = {name: value for name, value in outputs.items() if name not in masks}

    query_choices = _query_choices(path, outputs, masks, classes, bool(wanted))
    labels = [name for name, layout in masks.items() if _could_be_labels(outputs[name], layout, classes)]
    # Beside a detector's boxes, what looks like a mask holds instance masks or their prototypes.
    detections = [
        name
        for name, value in others.items()
        if (value.ndim == 3 and not labels)
        or any(_is_detections(value, each.channels, classes) for each in masks.values())
    ]
    if not masks or (detections and not wanted and not query_choices):
        name = (detections or offered)[0] if masks else offered[0]
        remedy = ", or name its mask with --output" if masks else ""
        raise SegError(
            f"{path} gives {name} ({_shape(outputs[name])}), which is not a mask of a {image} image in {classes} "
            f"classes, and may be a detector's boxes; import a semantic segmentation model{remedy}"
        )
    choices = query_choices or [MaskOutput(name) for name in labels or masks]
    if len(choices) > 1:
        raise SegError(f"{path} has several outputs: {listing}; name the one that holds the mask with --output")
    return choices[0]
