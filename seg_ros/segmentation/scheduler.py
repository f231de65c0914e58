"""Handing frames to the worker: the newest of each camera, and the cameras in turn."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


class NewestFrames(Generic[Key, Item]):
    def __init__(self, cameras: Iterable[Key]) -> None:
        self._turns = list(cameras)
        self._waiting: dict[Key, Item] = {}
        self._changed = threading.Condition()

    def put(self, camera: Key, frame: Item) -> bool:
        """Whether an older frame was dropped for it."""
        with self._changed:
            dropped = camera in self._waiting
            self._waiting[camera] = frame
            self._changed.notify()
        return dropped

    def take(self, timeout: float, most: int = 1) -> list[tuple[Key, Item]]:
        """The waiting frames of the cameras that have gone longest without a turn. It waits only for the first."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, timeout)
            cameras = [camera for camera in self._turns if camera in self._waiting][:most]
            self._turns.sort(key=cameras.__contains__)
            return [(camera, self._waiting.pop(camera)) for camera in cameras]
