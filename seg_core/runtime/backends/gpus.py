"""What every GPU backend needs, without importing torch, which costs seconds and hundreds of megabytes."""

from __future__ import annotations

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seg_core.support.errors import SegError

NVIDIA_VENDOR, DISPLAY_CONTROLLER = "0x10de", "0x03"


def gpu_names() -> list[str]:
    """The GPUs that CUDA can use; raises with the reason when there is none."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise SegError("no NVIDIA driver is installed") from None
    count = ctypes.c_int()
    if (status := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) or not count.value:
        raise SegError(f"the NVIDIA driver offers no GPU (CUDA status {status})")
    names = []
    for index in range(count.value):
        device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        failed = driver.cuDeviceGet(ctypes.byref(device), index) or driver.cuDeviceGetName(name, len(name), device)
        names.append("unnamed GPU" if failed else name.value.decode())
    return names


def has_nvidia_hardware(root: Path = Path("/")) -> bool:
    """Whether or not a driver makes it usable."""
    if any((root / "dev" / node).exists() for node in ("nvidia0", "nvgpu", "nvhost-gpu")):
        return True
    return any(
        (device / "vendor").read_text().startswith(NVIDIA_VENDOR)
        and (device / "class").read_text().startswith(DISPLAY_CONTROLLER)
        for device in root.glob("sys/bus/pci/devices/*")
    )


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """One that freed a CUDA object in the middle of a graph's capture would spoil it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
