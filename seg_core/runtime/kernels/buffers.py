"""Memory that both the host and the kernels reach."""

from __future__ import annotations

import weakref
from collections import deque
from typing import Any

import numpy as np
from numba import cuda

# One result being published, and one waiting for that.
MOST_LENT = 2


def shares_memory_with_host() -> bool:
    """As a Jetson's GPU does."""
    return bool(getattr(cuda.get_current_device(), "INTEGRATED", False))


class Buffer:
    """A flat array in pinned memory with a twin on the device; or, when `mapped`, one array that is never copied."""

    def __init__(self, count: int, dtype: type, mapped: bool) -> None:
        self._mapped = mapped
        self.device = cuda.mapped_array(count, dtype) if mapped else cuda.device_array(count, dtype)
        self.host = np.asarray(self.device) if mapped else cuda.pinned_array(count, dtype)

    def upload(self, values: np.ndarray, stream: Any) -> None:
        np.copyto(self.host.reshape(values.shape), values)
        if not self._mapped:
            self.device.copy_to_device(self.host, stream=stream)

    def download(self, stream: Any) -> None:
        if not self._mapped:
            self.device.copy_to_host(self.host, stream=stream)


class BufferPool:
    """Hands byte buffers to callers without copying. One comes back once the caller has dropped every view of it."""

    def __init__(self, count: int, mapped: bool) -> None:
        self._count = count
        self._mapped = mapped
        self._free: deque[Buffer] = deque()
        self._loans: list[weakref.finalize] = []

    def take(self) -> Buffer:
        return self._free.pop() if self._free else Buffer(self._count, np.uint8, self._mapped)

    def hand_over(self, buffer: Buffer) -> np.ndarray:
        """An array that is the caller's to keep. A caller who keeps many gets copies, as pinned memory is scarce."""
        self._loans = [loan for loan in self._loans if loan.alive]
        if len(self._loans) >= MOST_LENT:
            self._free.append(buffer)
            return buffer.host.copy()
        # Through a memoryview, so that NumPy takes this array, and not the buffer, as the base of all its views.
        lent = np.frombuffer(buffer.host.data, np.uint8)
        self._loans.append(weakref.finalize(lent, self._free.append, buffer))
        return lent
