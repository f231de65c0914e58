"""Bag files that are a run of records, most of them packed into chunks: MCAP and ROS 1.

The libraries' readers stop at the first fault, and give nothing of a chunk that was cut. So they read the index and
parse single records, and the walk from one record to the next is here.
"""

from __future__ import annotations

import heapq
import itertools
import sys
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from seg_core.media.bags.contents import Contents, PlainContents, open_contents
from seg_core.media.bags.records import BagFile, Message, Topic
from seg_core.media.bags.unpacking import MOST_RECORDS_IN_A_CHUNK, OverLimitError, check_length
from seg_core.media.source import Findings

SPAN_BYTES = 1 << 20
MOST_BYTES_HELD_FOR_ORDER = 128 << 20
ZEROS = bytes(16)


class Record(NamedTuple):
    """`head` is the format's own. A record that is not whole has the start of its body."""

    head: Any
    body: bytes
    is_whole: bool
    end: int


class Entry(NamedTuple):
    channel: int
    time_ns: int
    stored: bytes | None


@dataclass
class Span:
    """A stretch of the file, and how many messages of each channel it holds."""

    start: int
    end: int
    first_ns: int = sys.maxsize
    counts: Counter[int] = field(default_factory=Counter)
    last_ns: int = 0


class _InMemory(NamedTuple):
    data: bytes

    def read(self, offset: int, count: int) -> bytes:
        return self.data[offset : offset + count]


def read_body(contents: Contents, head: Any, offset: int, length: int) -> Record:
    check_length(length)
    body = contents.read(offset, length)
    # After a power cut a file may have its full length, with zeros for what never reached the disk.
    if body.endswith(ZEROS) and contents.read(offset + length, 4) == bytes(4):
        body = body.rstrip(b"\0")
    return Record(head, body, len(body) == length, offset + length)


