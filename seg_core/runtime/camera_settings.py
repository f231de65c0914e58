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

    rotate: int = _setting(0, "The clockwise turn that makes the image upright.", "0|90|180|270")
    crop: str | Sequence[int] | None = _setting(
        None, "x, y, width and height of the only part that is labelled, in the camera's pixels.", "X,Y,W,H"
    )
    mask: str | Path | None = _setting(None, "An image of the camera's shape; its black is never labelled.", "PATH")
    groups: str | Iterable[str] = _setting(
        (), "Masks of several classes, such as people=pedestrian+bicyclist.", "NAME=CLASS+CLASS"
    )
    label_set: str | Path | None = _setting(
        None, "Give labels in the ids of camvid, cityscapes or a class file, not the model's.", "NAME|FILE"
    )
    steady: bool = _setting(False, "Carry labels over from frame to frame, so that they flicker less.")
    legend: bool = _setting(False, "Draw the class names on the overlay.")
    blind_check: bool = _setting(True, "Leave frames that show nothing unlabelled.")
