"""What all sources of frames have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from seg_core.support.errors import SegError

DEFAULT_FPS = 30.0
MAX_NAMED = 3


class Frame(NamedTuple):
    """`read` gives the RGB image, or raises SegError for a bad frame, after which the source goes on.

    `time_ns` is when it was recorded, and `stamp_ns` when the camera took it. `number` is its index in the source,
    counting the frames that were lost before it.
    """

    name: str
    read: Callable[[], np.ndarray]
    time_ns: int
    stamp_ns: int
    frame_id: str = "camera"
    number: int = 0


def numbered_name(number: int) -> str:
    return f"{number:06d}"


def abridged_list(items: list[str], separator: str = ", ") -> str:
    more = [f"and {len(items) - MAX_NAMED} more"] if len(items) > MAX_NAMED else []
    return separator.join(items[:MAX_NAMED] + more)


class Findings:
    """The damage (errors) and remarks (warnings) found so far in a source, without repeats."""

    def __init__(self) -> None:
        self._damage: dict[str, None] = {}
        self.remarks: list[str] = []

    def add_damage(self, description: str) -> None:
        self._damage[description] = None

    def add_remark(self, remark: str) -> None:
        if remark not in self.remarks:
            self.remarks.append(remark)

    @property
    def damage(self) -> str:
        return abridged_list(list(self._damage), "; ")

    def raise_damage(self) -> None:
        if self._damage:
            raise DamageError(self.damage)


class DamageError(SegError):
    """Raised by a damaged source after its last readable frame."""


class Source(NamedTuple):
    """`frames` starts from the beginning at each call. Separate images have no `fps`.

    For a bag, `bag_camera` is a bags.camera.BagCamera, which also gives the other topics.
    """

    frames: Callable[[], Iterator[Frame]]
    length: int
    fps: float | None
    findings: Findings
    bag_camera: Any = None
