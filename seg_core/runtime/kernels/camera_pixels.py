"""One camera's tables and buffers on a GPU, and the launches that use them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import cuda

from seg_core.media.sizes import Size
from seg_core.model.folder import Model
from seg_core.model.label_sets import UNLABELLED
from seg_core.model.published import PublishedClasses
from seg_core.runtime.backends.interface import NOT_FINITE
from seg_core.runtime.kernels import kernels
from seg_core.runtime.kernels.buffers import Buffer, BufferPool, shares_memory_with_host
from seg_core.runtime.kernels.kernels import DeviceArray
from seg_core.runtime.kernels.tables import Tables, input_tables, output_tables
from seg_core.runtime.request import Request
from seg_core.runtime.view import LETTERBOX_GREY, View
from seg_core.support.errors import SegError

# Threads loop over the pixels, so this suits any frame.
BLOCKS, THREADS = 2048, 256
CHANNELS = {"labels": 1, "confidence": 1, "color": 3, "overlay": 3}


def _uploaded(array: np.ndarray) -> DeviceArray:
    on_device = cuda.to_device(array)
    # The copy may still be under way, and a network's stream does not wait for the default one.
    cuda.default_stream().synchronize()
    return on_device


def _on_device(tables: Tables) -> Tables:
    return Tables(*map(_uploaded, tables))


def _scaling(gain: Any, offset: Any) -> tuple[DeviceArray, DeviceArray]:
    return _uploaded(np.array(gain, np.float32).ravel()), _uploaded(np.array(offset, np.float32).ravel())


class CameraPixels:
    """For one frame at a time: `feed` it, `draw` it, wait for the stream, and `collect` its images."""

    def __init__(self, model: Model, view: View, frame: Size, logits_size: Size) -> None:
        mapped = shares_memory_with_host()
        self._view = view
        self._cells = np.int32(logits_size.pixels)
        self._scores = len(model.score_names)
        self._normalised = _scaling(model.normalisation.gain, model.normalisation.offset)
        self._as_rgb = _scaling([1, 1, 1], [0, 0, 0])
        self._as_grey = _scaling([1], [0])
        self._nothing = cuda.device_array(0, np.uint8)

        halvings, to_planes, to_bytes = input_tables(view, frame)
        self._frame = Buffer(3 * frame.pixels, np.uint8, mapped)
        self._halvings = [(_on_device(step), cuda.device_array(3 * step.pixels, np.uint8)) for step in halvings]
        self._to_planes, self._to_bytes = _on_device(to_planes), _on_device(to_bytes)
        self._network_input = Buffer(3 * view.canvas.pixels, np.uint8, mapped)

        self._to_camera, self._to_grid, self._from_grid = map(_on_device, output_tables(view, logits_size))
        self._top_probability = cuda.device_array(self._to_grid.pixels, np.uint8)
        self._unwanted_confidence = cuda.device_array(view.camera.pixels, np.uint8)
        self._shown = self._nothing if view.shown is None else _uploaded(view.shown.ravel())
        self._steadied = Buffer(self._scores * logits_size.pixels, np.float32, mapped)
        self._not_finite = Buffer(1, np.uint8, mapped=True)
        self._pools = {name: BufferPool(count * view.camera.pixels, mapped) for name, count in CHANNELS.items()}
        self._outputs: dict[str, Buffer] = {}
        self._classes: PublishedClasses | None = None
        self._class_table: DeviceArray = None

    @property
    def network_input(self) -> np.ndarray:
        """As RGB bytes, of the last frame that was fed `with_copy`, once the stream has been waited for."""
        width, height = self._view.input_size
        return self._network_input.host.reshape(height, width, 3)

    def feed(self, rgb: np.ndarray, planes: DeviceArray, stream: Any, with_copy: bool) -> None:
        resample = kernels.resample[BLOCKS, THREADS, stream]
        one, plane, grey = np.int32(1), np.int32(self._view.canvas.pixels), np.int32(LETTERBOX_GREY)
        self._frame.upload(rgb, stream)
        source = self._frame.device
        for tables, halved in self._halvings:
            resample(source, *tables, halved, one, *self._as_rgb, grey)
            source = halved
        resample(source, *self._to_planes, planes, plane, *self._normalised, grey)
        if with_copy:
            resample(source, *self._to_bytes, self._network_input.device, one, *self._as_rgb, grey)
            self._network_input.download(stream)

    def upload_logits(self, logits: np.ndarray, stream: Any) -> DeviceArray:
        self._steadied.upload(logits.transpose(2, 0, 1), stream)
        return self._steadied.device

    def draw(self, logits: DeviceArray, request: Request, classes: PublishedClasses, stream: Any) -> None:
        self._use(classes)
        self._not_finite.host[0] = 0
        self._outputs = {name: self._pools[name].take() for name in request.outputs}
        targets = {name: buffer.device for name, buffer in self._outputs.items()}
        if request.needs_confidence:
            confidence = targets.setdefault("confidence", self._unwanted_confidence)
            self._launch_draw(logits, self._to_grid, request, stream, {"top_probability": self._top_probability})
            resample = kernels.resample[BLOCKS, THREADS, stream]
            resample(self._top_probability, *self._from_grid, confidence, np.int32(1), *self._as_grey, np.int32(0))
        self._launch_draw(logits, self._to_camera, request, stream, {**targets, "shown": self._shown})
        for buffer in self._outputs.values():
            buffer.download(stream)

    def collect(self) -> dict[str, np.ndarray]:
        if self._not_finite.host[0]:
            raise SegError(NOT_FINITE)
        width, height = self._view.camera
        shapes = {1: (height, width), 3: (height, width, 3)}
        return {
            name: self._pools[name].hand_over(buffer).reshape(shapes[CHANNELS[name]])
            for name, buffer in self._outputs.items()
        }

    def _use(self, classes: PublishedClasses) -> None:
        if classes is not self._classes:
            ids = np.append(classes.lookup[: self._scores], np.uint8(UNLABELLED))
            self._class_table = _uploaded(np.column_stack([ids, classes.palette[ids]]))
            self._classes = classes

    def _launch_draw(
        self, logits: DeviceArray, tables: Tables, request: Request, stream: Any, arrays: dict[str, DeviceArray]
    ) -> None:
        names = ("confidence", "top_probability", "labels", "color", "overlay")
        kernels.draw[BLOCKS, THREADS, stream](
            logits,
            self._cells,
            *tables,
            arrays.get("shown", self._nothing),
            self._class_table,
            self._frame.device,
            np.float32(request.opacity),
            np.int32(request.least_confidence),
            *(arrays.get(name, self._nothing) for name in names),
            self._not_finite.device,
        )
