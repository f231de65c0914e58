"""Opens a bag's database through a read-only SQLite VFS of our own.

On its own, SQLite either ignores the write-ahead log or writes beside the bag, refuses a file that was cut short, and
cannot read a compressed one.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from seg_core.media.bags.decompression import MAX_RECORD_BYTES
from seg_core.media.bags.random_access import ByteReader, PlainReader, open_reader

MAX_CACHED_BYTES = 128 << 20
NAME = "bag"
INTERIOR_TABLE_PAGE = 5
WAL_HEADER_BYTES = 32
WAL_FRAME_HEADER_BYTES = 24


class _ReadOnlyFile:
    """The methods' names are SQLite's."""

    def __init__(self, file_bytes: ByteReader | None, size: int, cached_pages: dict[int, bytes]) -> None:
        self._file_bytes = file_bytes
        self._size = size
        self._cached_pages = cached_pages

    def xRead(self, count: int, offset: int) -> bytes:
        assert self._file_bytes
        data = self._cached_pages.get(offset) or self._file_bytes.read(offset, count)
        if len(data) < count:  # SQLite would fill the rest with zeros.
            raise apsw.CorruptError("the file ends early")
        return data

    def xFileSize(self) -> int:
        return self._size

    def _nothing(self, *_: Any) -> int:
        return 0

    xClose = xLock = xUnlock = xSectorSize = xDeviceCharacteristics = xCheckReservedLock = _nothing

    def xFileControl(self, *_: Any) -> bool:
        return False


class _FileSystem(apsw.VFS):
    def __init__(self, files: dict[str, _ReadOnlyFile]) -> None:
        self.name = uuid.uuid4().hex
        self._files = files
        super().__init__(self.name, base="")

    def xFullPathname(self, name: str) -> str:
        return name

    def xAccess(self, pathname: str, flags: int) -> bool:
        return pathname in self._files

    def xDelete(self, filename: str, syncdir: bool) -> None:
        pass

    def xOpen(self, name: Any, flags: Any) -> Any:
        flags[1] = apsw.SQLITE_OPEN_READONLY
        return self._files.get(name if isinstance(name, str) else name.filename()) or _ReadOnlyFile(None, 0, {})


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._wal = path.with_name(f"{path.name}-wal")
        self._cached_pages: dict[int, bytes] = {}
        with open_reader(path) as file_bytes:
            header = file_bytes.read(0, 100)
            page_size = int.from_bytes(header[16:18], "big")
            self._page_bytes = 1 << 16 if page_size == 1 else max(page_size, 512)
            size = file_bytes.size if isinstance(file_bytes, PlainReader) else self._cache_interior_pages(file_bytes)
        stated_size = int.from_bytes(header[28:32], "big") * self._page_bytes
        self._size = max(size, stated_size)
        self._wal_size = self._wal.stat().st_size if self._wal.is_file() else 0
        if self._wal_size:
            self.is_truncated = (self._wal_size - WAL_HEADER_BYTES) % (WAL_FRAME_HEADER_BYTES + self._page_bytes) != 0
        else:
            self.is_truncated = size < stated_size

    def _cache_interior_pages(self, file_bytes: ByteReader) -> int:
        """Returns the file's size.

        A B-tree's interior pages lie far from their rows, and seeking back in a compressed file means starting over.
        """
        size = 0
        while page := file_bytes.read(size, self._page_bytes):
            if page[0] == INTERIOR_TABLE_PAGE and len(self._cached_pages) * self._page_bytes < MAX_CACHED_BYTES:
                self._cached_pages[size] = page
            size += len(page)
        return size

    @contextmanager
    def connected(self) -> Iterator[apsw.Connection]:
        with ExitStack() as stack:
            files = {NAME: _ReadOnlyFile(stack.enter_context(open_reader(self._path)), self._size, self._cached_pages)}
            if self._wal_size:
                files[f"{NAME}-wal"] = _ReadOnlyFile(stack.enter_context(open_reader(self._wal)), self._wal_size, {})
            file_system = _FileSystem(files)
            stack.callback(file_system.unregister)
            connection = apsw.Connection(NAME, apsw.SQLITE_OPEN_READONLY, file_system.name)
            stack.enter_context(closing(connection))
            connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            connection.limit(apsw.SQLITE_LIMIT_LENGTH, MAX_RECORD_BYTES)
            # This keeps the log's index in memory rather than in a third file.
            connection.execute("PRAGMA locking_mode=EXCLUSIVE").fetchall()
            yield connection
