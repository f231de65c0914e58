"""The network as a TensorRT plan, in CUDA graphs. It needs no torch."""

from __future__ import annotations

import hashlib
import math
from functools import partial
from typing import Any

import numpy as np

from seg_core.media.sizes import Size
from seg_core.model.folder import Model
from seg_core.runtime.backends.cuda import CudaStream, Device, DeviceFloats, open_device
from seg_core.runtime.backends.gpus import gpu_names
from seg_core.runtime.backends.interface import WARM_UP_RUNS, Backend, NetworkFactory, Report
from seg_core.runtime.backends.tensorrt_api import TensorRT, installed_flavour, load_tensorrt
from seg_core.runtime.cache import PlanKey, load_or_build
from seg_core.runtime.graph.onnx_edits import for_tensorrt, parse_onnx
from seg_core.support.errors import SegError

FLOAT_BYTES = 4


def tensorrt_networks(model: Model, onnx: bytes, backend: Backend, report: Report) -> NetworkFactory:
    """Finds now what can be found without building."""
    tensorrt = load_tensorrt(installed_flavour())
    origin = model.onnx_path(backend.precision)
    parse_onnx(onnx, origin)
    gpu = backend.gpu or 0
    device = open_device(gpu)
    with device.active():
        tensorrt.call("to start", tensorrt.api.Runtime, tensorrt.logger)

    def network(size: Size, batch: int) -> TensorRtNetwork:
        graph = for_tensorrt(parse_onnx(onnx, origin), size, batch).SerializeToString()
        content = f"{hashlib.sha256(graph).hexdigest()} in batches of {batch}"
        key = PlanKey(content, size, backend.precision, tensorrt.flavour, tensorrt.version, gpu_names()[gpu])
        return TensorRtNetwork(tensorrt, device, graph, key, batch, report)

    return network


class TensorRtNetwork:
    """One plan, with a context and a CUDA graph for each size of batch, since a graph holds its context's shapes."""

    def __init__(
        self, tensorrt: TensorRT, device: Device, onnx: bytes, key: PlanKey, batch: int, report: Report
    ) -> None:
        self._tensorrt = tensorrt
        self._device = device

        def build() -> bytes:
            report(f"building a TensorRT {key.precision} engine for {key.size}, which can take minutes and is cached")
            return tensorrt.build(onnx, batch, "CURRENT")

        with device.active():
            self._runtime = tensorrt.call("to start", tensorrt.api.Runtime, tensorrt.logger)
            load = partial(tensorrt.call, "to load the plan", self._runtime.deserialize_cuda_engine)
            self._engine = load_or_build(key, build, load, report)
            self._stream = CudaStream(device)
            self.stream_handle: int | None = self._stream.handle
            self._allocate(key.size, batch)
            if tensorrt.is_rtx:
                self._start_with_cached_kernels(key, report)
            else:
                self._start()
            self._graphs = [self._stream.capture(partial(self._execute, context)) for context in self._contexts]

    def write(self, images: np.ndarray) -> None:
        with self._device.active():
            self._stream.upload(images, self.inputs[0].address)
            self._stream.wait()

    def enqueue(self, count: int) -> None:
        with self._device.active():
            self._stream.launch(self._graphs[count - 1])

    def read(self, count: int) -> np.ndarray:
        with self._device.active():
            self._stream.download(self.outputs[0].address, self._on_host[:count])
            self._stream.wait()
        return self._on_host[:count].copy()

    def _allocate(self, size: Size, batch: int) -> None:
        names = [self._engine.get_tensor_name(index) for index in range(self._engine.num_io_tensors)]
        self._input_name, self._output_name = names[:2]
        _, classes, rows, columns = self._engine.get_tensor_shape(self._output_name)
        are_floats = all(self._engine.get_tensor_dtype(name) == self._tensorrt.api.float32 for name in names)
        if len(names) != 2 or not are_floats or min(classes, rows, columns) < 1:
            raise SegError("the plan does not take one float32 image and give float32 logits of a fixed size")
        self._input_shape = (3, size.height, size.width)
        self.logits_size = Size(columns, rows)
        self.inputs = self._slots(math.prod(self._input_shape), batch)
        self.outputs = self._slots(classes * rows * columns, batch)
        on_host = self._device.pinned_bytes(batch * self.outputs[0].count * FLOAT_BYTES)
        self._on_host = on_host.view(np.float32).reshape(batch, classes, rows, columns)

    def _slots(self, count: int, batch: int) -> list[DeviceFloats]:
        start = self._stream.allocate(batch * count * FLOAT_BYTES)
        return [DeviceFloats(start + slot * count * FLOAT_BYTES, count) for slot in range(batch)]

    def _start(self, *runtime_config: Any) -> None:
        call = self._tensorrt.call
        self._contexts = []
        for count in range(1, len(self.inputs) + 1):
            context = call("to create a context", self._engine.create_execution_context, *runtime_config)
            call("to set the batch", context.set_input_shape, self._input_name, (count, *self._input_shape))
            call("to bind the input", context.set_tensor_address, self._input_name, self.inputs[0].address)
            call("to bind the output", context.set_tensor_address, self._output_name, self.outputs[0].address)
            # TensorRT finishes setting up in its first runs, which a capture would not survive.
            for _ in range(WARM_UP_RUNS):
                self._execute(context)
            self._stream.wait()
            self._contexts.append(context)

    def _start_with_cached_kernels(self, key: PlanKey, report: Report) -> None:
        """TensorRT-RTX compiles a plan's kernels for the GPU at every start, unless it is given those of the last."""
        call = self._tensorrt.call
        config = self._config = call("to configure the runtime", self._engine.create_runtime_config)
        # By default it would swap in faster kernels later, when the CUDA graphs have been captured.
        eager = self._tensorrt.api.DynamicShapesKernelSpecializationStrategy.EAGER
        config.dynamic_shapes_kernel_specialization_strategy = eager
        kernels = self._kernels = call("to create its kernel cache", config.create_runtime_cache)
        call("to use its kernel cache", config.set_runtime_cache, kernels)

        def build() -> bytes:
            self._start(config)
            return bytes(call("to store its kernels", kernels.serialize))

        load = partial(call, "to load its kernels", kernels.deserialize)
        load_or_build(key._replace(flavour=f"{key.flavour} kernels"), build, load, report)
        self._start(config)

    def _execute(self, context: Any) -> None:
        self._tensorrt.call("to run", context.execute_async_v3, self._stream.handle)

    def __del__(self) -> None:
        # In the reverse of the order that made them, as TensorRT wants.
        for name in ("_stream", "_contexts", "_config", "_kernels", "_engine", "_runtime"):
            self.__dict__.pop(name, None)
