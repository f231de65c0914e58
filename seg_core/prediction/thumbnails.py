"""Small pictures and labels of some frames, so that a report needs neither the drives nor a second decoding."""

from __future__ import annotations

from pathlib import Path
from zipfile import ZipFile, ZipInfo

import cv2
import numpy as np

from seg_core.media.images import decode_image, encode_image, resize
from seg_core.media.sizes import Size, size_of
from seg_core.prediction.selection import SLACK_SECONDS
from seg_core.runtime.mounting import Mounting

THUMBNAILS = ".seg-thumbnails.zip"
PIXELS = 320 * 180
SECONDS_BETWEEN_THUMBNAILS = 0.5
JPEG_OPTIONS = [cv2.IMWRITE_JPEG_QUALITY, 70]


def small_jpeg(bgr: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", bgr, JPEG_OPTIONS)[1].tobytes()


class ThumbnailWriter:
    def __init__(self, archive: ZipFile, mounting: Mounting, seconds_between: float) -> None:
        self._archive = archive
        self._mounting = mounting
        self._seconds_between = seconds_between
        self._due = 0.0

    def add(self, name: str, seconds: float, rgb: np.ndarray, labels: np.ndarray) -> None:
        if seconds + SLACK_SECONDS < self._due:
            return
        self._due = seconds + self._seconds_between
        upright = self._mounting.upright(rgb)
        scale = min((PIXELS / size_of(upright).pixels) ** 0.5, 1)
        size = Size(*(max(round(side * scale), 1) for side in size_of(upright)))
        picture = cv2.cvtColor(resize(upright, size), cv2.COLOR_RGB2BGR)
        small_labels = cv2.resize(self._mounting.upright(labels), size, interpolation=cv2.INTER_NEAREST)
        # A ZipInfo has no date, so that the same frames give the same file.
        self._archive.writestr(ZipInfo(f"{name}.jpg"), small_jpeg(picture))
        self._archive.writestr(ZipInfo(f"{name}.png"), encode_image(small_labels, ".png"))


class ThumbnailReader:
    def __init__(self, folder: Path) -> None:
        self._archive = ZipFile(folder / THUMBNAILS)
        self.frame_names = [name.removesuffix(".jpg") for name in self._archive.namelist() if name.endswith(".jpg")]

    def read(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The picture, in BGR, and its labels."""
        picture = decode_image(self._archive.read(f"{name}.jpg"), cv2.IMREAD_COLOR)
        return picture, decode_image(self._archive.read(f"{name}.png"), cv2.IMREAD_GRAYSCALE)

    def close(self) -> None:
        self._archive.close()
