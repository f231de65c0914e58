"""Replacing a command's earlier results, and nothing else."""

from __future__ import annotations

import json
import os
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from seg_core.support.atomic import draft_folder, write_atomically
from seg_core.support.errors import SegError
from seg_core.support.files import is_hidden, naming_errors
from seg_core.support.folder_lock import exclusive_use

RECORD_FILE = ".seg-results"
UNFINISHED = "unfinished"


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return f"{file.tell()}:{checksum:08x}"


def _files_in(place: Path) -> list[Path]:
    if place.is_dir():
        return [path for path in place.rglob("*") if not path.is_dir() and not is_hidden(path.relative_to(place))]
    return [place] if os.path.lexists(place) else []


class ResultFolder:
    """A command's output folder, in which only files that we wrote, and that nobody has changed, are ever replaced.

        results = ResultFolder(out, ["summary.png", "worst"], overwrite)  # Refuses at once, before the long work.
        with results.replacing() as draft:
            ...  # Write draft/summary.png and draft/worst/.

    A hidden file in the folder records each result with its checksum.
    """

    def __init__(self, folder: Path, names: Sequence[str], overwrite: bool, also_replaces: Sequence[str] = ()) -> None:
        """`names` are the files and folders that will be written, or "." for the whole folder.

        `also_replaces` are not written, but an earlier run's results there are stale, and are removed too.
        """
        self.folder = folder
        self._record = folder / RECORD_FILE
        self._names = names
        self._also_replaces = also_replaces
        self._overwrite = overwrite
        self._earlier_results()

    def clear(self) -> None:
        """Removes the earlier results."""
        for path in self._earlier_results():
            path.unlink()
            for parent in path.relative_to(self.folder).parents[:-1]:
                with suppress(OSError):
                    (self.folder / parent).rmdir()
        kept = [(name, checksum) for name, checksum in self._recorded().items() if (self.folder / name).exists()]
        write_atomically(self._record, "".join(f"{json.dumps(entry)}\n" for entry in kept).encode())

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """The path of one new file, for results that appear as they are made. Call `clear` first."""
        path = self.folder / name
        if os.path.lexists(path):
            raise SegError(f"{path} already exists, and is not a result of ours; choose another place")
        with naming_errors(path):
            self._append_record(name, UNFINISHED)
            try:
                yield path
            finally:
                if path.exists():
                    self._append_record(name, _checksum(path))

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """A folder to write all results to. They replace the earlier ones once the block has succeeded."""
        with exclusive_use(self.folder), draft_folder(self.folder) as draft:
            with naming_errors(self.folder):
                yield draft
            self.clear()
            for file in _files_in(draft):
                with self.writing(str(file.relative_to(draft))) as path:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(file, path)

    def _append_record(self, name: str, checksum: str) -> None:
        with self._record.open("a") as record:
            record.write(f"{json.dumps([name, checksum])}\n")

    def _recorded(self) -> dict[str, str]:
        checksums: dict[str, str] = {}
        for line in self._record.read_bytes().splitlines() if self._record.is_file() else ():
            with suppress(ValueError, TypeError):  # A kill or a full disk may have cut the last line.
                name, checksum = json.loads(line)
                checksums[name] = checksum
        return checksums

    def _earlier_results(self) -> list[Path]:
        """Raises SegError if they may not be replaced, or if someone else's files are in the way."""
        recorded = self._recorded()

        def is_ours(path: Path) -> bool:
            checksum = recorded.get(str(path.relative_to(self.folder)))
            return checksum is not None and not path.is_symlink() and checksum in (UNFINISHED, _checksum(path))

        earlier = []
        for name in (*self._names, *self._also_replaces):
            files = _files_in(self.folder / name)
            ours = list(filter(is_ours, files))
            earlier += ours
            # The user's notes may stay among our results, but not a file that could be mistaken for one of them.
            suffixes = {path.suffix for path in ours}
            in_the_way = [path for path in set(files).difference(ours) if not ours or path.suffix in suffixes]
            if in_the_way and name in self._names:
                raise SegError(
                    f"{min(in_the_way)} is not a result of ours, or has been changed, so it is never replaced; "
                    "choose another place, or move it away"
                )
        if earlier and not self._overwrite:
            raise SegError(f"{earlier[0]} already exists; choose another place or pass --overwrite")
        return earlier
