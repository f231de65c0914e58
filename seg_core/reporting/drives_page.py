"""The page on the results of `seg predict`."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from seg_core.prediction.records import FrameSpan
from seg_core.reporting.events import Event, Search, Thresholds
from seg_core.reporting.page import render
from seg_core.reporting.pictures import EventPicture, pictures_of
from seg_core.reporting.results import CameraRows, PredictionResults
from seg_core.reporting.timeline import MarkerRow, TimelinePlotter

# At about 15 kB a picture, these keep a page of any number of frames under 20 MB.
MOST_EVENTS_SHOWN = 500
MOST_SPANS_LISTED = 10
BLIND_COLOR = (200, 30, 30)
UNFAMILIAR_COLOR = (230, 150, 0)
EVENT_COLOR = (20, 100, 210)


class TimeSpan(NamedTuple):
    start: float
    end: float
    cause: str


class CameraSection(NamedTuple):
    camera: CameraRows
    timeline: str
    blind: list[TimeSpan]
    unfamiliar: list[TimeSpan]
    event_count: int
    shown: list[tuple[Event, EventPicture | None]]


def _time_spans(camera: CameraRows, spans: Sequence[FrameSpan]) -> Iterator[TimeSpan]:
    for span in spans:
        first, last = camera.row_of(span.first), camera.row_of(span.last)
        if first is not None and last is not None:
            yield TimeSpan(camera.seconds[first], camera.seconds[last] + camera.period, span.cause)


def _sections(
    results: PredictionResults, searches: Sequence[Search], events: Sequence[Event]
) -> Iterator[CameraSection]:
    by_camera = defaultdict(list)
    for event in events:
        by_camera[id(event.camera)].append(event)
    largest = set(map(id, heapq.nlargest(MOST_EVENTS_SHOWN, events, key=lambda event: event.peak_share)))
    # A search's own text stays out of the plot, whose font may lack its letters.
    labels = ["found"] if len(searches) == 1 else [f"search {number + 1}" for number in range(len(searches))]
    plotter = TimelinePlotter(results.classes, ["blind", "unfamiliar", *labels])
    for camera in results.cameras:
        own = sorted(by_camera[id(camera)], key=lambda event: event.first)
        blind = list(_time_spans(camera, camera.record.blind if camera.record else []))
        unfamiliar = list(_time_spans(camera, camera.record.unfamiliar if camera.record else []))
        marker_rows = [
            MarkerRow(BLIND_COLOR, [span[:2] for span in blind]),
            MarkerRow(UNFAMILIAR_COLOR, [span[:2] for span in unfamiliar]),
        ]
        for search in searches:
            spans = [(event.start, event.start + event.duration) for event in own if event.search == search]
            marker_rows.append(MarkerRow(EVENT_COLOR, spans))
        shown = [event for event in own if id(event) in largest]
        pictures = pictures_of(camera, shown, results.classes)
        timeline = plotter.draw(camera, marker_rows)
        yield CameraSection(camera, timeline, blind, unfamiliar, len(own), list(zip_longest(shown, pictures)))


def drives_page(
    results: PredictionResults,
    searches: Sequence[Search],
    thresholds: Thresholds,
    events: Sequence[Event],
    events_file: str,
) -> str:
    records = [camera.record for camera in results.cameras if camera.record]
    is_finished = results.run.is_finished if results.run else all(record.is_finished for record in records)
    return render(
        "drives.html",
        name=results.folder.resolve().name,
        results=results,
        is_unfinished=not is_finished,
        searches=searches,
        thresholds=thresholds,
        events=events,
        events_file=events_file,
        sections=list(_sections(results, searches, events)),
        most_events=MOST_EVENTS_SHOWN,
        most_spans=MOST_SPANS_LISTED,
    )
