"""Detects lost frames in an MPEG transport stream, which has no index or stated length."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

PACKET_BYTES = 188
# Packet spacing and offset: plain, M2TS with its 4-byte time code, and DVB with 16 bytes of error correction.
STRIDES_AND_STARTS = ((188, 0), (192, 4), (204, 0))
SYNC = 0x47
PACKETS_AT_A_TIME = 8192
NULL_PID = 0x1FFF
COUNTER_VALUES = 16


class Continuity(NamedTuple):
    loses_sync: bool = False
    has_counter_gap: bool = False


def _has_counter_gap(packets: np.ndarray, last_counts: dict[int, int]) -> bool:
    """Checks each PID's continuity counter, which may repeat, and may jump at a flagged discontinuity."""
    pids = (packets[:, 1].astype(int) & 0x1F) << 8 | packets[:, 2]
    counts = packets[:, 3].astype(int) % COUNTER_VALUES
    has_adaptation_field = (packets[:, 3] & 0x20 != 0) & (packets[:, 4] > 0)
    is_discontinuity = has_adaptation_field & (packets[:, 5] & 0x80 != 0)
    skips = False
    for pid in set(np.unique(pids).tolist()) - {NULL_PID}:
        own = counts[pids == pid]
        steps = np.diff(own, prepend=last_counts.get(pid, own[0])) % COUNTER_VALUES
        skips |= bool(((steps > 1) & ~is_discontinuity[pids == pid]).any())
        last_counts[pid] = own[-1]
    return skips


def check_continuity(path: Path, end: int) -> Continuity:
    """Checks the sync bytes and counters up to byte `end`, since FFmpeg skips a hole in silence."""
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
            skips |= _has_counter_gap(packets, last_counts)
    return Continuity(has_counter_gap=skips)


def gaps_in_steady_rate(pts: np.ndarray, first: int, last: int) -> list[int]:
    """The indices of the sorted pts that follow a gap. Empty unless 90% of the steps from `first` to `last` agree."""
    steps = np.diff(pts)
    judged = steps[(pts[:-1] >= first) & (pts[1:] <= last)]
    if not len(judged):
        return []
    usual = np.median(judged)
    is_steady = (abs(judged - usual) <= usual / 4).mean() >= 0.9
    return (np.flatnonzero(is_steady & (steps > 1.5 * usual) & (pts[:-1] >= first)) + 1).tolist()
