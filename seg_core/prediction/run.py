"""A run of `seg predict`: where each drive's results go, what is left to do, and the table of them all."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

from seg_core.media.images import natural_order
from seg_core.prediction.drive_names import folder_name
from seg_core.prediction.drives import Drive
from seg_core.prediction.jobs import ONLY_CAMERA, CameraTarget, DriveJob, DriveOutcome
from seg_core.prediction.records import CameraRecord, RunRecord, camera_folders, camera_records
from seg_core.prediction.result_files import ALL_RESULTS, result_folder
from seg_core.prediction.settings import PredictionSettings
from seg_core.prediction.table import TABLE, join_tables
from seg_core.support.errors import SegError
from seg_core.support.folder_lock import exclusive_use

JobRunner = Callable[[Sequence[DriveJob]], Iterator[DriveOutcome]]


class PredictionRun:
    """A single camera's results go into `out` itself. With several drives or cameras, each gets a folder there."""

    def __init__(self, drives: Sequence[Drive], out: Path, settings: PredictionSettings, overwrite: bool) -> None:
        """Raises SegError at once if the run would replace results that it may not."""
        earlier = RunRecord.read(out)
        self.topics = settings.topics
        # A single drive also gets a folder if it is added to an earlier run of several.
        self.has_folders = len(drives) > 1 or len(self.topics) > 1 or earlier is not None
        self._out = out
        self._settings = settings
        if len({folder_name(topic).casefold() for topic in self.topics}) < len(self.topics):
            raise SegError(f"two of {', '.join(self.topics)} would share a folder; label them in separate runs")

        differences = settings.differences(earlier.settings) if earlier else []
        if differences and not overwrite and camera_records(out):
            raise SegError(
                f"{out} holds results with another {', '.join(differences)}; choose another place or pass --overwrite"
            )
        same_run = None if differences else earlier
        self._failures = same_run.failures if same_run else {}
        # A run with --overwrite that was killed resumes too.
        was_interrupted = same_run is not None and not same_run.is_finished
        resumes = self.has_folders and (not overwrite or was_interrupted)
        self.jobs = [DriveJob(drive, self._cameras(drive), settings, overwrite, resumes) for drive in drives]
        for job in self.jobs:
            self._refuse_replacing_the_source(job)
            job.check_overwrite()
        if self.has_folders:
            self._results = result_folder(out, [TABLE], overwrite or bool(same_run))

    def outcomes(self, run_jobs: JobRunner) -> Iterator[DriveOutcome]:
        """Each drive's outcome, as it ends. `run_jobs` is called only if a drive is left to do."""
        with ExitStack() as stack:
            earlier = [job.earlier_outcome() for job in self.jobs]
            to_do = [job for job, outcome in zip(self.jobs, earlier, strict=True) if not outcome]
            labelled = run_jobs(to_do) if to_do else iter(())
            record = RunRecord(settings=self._settings.fingerprint, failures=self._failures)
            if self.has_folders:
                stack.enter_context(self._recording(record))
            ended = 0
            for outcome in chain(filter(None, earlier), labelled):
                record.failures.pop(outcome.drive, None)
                if failure := outcome.failure:
                    record.failures[outcome.drive] = failure
                if all(camera.is_finished for camera in outcome.records):
                    ended += 1
                record.is_finished = ended == len(self.jobs)
                yield outcome

    def left_out(self) -> int:
        """How many cameras' results are unfinished or from other settings, and so are not in the table."""
        return len(camera_folders(self._out)) - len(camera_records(self._out))

    def _cameras(self, drive: Drive) -> list[CameraTarget]:
        if not self.has_folders:
            return [CameraTarget(self.topics[0] if self.topics else None, self._out)]
        folder = self._out / folder_name(drive.name)
        topics: Sequence[str | None] = drive.own_topics(self.topics) or [None]
        if len(self.topics) < 2:
            return [CameraTarget(topics[0], folder)]
        return [CameraTarget(topic, folder / folder_name(topic or ONLY_CAMERA)) for topic in topics]

    def _refuse_replacing_the_source(self, job: DriveJob) -> None:
        source = job.drive.path.resolve()
        for camera in job.cameras:
            folder = camera.folder.resolve()
            if any(source.is_relative_to(folder / name) for name in ALL_RESULTS):
                raise SegError(f"the results would replace the source {job.drive.path}; choose another --out")
            if self.has_folders and folder.is_relative_to(source) and not self._out.resolve().is_relative_to(source):
                raise SegError(f"the results would be written into the source {job.drive.path}; choose another --out")

    @contextmanager
    def _recording(self, record: RunRecord) -> Iterator[None]:
        """Joins the finished cameras' tables at the end, also after an error or a signal."""
        with exclusive_use(self._out):
            record.write(self._out)
            try:
                yield
            finally:
                self._join_tables()
                record.write(self._out)

    def _join_tables(self) -> None:
        tables = [folder / TABLE for folder in sorted(camera_records(self._out), key=natural_order)]
        if tables := [table for table in tables if table.is_file()]:
            (self._out / CameraRecord.FILE).unlink(missing_ok=True)
            self._results.clear()
            with self._results.writing(TABLE) as path:
                join_tables(tables, path)
