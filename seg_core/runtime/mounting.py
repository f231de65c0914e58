"""How a camera sits on the vehicle: which way is up, and which of its pixels show the street."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps

from seg_core.media.sizes import Size, checked_size, size_of
from seg_core.support.errors import SegError, first_line

ROTATIONS = (0, 90, 180, 270)
SHAPE_TOLERANCE = 0.01


class Window(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)

    def of(self, image: np.ndarray) -> np.ndarray:
        return image[self.y : self.y + self.height, self.x : self.x + self.width]


def parse_crop(crop: str | Sequence[int]) -> Window:
    parts = re.split(r"[\s,]+", crop.strip(" []()")) if isinstance(crop, str) else [str(part) for part in crop]
    if len(parts) != 4 or not all(re.fullmatch(r"[0-9]{1,9}", part) for part in parts):
        raise SegError(f"crop must be four whole numbers, x, y, width and height, such as 0,0,1280,600; not {crop!r}")
    window = Window(*map(int, parts))
    if min(window.size) < 2:
        raise SegError(f"crop {window} is empty, or only a line")
    return window


class StaticMask:
    """The pixels that are never labelled: those that look darker than mid-grey on a white page."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        try:
            with Image.open(self.path) as stored:
                checked_size(*stored.size)
                self._hidden = _brightness(ImageOps.exif_transpose(stored)) < 0.5
        except FileNotFoundError:
            raise SegError(f"mask {self.path}: no such file") from None
        except (SegError, OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise SegError(f"mask {self.path}: {first_line(error)}") from None
        if self._hidden.all():
            raise SegError(f"mask {self.path} is dark all over, so nothing would be labelled; make the street white")

    def hidden_at(self, camera: Size) -> np.ndarray:
        own = size_of(self._hidden)
        if abs(own.width * camera.height / (own.height * camera.width) - 1) > SHAPE_TOLERANCE:
            raise SegError(f"mask {self.path} is {own}, which is not the shape of the camera's {camera}")
        return cv2.resize(self._hidden.view(np.uint8), camera, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)


def _brightness(picture: Image.Image) -> np.ndarray:
    if picture.mode.startswith("I"):
        return np.asarray(picture) / 65535
    grey, alpha = np.asarray(picture.convert("RGBA").convert("LA")).transpose(2, 0, 1) / 255
    # Paint on a clear layer is black where it hides, or white where it shows; the page is then the other colour.
    page = 0 if (grey[alpha > 0.5] >= 0.5).all() and (alpha > 0.5).any() else 1
    return grey * alpha + page * (1 - alpha)


@dataclass(frozen=True)
class Mounting:
    rotate: int = 0
    crop: Window | None = None
    mask: StaticMask | None = None

    @classmethod
    def parse(cls, rotate: int, crop: str | Sequence[int] | None, mask: str | Path | None) -> Mounting:
        if rotate not in ROTATIONS:
            raise SegError(f"rotate must be 0, 90, 180 or 270, not {rotate!r}")
        window = parse_crop(crop) if crop is not None and len(crop) else None
        return cls(int(rotate), window, StaticMask(mask) if mask else None)

    def window_in(self, camera: Size) -> Window:
        crop = self.crop or Window(0, 0, *camera)
        if crop.x + crop.width > camera.width or crop.y + crop.height > camera.height:
            raise SegError(f"crop {crop} reaches outside the {camera} frame")
        return crop

    def upright(self, image: np.ndarray) -> np.ndarray:
        """Cropped and turned: as the network sees it, and so as it must be trained."""
        return turned(self.window_in(size_of(image)).of(image), self.rotate)


def turned(image: np.ndarray, clockwise_degrees: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(image, -clockwise_degrees // 90))


def turned_size(size: Size, degrees: int) -> Size:
    return Size(size.height, size.width) if degrees % 180 else size
