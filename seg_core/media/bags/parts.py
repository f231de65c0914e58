"""Tells the parts of a split bag from separate recordings, by their topics and times."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from seg_core.media.bags.storage import BagFile
from seg_core.media.messages import CAMERA_MESSAGE_TYPES

# A recorder may lose messages while it closes a file, and its threads log slightly out of order.
LONGEST_GAP_NS = 2 * 10**9
LONGEST_OVERLAP_NS = 10**8
MESSAGES_IN_A_GAP = 2


class Part(NamedTuple):
    path: Path
    first_ns: int
    last_ns: int
    messages: int
    topics: frozenset[str]
    cameras: frozenset[str]

    @classmethod
    def of(cls, file: BagFile) -> Part:
        topics = frozenset(topic.name for topic in file.counts)
        cameras = frozenset(topic.name for topic in file.counts if topic.kind in CAMERA_MESSAGE_TYPES)
        return cls(file.path, *file.log_times(), sum(file.counts.values()), topics, cameras)

    def continues(self, earlier: Part) -> bool:
        """Whether it records the same topics, from the moment that `earlier` ended."""
        shared = self.cameras & earlier.cameras if self.cameras and earlier.cameras else self.topics & earlier.topics
        usual_gap = (earlier.last_ns - earlier.first_ns) // max(earlier.messages - 1, 1)
        longest_gap = max(LONGEST_GAP_NS, MESSAGES_IN_A_GAP * usual_gap)
        is_later = self.first_ns > earlier.first_ns and self.last_ns > earlier.last_ns
        return bool(shared) and is_later and -LONGEST_OVERLAP_NS < self.first_ns - earlier.last_ns <= longest_gap


def join_parts(files: Iterable[BagFile]) -> list[list[Path]]:
    """The files of each recording, in the order of their times. Files without messages are left out."""
    recordings: list[list[Part]] = []
    for part in sorted((Part.of(file) for file in files if file.counts), key=lambda part: part.first_ns):
        continued = [parts for parts in recordings if part.continues(parts[-1])]
        if continued:
            min(continued, key=lambda parts: abs(part.first_ns - parts[-1].last_ns)).append(part)
        else:
            recordings.append([part])
    return [[part.path for part in parts] for parts in recordings]
