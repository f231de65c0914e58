"""Frames missing from an MPEG transport stream, which has no index or length to hold it to."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

PACKET_BYTES = 188
# Plain, after the time code of AVCHD, and before a broadcast's error correction.
STRIDES_AND_STARTS = ((188, 0), (192, 4), (204, 0))
SYNC = 0x47
PACKETS_AT_A_TIME = 8192
PADDING_ID = 0x1FFF
COUNTER_VALUES = 16


class Continuity(NamedTuple):
    loses_sync: bool = False
    skips_a_count: bool = False


def _skips_a_count(packets: np.ndarray, last_counts: dict[int, int]) -> bool:
    """Each of the file's streams counts its packets. A count may repeat, and may start anew where that is flagged."""
    ids = (packets[:, 1].astype(int) & 0x1F) << 8 | packets[:, 2]
    counts = packets[:, 3].astype(int) % COUNTER_VALUES
    has_flags = (packets[:, 3] & 0x20 != 0) & (packets[:, 4] > 0)
    starts_anew = has_flags & (packets[:, 5] & 0x80 != 0)
    skips = False
    for stream_id in set(np.unique(ids).tolist()) - {PADDING_ID}:
        own = counts[ids == stream_id]
        steps = np.diff(own, prepend=last_counts.get(stream_id, own[0])) % COUNTER_VALUES
        skips |= bool(((steps > 1) & ~starts_anew[ids == stream_id]).any())
        last_counts[stream_id] = own[-1]
    return skips


def check_continuity(path: Path, end: int) -> Continuity:
    """Up to byte `end`. FFmpeg passes over a hole without a word, but it shows in the sync bytes or the counters."""
    last_counts: dict[int, int] = {}
    skips = False
    with path.open("rb") as file:
        head = file.read(4 * PACKET_BYTES)
        fitting = [(stride, start) for stride, start in STRIDES_AND_STARTS if set(head[start::stride][:3]) == {SYNC}]
        if not fitting:
            return Continuity()
        stride, start = fitting[0]
        file.seek(0)
        while file.tell() <= end:
            block = file.read(stride * min((end - file.tell()) // stride + 1, PACKETS_AT_A_TIME))
            if len(block) < stride:
                break
            packets = np.frombuffer(block, np.uint8, len(block) // stride * stride).reshape(-1, stride)[:, start:]
            if (packets[:, 0] != SYNC).any():
                return Continuity(loses_sync=True)
            skips |= _skips_a_count(packets, last_counts)
    return Continuity(skips_a_count=skips)


def gaps_in_steady_rate(pts: np.ndarray, first: int, last: int) -> list[int]:
    """The places of the sorted stamps that follow a gap, if nine in ten steps from `first` to `last` are alike."""
    steps = np.diff(pts)
    judged = steps[(pts[:-1] >= first) & (pts[1:] <= last)]
    if not len(judged):
        return []
    usual = np.median(judged)
    is_steady = (abs(judged - usual) <= usual / 4).mean() >= 0.9
    return (np.flatnonzero(is_steady & (steps > 1.5 * usual) & (pts[:-1] >= first)) + 1).tolist()
