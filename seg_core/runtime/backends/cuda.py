"""The little of CUDA that runs a plan: memory, a stream and a graph, through NVIDIA's bindings of the driver API."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from cuda.bindings import driver

from seg_core.runtime.backends.gpus import no_garbage_collection
from seg_core.runtime.backends.interface import OUT_OF_MEMORY
from seg_core.support.errors import SegError, first_line

CAUSES = {
    driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY: OUT_OF_MEMORY,
    driver.CUresult.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: "the NVIDIA driver was updated and is not loaded yet; reboot",
}


def call(function: Callable[..., tuple[Any, ...]], *arguments: Any) -> Any:
    """The bindings return a status first, and raise only when the driver or one of its functions is missing."""
    try:
        status, *values = function(*arguments)
    except RuntimeError as error:
        raise SegError(f"CUDA is not usable ({first_line(error)}); `seg doctor` names the cure") from None
    if status != driver.CUresult.CUDA_SUCCESS:
        raise SegError(CAUSES.get(status, f"CUDA failed in {function.__name__}: {status.name}"))
    return values[0] if values else None


class Device:
    """A GPU's primary context, which TensorRT and torch use too."""

    def __init__(self, index: int) -> None:
        call(driver.cuInit, 0)
        self._context = call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, index))

    @contextmanager
    def active(self) -> Iterator[None]:
        call(driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()

    def free_with(self, owner: object, free: Callable[[Any], Any], handle: Any) -> None:
        # At exit the driver frees everything, and may be gone before we are.
        weakref.finalize(owner, self._free, free, handle).atexit = False

    def _free(self, free: Callable[[Any], Any], handle: Any) -> None:
        driver.cuCtxPushCurrent(self._context)
        free(handle)
        driver.cuCtxPopCurrent()

    def pinned_bytes(self, count: int) -> np.ndarray:
        with self.active():
            address = int(call(driver.cuMemHostAlloc, count, 0))
        memory = (ctypes.c_uint8 * count).from_address(address)
        self.free_with(memory, driver.cuMemFreeHost, address)
        return np.frombuffer(memoryview(memory), np.uint8)

    def megabytes_in_use(self) -> float:
        """By all processes."""
        with self.active():
            _, free, total = driver.cuMemGetInfo()
        return (total - free) / 1e6


@cache
def open_device(index: int) -> Device:
    return Device(index)


@dataclass(frozen=True)
class DeviceFloats:
    """Device memory in the form that Numba takes."""

    address: int
    count: int

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {"version": 3, "shape": (self.count,), "typestr": "<f4", "data": (self.address, False), "strides": None}


class CudaStream:
    """Use it while its device is active. Its memory and its graphs are freed with it."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._stream = call(driver.cuStreamCreate, int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
        device.free_with(self, driver.cuStreamDestroy, self._stream)
        self.handle = int(self._stream)

    def allocate(self, count: int) -> int:
        address = call(driver.cuMemAlloc, count)
        self._device.free_with(self, driver.cuMemFree, address)
        return int(address)

    def upload(self, source: np.ndarray, address: int) -> None:
        call(driver.cuMemcpyHtoDAsync, address, source.ctypes.data, source.nbytes, self._stream)

    def download(self, address: int, target: np.ndarray) -> None:
        call(driver.cuMemcpyDtoHAsync, target.ctypes.data, address, target.nbytes, self._stream)

    def wait(self) -> None:
        call(driver.cuStreamSynchronize, self._stream)

    def capture(self, enqueue: Callable[[], None]) -> Any:
        """A graph of all that `enqueue` puts on the stream."""
        with no_garbage_collection():
            mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
            call(driver.cuStreamBeginCapture, self._stream, mode)
            try:
                enqueue()
            finally:
                graph = call(driver.cuStreamEndCapture, self._stream)
        self._device.free_with(self, driver.cuGraphDestroy, graph)
        executable = call(driver.cuGraphInstantiate, graph, 0)
        self._device.free_with(self, driver.cuGraphExecDestroy, executable)
        return executable

    def launch(self, graph: Any) -> None:
        call(driver.cuGraphLaunch, graph, self._stream)
