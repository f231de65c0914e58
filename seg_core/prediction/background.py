"""Threads that decode frames before the engine and write results after it. Short queues keep the memory flat."""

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
    """It never preempts another thread: if one of the network's threads were held up, the others would busy-wait."""

    def never_preempt() -> None:
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))

    return ThreadPoolExecutor(1, initializer=never_preempt)


@contextmanager
def read_ahead(items: Iterator[T]) -> Iterator[Iterator[T]]:
    end: Any = object()
    with _helper_thread() as thread:
        coming = deque(thread.submit(next, items, end) for _ in range(FRAMES_IN_FLIGHT))

        def in_order() -> Iterator[T]:
            while True:
                coming.append(thread.submit(next, items, end))
                item = coming.popleft().result()
                if item is end:
                    return
                yield item

        yield in_order()


class BackgroundThread:
    """Runs jobs in order. The error of one that fails is raised by a later `submit`, or from `close`."""

    def __init__(self) -> None:
        self._thread = _helper_thread()
        self._jobs: deque[Future[None]] = deque()

    def submit(self, job: Callable[..., None], *arguments: Any) -> None:
        previous = self._jobs[-1] if self._jobs else None
        self._jobs.append(self._thread.submit(self._run_after, previous, job, arguments))
        if len(self._jobs) > FRAMES_IN_FLIGHT:
            self._jobs.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        for job in self._jobs:
            job.result()

    @staticmethod
    def _run_after(previous: Future[None] | None, job: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        """A writer that has failed is not called again."""
        if previous:
            previous.result()
        job(*arguments)
