"""Labels that come as polygons and other shapes, and painting them into a mask."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from seg_core.media.images import decode_image
from seg_core.media.sizes import Size
from seg_core.model.label_sets import UNLABELLED
from seg_core.support.errors import SegError

# Tools let a point stray a little over the edge. More than this share of a side means labels of another image.
MAX_OVERSHOOT = 0.05
# 1/3 written with six digits must still land on the pixel that it came from.
ROUNDING_SLACK = 0.01


def as_points(numbers: Any, min_points: int) -> np.ndarray:
    """Rows of x and y. Raises ValueError, which the format's reader prefixes with the file and line."""
    flat = np.asarray(numbers, np.float64).ravel()
    if flat.size % 2 or flat.size < 2 * min_points:
        raise ValueError(f"a shape needs x and y for at least {min_points} point(s), and one has {flat.size} numbers")
    if not np.isfinite(flat).all():
        raise ValueError("a shape has a coordinate that is not a finite number")
    return flat.reshape(-1, 2)


def check_inside(points: np.ndarray, size: Size, overshoot: float = MAX_OVERSHOOT) -> None:
    shares = points / size
    outside = ((shares < -overshoot) | (shares > 1 + overshoot)).any(1)
    if outside.any():
        x, y = points[outside][0]
        raise ValueError(
            f"the point ({x:g}, {y:g}) lies outside its image, which spans 0 to {size.width} by 0 to {size.height}; "
            "move it inside, or export the labels again with their images"
        )


def box_corners(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return as_points([left, top, right, top, right, bottom, left, bottom], min_points=4)


def _pixels(points: np.ndarray) -> np.ndarray:
    return np.floor(points + ROUNDING_SLACK).astype(np.int32)


@dataclass(frozen=True)
class Polygon:
    points: np.ndarray
    # Whether the points are shares of the image's sides rather than pixels.
    relative: bool = False

    @property
    def area(self) -> float:
        return cv2.contourArea(self.points.astype(np.float32))

    def paint(self, labels: np.ndarray, class_id: int) -> None:
        points = self.points * labels.shape[::-1] if self.relative else self.points
        cv2.fillPoly(labels, [_pixels(points)], (class_id,))


@dataclass(frozen=True)
class Line:
    points: np.ndarray
    width: int

    def paint(self, labels: np.ndarray, class_id: int) -> None:
        cv2.polylines(labels, [_pixels(self.points)], False, (class_id,), self.width)


@dataclass(frozen=True)
class Disc:
    centre: np.ndarray
    radius: float

    def paint(self, labels: np.ndarray, class_id: int) -> None:
        cv2.circle(labels, _pixels(self.centre).tolist(), round(self.radius), (class_id,), cv2.FILLED)


@dataclass(frozen=True)
class Patch:
    """A small black-and-white PNG, and where its top left corner goes."""

    corner: np.ndarray
    png: bytes

    def paint(self, labels: np.ndarray, class_id: int) -> None:
        rows, columns = np.nonzero(decode_image(self.png, cv2.IMREAD_GRAYSCALE))
        left, top = _pixels(self.corner)
        rows, columns = rows + top, columns + left
        inside = (rows >= 0) & (rows < labels.shape[0]) & (columns >= 0) & (columns < labels.shape[1])
        labels[rows[inside], columns[inside]] = class_id


@dataclass(frozen=True)
class RunLengths:
    """COCO's RLE: alternating counts of pixels outside and inside the shape, in column-major order."""

    runs: np.ndarray

    @property
    def area(self) -> float:
        return float(self.runs[1::2].sum())

    def paint(self, labels: np.ndarray, class_id: int) -> None:
        is_inside = np.repeat(np.arange(len(self.runs)) % 2 == 1, self.runs)
        labels[is_inside.reshape(labels.shape, order="F")] = class_id


# A class's name or index. None paints 'unlabelled', as for a box, which does not show the object's outline.
ShapeClass = str | int | None


class Shape(NamedTuple):
    label: ShapeClass
    outline: Polygon | Line | Disc | Patch | RunLengths


class ImageShapes(NamedTuple):
    """One image's shapes, of which later ones cover earlier ones, and the size that they were drawn at."""

    shapes: Sequence[Shape]
    size: Size | None = None


def small_on_top(shapes: Sequence[tuple[ShapeClass, Polygon | RunLengths]]) -> list[Shape]:
    """For formats without an order of painting, so that a road does not hide the car on it."""
    return [Shape(*shape) for shape in sorted(shapes, key=lambda shape: -shape[1].area)]


@dataclass(frozen=True)
class Painter:
    shapes_of: Mapping[Path, ImageShapes]
    class_of_label: Mapping[ShapeClass, int]
    uncovered_class: int

    def paint(self, image: Path, annotations: Path, size: Size) -> np.ndarray:
        image_shapes = self.shapes_of[image]
        if image_shapes.size not in (None, size):
            raise SegError(f"{image} is {size}, but {annotations} labels it at {image_shapes.size}; export both again")
        labels = np.full(size[::-1], self.uncovered_class, np.uint8)
        try:
            for shape in image_shapes.shapes:
                shape.outline.paint(labels, self.class_of_label.get(shape.label, UNLABELLED))
        except (ValueError, SegError) as error:
            raise SegError(f"{annotations}: a mask of {image.name} is damaged: {error}") from None
        return labels
