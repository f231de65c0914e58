"""Writing a camera's images, overlay video and bag, each on a thread of its own. `files` closes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING

import numpy as np

from seg_core.media.images import write_image
from seg_core.media.source import Frame, Source
from seg_core.prediction.background import BackgroundThread
from seg_core.prediction.result_files import BAG, GROUPS, LABELS, OVERLAYS, VIDEO
from seg_core.runtime.request import Result
from seg_core.support.errors import SegError
from seg_core.support.files import naming_errors, refuse_overwrite
from seg_core.support.result_folder import ResultFolder

if TYPE_CHECKING:
    from seg_core.media.bags.storage import Message

TOPIC_PREFIX = "/segmentation"


class ImageOutput:
    """The labels and groups, and the overlays where there is no video."""

    def __init__(
        self, results: ResultFolder, files: ExitStack, groups: Sequence[str], with_labels: bool, with_overlays: bool
    ) -> None:
        self._groups = groups
        self._results = results
        self._with_labels = with_labels
        self._with_overlays = with_overlays
        self._thread = files.enter_context(closing(BackgroundThread()))

    def add(self, frame: Frame, result: Result) -> None:
        images = {f"{GROUPS}/{group}/{frame.name}.png": result.mask(group) for group in self._groups}
        if self._with_labels:
            images[f"{LABELS}/{frame.name}.png"] = result.labels
        if self._with_overlays:
            images[f"{OVERLAYS}/{frame.name}.jpg"] = result.overlay
        if images:
            self._thread.submit(self._write, images)

    def _write(self, images: dict[str, np.ndarray]) -> None:
        for name, image in images.items():
            with self._results.writing(name) as path:
                write_image(path, image)


class VideoOutput:
    def __init__(self, results: ResultFolder, files: ExitStack, fps: float, keeps_times: bool) -> None:
        """With `keeps_times` each frame keeps its own time, as a video of variable frame rate needs."""
        from seg_core.media.video import VideoWriter

        path = files.enter_context(results.writing(VIDEO))
        self._writer = files.enter_context(closing(VideoWriter(path, fps)))
        self._thread = files.enter_context(closing(BackgroundThread()))
        self._keeps_times = keeps_times
        self._first_ns: int | None = None

    def add(self, frame: Frame, result: Result) -> None:
        if self._first_ns is None:
            self._first_ns = frame.time_ns
        seconds = (frame.time_ns - self._first_ns) / 1e9 if self._keeps_times else None
        self._thread.submit(self._writer.write, result.overlay, seconds)


class BagOutput:
    def __init__(self, results: ResultFolder, files: ExitStack, groups: Sequence[str]) -> None:
        from seg_core.media.bags.writer import BagWriter

        self._groups = groups
        self._folder = results.folder / BAG
        refuse_overwrite([self._folder], None)
        with suppress(FileNotFoundError):
            self._folder.rmdir()
        for name in BagWriter.file_names(self._folder):
            files.enter_context(results.writing(f"{BAG}/{name}"))
        files.enter_context(naming_errors(self._folder))
        self._writer = files.enter_context(closing(BagWriter(self._folder)))
        self._thread = files.enter_context(closing(BackgroundThread()))

    def add_classes(self, names: Mapping[int, str], threshold: float, frame: Frame) -> None:
        self._thread.submit(self._writer.write_classes, f"{TOPIC_PREFIX}/label_info", names, threshold, frame)

    def add(self, frame: Frame, result: Result) -> None:
        masks = {f"{GROUPS}/{group}": result.mask(group) for group in self._groups}
        self._thread.submit(self._write, frame, {**result.images, **masks})

    def copy(self, messages: list[Message], source: Source) -> None:
        self._thread.submit(self._copy, messages, source)

    def _write(self, frame: Frame, images: dict[str, np.ndarray]) -> None:
        with naming_errors(self._folder):
            for name, image in images.items():
                self._writer.write_image(f"{TOPIC_PREFIX}/{name}", image, frame)

    def _copy(self, messages: list[Message], source: Source) -> None:
        for message in messages:
            try:
                cdr = message.cdr()
            except SegError as error:
                source.findings.add_damage(f"{message.topic.name}: {error}")
                continue
            topic = message.topic
            with naming_errors(self._folder):
                self._writer.write(topic.name, topic.kind, message.time_ns, cdr, topic.is_latched)
