"""An event's picture: the best of the thumbnails that `seg predict` kept, with a box around what was found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple
from zipfile import BadZipFile

import cv2
import numpy as np

from seg_core.prediction.records import RecordedClass
from seg_core.prediction.thumbnails import ThumbnailReader, small_jpeg
from seg_core.reporting.events import Event
from seg_core.reporting.page import data_uri
from seg_core.reporting.results import CameraRows
from seg_core.support.errors import SegError

BOX_BGR = (0, 230, 255)
MARGIN = np.ones((7, 7), np.uint8)


class EventPicture(NamedTuple):
    uri: str
    row: int


def _boxed(picture: np.ndarray, found: np.ndarray) -> bytes:
    outlines, _ = cv2.findContours(cv2.dilate(found.view(np.uint8), MARGIN), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        cv2.rectangle(picture, cv2.boundingRect(outline), BOX_BGR)
    return small_jpeg(picture)


def _best_row(event: Event, rows: np.ndarray) -> int:
    """Of the rows that have a thumbnail, the event's with the largest share, or else the nearest to the event."""
    inside = rows[(rows >= event.first) & (rows <= event.last)]
    if len(inside):
        return int(inside[event.camera.shares[inside][:, event.search.columns].sum(1).argmax()])
    return int(rows[np.abs(rows - event.peak).argmin()])


def pictures_of(
    camera: CameraRows, events: Sequence[Event], classes: Sequence[RecordedClass]
) -> Iterator[EventPicture]:
    """One for each event. It ends early if the camera's thumbnails are missing or damaged."""
    if not (events and camera.folder):
        return
    with suppress(OSError, BadZipFile, KeyError, SegError), closing(ThumbnailReader(camera.folder)) as thumbnails:
        names = {row: name for name in thumbnails.frame_names if (row := camera.row_of(name)) is not None}
        rows = np.array(list(names))
        for event in events if len(rows) else ():
            row = _best_row(event, rows)
            picture, labels = thumbnails.read(names[row])
            found = np.isin(labels, [classes[column].id for column in event.search.columns])
            yield EventPicture(data_uri(_boxed(picture, found), "jpeg"), row)
