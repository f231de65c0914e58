"""The page on the results of `seg predict`."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from seg_core.prediction.records import Stretch
from seg_core.reporting.events import Event, Search, Thresholds
from seg_core.reporting.page import render
from seg_core.reporting.pictures import Picture, pictures_of
from seg_core.reporting.results import CameraRows, Results
from seg_core.reporting.timeline import Strip, Timelines

# At about 15 kB a picture, these keep a page of any number of frames under 20 MB.
MOST_EVENTS_SHOWN = 500
MOST_STRETCHES_LISTED = 10
BLIND_COLOR = (200, 30, 30)
UNFAMILIAR_COLOR = (230, 150, 0)
EVENT_COLOR = (20, 100, 210)


class TimedStretch(NamedTuple):
    start: float
    end: float
    cause: str


class Section(NamedTuple):
    camera: CameraRows
    timeline: str
    blind: list[TimedStretch]
    unfamiliar: list[TimedStretch]
    event_count: int
    shown: list[tuple[Event, Picture | None]]


def _timed(camera: CameraRows, stretches: Sequence[Stretch]) -> Iterator[TimedStretch]:
    for stretch in stretches:
        first, last = camera.row_of(stretch.first), camera.row_of(stretch.last)
        if first is not None and last is not None:
            yield TimedStretch(camera.seconds[first], camera.seconds[last] + camera.period, stretch.cause)


def _sections(results: Results, searches: Sequence[Search], events: Sequence[Event]) -> Iterator[Section]:
    by_camera = defaultdict(list)
    for event in events:
        by_camera[id(event.camera)].append(event)
    largest = set(map(id, heapq.nlargest(MOST_EVENTS_SHOWN, events, key=lambda event: event.peak_share)))
    # A search's own text stays out of the plot, whose font may lack its letters.
    labels = ["found"] if len(searches) == 1 else [f"search {number + 1}" for number in range(len(searches))]
    timelines = Timelines(results.classes, ["blind", "unfamiliar", *labels])
    for camera in results.cameras:
        own = sorted(by_camera[id(camera)], key=lambda event: event.first)
        blind = list(_timed(camera, camera.record.blind if camera.record else []))
        unfamiliar = list(_timed(camera, camera.record.unfamiliar if camera.record else []))
        strips = [
            Strip(BLIND_COLOR, [stretch[:2] for stretch in blind]),
            Strip(UNFAMILIAR_COLOR, [stretch[:2] for stretch in unfamiliar]),
        ]
        for search in searches:
            spans = [(event.start, event.start + event.duration) for event in own if event.search == search]
            strips.append(Strip(EVENT_COLOR, spans))
        shown = [event for event in own if id(event) in largest]
        pictures = pictures_of(camera, shown, results.classes)
        timeline = timelines.draw(camera, strips)
        yield Section(camera, timeline, blind, unfamiliar, len(own), list(zip_longest(shown, pictures)))


def drives_page(
    results: Results, searches: Sequence[Search], thresholds: Thresholds, events: Sequence[Event], events_file: str
) -> str:
    records = [camera.record for camera in results.cameras if camera.record]
    return render(
        "drives.html",
        name=results.folder.resolve().name,
        results=results,
        is_unfinished=not all(each.is_finished for each in ([results.run] if results.run else records)),
        searches=searches,
        thresholds=thresholds,
        events=events,
        events_file=events_file,
        sections=list(_sections(results, searches, events)),
        most_events=MOST_EVENTS_SHOWN,
        most_stretches=MOST_STRETCHES_LISTED,
    )
