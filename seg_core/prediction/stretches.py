"""The stretches of a drive in which the camera was blind, or the scene unfamiliar."""

from __future__ import annotations

from collections import deque

from seg_core.prediction.records import Stretch
from seg_core.runtime.request import Result

# As in the node, a scene is unfamiliar while most of the latest verdicts say so.
VERDICTS_REMEMBERED = 5
UNFAMILIAR = "the scene is unlike those that the model was trained on"


class Stretches:
    """Give it every frame in order, with its trouble or None."""

    def __init__(self) -> None:
        self.found: list[Stretch] = []
        self._cause: str | None = None

    def add(self, name: str, cause: str | None) -> None:
        if cause and cause == self._cause:
            self.found[-1].last = name
            self.found[-1].frames += 1
        elif cause:
            self.found.append(Stretch(cause=cause, first=name, last=name))
        self._cause = cause


class Visibility:
    def __init__(self) -> None:
        self.blind = Stretches()
        self.unfamiliar = Stretches()
        self._verdicts = deque([False] * VERDICTS_REMEMBERED, VERDICTS_REMEMBERED)

    def add(self, name: str, result: Result) -> None:
        if result.unfamiliar is not None:
            self._verdicts.append(result.unfamiliar)
        is_unfamiliar = 2 * sum(self._verdicts) > VERDICTS_REMEMBERED and not result.blind
        self.blind.add(name, result.blind)
        self.unfamiliar.add(name, UNFAMILIAR if is_unfamiliar else None)
