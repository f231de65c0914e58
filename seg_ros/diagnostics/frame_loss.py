"""Noticing frames that a camera sent and that never arrived. Times are seconds on the steady clock.

No one kind of evidence is enough:
- Cyclone never reports a lost message, and Humble's Fast DDS only on a best-effort connection.
- The kernel counts the packets that overflow a socket, but not the frames that they belonged to.
- Not every camera has a camera_info.
- Gaps in the stamps tell only if the camera has a fixed rate.
"""

from __future__ import annotations

from collections import deque
from typing import Any, NamedTuple

import numpy as np

WINDOW_SECONDS = 10.0
MOST_SAMPLES = 2000
# Fewer gaps than this may be a restart or a hiccup, which no setting cures.
RECURRING_GAPS = 3
RECURRING_GAPS_IN_STAMPS = 5
# In periods of the camera. An interval that is longer than the longest gap is a pause.
STAMP_TOLERANCE = 0.15
LONGEST_GAP = 10
SHORTEST_GAP = 1.5
DISCOVERY_SECONDS = 3.0

BY_MIDDLEWARE = "the middleware reports it"
BY_CAMERA_INFO = "camera_info arrives without its image"
BY_KERNEL = "the receive buffer overflows"
BY_STAMPS = "the stamps have gaps, which the source itself may have"


class FrameLoss(NamedTuple):
    """`share` of the frames is 0 also where it is not known."""

    share: float = 0.0
    is_recurring: bool = False
    evidence: str = ""
    socket_overflows: bool = False


class _Frames(NamedTuple):
    """`gap_is_ours` is for the gap before each frame."""

    times: np.ndarray
    stamps_ns: np.ndarray
    gap_is_ours: np.ndarray


class LossDetector:
    def __init__(self, overflow_is_loss: bool = True) -> None:
        """Fast DDS may send a frame both through shared memory and a socket, whose overflow then does no harm."""
        self._overflow_is_loss = overflow_is_loss
        self._frames: deque[tuple[float, int, bool]] = deque(maxlen=MOST_SAMPLES)
        self._camera_infos: deque[tuple[float, int]] = deque(maxlen=MOST_SAMPLES)
        self._reports: deque[tuple[float, int]] = deque(maxlen=MOST_SAMPLES)
        self._overflows: deque[float] = deque(maxlen=RECURRING_GAPS)
        self._camera_info_due = 0.0

    def add_frame(self, now: float, stamp_ns: int, queue_was_full: bool = False) -> None:
        """A full queue overwrites frames, and that is this node's fault rather than the transport's."""
        self._frames.append((now, stamp_ns, queue_was_full))

    def add_camera_info(self, now: float, stamp_ns: int) -> None:
        self._camera_infos.append((now, stamp_ns))

    def add_report(self, now: float, lost_messages: int) -> None:
        self._reports.append((now, lost_messages))

    def add_socket_overflow(self, now: float) -> None:
        self._overflows.append(now)

    def expect_camera_info(self, now: float) -> None:
        """It is the better evidence, so the stamps are not judged until it has had time to arrive."""
        self._camera_info_due = now + DISCOVERY_SECONDS

    def has_uneven_stamps(self, now: float) -> bool:
        intervals = _intervals(self._frames_in_order(now))
        return len(intervals) > 0 and int(np.sum(intervals > SHORTEST_GAP * _period(intervals))) >= 2

    def loss(self, now: float, nothing_arrives: bool = False) -> FrameLoss:
        """The largest that any evidence shows in the last seconds.

        `nothing_arrives` says that the topic has a publisher and is silent all the same.
        """
        frames = self._frames_in_order(now)
        inferred = self._loss_by_camera_info(frames)
        if nothing_arrives and self._camera_infos_since_last_frame(now) >= RECURRING_GAPS:
            inferred = FrameLoss(1.0, True, BY_CAMERA_INFO)
        elif inferred is None and now >= self._camera_info_due:
            inferred = _loss_by_stamps(frames)
        loss = max(self._reported_loss(now), inferred or FrameLoss(), key=lambda loss: (loss.is_recurring, loss.share))
        overflows = sum(time >= now - WINDOW_SECONDS for time in self._overflows)
        if self._overflow_is_loss and (overflows >= RECURRING_GAPS or (overflows and loss.is_recurring)):
            loss = FrameLoss(loss.share, True, BY_KERNEL)
        return loss._replace(socket_overflows=overflows > 0)

    def _camera_infos_since_last_frame(self, now: float) -> int:
        last_frame = self._frames[-1][0] if self._frames else 0.0
        return len(_since(self._camera_infos, max(last_frame, now - WINDOW_SECONDS)))

    def _frames_in_order(self, now: float) -> _Frames:
        """The recent ones since the stamps last went back, as they do when a bag loops."""
        recent = _since(self._frames, now - WINDOW_SECONDS)
        times = np.array([frame[0] for frame in recent], float)
        stamps_ns = np.array([frame[1] for frame in recent], np.int64)
        gap_is_ours = np.array([frame[2] for frame in recent], bool)
        jumps = np.flatnonzero(np.diff(stamps_ns) < 0)
        first = jumps[-1] + 1 if len(jumps) else 0
        return _Frames(times[first:], stamps_ns[first:], gap_is_ours[first:])

    def _reported_loss(self, now: float) -> FrameLoss:
        reports = _since(self._reports, now - WINDOW_SECONDS)
        lost = sum(count for _, count in reports)
        arrived = len(_since(self._frames, now - WINDOW_SECONDS))
        return (
            FrameLoss(lost / (lost + arrived), len(reports) >= RECURRING_GAPS, BY_MIDDLEWARE) if lost else FrameLoss()
        )

    def _loss_by_camera_info(self, frames: _Frames) -> FrameLoss | None:
        """None unless camera_info is sent for each frame, with that frame's stamp."""
        if len(frames.times) < 2:
            return None
        infos = np.unique([stamp_ns for _, stamp_ns in _since(self._camera_infos, frames.times[0])])
        if len(infos) < 2:
            return None
        covered = frames.stamps_ns >= infos[0]
        stamps_ns = frames.stamps_ns[covered]
        if len(stamps_ns) < 2 or np.isin(stamps_ns, infos).mean() < 0.5:
            return None
        between = np.searchsorted(infos, stamps_ns[1:]) - np.searchsorted(infos, stamps_ns[:-1], side="right")
        missing = between[~frames.gap_is_ours[covered][1:]].clip(min=0)
        if not missing.any() or _is_throttled(missing):
            return FrameLoss()
        return FrameLoss(_share(missing), int(np.count_nonzero(missing)) >= RECURRING_GAPS, BY_CAMERA_INFO)


