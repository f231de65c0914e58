"""Using the good frames of a source that may be damaged."""

from __future__ import annotations

import sys
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from seg_core.media.opening import open_source
from seg_core.media.source import DamageError, Frame
from seg_core.support.errors import SegError

Item = TypeVar("Item")


def spread_evenly(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


class GoodFrames:
    """Damage never ends the work. It is noted, and `report` says what was found."""

    def __init__(self, path: Path, topic: str | None) -> None:
        self.path = path
        self._opened = open_source(path, topic)
        self.source = self._opened._replace(frames=self._frames)
        self.length = self.source.length

    def _frames(self) -> Iterator[Frame]:
        with suppress(DamageError):  # It stays in the source's findings.
            for frame in self._opened.frames():
                yield frame._replace(read=partial(self._read, frame))

    def _read(self, frame: Frame) -> np.ndarray:
        try:
            return frame.read()
        except SegError as error:
            self.source.findings.add_damage(str(error))
            raise

    def images(self, indices: Container[int]) -> Iterator[tuple[int, str, np.ndarray]]:
        """The index, name and RGB image of each of these frames that can be read."""
        for index, frame in enumerate(self._frames()):
            if index in indices:
                with suppress(SegError):
                    yield index, frame.name, frame.read()

    def report(self, used: int) -> None:
        damage = self.source.findings.damage
        if not used:
            raise SegError(f"no frame of {self.path} can be used: {damage or 'it holds none, or only blank ones'}")
        if damage:
            print(f"Going on with the frames of {self.path} that can be read: {damage}", file=sys.stderr)
