"""Threads that read ahead of the engine and write behind it, by only a few frames so that memory stays flat."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

FRAMES_IN_FLIGHT = 2

T = TypeVar("T")


def _helper_thread() -> ThreadPoolExecutor:
    """It waits its turn when woken. If it pushed one of the network's threads aside, the others would spin."""

    def never_preempt() -> None:
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))

    return ThreadPoolExecutor(1, initializer=never_preempt)


@contextmanager
def read_ahead(items: Iterator[T]) -> Iterator[Iterator[T]]:
    end: Any = object()
    with _helper_thread() as thread:
        coming = deque(thread.submit(next, items, end) for _ in range(FRAMES_IN_FLIGHT))

        def take() -> T:
            coming.append(thread.submit(next, items, end))
            return coming.popleft().result()

        def taken() -> Iterator[T]:
            while (item := take()) is not end:
                yield item

        yield taken()


class Lane:
    """Runs jobs in order. One that fails raises from a later `run`, or from `close`."""

    def __init__(self) -> None:
        self._thread = _helper_thread()
        self._jobs: deque[Future[None]] = deque()

    def run(self, job: Callable[..., None], *arguments: Any) -> None:
        self._jobs.append(self._thread.submit(self._after, self._jobs[-1] if self._jobs else None, job, arguments))
        if len(self._jobs) > FRAMES_IN_FLIGHT:
            self._jobs.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        for job in self._jobs:
            job.result()

    @staticmethod
    def _after(previous: Future[None] | None, job: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        """A writer that has failed is not called again."""
        if previous:
            previous.result()
        job(*arguments)
