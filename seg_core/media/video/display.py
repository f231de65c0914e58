"""What a player does to a decoded picture before it shows it."""

from __future__ import annotations

from fractions import Fraction
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer, Type

from seg_core.media.sizes import checked_size
from seg_core.media.tone_mapping import video_frame_to_sdr
from seg_core.support.errors import SegError, first_line


def to_rgb(picture: av.VideoFrame) -> np.ndarray:
    """The stored pixels, to which a camera's calibration belongs."""
    checked_size(picture.width, picture.height)
    try:
        return video_frame_to_sdr(picture)
    except av.FFmpegError as error:
        raise SegError(f"a {picture.format.name} picture cannot be converted: {first_line(error)}") from None


class Orientation(NamedTuple):
    """Any quarter turn or mirroring, as a transpose followed by flips."""

    transposes: bool = False
    flips_across: bool = False
    flips_down: bool = False

    def apply(self, rgb: np.ndarray) -> np.ndarray:
        if self.transposes:
            rgb = cv2.transpose(rgb)
        if self.flips_across:
            rgb = cv2.flip(rgb, 1)
        return cv2.flip(rgb, 0) if self.flips_down else rgb


def display_orientation(picture: av.VideoFrame) -> Orientation | None:
    # picture.side_data creates a reference cycle, which keeps the picture in memory until garbage collection.
    matrix: Any = SideDataContainer(picture).get(Type.DISPLAYMATRIX)  # type: ignore[call-arg]
    if matrix is None:
        return None
    (x_to_x, x_to_y), (y_to_x, y_to_y) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
    if abs(x_to_y) > abs(x_to_x):
        return Orientation(True, y_to_x < 0, x_to_y < 0)
    return Orientation(False, x_to_x < 0, y_to_y < 0)


class DisplayFrame(NamedTuple):
    """A decoded picture. `pixel_aspect` is a stored pixel's width over its height."""

    picture: av.VideoFrame
    pixel_aspect: Fraction
    orientation: Orientation

    def rgb(self) -> np.ndarray:
        rgb = to_rgb(self.picture)
        size = checked_size(round(self.picture.width * self.pixel_aspect), self.picture.height)
        if size.width != self.picture.width:
            rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_LINEAR)
        return self.orientation.apply(rgb)
