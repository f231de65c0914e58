"""One run at a time in an output folder."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seg_core.support.atomic import LOCK_FILE, remove_abandoned_drafts
from seg_core.support.errors import SegError


@contextmanager
def exclusive_use(folder: Path) -> Iterator[None]:
    """Locks a folder against our other processes. A missing one is created, and removed again if it stays empty."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / LOCK_FILE
    busy = SegError(f"another run is writing to {folder}; wait for it, or choose another place")
    with path.open("a") as lock:
        try:
            # Unlike flock, this is not inherited by forked children, which may outlive a killed run.
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise busy from None
        # The last holder deleted the file after we opened it, so a third process may have locked a new one.
        if os.fstat(lock.fileno()).st_nlink == 0:
            raise busy
        try:
            remove_abandoned_drafts(folder)
            yield
        finally:
            path.unlink(missing_ok=True)
            if is_new:
                with suppress(OSError):
                    folder.rmdir()