class ChunkedFile(BagFile):
    MAGIC: bytes

    def __init__(self, path: Path, findings: Findings) -> None:
        super().__init__(path, findings)
        self._topics: dict[int, Topic] = {}
        with open_contents(path) as contents:
            self._spans = self._indexed_spans(contents) or self._scanned_spans(contents)
        self._spans.sort(key=lambda span: span.first_ns)
        for span in self._spans:
            for channel, count in span.counts.items():
                if channel in self._topics:
                    self.counts[self._topics[channel]] += count
                else:
                    self._report_damage(f"where it names the topic of channel {channel}")

    @abstractmethod
    def _read_index(self) -> list[Span]:
        """Also notes the topics. Empty, or raises anything, if there is no sound index."""

    @abstractmethod
    def _read_record(self, contents: Contents, offset: int) -> Record:
        """Raises EOFError if not even its head is there."""

    @abstractmethod
    def _entries(self, record: Record) -> Iterator[Entry]:
        """The whole messages in a record. Also notes the topics that it declares."""

    @abstractmethod
    def _is_last(self, record: Record) -> bool:
        """Whether this record ends a file that was closed properly. Asked of each in turn."""

    def messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        channels = {channel for channel, topic in self._topics.items() if topic in topics}
        spans = [span for span in self._spans if not channels.isdisjoint(span.counts)]
        next_times = [span.first_ns for span in spans[1:]] + [float("inf")]
        held: list[tuple[int, int, Entry]] = []
        held_bytes = 0
        arrival = itertools.count()
        with open_contents(self.path) as contents:
            for span, next_ns in zip(spans, next_times, strict=False):
                for entry in self._read_span(contents, span, channels):
                    heapq.heappush(held, (entry.time_ns, next(arrival), entry))
                    held_bytes += len(entry.stored or b"")
                while held and (held[0][0] <= next_ns or held_bytes > MOST_BYTES_HELD_FOR_ORDER):
                    entry = heapq.heappop(held)[2]
                    held_bytes -= len(entry.stored or b"")
                    yield Message(self._topics[entry.channel], entry.time_ns, entry.stored)

    def log_times(self) -> tuple[int, int]:
        spans = [span for span in self._spans if span.counts]
        return spans[0].first_ns, max(span.last_ns for span in spans)

    def _chunk_entries(self, unpacked: bytes, is_whole: bool) -> Iterator[Entry]:
        chunk = _InMemory(unpacked)
        offset = 0
        for count in itertools.count():
            if offset >= len(unpacked):
                return
            if count == MOST_RECORDS_IN_A_CHUNK:
                raise OverLimitError(f"a chunk is over the limit of {MOST_RECORDS_IN_A_CHUNK:,} records")
            record = self._read_record(chunk, offset)
            if not record.is_whole:
                raise ValueError("a record runs past its chunk") if is_whole else EOFError
            yield from self._entries(record)
            offset = record.end

    def _indexed_spans(self, contents: Contents) -> list[Span]:
        if not isinstance(contents, PlainContents):
            return []
        try:
            spans = self._read_index()
        except Exception:  # Parsing junk raises almost anything; the scan says what is wrong, if anything.
            spans = []
        if not spans or any(span.counts.total() > MOST_RECORDS_IN_A_CHUNK for span in spans):
            self._topics.clear()
            return []
        return spans

    def _scanned_spans(self, contents: Contents) -> list[Span]:
        spans = [Span(len(self.MAGIC), len(self.MAGIC))]
        # A span is read whole, so its size once unpacked counts too.
        unpacked_bytes = 0
        while True:
            if max(spans[-1].end - spans[-1].start, unpacked_bytes) > SPAN_BYTES:
                spans.append(Span(spans[-1].end, spans[-1].end))
                unpacked_bytes = 0
            span = spans[-1]
            offset = span.end
            try:
                record = self._read_record(contents, offset)
                if self._is_last(record):
                    return spans
            except OSError:
                raise
            except Exception as error:
                self._report_end(contents, offset, error)
                return spans
            for entry in self._sound_entries(record, offset):
                span.first_ns = min(span.first_ns, entry.time_ns)
                span.last_ns = max(span.last_ns, entry.time_ns)
                span.counts[entry.channel] += 1
                unpacked_bytes += 1 + len(entry.stored or b"")
            span.end = record.end

    def _report_end(self, contents: Contents, offset: int, error: Exception) -> None:
        if isinstance(error, OverLimitError):
            self._report_damage(f"at byte {offset}, where {error}")
        elif any(contents.read(offset + SPAN_BYTES, SPAN_BYTES)):
            self._report_damage(f"at byte {offset}, and without an index nothing after that can be found")
        else:
            self._report_cut()

    def _sound_entries(self, record: Record, offset: int) -> Iterator[Entry]:
        try:
            yield from self._entries(record)
        except OverLimitError as error:
            self._report_damage(f"at byte {offset}, where {error}")
        except Exception:  # Each compression and parser raises its own types.
            # A record that is not whole is reported as the cut, or by the count of its span.
            if record.is_whole:
                self._report_damage(f"at byte {offset}")

    def _read_span(self, contents: Contents, span: Span, channels: set[int]) -> list[Entry]:
        entries: list[Entry] = []
        missing = Counter({channel: span.counts[channel] for channel in channels})
        offset = span.start
        while offset < span.end:
            try:
                record = self._read_record(contents, offset)
            except OSError:
                raise
            except OverLimitError as error:
                self._report_damage(f"at byte {offset}, where {error}")
                break
            except Exception:
                break
            for entry in self._sound_entries(record, offset):
                if entry.channel in channels:
                    entries.append(entry)
                    missing[entry.channel] -= 1
            offset = record.end
        if any(missing.values()):
            self._report_damage(f"at byte {span.start}")
        # Standing in for the lost ones lets later frames keep their numbers.
        last_ns = entries[-1].time_ns if entries else span.first_ns
        return entries + [Entry(channel, last_ns, None) for channel in missing.elements()]
