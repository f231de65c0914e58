"""Opening a database with a file system of our own under SQLite.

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

from seg_core.media.bags.contents import Contents, PlainContents, open_contents
from seg_core.media.bags.unpacking import MOST_RECORD_BYTES

MOST_KEPT_BYTES = 128 << 20
NAME = "bag"
INTERIOR_TABLE_PAGE = 5
LOG_HEAD_BYTES = 32
LOG_FRAME_HEAD_BYTES = 24


class _ReadOnlyFile:
    """The methods' names are SQLite's."""

    def __init__(self, contents: Contents | None, size: int, kept_pages: dict[int, bytes]) -> None:
        self._contents = contents
        self._size = size
        self._kept_pages = kept_pages

    def xRead(self, count: int, offset: int) -> bytes:
        assert self._contents
        data = self._kept_pages.get(offset) or self._contents.read(offset, count)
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
        self._log = path.with_name(f"{path.name}-wal")
        self._kept_pages: dict[int, bytes] = {}
        with open_contents(path) as contents:
            head = contents.read(0, 100)
            self._page_bytes = max(int.from_bytes(head[16:18], "big"), 512) if head[16:18] != b"\0\1" else 1 << 16
            size = contents.size if isinstance(contents, PlainContents) else self._keep_interior_pages(contents)
        stated_size = int.from_bytes(head[28:32], "big") * self._page_bytes
        self._size = max(size, stated_size)
        self._log_size = self._log.stat().st_size if self._log.is_file() else 0
        if self._log_size:
            self.is_cut = (self._log_size - LOG_HEAD_BYTES) % (LOG_FRAME_HEAD_BYTES + self._page_bytes) != 0
        else:
            self.is_cut = size < stated_size

    def _keep_interior_pages(self, contents: Contents) -> int:
        """They lie far from the rows that they lead to, and each step back in a compressed file is a restart.

        Returns the file's size.
        """
        size = 0
        while page := contents.read(size, self._page_bytes):
            if page[0] == INTERIOR_TABLE_PAGE and len(self._kept_pages) * self._page_bytes < MOST_KEPT_BYTES:
                self._kept_pages[size] = page
            size += len(page)
        return size

    @contextmanager
    def connected(self) -> Iterator[apsw.Connection]:
        with ExitStack() as stack:
            files = {NAME: _ReadOnlyFile(stack.enter_context(open_contents(self._path)), self._size, self._kept_pages)}
            if self._log_size:
                files[f"{NAME}-wal"] = _ReadOnlyFile(stack.enter_context(open_contents(self._log)), self._log_size, {})
            file_system = _FileSystem(files)
            stack.callback(file_system.unregister)
            connection = apsw.Connection(NAME, apsw.SQLITE_OPEN_READONLY, file_system.name)
            stack.enter_context(closing(connection))
            connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            connection.limit(apsw.SQLITE_LIMIT_LENGTH, MOST_RECORD_BYTES)
            # This keeps the log's index in memory rather than in a third file.
            connection.execute("PRAGMA locking_mode=EXCLUSIVE").fetchall()
            yield connection
