"""A task for each drive on a Dask cluster, whose workers see the same files under the same paths."""

from __future__ import annotations

import fcntl
import itertools
import logging
import os
import socket
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import cv2
from distributed import Client, Future, KilledWorker, as_completed

from seg_core.prediction.jobs import DriveJob, DriveOutcome
from seg_core.prediction.settings import PredictionSettings
from seg_core.runtime.backends.gpus import gpu_names
from seg_core.runtime.segmenter import Segmenter
from seg_core.support.errors import SegError, describe, first_line
from seg_core.support.stopping import StopRequest
from seg_core.support.tuning import tune_for_streaming

CONNECT_WITHIN_SECONDS = 10
# However many threads a worker has, its engine is used by one, and labels one drive at a time.
ENGINE_THREAD = ThreadPoolExecutor(1)


class Cluster:
    def __init__(self, address: str, out: Path, say: Callable[[str], None]) -> None:
        self._out = out
        self._say = say
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # We report its errors ourselves, in one line.
        try:
            self._client = Client(address, timeout=CONNECT_WITHIN_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SegError(f"no Dask scheduler answers at {address}: {first_line(error)}") from None

    def close(self) -> None:
        """Tasks that have not begun are dropped."""
        self._client.close()

    def label(self, jobs: Sequence[DriveJob]) -> Iterator[DriveOutcome]:
        """Raises at once for settings that no drive could be labelled with."""
        if not self._client.nthreads():
            self._say("waiting for a worker to join the cluster")
        _result_of(self._submit(_check_settings, jobs[0].settings))
        self._out.mkdir(parents=True, exist_ok=True)
        return self._outcomes(jobs)

    def _submit(self, work: Callable[..., Any], *arguments: Any) -> Future:
        # As a partial, since Dask would look for tasks inside plain arguments, and rebuild them.
        return self._client.submit(_on_engine_thread, partial(work, *arguments), pure=False)

    def _outcomes(self, jobs: Sequence[DriveJob]) -> Iterator[DriveOutcome]:
        # The largest first, so that no long drive is left to run alone at the end.
        jobs = sorted(jobs, key=lambda job: job.drive.size(), reverse=True)
        drives = {self._submit(_label_drive, job, self._out): job.drive.name for job in jobs}
        for future in as_completed(list(drives), loop=self._client.loop):
            try:
                outcome = _result_of(future)
            except KilledWorker:
                outcome = DriveOutcome(drives[future], failures=["every worker that tried it died; is memory short?"])
            except SchedulerLostError:
                raise
            except Exception as error:
                outcome = DriveOutcome(drives[future], failures=[describe(error)])
            # Dask would run the task again if the worker that holds its result died.
            future.release()
            yield outcome


class SchedulerLostError(SegError):
    pass


def _result_of(future: Future) -> Any:
    try:
        return future.result()
    except CancelledError:
        raise SchedulerLostError("the scheduler has gone; run the same command again to resume") from None


def _on_engine_thread(work: Callable[[], Any]) -> Any:
    return ENGINE_THREAD.submit(work).result()


def _check_settings(settings: PredictionSettings) -> None:
    settings.open_stream(_segmenter_for(settings), is_sequence=True)


def _label_drive(job: DriveJob, out: Path) -> DriveOutcome:
    if not out.is_dir():  # The results would stay on the worker's own disk.
        raise SegError(f"the worker on {socket.gethostname()} does not see {out}; share it under the same path")
    return job.run(_segmenter_for(job.settings), StopRequest())


def _segmenter_for(settings: PredictionSettings) -> Segmenter:
    return _segmenter(settings.fingerprint["model"], **settings.engine)


@lru_cache(maxsize=1)
def _segmenter(model_checksum: str, gpu: int, **engine: Any) -> Segmenter:
    """The checksum is only part of the cache's key, as the model in a folder may change."""
    tune_for_streaming()
    cv2.setNumThreads(1)  # It is already loaded, so it no longer reads the environment.
    return Segmenter(**engine, gpu=worker_gpu(gpu))


def worker_gpu(first: int) -> int:
    """The workers of a machine take its GPUs in turn, from `first` on."""
    try:
        count = len(gpu_names())
    except SegError:
        return first
    return (first + _own_slot()) % count


@cache
def _own_slot() -> int:
    return claim_slot(Path(tempfile.gettempdir()))


def claim_slot(folder: Path) -> int:
    """The lowest number that no other worker on this machine holds. It is free again when this process ends."""
    for slot in itertools.count():
        lock = os.open(folder / f"seg-worker-{os.getuid()}-{slot}.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
        else:
            break
    return slot
