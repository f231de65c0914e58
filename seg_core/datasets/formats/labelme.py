"""LabelMe's own files: a JSON of shapes for each image that has been labelled."""

from __future__ import annotations

import base64
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from seg_core.datasets.contents import ShapeLabels
from seg_core.datasets.pairing import Pair, glob_visible, locate
from seg_core.datasets.shapes import (
    Disc,
    ImageShapes,
    Line,
    Patch,
    Polygon,
    Shape,
    as_points,
    box_corners,
    check_inside,
)
from seg_core.datasets.splits import UNSPLIT, is_standard_split, ready_splits
from seg_core.datasets.text_files import read_lines
from seg_core.media.images import list_images, natural_order, read_rgb
from seg_core.media.sizes import Size, stated_size
from seg_core.model.class_file import class_name
from seg_core.support.errors import SegError
from seg_core.support.files import files_below
from seg_core.support.settings import read_json

IGNORED_LABEL = "__ignore__"
LABEL_LIST = "labels.txt"
ROTATED_BOXES = ("oriented_rectangle", "rotation")
# As LabelMe's own converter draws them.
LINE_WIDTH = 10
POINT_RADIUS = 5


def _is_annotation(path: Path) -> bool:
    return b'"imagePath"' in path.read_bytes()


def has_annotations(root: Path) -> bool:
    return any(map(_is_annotation, glob_visible(root, "*.json", "*/*.json", "*/*/*.json")))


def _outline(shape: dict[str, Any], size: Size) -> Polygon | Line | Disc | Patch:
    kind = shape.get("shape_type") or "polygon"
    points = as_points(shape["points"], min_points=1 if kind == "point" else 2)
    if kind in ROTATED_BOXES:  # Turning a box at the image's edge swings its corners out.
        check_inside(points, size, overshoot=1)
        return Polygon(points)
    check_inside(points[:1] if kind == "circle" else points, size)
    if kind in ("polygon", "quadrilateral"):
        return Polygon(points)
    if kind == "rectangle":
        return Polygon(box_corners(*points.min(0), *points.max(0)))
    if kind == "circle":
        return Disc(points[0], min(float(np.hypot(*(points[1] - points[0]))), sum(size)))
    if kind in ("line", "linestrip"):
        return Line(points, LINE_WIDTH)
    if kind == "point":
        return Disc(points[0], POINT_RADIUS)
    if kind == "mask":
        return Patch(points[0], base64.b64decode(shape["mask"]))
    raise ValueError(f"we cannot fill a shape of type '{kind}'; draw it as a polygon")


def read_image(path: Path) -> np.ndarray:
    """A frame's RGB image, from a file of its own or from the copy inside LabelMe's."""
    if path.suffix != ".json":
        return read_rgb(path)
    try:
        return read_rgb(base64.b64decode(read_json(path)["imageData"]))
    except (SegError, TypeError, ValueError) as error:
        raise SegError(f"{path}: its imageData is damaged ({error}); put the image beside it") from None


def _image_of(root: Path, path: Path, content: dict[str, Any]) -> Path:
    written = content["imagePath"]
    as_written = path.parent / PureWindowsPath(written).as_posix()
    # Files that were renamed together still hold the old name.
    renamed = path.with_suffix(as_written.suffix)
    image = next((place for place in (renamed, as_written) if place.is_file()), None)
    image = image or locate(written, [path.parent, path.parent.parent / "images", root / "images", root])
    if image is None and not content.get("imageData"):
        raise SegError(f"{path} labels {written}, which is missing; put the image beside it")
    return image or path


def _read(root: Path, path: Path) -> tuple[Path, ImageShapes]:
    content = read_json(path)
    try:
        size = stated_size(content["imageWidth"], content["imageHeight"])
        shapes = []
        for shape in content["shapes"]:
            label = class_name(shape["label"])
            shapes.append(Shape(None if label == IGNORED_LABEL else label, _outline(shape, size)))
        return _image_of(root, path, content), ImageShapes(shapes, size)
    except KeyError as error:
        raise SegError(f"{path} lacks {error}; open and save it in a current LabelMe") from None
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise SegError(f"{path}: {error}") from None


def labelme(root: Path) -> ShapeLabels:
    splits: dict[str, list[Pair]] = defaultdict(list)
    shapes_of: dict[Path, ImageShapes] = {}
    json_files = (path for path in files_below(root) if path.suffix == ".json")
    for path in sorted(filter(_is_annotation, json_files), key=natural_order):
        image, image_shapes = _read(root, path)
        if image in shapes_of:
            raise SegError(f"{path} labels {image}, as another file does; keep one of them")
        shapes_of[image] = image_shapes
        folders = [part for part in path.relative_to(root).parts[:-1] if is_standard_split(part)]
        splits[folders[0] if folders else UNSPLIT].append((image, path))
    listed = read_lines(root / LABEL_LIST) if (root / LABEL_LIST).is_file() else []
    drawn = {str(shape.label) for image_shapes in shapes_of.values() for shape in image_shapes.shapes if shape.label}
    names = [name for name in dict.fromkeys([*listed, *sorted(drawn)]) if name != IGNORED_LABEL]
    beside = {image for folder in {image.parent for image in shapes_of} for image in list_images(folder)}
    left_out = len(beside - shapes_of.keys())
    return ShapeLabels(ready_splits(splits), shapes_of, names, left_out=left_out)
