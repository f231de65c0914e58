"""RGB frames in, masks out. The nodes and every command use this one class."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from seg_core.media.sizes import Size, checked_size, parse_size, size_of
from seg_core.model.folder import Model, load_model
from seg_core.runtime.backends.gpus import has_nvidia_hardware
from seg_core.runtime.backends.interface import Backend
from seg_core.runtime.camera_settings import CameraSettings
from seg_core.runtime.engines.fallback import FallbackEngine
from seg_core.runtime.engines.job import Job
from seg_core.runtime.model_files import ModelFiles
from seg_core.runtime.request import Request, Result
from seg_core.runtime.scene import FamiliarScenes
from seg_core.runtime.stream import USUAL_OUTPUTS, LoadedModel, Stream
from seg_core.runtime.view import View
from seg_core.support.errors import SegError

LOG = logging.getLogger("seg_core")
LARGEST_BATCH = 16


def chosen_size(model: Model, size: str | tuple[int, int] | None) -> Size | None:
    """The nearest input size that the model takes, if one was asked for."""
    if not size:
        return None
    asked = parse_size(size) if isinstance(size, str) else checked_size(*size)
    if model.info.fixed_size and asked != model.info.input_size:
        raise SegError(f"{model.folder} runs only at {model.info.input_size}")
    return model.aligned(asked)


class Segmenter:
    """Labels frames of any size. Use it, and its streams, from one thread at a time."""

    def __init__(
        self,
        model: str | Path | None = None,
        backend: str = "auto",
        precision: str = "auto",
        size: str | tuple[int, int] | None = None,
        gpu: int = 0,
        report: Callable[[str], None] = LOG.info,
        batch: int = 1,
    ) -> None:
        """`size` is the network's input, width first. `report` hears when an engine is being built.

        `batch` is the most frames that a GPU takes at once: the number of cameras.
        """
        if not 1 <= batch <= LARGEST_BATCH:
            raise SegError(f"a batch is 1 to {LARGEST_BATCH} frames, not {batch}")
        self.model = load_model(model)
        self._size = chosen_size(self.model, size)
        self._engine = FallbackEngine(ModelFiles(self.model), backend, precision, gpu, batch, report)
        self._batch = batch
        self._loaded = LoadedModel(self.model, self._engine, self._size, FamiliarScenes.of(self.model))
        self._has_gpu = has_nvidia_hardware()
        self._plain = self.stream()

    @property
    def backend(self) -> Backend:
        """On a GPU it is sure only once a camera's engine has been built."""
        return self._engine.backend

    @property
    def passed_over(self) -> dict[str, str]:
        """Why each faster backend is not used."""
        return self._engine.passed_over

    @property
    def batch(self) -> int:
        """How many frames are worth submitting together. A CPU gains nothing from more than one."""
        return 1 if self.backend.gpu is None else self._batch

    @property
    def wastes_gpu(self) -> bool:
        return self._has_gpu and self.backend.gpu is None

    def __call__(
        self,
        rgb: np.ndarray,
        outputs: str | Iterable[str] = USUAL_OUTPUTS,
        opacity: float = 0.5,
        threshold: float = 0.0,
        borrow: bool = False,
    ) -> Result:
        """Pixels less confident than `threshold` get class 255. `borrow` changes nothing: no result is copied."""
        return self._plain(rgb, outputs, opacity, threshold)

    def stream(self, settings: CameraSettings | None = None, **changes: Any) -> Stream:
        """One camera. Its outputs have the camera's own size and orientation.

        Takes a CameraSettings, or its fields as keywords, or both.
        """
        return Stream(self._loaded, replace(settings or CameraSettings(), **changes))

    def input_size_for(self, camera: Size) -> Size:
        return self._size or self.model.input_size_for(camera)

    def prepare(self, camera: Size) -> None:
        """Builds and checks the engine for a camera now, rather than on its first frame."""
        self._plain.prepare(camera)

    def logits(self, rgb: np.ndarray, size: Size) -> np.ndarray:
        """The engine's own output, (rows, columns, classes), for the frame resized to `size`."""
        view = View.of(self.model, size_of(rgb), size=size)
        job = Job(rgb, view, Request(frozenset(), wants_logits=True), self._plain.classes)
        logits = self._engine.submit([job])[0].finish().logits
        assert logits is not None
        return logits
