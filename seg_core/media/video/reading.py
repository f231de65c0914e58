"""Reading video files. Frames keep their own numbers and times, also past damage."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from seg_core.media.sizes import MAX_SIDE
from seg_core.media.source import Findings, Frame, Source, name_a_few, numbered_name
from seg_core.media.video.display import Display, Orientation, stated_orientation
from seg_core.media.video.display import to_rgb as to_rgb
from seg_core.media.video.survey import Survey, packets, survey_video
from seg_core.media.video.tracks import choose_track, video_stream


def prepare_decoder(context: Any) -> None:
    # With several threads, FFmpeg reports damage late or not at all.
    context.thread_count = 1
    context.options = {"max_pixels": str(MAX_SIDE**2)}


def _pictures(path: Path, track: int) -> Iterator[Display | None]:
    """None stands for a packet that cannot be decoded."""
    with video_stream(path, track) as stream:
        decoder = stream.codec_context
        # The container's word holds where it differs from the stream's own, which may change on the way.
        overrides = stream.sample_aspect_ratio != decoder.sample_aspect_ratio
        stated_aspect = stream.sample_aspect_ratio if overrides else None
        orientation = Orientation()
        for picture in _decoded(stream):
            if picture is None:
                yield None
                continue
            # A stream may state it with its key frames only.
            orientation = stated_orientation(picture) or orientation
            yield Display(picture, stated_aspect or decoder.sample_aspect_ratio or Fraction(1), orientation)


def _decoded(stream: Any) -> Iterator[av.VideoFrame | None]:
    decoder = stream.codec_context
    prepare_decoder(decoder)
    has_met_key_frame = False
    for packet in filter(None, packets(stream)):
        has_met_key_frame |= packet.is_keyframe
        try:
            yield from decoder.decode(packet)
        except av.FFmpegError:
            if has_met_key_frame:
                yield None
    try:
        yield from decoder.decode(None)
    except av.FFmpegError:
        yield None


class _Reading:
    """One pass over a video."""

    def __init__(self, path: Path, track: int, survey: Survey, findings: Findings) -> None:
        self._path = path
        self._track = track
        self._survey = survey
        self._findings = findings
        self._next_place = 0
        self._next_number = 0
        self._paused_frames = 0
        self._is_damaged = survey.is_damaged
        self._is_interlaced = False

    def frames(self) -> Iterator[Frame]:
        survey = self._survey
        for display in _pictures(self._path, self._track):
            place = None if display is None else self._place_of(display.picture)
            if display is None or place is None:
                self._is_damaged = True
                if survey.pts is None:
                    self._next_place += 1
                continue
            # A gap in the stamps, after which decoding goes on without a fault, was a pause and takes no numbers.
            if place == self._next_place and not self._is_damaged and not display.picture.is_corrupt:
                self._paused_frames = int(survey.numbers[place]) - self._next_number
            number = int(survey.numbers[place]) - self._paused_frames
            self._is_interlaced = display.picture.interlaced_frame
            self._note_missing_before(number)
            if display.picture.is_corrupt:
                self._note_damage(f"frame {number} is decoded only in part")
            self._next_place = place + 1
            self._next_number = number + 1
            time_ns = int(survey.times_ns[place])
            yield Frame(numbered_name(number), display.rgb, time_ns, time_ns, number=number)
        self._is_damaged |= not self._next_number
        self._note_missing_before(int(survey.numbers[-1]) - self._paused_frames + 1)
        if self._is_damaged and not self._findings.damage:
            self._findings.add_damage(
                f"{self._path} is truncated or damaged; its last frame is {self._next_number - 1}"
            )
        self._findings.raise_damage()

    def _place_of(self, picture: av.VideoFrame) -> int | None:
        """None for a picture that damage has put out of order."""
        pts = self._survey.pts
        place = self._next_place
        if pts is not None and picture.pts is not None:
            place = int(np.searchsorted(pts, picture.pts))
        elif pts is not None and self._survey.is_damaged:
            return None
        return place if self._next_place <= place < len(self._survey.numbers) else None

    def _note_missing_before(self, number: int) -> None:
        first, last = self._next_number, number - 1
        # Each half of an interlaced frame may have a packet of its own.
        if last < first or (last == first and self._is_interlaced and not self._is_damaged):
            return
        frames = f"frame {first}" if first == last else f"frames {first} to {last}"
        if first == 0 and not self._is_damaged:
            self._findings.add_remark(f"{self._path} starts between key frames, so {frames} cannot be decoded")
        else:
            self._note_damage(f"{frames} cannot be read")

    def _note_damage(self, description: str) -> None:
        self._is_damaged = True
        self._findings.add_damage(f"{self._path} is truncated or damaged: {description}")


def open_video(path: Path, topic: str | None = None) -> Source:
    """`topic` is the number of a track, from 1."""
    track, remark = choose_track(path, topic)
    survey = survey_video(path, track)
    findings = Findings()
    if remark:
        findings.add_remark(remark)
    if survey.pauses:
        times = name_a_few([f"{seconds:.2f} s" for seconds in survey.pauses])
        findings.add_remark(f"{path} skips frames after {times}; the camera dropped them, or they were lost")

    def frames() -> Iterator[Frame]:
        return _Reading(path, track, survey, findings).frames()

    return Source(frames, len(survey.numbers), survey.fps, findings)
