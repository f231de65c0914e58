"""Small rules about the user's files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from seg_core.support.errors import SegError


def is_hidden(path: Path) -> bool:
    return any(part.startswith(".") or part in ("__MACOSX", "@eaDir") for part in path.parts)


def refuse_overwrite(targets: Iterable[Path], overwrite: bool | None) -> None:
    """`overwrite` is None for a command that has no such option."""
    for target in targets:
        occupied = any(target.iterdir()) if target.is_dir() else target.exists()
        if occupied and not overwrite:
            remedy = "" if overwrite is None else " or pass --overwrite"
            raise SegError(f"{target} already exists; choose another place{remedy}")


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """A failed write, unlike a failed open, does not say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
