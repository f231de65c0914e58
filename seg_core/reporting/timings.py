"""Reading the node's ~/timing and /diagnostics from a recording."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seg_core.media.bags.bag import Bag
from seg_core.media.bags.definitions import DIAGNOSTICS, message_types
from seg_core.media.bags.storage import Message
from seg_core.media.messages import to_nanoseconds
from seg_core.support.errors import SegError

TOTALS = ("latency_ms", "processing_ms")
LEVELS = {0: "OK", 1: "WARN", 2: "ERROR", 3: "STALE"}
NUMBER = re.compile(r"\d+(\.\d+)?")


class StatusChange(NamedTuple):
    seconds: float
    name: str
    level: str
    message: str


@dataclass(frozen=True)
class CameraTimings:
    """`frames` has a row for each frame: its message's values, its `seconds` in the recording, and its `stamp_ns`."""

    topic: str
    image_topic: str
    frames: pd.DataFrame

    @property
    def totals(self) -> list[str]:
        return [name for name in TOTALS if name in self.frames]

    @property
    def stages(self) -> list[str]:
        return [name for name in self.frames if name.endswith("_ms") and name not in TOTALS]

    @cached_property
    def delay_ms(self) -> pd.Series:
        """The latency, or the processing time where the camera's stamp gave no latency."""
        return self.frames[self.totals].bfill(axis=1).iloc[:, 0]

    def increments(self, count: str) -> pd.Series:
        """By how much a counter grew with each frame. A restart of the node resets it."""
        if count not in self.frames:
            return pd.Series(0, self.frames.index)
        steps = self.frames[count].diff()
        return steps.mask(steps < 0, self.frames[count]).fillna(0).astype(int)

    @cached_property
    def gap_ms(self) -> pd.Series:
        """Since the frame before was published."""
        return self.frames["seconds"].diff() * 1000


class TimingRecording(NamedTuple):
    cameras: list[CameraTimings]
    changes: list[StatusChange]
    seconds: float


def _arrays(bag: Bag) -> Iterator[tuple[Message, Any]]:
    for message in bag.messages(bag.topics(DIAGNOSTICS)):
        try:
            yield message, message_types().deserialize_cdr(message.cdr(), DIAGNOSTICS)
        except Exception:  # Parsing junk raises almost anything.
            bag.findings.add_damage(f"a message on {message.topic.name} cannot be read")


def _numbers(status: Any) -> dict[str, float]:
    numbers = {}
    for pair in status.values:
        try:  # Several times as fast as suppress, for a million values in an hour's recording.
            numbers[pair.key] = float(pair.value)
        except ValueError:
            continue
    return numbers


def read_timings(bag: Bag) -> TimingRecording:
    """Times are since the recording's first message."""
    start_ns = min((file.log_times()[0] for file in bag.files if file.counts), default=0)
    rows = defaultdict(list)
    image_topics = {}
    states: dict[str, tuple[int, str]] = {}
    changes = []
    seconds = 0.0
    for message, array in _arrays(bag):
        seconds = (message.time_ns - start_ns) / 1e9
        stamp_ns = to_nanoseconds(array.header.stamp)
        for status in array.status:
            if status.name.endswith(" timing") and "processing_ms" in (numbers := _numbers(status)):
                rows[message.topic.name].append({**numbers, "seconds": seconds, "stamp_ns": stamp_ns})
                image_topics[message.topic.name] = status.hardware_id
                continue
            # A rate that wavers within the same warning is no change.
            state = (status.level, NUMBER.sub("", status.message))
            if states.get(status.name) != state:
                states[status.name] = state
                changes.append(StatusChange(seconds, status.name, LEVELS.get(status.level, "?"), status.message))
    if not rows:
        bag.findings.raise_damage()
        raise SegError(
            f"{bag.path} has no timing topic of the segmentation node; record /segmentation/timing and /diagnostics. "
            "For a report on what its cameras saw, run seg predict first"
        )
    cameras = [
        CameraTimings(topic, image_topics[topic], pd.DataFrame(rows[topic]).replace([np.inf, -np.inf], np.nan))
        for topic in sorted(rows)
    ]
    return TimingRecording(cameras, changes, seconds)
