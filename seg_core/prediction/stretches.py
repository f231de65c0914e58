"""The stretches of a drive in which the camera was blind, or the scene unfamiliar."""

from __future__ import annotations

from seg_core.prediction.records import Stretch
from seg_core.runtime.request import Result
from seg_core.runtime.stream import FRAMES_BETWEEN_SCENE_CHECKS

# Three verdicts in a row, since one familiar frame in 200 is judged unfamiliar.
FEWEST_UNFAMILIAR_FRAMES = 2 * FRAMES_BETWEEN_SCENE_CHECKS + 1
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
        self._blind = Stretches()
        self._unfamiliar = Stretches()
        self._is_unfamiliar = False

    def add(self, name: str, result: Result) -> None:
        if result.unfamiliar is not None or result.blind:  # Only some frames are judged.
            self._is_unfamiliar = bool(result.unfamiliar)
        self._blind.add(name, result.blind)
        self._unfamiliar.add(name, UNFAMILIAR if self._is_unfamiliar else None)

    @property
    def blind(self) -> list[Stretch]:
        return self._blind.found

    @property
    def unfamiliar(self) -> list[Stretch]:
        return [stretch for stretch in self._unfamiliar.found if stretch.frames >= FEWEST_UNFAMILIAR_FRAMES]
