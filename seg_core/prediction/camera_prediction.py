"""Labelling the frames of one camera, to files."""

from __future__ import annotations

import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, NamedTuple
from zipfile import ZipFile

import numpy as np
from tqdm import tqdm

from seg_core.media.sizes import size_of
from seg_core.media.source import DEFAULT_FPS, DamageError, Frame, Source
from seg_core.prediction.background import BackgroundThread, read_ahead
from seg_core.prediction.records import CameraRecord
from seg_core.prediction.result_files import GROUPS, LABELS, OVERLAY
from seg_core.prediction.selection import ChosenFrame
from seg_core.prediction.settings import PredictionSettings
from seg_core.prediction.table import TABLE, TableWriter, printable
from seg_core.prediction.thumbnails import SECONDS_BETWEEN_THUMBNAILS, THUMBNAILS, ThumbnailWriter
from seg_core.prediction.visibility import VisibilityLog
from seg_core.prediction.writers import BagOutput, ImageOutput, VideoOutput
from seg_core.runtime.stream import FrameInFlight, Stream
from seg_core.support.errors import SegError, describe
from seg_core.support.files import naming_errors
from seg_core.support.folder_lock import exclusive_use
from seg_core.support.progress import progress
from seg_core.support.result_folder import RECORD_FILE, ResultFolder
from seg_core.support.stopping import StopRequest

if TYPE_CHECKING:
    from seg_core.media.bags.storage import Message


class DecodedFrame(NamedTuple):
    frame: Frame
    seconds: float
    rgb: np.ndarray


class WorkItem(NamedTuple):
    """A frame, with the bag's other messages that were logged before it. The last item has only messages."""

    messages: list[Message]
    decoded: DecodedFrame | None = None


def check_unique_names(source: Source) -> None:
    if source.fps is None:
        name, count = Counter(frame.name for frame in source.frames()).most_common(1)[0]
        if count > 1:
            raise SegError(f"{count} images are named {name}, and their labels would overwrite each other")


