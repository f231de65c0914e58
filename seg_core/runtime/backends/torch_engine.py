"""The network in torch itself: the reference on the CPU, and the GPU engine where TensorRT is absent."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from seg_core.media.sizes import Size
from seg_core.model.folder import Model
from seg_core.networks.weights import load_network
from seg_core.runtime.backends.gpus import no_garbage_collection
from seg_core.runtime.backends.interface import OUT_OF_MEMORY, WARM_UP_RUNS, Backend, NetworkFactory
from seg_core.support.errors import SegError, first_line


@contextmanager
def device_errors() -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise SegError(OUT_OF_MEMORY) from None
    except RuntimeError as error:
        raise SegError(f"torch failed: {first_line(error)}") from error


def torch_device(gpu: int | None) -> torch.device:
    if gpu is not None and not torch.cuda.is_available():
        raise SegError(f"torch {torch.__version__} cannot use the GPU; `seg doctor` names a build that can")
    return torch.device("cpu") if gpu is None else torch.device("cuda", gpu)


def fold_batch_norm(network: nn.Module) -> None:
    """Merges each batch norm into the convolution whose output it alone reads."""
    inputs_and_outputs: list[tuple[nn.Module, Tensor, Tensor]] = []
    hooks = [
        layer.register_forward_hook(lambda layer, x, y: inputs_and_outputs.append((layer, x[0], y)))
        for layer in network.modules()
        if isinstance(layer, (nn.Conv2d, nn.BatchNorm2d))
    ]
    with torch.no_grad():
        network(torch.zeros(1, 3, 64, 64))
    for hook in hooks:
        hook.remove()
    # In our networks a convolution that feeds a batch norm feeds nothing else; the contract test holds them to it.
    producers = {id(output): layer for layer, _, output in inputs_and_outputs if isinstance(layer, nn.Conv2d)}
    names = {layer: name for name, layer in network.named_modules()}
    for norm, source, _ in inputs_and_outputs:
        if isinstance(norm, nn.BatchNorm2d) and id(source) in producers:
            convolution = producers[id(source)]
            network.set_submodule(names[convolution], fuse_conv_bn_eval(convolution, norm))
            # timm keeps the activation inside its norm layers.
            network.set_submodule(names[norm], getattr(norm, "act", nn.Identity()))


def _folded_network(model: Model, weights: bytes, device: torch.device, dtype: torch.dtype) -> nn.Module:
    network = load_network(model, weights)
    fold_batch_norm(network)
    return network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


class TorchScorer:
    def __init__(self, model: Model, weights: bytes) -> None:
        self._network = _folded_network(model, weights, torch.device("cpu"), torch.float32)
        self._normalisation = model.normalisation

    def prepare(self, size: Size) -> None:
        """Eager torch compiles nothing."""

    def logits(self, rgb: np.ndarray) -> np.ndarray:
        with device_errors(), torch.no_grad():
            batch = torch.from_numpy(self._normalisation.batch(rgb)).contiguous(memory_format=torch.channels_last)
            return self._network(batch)[0].contiguous().numpy().transpose(1, 2, 0)


def torch_networks(model: Model, weights: bytes, backend: Backend) -> NetworkFactory:
    device = torch_device(backend.gpu)
    dtype = torch.float16 if backend.precision == "fp16" else torch.float32
    with device_errors():
        return partial(TorchNetwork, _folded_network(model, weights, device, dtype), device, dtype)


class TorchNetwork:
    """A CUDA graph for each size of batch. On torch's CPU device the same code runs with no graph."""

    def __init__(self, network: nn.Module, device: torch.device, dtype: torch.dtype, size: Size, batch: int) -> None:
        self._network = network
        self._device = device
        self._dtype = dtype
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        self._stream: torch.cuda.Stream | None = None
        if device.type == "cuda":
            with device_errors():
                self._stream = torch.cuda.Stream(device)
                self._stream.wait_stream(torch.cuda.current_stream(device))  # Which the weights came by.
        self.stream_handle = self._stream.cuda_stream if self._stream else None
        with self._active():
            self._images = torch.zeros(batch, 3, size.height, size.width, device=device)
            _, classes, rows, columns = self._forward(1).shape
            self._logits = torch.zeros(batch, classes, rows, columns, device=device)
            self._on_host = torch.zeros(self._logits.shape, pin_memory=self._stream is not None)
            if self._stream:
                self._capture(self._stream, batch)
        self.logits_size = Size(columns, rows)
        self.inputs = self._slots(self._images)
        self.outputs = self._slots(self._logits)

    def write(self, images: np.ndarray) -> None:
        with self._active():
            self._images[: len(images)].copy_(torch.from_numpy(images))

    def enqueue(self, count: int) -> None:
        with self._active():
            if self._graphs:
                self._graphs[count].replay()
            else:
                self._compute(count)

    def read(self, count: int) -> np.ndarray:
        with self._active():
            return self._on_host[:count].copy_(self._logits[:count]).numpy().copy()

    def _slots(self, batch: Tensor) -> list[Any]:
        return [slot if self._stream else slot.numpy() for slot in batch.flatten(1)]

    def _capture(self, stream: torch.cuda.Stream, batch: int) -> None:
        # The graphs never run at once and leave their results outside, so they can share their memory.
        pool = torch.cuda.graph_pool_handle()
        for count in range(batch, 0, -1):
            for _ in range(WARM_UP_RUNS):
                self._compute(count)
            stream.synchronize()
            graph = self._graphs[count] = torch.cuda.CUDAGraph()
            with no_garbage_collection(), torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                self._compute(count)

    def _forward(self, count: int) -> Tensor:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            return self._network(self._images[:count].to(self._dtype, memory_format=torch.channels_last))

    def _compute(self, count: int) -> None:
        self._logits[:count].copy_(self._forward(count))

    @contextmanager
    def _active(self) -> Iterator[None]:
        with device_errors(), torch.no_grad(), ExitStack() as on_device:
            if self._stream:
                on_device.enter_context(torch.cuda.device(self._device))
                on_device.enter_context(torch.cuda.stream(self._stream))
            yield
