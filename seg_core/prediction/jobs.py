"""The work on one drive. A job holds only plain values, so that it can go to another machine."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from seg_core.media.bags.camera import AbsentTopicError
from seg_core.model.published import PublishedClasses
from seg_core.prediction.camera_prediction import CameraPrediction, check_unique_names
from seg_core.prediction.drives import Drive
from seg_core.prediction.records import CameraRecord, RecordedClass
from seg_core.prediction.result_files import result_folder
from seg_core.prediction.settings import PredictionSettings
from seg_core.prediction.table import TABLE, printable
from seg_core.runtime.segmenter import Segmenter
from seg_core.support.errors import SegError, describe
from seg_core.support.result_folder import ResultFolder
from seg_core.support.stopping import StopRequest

ONLY_CAMERA = "camera"


class CameraTarget(NamedTuple):
    topic: str | None
    folder: Path


@dataclass
class DriveOutcome:
    """`absent_topics` has a message for each topic that the drive lacks. `reused` are the records of an earlier run."""

    drive: str
    records: list[CameraRecord] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    absent_topics: dict[str | None, str] = field(default_factory=dict)
    reused: list[CameraRecord] = field(default_factory=list)

    @property
    def failure(self) -> str:
        """Why a camera, or the whole drive, has no results. An absent topic counts only if all are absent."""
        absences = [] if self.records else self.absent_topics.values()
        return "; ".join(dict.fromkeys([*self.failures, *absences]))

    @property
    def problems(self) -> list[str]:
        return list(filter(None, [*(record.problem for record in self.records), self.failure]))


def _recorded_classes(classes: PublishedClasses) -> list[RecordedClass]:
    return [
        RecordedClass(name=name, id=value, color=classes.palette[value].tolist(), parent=classes.tree.parents.get(name))
        for name, value in zip(classes.tree.names, classes.ids, strict=True)
    ]


@dataclass(frozen=True)
class DriveJob:
    """With `resumes`, a camera that an earlier run finished with the same settings is not labelled again."""

    drive: Drive
    cameras: list[CameraTarget]
    settings: PredictionSettings
    overwrite: bool
    resumes: bool

    def check_overwrite(self) -> None:
        """Raises SegError if results are in the way that may not be replaced."""
        for camera in self.cameras:
            if not self._finished_record(camera):
                self._result_folder(camera)

    def earlier_outcome(self) -> DriveOutcome | None:
        """None unless an earlier run has finished all of the drive's cameras."""
        records = list(filter(None, map(self._finished_record, self.cameras)))
        is_done = len(records) == len(self.cameras)
        return DriveOutcome(self.drive.name, records, reused=records) if is_done else None

    def run(self, segmenter: Segmenter, stop: StopRequest) -> DriveOutcome:
        outcome = DriveOutcome(self.drive.name)
        for camera in self.cameras:
            if stop.signal:
                break
            if finished := self._finished_record(camera):
                outcome.records.append(finished)
                outcome.reused.append(finished)
                continue
            try:
                outcome.records.append(self._label(camera, segmenter, stop))
            except AbsentTopicError as error:
                outcome.absent_topics[camera.topic] = printable(describe(error))
            except Exception as error:  # Whatever is wrong with one drive, the others go on.
                outcome.failures.append(printable(describe(error)))
        return outcome

    @property
    def _source(self) -> str:
        return printable(os.path.abspath(self.drive.path))

    def _record_with_same_settings(self, camera: CameraTarget) -> CameraRecord | None:
        record = CameraRecord.read(camera.folder)
        if record and record.settings == self.settings.fingerprint and camera.topic in (record.topic, record.camera):
            return record
        return None

    def _finished_record(self, camera: CameraTarget) -> CameraRecord | None:
        record = self._record_with_same_settings(camera) if self.resumes else None
        if not (record and record.is_finished and record.fingerprint == self.drive.fingerprint()):
            return None
        table = camera.folder / TABLE
        return record if table.is_file() and table.stat().st_size == record.table_bytes else None

    def _result_folder(self, camera: CameraTarget) -> ResultFolder:
        """Results of this same command need no --overwrite if they are unfinished, or their source has changed."""
        record = self._record_with_same_settings(camera)
        is_outdated = bool(record and record.source == self._source and (self.resumes or not record.is_finished))
        names = self.settings.result_names(of_images=self.drive.kind == "images")
        return result_folder(camera.folder, names, self.overwrite or is_outdated)

    def _label(self, camera: CameraTarget, segmenter: Segmenter, stop: StopRequest) -> CameraRecord:
        settings = self.settings
        source = self.drive.open(camera.topic, settings.bit_depth)
        check_unique_names(source)
        stream = settings.open_stream(segmenter, is_sequence=source.fps is not None)
        record = CameraRecord(
            drive=self.drive.name,
            camera=source.bag_camera.camera_name if source.bag_camera else camera.topic or ONLY_CAMERA,
            topic=camera.topic,
            source=self._source,
            files=[] if self.drive.kind == "images" else [printable(path.name) for path in self.drive.files],
            fingerprint=self.drive.fingerprint(),
            settings=settings.fingerprint,
            classes=_recorded_classes(stream.classes),
            backend=str(segmenter.backend),
        )
        for other in self.cameras[: self.cameras.index(camera)]:
            if (earlier := self._record_with_same_settings(other)) and earlier.camera == record.camera:
                raise SegError(f"the topics {other.topic} and {camera.topic} are the same camera; give one of them")
        CameraPrediction(stream, source, settings, self._result_folder(camera), record, stop).run(
            f"Labelling {self.drive.name}"
        )
        if record.backend != str(segmenter.backend):  # A GPU's engine is built on the first frame, and may have failed.
            record.backend = str(segmenter.backend)
            record.write(camera.folder)
        return record
