"""Choosing the frames most worth labelling: those that the model is unsure of, and that are unlike each other."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.media.source import DamageError, Frame, Source
from seg_core.runtime.stream import Stream
from seg_core.support.errors import SegError
from seg_core.support.progress import progress

CANDIDATES_PER_PICK = 20
MIN_CANDIDATES = 500
THUMBNAIL_SIZE = (16, 12)
# Two frames show the same view if the RMS difference of their thumbnails is below this many grey levels.
MIN_DIFFERENCE = 1.0


class Candidate(NamedTuple):
    place: int
    name: str
    uncertainty: float
    thumbnail: np.ndarray


def _too_few(found: str, count: int, most: int) -> SegError:
    remedy = f"ask for at most {most} with --count, or give longer footage" if most else "give other footage"
    return SegError(f"the source has {found}, and {count} are wanted; {remedy}")


def _readable(source: Source) -> Iterator[Frame]:
    with suppress(DamageError):  # It stays in the source's findings.
        yield from source.frames()


def spread_frames(source: Source, count: int) -> tuple[Iterator[tuple[int, Frame]], int]:
    """Evenly spaced frames with their indices, and how many they are. Refuses a source that is too short."""
    length = source.length
    if length < count:
        raise _too_few(f"only {length} frame(s)", count, length)
    step = max(length // max(CANDIDATES_PER_PICK * count, MIN_CANDIDATES), 1)
    return islice(enumerate(_readable(source)), 0, None, step), math.ceil(length / step)


def _candidate(place: int, frame: Frame, stream: Stream) -> Candidate | None:
    """None for a broken or blank frame, which a model is unsure of but cannot learn from."""
    try:
        rgb = frame.read()
    except SegError:
        return None
    result = stream(rgb, "confidence")
    if result.blind:
        return None
    # Cropped and masked pixels have confidence 0, and are left out of the mean.
    uncertainty = 1 - result.confidence.sum() / max(np.count_nonzero(result.confidence), 1) / 255
    # Of the image, since uncertain labels flicker and would make neighbouring frames look different.
    thumbnail = cv2.resize(stream.mounting.upright(rgb), THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
    return Candidate(place, frame.name, float(uncertainty), thumbnail.ravel())


def rate_frames(frames: Iterator[tuple[int, Frame]], total: int, stream: Stream) -> list[Candidate]:
    rated = (_candidate(place, frame, stream) for place, frame in progress(frames, "Looking at frames", total))
    return [candidate for candidate in rated if candidate]


def choose(candidates: Sequence[Candidate], count: int, fewest: int | None = None) -> list[Candidate]:
    """Greedily takes the frame with the highest uncertainty times squared distance from those already chosen.

    The result is in the source's order. If there are not `count` distinct frames, `fewest` is enough.
    """
    needed = min(fewest or count, count)

    def too_few(available: int, kind: str) -> SegError:
        # A lower --count is no remedy for a caller with a minimum of its own.
        return _too_few(f"only {available} frame(s) that {kind}", needed, 0 if fewest else available)

    if len(candidates) < needed:
        raise too_few(len(candidates), "are neither blank nor broken")
    thumbnails = np.array([candidate.thumbnail for candidate in candidates], np.float32)
    # Never quite 0, so that the distance still decides for a model that is sure of everything.
    uncertainty = np.array([candidate.uncertainty for candidate in candidates]) + 1e-3
    distance = np.full(len(candidates), 255.0)
    chosen: list[int] = []
    while len(chosen) < count:
        best = int((uncertainty * distance**2).argmax())
        if not distance[best]:
            if len(chosen) >= needed:
                break
            raise too_few(len(chosen), "differ from each other")
        chosen.append(best)
        distance = np.minimum(distance, np.sqrt(np.square(thumbnails - thumbnails[best]).mean(1)))
        distance[distance < MIN_DIFFERENCE] = 0
    return [candidates[index] for index in sorted(chosen)]


def read_again(source: Source, chosen: Sequence[Candidate]) -> Iterator[tuple[Candidate, np.ndarray]]:
    """Reads the chosen frames in a second pass, since keeping every candidate's image would take gigabytes."""
    wanted = {candidate.place: candidate for candidate in chosen}
    total = max(wanted) + 1
    for place, frame in enumerate(progress(islice(_readable(source), total), "Reading the chosen frames", total)):
        if place in wanted:
            yield wanted[place], frame.read()
