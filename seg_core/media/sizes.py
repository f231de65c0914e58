"""Image sizes, always width first."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

import numpy as np

from seg_core.support.errors import SegError, as_value_error

MAX_SIDE = 8192
SMALLEST_INPUT_SIDE = 32


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def pixels(self) -> int:
        return self.width * self.height


def size_of(image: np.ndarray) -> Size:
    return Size(image.shape[1], image.shape[0])


def checked_size(width: int, height: int) -> Size:
    if width < 1 or height < 1:
        raise SegError(f"{width}x{height} is an empty image size")
    if max(width, height) > MAX_SIDE:
        raise SegError(f"{width}x{height} is over the limit of {MAX_SIDE} pixels a side")
    return Size(width, height)


def stated_size(width: Any, height: Any) -> Size:
    """From a file's values, such as 96, 96.0 or "96". Raises ValueError, to which the caller adds the file's name."""
    if not all(re.fullmatch(r"\d{1,9}(\.0*)?", str(side).strip()) for side in (width, height)):
        raise ValueError(f"a width of {width!s:.20} and a height of {height!s:.20} are not a size in pixels")
    with as_value_error():
        return checked_size(int(float(width)), int(float(height)))


def parse_size(text: str) -> Size:
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)
    if not match:
        raise SegError(f"{text!r} is not a size; write WIDTHxHEIGHT, such as 1280x720")
    return checked_size(int(match[1]), int(match[2]))


def fit_pixel_count(camera: Size, model: Size, multiple: int = 1) -> Size:
    """The camera's aspect ratio at the model's pixel count, with sides that are multiples of `multiple`."""
    scale = math.sqrt(model.pixels / camera.pixels)
    fewest = math.ceil(SMALLEST_INPUT_SIDE / multiple)
    most = MAX_SIDE // multiple
    counts = (round(side * scale / multiple) for side in camera)
    return Size(*(min(max(count, fewest), most) * multiple for count in counts))


def resize_steps(source: Size, target: Size) -> list[Size]:
    """Bilinear steps to the target. Halving first avoids aliasing, at a fraction of area resampling's cost."""
    steps = []
    while source.width >= 2 * target.width and source.height >= 2 * target.height:
        source = Size(source.width // 2, source.height // 2)
        steps.append(source)
    return steps if source == target else [*steps, target]
