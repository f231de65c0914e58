"""Which frames a video file holds, from one pass over its packets that decodes nothing."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import av.logging
import numpy as np

from seg_core.media.sizes import checked_size
from seg_core.media.source import DEFAULT_FPS
from seg_core.media.timing import usual_rate
from seg_core.media.video.bitstream import H264Syntax
from seg_core.media.video.tracks import not_a_video, video_stream
from seg_core.media.video.transport_stream import check_continuity, gaps_in_steady_rate

MOST_REORDERING = 32
NEIGHBOURS = 8
LEAST_STAMPED = 0.75
FAILURES_IN_A_ROW = 100


class Survey(NamedTuple):
    """Each frame's number and time, in the order of showing. `pts` is None where timestamps cannot identify frames."""

    numbers: np.ndarray
    times_ns: np.ndarray
    pts: np.ndarray | None
    fps: float
    is_damaged: bool
    # In seconds: where a transport stream leaves frames out, with no sign of whether it ever had them.
    pauses: tuple[float, ...] = ()


def packets(stream: Any) -> Iterator[av.Packet | None]:
    """None stands for a place that cannot be read."""
    failures = 0
    while failures < FAILURES_IN_A_ROW:
        try:
            for packet in stream.container.demux(stream):
                if packet.size:
                    failures = 0
                    yield packet
            return
        except IndexError:  # PyAV's, at the end of a file in which junk looked like a new stream.
            return
        except (av.FFmpegError, OSError):
            failures += 1
            yield None


@contextmanager
def _logged_errors() -> Iterator[list[tuple[int, str, str]]]:
    """A demuxer that skips over damage says so only in its log."""
    level = av.logging.get_level()
    skips_repeated = av.logging.get_skip_repeated()
    with av.logging.Capture(local=False) as lines:
        av.logging.set_level(av.logging.ERROR)
        av.logging.set_skip_repeated(False)
        try:
            yield lines
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skips_repeated)


def _are_showing_times(pts: np.ndarray, may_reorder: bool) -> bool:
    order = np.argsort(pts, kind="stable")
    moved = np.abs(order - np.arange(len(pts))).max()
    return bool(np.diff(pts[order]).all()) and moved <= MOST_REORDERING and bool(moved or not may_reorder)


def _numbers_across_holes(times_ns: np.ndarray) -> np.ndarray:
    """A step much longer than those around it stands for the frames that would fill it."""
    steps = np.diff(times_ns)
    counts = np.ones(len(times_ns), np.int64)
    if len(steps):
        for place in np.flatnonzero(steps > 1.5 * np.median(steps)):
            usual = np.median(steps[max(place - NEIGHBOURS, 0) : place + NEIGHBOURS + 1])
            counts[place + 1] = max(round(steps[place] / max(usual, 1)), 1)
    return np.cumsum(counts) - 1


@dataclass
class _Tally:
    """`shown` leaves out the packets that a clip trimmed without re-encoding keeps, to lead up to its first frame."""

    stored: int = 0
    shown: int = 0
    shown_ticks: int = 0
    last_dts: int = -1
    last_place: int = 0
    first_key_pts: int | None = None
    reorders: bool = False
    syntax: H264Syntax | None = None
    skips_a_count: bool = False
    pts: array[int] = field(default_factory=lambda: array("q"))

    def add(self, packet: av.Packet) -> None:
        self.stored += 1
        self.last_dts = packet.dts or 0
        self.last_place = packet.pos or self.last_place
        if self.first_key_pts is None and packet.is_keyframe:
            self.first_key_pts = packet.pts
        if self.syntax:
            with suppress(ValueError):
                self.skips_a_count |= self.syntax.inspect(bytes(packet)).follows_a_gap
        if not packet.is_discard:
            self.shown += 1
            self.shown_ticks += packet.duration or 0
            if packet.pts is not None:
                self.reorders |= bool(self.pts) and packet.pts < self.pts[-1]
                self.pts.append(packet.pts)

    def falls_short_of_header(self, stream: Any) -> bool:
        """Some demuxers end early without a word. But an intact file may count dropped or trimmed frames too."""
        if self.stored >= stream.frames or not self.shown:
            return False
        if stream.container.format.name == "avi":
            return self.last_dts + 1 < stream.frames
        slack = 0.5 if self.shown == self.stored else 1.5
        return self.shown_ticks * (1 + slack / self.shown) < (stream.duration or 0)