def _loss_by_stamps(frames: _Frames) -> FrameLoss:
    """A lost frame leaves a gap of a whole number of periods. An irregular camera's gaps have any length."""
    intervals = _intervals(frames)
    if not len(intervals):
        return FrameLoss()
    periods = intervals / _period(intervals)
    periods = periods[periods < LONGEST_GAP + 0.5]
    whole = np.maximum(periods.round(), 1)
    # A camera that halves its rate in the dark has many long intervals, but lengthens them only once.
    if np.count_nonzero(np.diff(whole) > 0) < RECURRING_GAPS_IN_STAMPS:
        return FrameLoss()
    errors = np.abs(periods - whole)[periods > 1 + 2 * STAMP_TOLERANCE]
    if np.mean(errors <= STAMP_TOLERANCE) < 0.9:
        return FrameLoss()
    return FrameLoss(_share(whole - 1), True, BY_STAMPS)


def _since(samples: deque[Any], start: float) -> list[Any]:
    return [sample for sample in samples if sample[0] >= start]


def _intervals(frames: _Frames) -> np.ndarray:
    intervals = np.diff(frames.stamps_ns)
    return intervals[(intervals > 0) & ~frames.gap_is_ours[1:]]


def _period(intervals: np.ndarray) -> float:
    """The usual one of the shortest intervals, so that it is found even when most frames are lost."""
    short = np.sort(intervals)[len(intervals) // 10]
    return float(np.median(intervals[intervals < SHORTEST_GAP * short]))


def _is_throttled(missing: np.ndarray) -> bool:
    """A throttle leaves out about as many frames each time."""
    fewest, most = np.percentile(missing, (10, 90)).round()
    return bool(fewest >= 1 and most - fewest <= 1)


def _share(missing: np.ndarray) -> float:
    """`missing` has the number of frames that are missing before each one that arrived."""
    return float(missing.sum() / (missing.sum() + len(missing)))
