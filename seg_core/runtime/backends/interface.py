"""What a backend gives: scores for frames at the network's size. It knows no camera, mounting or output."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np

from seg_core.media.sizes import Size
from seg_core.support.errors import SegError, describe

NOT_FINITE = "the network's output holds NaN or infinity"
OUT_OF_MEMORY = "the GPU is out of memory; free some, or choose a smaller size"
WARM_UP_RUNS = 3

Report = Callable[[str], None]


class Backend(NamedTuple):
    name: str
    precision: str
    gpu: int | None

    def __str__(self) -> str:
        return f"{self.name} {self.precision} on {'the CPU' if self.gpu is None else f'GPU {self.gpu}'}"


class BuildError(SegError):
    """A backend cannot make an engine, or the engine failed its check. Another backend may do better."""


@contextmanager
def building() -> Iterator[None]:
    try:
        yield
    except (SegError, ImportError, OSError) as error:
        raise BuildError(describe(error)) from None


class Scorer(Protocol):
    """The network on the CPU, at any input size.

    Logits are indexed (rows, columns, classes) everywhere, but lie in memory class by class.
    """

    def prepare(self, size: Size) -> None:
        """Does now what the first frame of this size would wait for."""

    def logits(self, rgb: np.ndarray) -> np.ndarray:
        """From uint8 at an input size to a new float32 array."""


class DeviceNetwork(Protocol):
    """The network on a GPU, at one input size, with a slot for each frame of its largest batch.

    `inputs` and `outputs` hold a flat float32 device array for each slot, channel by channel.
    """

    inputs: list[Any]
    outputs: list[Any]
    logits_size: Size
    stream_handle: int | None

    def write(self, images: np.ndarray) -> None:
        """Fills the first slots from a normalised NCHW batch in host memory."""

    def enqueue(self, count: int) -> None:
        """Runs the first `count` slots on the stream, without waiting."""

    def read(self, count: int) -> np.ndarray:
        """Waits for the stream, and returns those slots' logits as a new NCHW array."""


# Takes the input size and the largest batch.
NetworkFactory = Callable[[Size, int], DeviceNetwork]