class CameraPrediction:
    """Fills in `record`, and writes it beside the results."""

    def __init__(
        self,
        stream: Stream,
        source: Source,
        settings: PredictionSettings,
        results: ResultFolder,
        record: CameraRecord,
        stop: StopRequest,
    ) -> None:
        self._stream = stream
        self._source = source
        self._settings = settings
        self._results = results
        self._record = record
        self._stop = stop
        self._requested_images = ("labels", "overlay") if OVERLAY in settings.outputs else ("labels",)
        self._visibility = VisibilityLog()
        self._skipped = 0
        self._first_skipped = ""
        self._outputs: list[ImageOutput | VideoOutput | BagOutput] = []
        self._stop_reading = threading.Event()
        self._bag: BagOutput | None = None

    def run(self, description: str) -> None:
        """Earlier results are removed only once a frame can be labelled. A signal stops it with every file valid."""
        with exclusive_use(self._results.folder), ExitStack() as until_recorded:
            # One thread decodes, this one runs the network, and a third passes the results to the writers.
            with ExitStack() as files:
                items = files.enter_context(read_ahead(self._read_items()))
                files.callback(self._stop_reading.set)
                total = self._settings.selection.expected_count(self._source)
                bar = files.enter_context(progress(None, description, total))
                writing = None
                for item in items:
                    in_flight = self._submit(item.decoded) if item.decoded else None
                    if in_flight and item.decoded and not writing:
                        # From here until the record is written, a signal only asks us to stop.
                        until_recorded.enter_context(self._stop)
                        self._open_outputs(files, item.decoded)
                        writing = files.enter_context(closing(BackgroundThread()))
                    if writing:
                        writing.submit(self._write, item, in_flight)
                    bar.update(bool(in_flight))
            self._finish_record()

    def _finish_record(self) -> None:
        record = self._record
        record.problem = printable(self._problem())
        if not record.frames:
            out_of_range = f"none of the source's {self._source.length} frames is between --start and --end"
            raise SegError(record.problem or out_of_range)
        record.remarks = [printable(remark) for remark in self._source.findings.remarks]
        record.blind = self._visibility.blind
        record.unfamiliar = self._visibility.unfamiliar
        record.table_bytes = (self._results.folder / TABLE).stat().st_size
        record.is_finished = not self._stop.signal
        record.write(self._results.folder)

    def _problem(self) -> str:
        problems = [self._source.findings.damage] if self._source.findings.damage else []
        summary = f"labelled {self._record.frames} frames"
        if self._skipped:
            summary += f" and skipped {self._skipped}"
            problems.insert(0, f"the first was {self._first_skipped}")
        return "; ".join([summary, *problems]) if problems else ""

    def _read_items(self) -> Iterator[WorkItem]:
        messages: list[Message] = []
        with suppress(DamageError):  # It stays in the source's findings.
            for event in self._settings.selection.events(self._source, self._settings.to_bag):
                if self._stop.signal or self._stop_reading.is_set():
                    break
                if isinstance(event, ChosenFrame):
                    if (rgb := self._read(event.frame)) is not None:
                        yield WorkItem(messages, DecodedFrame(event.frame, event.seconds, rgb))
                        messages = []
                elif event:
                    messages.append(event)
        yield WorkItem(messages)

    def _read(self, frame: Frame) -> np.ndarray | None:
        try:
            return frame.read()
        except (SegError, OSError) as error:
            self._skip(error)
            return None

    def _skip(self, error: Exception) -> None:
        if self._source.length == 1:
            raise error
        self._skipped += 1
        self._first_skipped = self._first_skipped or describe(error)
        tqdm.write(f"skipped {describe(error)}", sys.stderr)

    def _submit(self, decoded: DecodedFrame) -> FrameInFlight | None:
        try:
            self._stream.view_of(size_of(decoded.rgb))
        except SegError as error:
            if self._source.fps:  # The crop or mask would fit none of this camera's frames.
                raise
            self._skip(SegError(f"{decoded.frame.name}: {error}"))
            return None
        settings = self._settings
        return self._stream.submit(
            decoded.rgb, self._requested_images, settings.opacity, settings.threshold, time=decoded.seconds
        )

    def _write(self, item: WorkItem, in_flight: FrameInFlight | None) -> None:
        if self._bag and item.messages:
            self._bag.copy(item.messages, self._source)
        if item.decoded and in_flight:
            frame, seconds, rgb = item.decoded
            name = printable(frame.name)
            result = in_flight.result()
            for output in self._outputs:
                output.add(frame, result)
            with naming_errors(self._results.folder / TABLE):
                self._table.add(frame, result.labels)
            with naming_errors(self._results.folder / THUMBNAILS):
                self._thumbnails.add(name, seconds, rgb, result.labels)
            self._visibility.add(name, result)
            self._record.frames += 1

    def _open_outputs(self, files: ExitStack, first: DecodedFrame) -> None:
        results = self._results
        settings = self._settings
        fps = self._source.fps
        self._record.first_seconds = first.seconds
        self._record.period_seconds = settings.selection.every / (fps or DEFAULT_FPS)
        # Marks the results as unfinished before the old ones are removed, in case we are killed in between.
        self._record.write(results.folder)
        if (results.folder / RECORD_FILE).exists():  # Clearing syncs the disk, which a new folder does not need.
            results.clear()

        table_path = files.enter_context(results.writing(TABLE))
        table = files.enter_context(table_path.open("w", encoding="utf-8", newline=""))
        self._table = TableWriter(table, self._record)
        archive_path = files.enter_context(results.writing(THUMBNAILS))
        archive = files.enter_context(ZipFile(archive_path, "w"))
        # Separate images may be unrelated, so each gets a thumbnail.
        self._thumbnails = ThumbnailWriter(archive, self._stream.mounting, SECONDS_BETWEEN_THUMBNAILS if fps else 0)

        groups = self._stream.group_names if GROUPS in settings.outputs else []
        with_overlay = OVERLAY in settings.outputs
        with_labels = LABELS in settings.outputs
        self._outputs.append(ImageOutput(results, files, groups, with_labels, with_overlay and not fps))
        if fps and with_overlay:
            is_video = not self._source.bag_camera
            self._outputs.append(VideoOutput(results, files, fps / settings.selection.every, keeps_times=is_video))
        if settings.to_bag:
            self._bag = BagOutput(results, files, groups)
            names = {entry.id: entry.name for entry in self._record.classes}
            self._bag.add_classes(names, settings.threshold, first.frame)
            self._outputs.append(self._bag)
