"""What the storage formats of bags have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from seg_core.media.bags.decompression import decompress_message
from seg_core.media.bags.definitions import TF_STATIC, message_types
from seg_core.media.bags.random_access import ZSTD_MAGIC
from seg_core.media.source import Findings
from seg_core.support.errors import SegError, first_line

LOST = "the message is in a damaged part of the bag"


class Topic(NamedTuple):
    name: str
    kind: str
    serialisation: str

    @property
    def is_latched(self) -> bool:
        return self.name == TF_STATIC

    @classmethod
    def with_ros2_names(cls, name: str, kind: str, serialisation: str) -> Topic:
        if kind.count("/") == 1:
            kind = kind.replace("/", "/msg/")
        return cls("/" + name.strip("/"), kind, serialisation)


class Message(NamedTuple):
    """`stored` is None for a message that the index lists but that cannot be read."""

    topic: Topic
    time_ns: int
    stored: bytes | None

    def cdr(self) -> bytes:
        """The message as ROS 2 serialises it, decompressed, and converted if it is from ROS 1."""
        if self.stored is None:
            raise SegError(LOST)
        try:
            if self.topic.serialisation == "ros1":
                return bytes(message_types().ros1_to_cdr(self.stored, self.topic.kind))
            if self.stored.startswith(ZSTD_MAGIC):
                return decompress_message(self.stored)
        except Exception as error:  # Converting junk raises almost anything.
            raise SegError(f"the message is corrupt: {first_line(error)}") from None
        return self.stored


class BagFile(ABC):
    """One file of a bag. It yields what can be read, and reports damage to `findings`."""

    def __init__(self, path: Path, findings: Findings) -> None:
        self.path = path
        self.counts: Counter[Topic] = Counter()
        self._findings = findings

    @abstractmethod
    def messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        """In the order of their log times."""

    @abstractmethod
    def log_times(self) -> tuple[int, int]:
        """The log times of the first and the last message. The file must have messages."""

    def _report_truncated(self) -> None:
        self._findings.add_damage(f"{self.path} is truncated: its recording or copying was cut short")

    def _report_damage(self, where: str) -> None:
        self._findings.add_damage(f"{self.path} is damaged {where}")
