"""Reading video files. Frames keep their own numbers and times, also past damage."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from seg_core.media.sizes import MAX_SIDE
from seg_core.media.source import Findings, Frame, Source, abridged_list, numbered_name
from seg_core.media.video.display import DisplayFrame, Orientation, display_orientation
from seg_core.media.video.frame_index import FrameIndex, index_frames, packets
from seg_core.media.video.tracks import choose_track, video_stream


def prepare_decoder(context: Any) -> None:
    # With several threads, FFmpeg reports damage late or not at all.
    context.thread_count = 1
    context.options = {"max_pixels": str(MAX_SIDE**2)}


def _display_frames(path: Path, track: int) -> Iterator[DisplayFrame | None]:
    """None stands for a packet that cannot be decoded."""
    with video_stream(path, track) as stream:
        decoder = stream.codec_context
        # The container's aspect ratio wins if it differs from the codec's. The codec's may change in mid-stream.
        overrides = stream.sample_aspect_ratio != decoder.sample_aspect_ratio
        stated_aspect = stream.sample_aspect_ratio if overrides else None
        orientation = Orientation()
        for picture in _decode(stream):
            if picture is None:
                yield None
                continue
            # Some streams state the orientation only in key frames.
            orientation = display_orientation(picture) or orientation
            yield DisplayFrame(picture, stated_aspect or decoder.sample_aspect_ratio or Fraction(1), orientation)


def _decode(stream: Any) -> Iterator[av.VideoFrame | None]:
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


class _VideoPass:
    """One pass over a video."""

    def __init__(self, path: Path, track: int, index: FrameIndex, findings: Findings) -> None:
        self._path = path
        self._track = track
        self._index = index
        self._findings = findings
        self._next_position = 0
        self._next_number = 0
        self._paused_frames = 0
        self._is_damaged = index.is_damaged
        self._is_interlaced = False

    def frames(self) -> Iterator[Frame]:
        index = self._index
        for display in _display_frames(self._path, self._track):
            position = None if display is None else self._position_of(display.picture)
            if display is None or position is None:
                self._is_damaged = True
                if index.pts is None:
                    self._next_position += 1
                continue
            # If decoding goes on without error after a gap in the pts, the camera paused: no frame number is skipped.
            if position == self._next_position and not self._is_damaged and not display.picture.is_corrupt:
                self._paused_frames = int(index.numbers[position]) - self._next_number
            number = int(index.numbers[position]) - self._paused_frames
            self._is_interlaced = display.picture.interlaced_frame
            self._note_missing_before(number)
            if display.picture.is_corrupt:
                self._note_damage(f"frame {number} is decoded only in part")
            self._next_position = position + 1
            self._next_number = number + 1
            time_ns = int(index.times_ns[position])
            yield Frame(numbered_name(number), display.rgb, time_ns, time_ns, number=number)
        self._finish()

    def _finish(self) -> None:
        self._is_damaged |= not self._next_number
        self._note_missing_before(int(self._index.numbers[-1]) - self._paused_frames + 1)
        if self._is_damaged and not self._findings.damage:
            self._findings.add_damage(
                f"{self._path} is truncated or damaged; its last frame is {self._next_number - 1}"
            )
        self._findings.raise_damage()

    def _position_of(self, picture: av.VideoFrame) -> int | None:
        """The picture's position in the index. None if damage has put it out of order."""
        pts = self._index.pts
        position = self._next_position
        if pts is not None and picture.pts is not None:
            position = int(np.searchsorted(pts, picture.pts))
        elif pts is not None and self._index.is_damaged:
            return None
        return position if self._next_position <= position < len(self._index.numbers) else None

    def _note_missing_before(self, number: int) -> None:
        first, last = self._next_number, number - 1
        # Each field of an interlaced frame may have its own packet, so one packet without a picture is normal.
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
    index = index_frames(path, track)
    findings = Findings()
    if remark:
        findings.add_remark(remark)
    if index.pauses:
        times = abridged_list([f"{seconds:.2f} s" for seconds in index.pauses])
        findings.add_remark(f"{path} skips frames after {times}; the camera dropped them, or they were lost")

    def frames() -> Iterator[Frame]:
        return _VideoPass(path, track, index, findings).frames()

    return Source(frames, len(index.numbers), index.fps, findings)
