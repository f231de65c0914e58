"""Listing the user's files, and not overwriting them."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from seg_core.support.errors import SegError

SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "lost+found")


def is_hidden(path: Path) -> bool:
    return any(part.startswith(".") or part in SYSTEM_FOLDERS for part in path.parts)


def walk(folder: Path, recursive: bool = True, leave_out: Iterable[Path] = ()) -> Iterator[tuple[Path, bool]]:
    """Each file that is not hidden, and each sub-folder that is not entered, with whether it is a folder.

    Unlike Path.rglob it follows links. A folder is entered once, under its own name rather than a link's.
    """
    visited = {path.resolve() for path in leave_out} - {folder.resolve()}
    to_visit = deque([folder])
    while to_visit:
        current = to_visit.popleft()
        if current.resolve() in visited:
            yield current, True
            continue
        visited.add(current.resolve())
        for entry in sorted(os.scandir(current), key=lambda entry: entry.name):
            if is_hidden(Path(entry.name)):
                continue
            path = current / entry.name
            is_folder = path.is_dir() if entry.is_symlink() else entry.is_dir()
            if not (recursive and is_folder):
                yield path, is_folder
            elif entry.is_symlink():
                to_visit.append(path)
            else:
                to_visit.appendleft(path)


def files_below(folder: Path) -> Iterator[Path]:
    """At any depth, without hidden ones. A missing folder has none."""
    if folder.is_dir():
        yield from (path for path, is_folder in walk(folder) if not is_folder)


def refuse_overwrite(targets: Iterable[Path], overwrite: bool | None) -> None:
    """`overwrite` is None for a command that has no such option."""
    for target in targets:
        occupied = any(target.iterdir()) if target.is_dir() else target.exists()
        if occupied and not overwrite:
            remedy = "" if overwrite is None else " or pass --overwrite"
            raise SegError(f"{target} already exists; choose another place{remedy}")


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Adds the file's name to an OSError that lacks one, as that of a failed write does."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
