"""What goes into an engine, and what comes out."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from seg_core.model.published import PublishedClasses
from seg_core.runtime.request import Request
from seg_core.runtime.view import View


class Job(NamedTuple):
    """`rgb` may be a reduced frame. `steady` takes the logits and the network's input, and gives steadier logits."""

    rgb: np.ndarray
    view: View
    request: Request
    classes: PublishedClasses
    steady: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None


@dataclass
class FinishedImages:
    """`logits` is upright and shaped (rows, columns, classes). It may be None unless the request wanted it."""

    images: dict[str, np.ndarray]
    stage_ms: dict[str, float]
    logits: np.ndarray | None = None

    def finish(self) -> FinishedImages:
        return self


class PendingImages(Protocol):
    """A frame that the network is done with. It owns its buffers, so any thread may finish it."""

    def finish(self) -> FinishedImages: ...


class Engine(Protocol):
    """Takes frames to images. Both methods raise BuildError where another backend might do."""

    def prepare(self, view: View) -> None: ...

    def submit(self, jobs: Sequence[Job]) -> Sequence[PendingImages]: ...


class Stopwatch:
    def __init__(self) -> None:
        self.stage_ms: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.stage_ms[stage] = self.stage_ms.get(stage, 0) + (now - self._last) * 1000
        self._last = now
