"""Built engines, in memory and on disk. A plan is executable code, so the cache is private to the user."""

from __future__ import annotations

import fcntl
import hashlib
import logging
import os
from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, Generic, NamedTuple, TypeVar

from seg_core.media.sizes import Size
from seg_core.support.atomic import atomic_path
from seg_core.support.errors import SegError, describe

DIGEST_BYTES = 32
MOST_IN_MEMORY = 8
LOG = logging.getLogger("seg_core")

T = TypeVar("T")


class LruCache(Generic[T]):
    """Makes a value when its key is first asked for, and keeps those that were asked for last."""

    def __init__(self, make: Callable[[Any], T], most: int = MOST_IN_MEMORY) -> None:
        self._make = make
        self._most = most
        self._values: dict[Hashable, T] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def __getitem__(self, key: Hashable) -> T:
        value = self._values.pop(key) if key in self._values else self._make(key)
        self._values[key] = value
        if len(self._values) > self._most:
            del self._values[next(iter(self._values))]
        return value


class PlanKey(NamedTuple):
    content: str
    size: Size
    precision: str
    flavour: str
    version: str
    processor: str

    @property
    def file_name(self) -> str:
        return f"{self.size}-{self.precision}-{hashlib.sha256(repr(self).encode()).hexdigest()[:32]}.plan"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "seg_ros" / "engines"


def _private_folder() -> Path:
    folder = cache_folder()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise SegError(f"other users can write to {folder}; remove it, or set XDG_CACHE_HOME to a folder of your own")
    return folder


def keep_newest(precision: str, most_plans: int, most_bytes: float) -> None:
    plans = sorted(cache_folder().glob(f"*-{precision}-*.plan"), key=lambda path: -path.stat().st_mtime_ns)
    for newer, path in enumerate(plans):
        most_bytes -= path.stat().st_size
        if newer and (newer >= most_plans or most_bytes < 0):
            path.unlink(missing_ok=True)
            path.with_suffix(".lock").unlink(missing_ok=True)


def load_or_build(
    key: PlanKey, build: Callable[[], bytes], load: Callable[[bytes], T], report: Callable[[str], None] = LOG.info
) -> T:
    """Rebuilds a plan that is damaged or that `load` refuses. Of two processes, one builds and the other waits.

    A read-only cache still gives the plans that it has.
    """
    path = cache_folder() / key.file_name
    with ExitStack() as held:
        try:
            _private_folder()
            lock = held.enter_context(path.with_suffix(".lock").open("w"))
        except OSError as error:
            unwritable = describe(error)
        else:
            unwritable = ""
            _wait_for(lock, lambda: report(f"waiting for another process, which is building the engine for {key.size}"))
        with suppress(OSError, SegError), path.open("rb", buffering=0) as stored:
            digest = stored.read(DIGEST_BYTES)
            plan = stored.read()
            if digest == hashlib.sha256(plan).digest():
                return load(plan)
        plan = build()
        if unwritable:
            report(f"the engine for {key.size} is not kept for the next start ({unwritable})")
        else:
            with atomic_path(path) as draft:
                draft.touch(0o600)
                with draft.open("wb") as file:
                    file.writelines([hashlib.sha256(plan).digest(), plan])
        return load(plan)


def _wait_for(lock: IO[str], on_waiting: Callable[[], None]) -> None:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        on_waiting()
        fcntl.flock(lock, fcntl.LOCK_EX)
