"""Lists a video file's frames in one pass over its packets, without decoding them."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import av
import av.logging
import numpy as np

from seg_core.media.sizes import checked_size
from seg_core.media.source import DEFAULT_FPS
from seg_core.media.timing import estimate_fps
from seg_core.media.video.bitstream import H264Parser
from seg_core.media.video.tracks import not_a_video, video_stream
from seg_core.media.video.transport_stream import check_continuity, gaps_in_steady_rate

MAX_REORDERING = 32
NEIGHBOURS = 8
MIN_SHARE_WITH_PTS = 0.75
MAX_FAILURES_IN_A_ROW = 100


class FrameIndex(NamedTuple):
    """Each frame's number and time, in display order. `pts` is None where timestamps cannot identify frames."""

    numbers: np.ndarray
    times_ns: np.ndarray
    pts: np.ndarray | None
    fps: float
    is_damaged: bool
    # The times, in seconds, of gaps in a transport stream that may be pauses or losses.
    pauses: tuple[float, ...] = ()


def packets(stream: Any) -> Iterator[av.Packet | None]:
    """Yields None where the file cannot be read."""
    failures = 0
    while failures < MAX_FAILURES_IN_A_ROW:
        try:
            for packet in stream.container.demux(stream):
                if packet.size:
                    failures = 0
                    yield packet
            return
        except IndexError:  # PyAV raises it at the end of a file in which junk looked like a new stream.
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


def _are_presentation_times(pts: np.ndarray, may_reorder: bool) -> bool:
    order = np.argsort(pts, kind="stable")
    moved = np.abs(order - np.arange(len(pts))).max()
    return bool(np.diff(pts[order]).all()) and moved <= MAX_REORDERING and bool(moved or not may_reorder)


def _numbers_with_gaps(times_ns: np.ndarray) -> np.ndarray:
    """Frame numbers that skip as many frames as would fit into each unusually long time step."""
    steps = np.diff(times_ns)
    counts = np.ones(len(times_ns), np.int64)
    if len(steps):
        # The low median, since in a clip of a few frames half of the steps may be gaps.
        for index in np.flatnonzero(steps > 1.5 * median_low(steps.tolist())):
            usual = median_low(steps[max(index - NEIGHBOURS, 0) : index + NEIGHBOURS + 1])
            counts[index + 1] = max(round(steps[index] / max(usual, 1)), 1)
    return np.cumsum(counts) - 1


@dataclass
class _PacketStats:
    """`shown` excludes discard packets, which precede the first frame of a clip trimmed without re-encoding."""

    stored: int = 0
    shown: int = 0
    shown_ticks: int = 0
    last_dts: int = -1
    last_offset: int = 0
    first_key_pts: int | None = None
    reorders: bool = False
    parser: H264Parser | None = None
    has_counter_gap: bool = False
    pts: array[int] = field(default_factory=lambda: array("q"))

    def add(self, packet: av.Packet) -> None:
        self.stored += 1
        self.last_dts = packet.dts or 0
        self.last_offset = packet.pos or self.last_offset
        if self.first_key_pts is None and packet.is_keyframe:
            self.first_key_pts = packet.pts
        if self.parser:
            with suppress(ValueError):
                self.has_counter_gap |= self.parser.parse(bytes(packet)).follows_a_gap
        if not packet.is_discard:
            self.shown += 1
            self.shown_ticks += packet.duration or 0
            if packet.pts is not None:
                self.reorders |= bool(self.pts) and packet.pts < self.pts[-1]
                self.pts.append(packet.pts)

    def is_shorter_than_header_says(self, stream: Any) -> bool:
        """Some demuxers stop early in silence. An intact header may count dropped frames too, so durations decide."""
        if self.stored >= stream.frames or not self.shown:
            return False
        if stream.container.format.name == "avi":
            return self.last_dts + 1 < stream.frames
        slack = 0.5 if self.shown == self.stored else 1.5
        return self.shown_ticks * (1 + slack / self.shown) < (stream.duration or 0)


def _sorted_pts(stats: _PacketStats, may_reorder: bool, is_transport_stream: bool) -> np.ndarray | None:
    """None if the pts cannot identify the frames."""
    stored = np.array(stats.pts, np.int64)
    if len(stored) < MIN_SHARE_WITH_PTS * stats.shown or not _are_presentation_times(stored, may_reorder):
        return None
    pts = np.sort(stored)
    if len(pts) == stats.shown:
        return pts
    # After a hole, the rest of a frame is a packet without pts. The pts then span at least as many frames as there are.
    return pts if is_transport_stream and _numbers_with_gaps(pts)[-1] >= stats.shown else None


def _check_transport_stream(path: Path, stats: _PacketStats, pts: np.ndarray | None) -> tuple[bool, list[int]]:
    """Whether frames were lost, and the indices of the frames that follow a gap in an otherwise steady rate."""
    continuity = check_continuity(path, stats.last_offset)
    if pts is None:
        return continuity.loses_sync, []
    gaps = gaps_in_steady_rate(pts, stats.first_key_pts or pts[0], stats.last_dts)
    # B-frames are stored after frames that are shown later, so truncation leaves a gap among the last few pts.
    is_truncated = stats.reorders and any(pts[index] > stats.last_dts for index in gaps)
    # Concatenated files have counter gaps too, but no gap in their pts.
    skips = stats.has_counter_gap or continuity.has_counter_gap or len(pts) < stats.shown
    has_hole = skips and bool(_numbers_with_gaps(pts)[-1] >= len(pts))
    return continuity.loses_sync or is_truncated or has_hole, gaps


def index_frames(path: Path, track: int) -> FrameIndex:
    stats = _PacketStats()
    is_damaged = False
    with _logged_errors() as errors, video_stream(path, track) as stream:
        format_name = stream.container.format.name
        if "mp4" in format_name:
            errors.clear()  # Phones' headers have harmless faults. The packets' own are logged as they are read.
        if format_name == "mpegts" and stream.codec_context.name == "h264":
            stats.parser = H264Parser()
        if stream.width and stream.height:
            checked_size(stream.width, stream.height)
        for packet in packets(stream):
            is_damaged |= packet is None or packet.is_corrupt
            if packet is not None:
                stats.add(packet)
        is_damaged |= stats.is_shorter_than_header_says(stream) or any(name == format_name for _, name, _ in errors)
        # AVI stores no pts, and FFmpeg's guesses follow the decoding order.
        may_reorder = format_name == "avi" and stream.codec_context.has_b_frames
        stated_fps = float(stream.guessed_rate or DEFAULT_FPS)
        tick_ns = float(Fraction(stream.time_base or 1) * 10**9)
    count = stats.shown
    if not count:
        raise not_a_video(path)
    pts = _sorted_pts(stats, may_reorder, format_name == "mpegts")
    gaps: list[int] = []
    if format_name == "mpegts":
        has_lost_frames, gaps = _check_transport_stream(path, stats, pts)
        is_damaged |= has_lost_frames
    if pts is None:
        fps = stated_fps if 0 < stated_fps < 1000 else DEFAULT_FPS
        return FrameIndex(np.arange(count), np.round(np.arange(count) * 1e9 / fps), None, fps, is_damaged)
    times_ns = np.round((pts - pts[0]) * tick_ns)
    numbers = _numbers_with_gaps(times_ns) if is_damaged or gaps else np.arange(count)
    pauses = () if is_damaged else tuple(times_ns[index - 1] / 1e9 for index in gaps)
    return FrameIndex(numbers, times_ns, pts, estimate_fps(times_ns.tolist()), is_damaged, pauses)
