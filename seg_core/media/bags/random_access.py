"""Read-only random access to a file, which may be compressed as a whole with zstd."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

import zstandard

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
BLOCK_BYTES = 128 << 10
CACHED_BLOCKS = 256


class ByteReader(Protocol):
    def read(self, offset: int, count: int) -> bytes:
        """Fewer than `count` bytes at the end."""


class PlainReader:
    def __init__(self, file: BinaryIO) -> None:
        self._descriptor = file.fileno()
        self.size = os.fstat(self._descriptor).st_size

    def read(self, offset: int, count: int) -> bytes:
        if offset >= self.size:
            return b""
        return os.pread(self._descriptor, min(count, self.size - offset), offset)


class ZstdReader:
    """Decompresses on demand and caches the latest blocks. A read before those restarts from the beginning."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._rewind()

    def read(self, offset: int, count: int) -> bytes:
        first, skipped = divmod(offset, BLOCK_BYTES)
        blocks = []
        for number in range(first, (offset + count - 1) // BLOCK_BYTES + 1):
            blocks.append(self._block(number))
            if len(blocks[-1]) < BLOCK_BYTES:
                break
        return b"".join(blocks)[skipped : skipped + count]

    def _rewind(self) -> None:
        self._file.seek(0)
        self._stream = zstandard.ZstdDecompressor().stream_reader(self._file, read_across_frames=True, closefd=False)
        self._blocks: dict[int, bytes] = {}
        self._unpacked = 0
        self._has_ended = False

    def _block(self, number: int) -> bytes:
        if number < self._unpacked - CACHED_BLOCKS:
            self._rewind()
        while self._unpacked <= number and not self._has_ended:
            try:
                block = self._stream.read(BLOCK_BYTES)
            except zstandard.ZstdError:  # The bag inside then ends early, which its reader reports.
                block = b""
            self._blocks[self._unpacked] = block
            self._blocks.pop(self._unpacked - CACHED_BLOCKS, None)
            self._unpacked += 1
            self._has_ended = len(block) < BLOCK_BYTES
        return self._blocks.get(number, b"")


@contextmanager
def open_reader(path: Path) -> Iterator[ByteReader]:
    with path.open("rb") as file:
        yield ZstdReader(file) if file.read(len(ZSTD_MAGIC)) == ZSTD_MAGIC else PlainReader(file)