def _stamps(tally: _Tally, may_reorder: bool, is_transport_stream: bool) -> np.ndarray | None:
    """Sorted. None where they cannot identify the frames."""
    stored = np.array(tally.pts, np.int64)
    if len(stored) < LEAST_STAMPED * tally.shown or not _are_showing_times(stored, may_reorder):
        return None
    pts = np.sort(stored)
    if len(pts) == tally.shown:
        return pts
    # What is left of a frame after a hole has no stamp. Then the stamps span more frames than there are.
    return pts if is_transport_stream and _numbers_across_holes(pts)[-1] >= tally.shown else None


def _judge_transport_stream(path: Path, tally: _Tally, pts: np.ndarray | None) -> tuple[bool, list[int]]:
    """Whether frames were lost, and the places of the frames that follow a gap in an otherwise steady rate."""
    continuity = check_continuity(path, tally.last_place)
    if pts is None:
        return continuity.loses_sync, []
    gaps = gaps_in_steady_rate(pts, tally.first_key_pts or pts[0], tally.last_dts)
    # Frames are stored ahead of those that are shown before them, so a cut leaves a gap among the last few.
    is_cut = tally.reorders and any(pts[place] > tally.last_dts for place in gaps)
    # Files that were joined skip counts too, but then their stamps go on evenly.
    skips = tally.skips_a_count or continuity.skips_a_count or len(pts) < tally.shown
    has_hole = skips and bool(_numbers_across_holes(pts)[-1] >= len(pts))
    return continuity.loses_sync or is_cut or has_hole, gaps


def survey_video(path: Path, track: int) -> Survey:
    tally = _Tally()
    is_damaged = False
    with _logged_errors() as errors, video_stream(path, track) as stream:
        format_name = stream.container.format.name
        if "mp4" in format_name:
            errors.clear()  # Phones' headers have harmless faults. The packets' own are logged as they are read.
        if format_name == "mpegts" and stream.codec_context.name == "h264":
            tally.syntax = H264Syntax()
        if stream.width and stream.height:
            checked_size(stream.width, stream.height)
        for packet in packets(stream):
            is_damaged |= packet is None or packet.is_corrupt
            if packet is not None:
                tally.add(packet)
        is_damaged |= tally.falls_short_of_header(stream) or any(name == format_name for _, name, _ in errors)
        # AVI stores no showing times, and FFmpeg's guesses at them follow the order of storing.
        may_reorder = format_name == "avi" and stream.codec_context.has_b_frames
        stated_fps = float(stream.guessed_rate or DEFAULT_FPS)
        tick_ns = float(Fraction(stream.time_base or 1) * 10**9)
    count = tally.shown
    if not count:
        raise not_a_video(path)
    pts = _stamps(tally, may_reorder, format_name == "mpegts")
    gaps: list[int] = []
    if format_name == "mpegts":
        has_lost_frames, gaps = _judge_transport_stream(path, tally, pts)
        is_damaged |= has_lost_frames
    if pts is None:
        fps = stated_fps if 0 < stated_fps < 1000 else DEFAULT_FPS
        return Survey(np.arange(count), np.round(np.arange(count) * 1e9 / fps), None, fps, is_damaged)
    times_ns = np.round((pts - pts[0]) * tick_ns)
    numbers = _numbers_across_holes(times_ns) if is_damaged or gaps else np.arange(count)
    pauses = () if is_damaged else tuple(times_ns[place - 1] / 1e9 for place in gaps)
    return Survey(numbers, times_ns, pts, usual_rate(times_ns.tolist()), is_damaged, pauses)
