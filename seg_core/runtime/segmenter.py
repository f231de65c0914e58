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
from seg_core.runtime.stream import DEFAULT_OUTPUTS, LoadedModel, Stream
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
        """Loads a model and checks its engine.

        Args:
            model: A model folder, "lite" or "large". None is "lite", the bundled model.
            backend: "tensorrt", "torch" or "openvino". "auto" takes the fastest that works.
            precision: "fp32", "fp16" or "int8". "auto" takes the backend's fastest.
            size: The network's input, as "WIDTHxHEIGHT" or (width, height). None fits it to each camera's shape.
            gpu: Which GPU to use, counted from 0.
            report: Is called with a line of text when an engine is built or a backend fails.
            batch: The most frames that a GPU takes at once, from 1 to 16. Give the number of cameras.
        """
        if not 1 <= batch <= LARGEST_BATCH:
            raise SegError(f"a batch is 1 to {LARGEST_BATCH} frames, not {batch}")
        self.model = load_model(model)
        self._size = chosen_size(self.model, size)
        self._engine = FallbackEngine(ModelFiles(self.model), backend, precision, gpu, batch, report)
        self._batch = batch
        self._loaded = LoadedModel(self.model, self._engine, self._size, FamiliarScenes.of(self.model))
        self._has_gpu = has_nvidia_hardware()
        self._default_stream = self.stream()

    @property
    def backend(self) -> Backend:
        """The backend in use. On a GPU it may still change when the engine for a camera is built."""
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
        outputs: str | Iterable[str] = DEFAULT_OUTPUTS,
        opacity: float = 0.5,
        threshold: float = 0.0,
        borrow: bool = False,
    ) -> Result:
        """Labels one frame, as a stream with the default settings does; see `Stream.__call__`.

        Args:
            borrow: Has no effect, since no result is copied.
        """
        return self._default_stream(rgb, outputs, opacity, threshold)

    def stream(self, settings: CameraSettings | None = None, **changes: Any) -> Stream:
        """Makes a stream for one camera. Streams share this Segmenter's engines.

        Args:
            settings: The camera's settings. None is the defaults.
            changes: Fields of CameraSettings, which replace those in `settings`.
        """
        return Stream(self._loaded, replace(settings or CameraSettings(), **changes))

    def input_size_for(self, camera: Size) -> Size:
        return self._size or self.model.input_size_for(camera)

    def prepare(self, camera: Size) -> None:
        """Builds and checks the engine for frames of this size now, rather than on the first one."""
        self._default_stream.prepare(camera)

    def logits(self, rgb: np.ndarray, size: Size) -> np.ndarray:
        """The engine's own output, (rows, columns, classes), for the frame resized to `size`."""
        view = View.of(self.model, size_of(rgb), size=size)
        job = Job(rgb, view, Request(frozenset(), wants_logits=True), self._default_stream.classes)
        logits = self._engine.submit([job])[0].finish().logits
        assert logits is not None
        return logits
