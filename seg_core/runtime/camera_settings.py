"""One camera's settings. The node's parameters, the launch arguments and the commands' options are made from these."""

# ruff: noqa: RUF009

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


def _setting(default: Any, description: str, metavar: str | None = None) -> Any:
    return field(default=default, metadata={"description": description, "metavar": metavar})


@dataclass(frozen=True, kw_only=True)
class CameraSettings:
    """A stream checks the values, since some depend on its model."""

    rotate: int = _setting(0, "Degrees clockwise that make the image upright.", "0|90|180|270")
    crop: str | Sequence[int] | None = _setting(
        None, "Label only this rectangle: x, y, width and height in the camera's pixels.", "X,Y,W,H"
    )
    mask: str | Path | None = _setting(
        None, "An image with the camera's aspect ratio; its black areas are never labelled.", "PATH"
    )
    groups: str | Iterable[str] = _setting(
        (), "A binary mask of several classes, such as people=pedestrian+bicyclist.", "NAME=CLASS+CLASS"
    )
    label_set: str | Path | None = _setting(
        None, "Output the class ids of camvid, cityscapes or a class file, not the model's own.", "NAME|FILE"
    )
    steady: bool = _setting(False, "Smooth the labels over time, so that they flicker less.")
    legend: bool = _setting(False, "Draw the class names on the overlay.")
    blind_check: bool = _setting(True, "Leave black, white, covered or noise-only frames unlabelled.")
