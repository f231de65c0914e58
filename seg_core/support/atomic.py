"""Writing a file or folder whole or not at all, also when the process is killed."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from seg_core.support.files import naming_errors, refuse_overwrite

PARTIAL_PREFIX = ".partial-"
LOCK_FILE = ".seg-lock"


def remove_abandoned_drafts(folder: Path) -> None:
    """Deletes the drafts of killed processes. A running process holds a lock on its draft."""
    for staging in folder.glob(f"{PARTIAL_PREFIX}*"):
        with suppress(OSError):
            # A folder with only the lock file may be new, and about to be locked.
            if any(entry.name != LOCK_FILE for entry in staging.iterdir()):
                with (staging / LOCK_FILE).open("a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(staging)


# Listing a large folder for every file written into it would take quadratic time.
_remove_abandoned_drafts_once = cache(remove_abandoned_drafts)


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder inside `parent`, so that its files can be renamed into place."""
    parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_drafts_once(parent)
    staging = Path(tempfile.mkdtemp(prefix=PARTIAL_PREFIX, dir=parent))
    try:
        with (staging / LOCK_FILE).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (staging / "draft").mkdir()
            yield staging / "draft"
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """A path to write a file or folder to, which becomes `target` only once the block has succeeded.

    It replaces a file or an empty folder. To replace a folder's contents, use ResultFolder.
    """
    with draft_folder(target.parent) as folder, naming_errors(target):
        draft = folder / target.name
        yield draft
        if draft.is_file():
            with draft.open("rb") as written:
                os.fsync(written.fileno())
        if target.is_dir():
            refuse_overwrite([target], None)
        if draft.exists():
            draft.replace(target)


def write_atomically(target: Path, content: bytes) -> None:
    with atomic_path(target) as draft:
        draft.write_bytes(content)
