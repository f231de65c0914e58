"""Bag files that are a sequence of records, most of them inside chunks: MCAP and ROS 1.

The libraries' readers stop at the first fault, and return nothing of a truncated chunk. So we use them only to
parse single records and MCAP's index, and step from record to record ourselves.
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

from seg_core.media.bags.decompression import MAX_RECORDS_IN_A_CHUNK, OverLimitError, check_length
from seg_core.media.bags.random_access import ByteReader, PlainReader, open_reader
from seg_core.media.bags.storage import BagFile, Message, Topic
from seg_core.media.source import Findings

SPAN_BYTES = 1 << 20
MAX_REORDER_BYTES = 128 << 20
ZEROS = bytes(16)


class FileRecord(NamedTuple):
    """The type of `header` depends on the format. A truncated record has as much of its body as could be read."""

    header: Any
    body: bytes
    is_whole: bool
    end: int


class ChannelMessage(NamedTuple):
    channel: int
    time_ns: int
    stored: bytes | None


@dataclass
class Span:
    """A byte range of the file, with its time range and the number of messages of each channel."""

    start: int
    end: int
    first_ns: int = sys.maxsize
    counts: Counter[int] = field(default_factory=Counter)
    last_ns: int = 0


class _InMemory(NamedTuple):
    data: bytes

    def read(self, offset: int, count: int) -> bytes:
        return self.data[offset : offset + count]


def read_body(file_bytes: ByteReader, header: Any, offset: int, length: int) -> FileRecord:
    check_length(length)
    body = file_bytes.read(offset, length)
    # After a power cut a file may have its full length, with zeros for what never reached the disk.
    if body.endswith(ZEROS) and file_bytes.read(offset + length, 4) == bytes(4):
        body = body.rstrip(b"\0")
    return FileRecord(header, body, len(body) == length, offset + length)


class ChunkedFile(BagFile):
    MAGIC: bytes

    def __init__(self, path: Path, findings: Findings) -> None:
        super().__init__(path, findings)
        self._topics: dict[int, Topic] = {}
        with open_reader(path) as file_bytes:
            self._spans = self._indexed_spans(file_bytes) or self._scanned_spans(file_bytes)
        self._spans.sort(key=lambda span: span.first_ns)
        for span in self._spans:
            for channel, count in span.counts.items():
                if channel in self._topics:
                    self.counts[self._topics[channel]] += count
                else:
                    self._report_damage(f"where it names the topic of channel {channel}")

    @abstractmethod
    def _read_index(self) -> list[Span]:
        """Also fills in `_topics`. Without a valid index it returns nothing, or raises any exception."""

    @abstractmethod
    def _read_record(self, file_bytes: ByteReader, offset: int) -> FileRecord:
        """Raises EOFError if not even its header is there."""

    @abstractmethod
    def _messages_in(self, record: FileRecord) -> Iterator[ChannelMessage]:
        """The complete messages in a record. Also adds the topics that it declares to `_topics`."""

    @abstractmethod
    def _is_last(self, record: FileRecord) -> bool:
        """Whether this record ends a file that was closed properly. It is called for each record, in order."""

    def messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        channels = {channel for channel, topic in self._topics.items() if topic in topics}
        spans = [span for span in self._spans if not channels.isdisjoint(span.counts)]
        next_times = [span.first_ns for span in spans[1:]] + [float("inf")]
        # Spans may overlap in time, so a message is held until no later span can have an earlier one.
        held: list[tuple[int, int, ChannelMessage]] = []
        held_bytes = 0
        arrival = itertools.count()
        with open_reader(self.path) as file_bytes:
            for span, next_ns in zip(spans, next_times, strict=False):
                for message in self._read_span(file_bytes, span, channels):
                    heapq.heappush(held, (message.time_ns, next(arrival), message))
                    held_bytes += len(message.stored or b"")
                while held and (held[0][0] <= next_ns or held_bytes > MAX_REORDER_BYTES):
                    message = heapq.heappop(held)[2]
                    held_bytes -= len(message.stored or b"")
                    yield Message(self._topics[message.channel], message.time_ns, message.stored)

    def log_times(self) -> tuple[int, int]:
        spans = [span for span in self._spans if span.counts]
        return spans[0].first_ns, max(span.last_ns for span in spans)

    def _messages_in_chunk(self, unpacked: bytes, is_whole: bool) -> Iterator[ChannelMessage]:
        chunk = _InMemory(unpacked)
        offset = 0
        for count in itertools.count():
            if offset >= len(unpacked):
                return
            if count == MAX_RECORDS_IN_A_CHUNK:
                raise OverLimitError(f"a chunk is over the limit of {MAX_RECORDS_IN_A_CHUNK:,} records")
            record = self._read_record(chunk, offset)
            if not record.is_whole:
                raise ValueError("a record runs past its chunk") if is_whole else EOFError
            yield from self._messages_in(record)
            offset = record.end

    def _indexed_spans(self, file_bytes: ByteReader) -> list[Span]:
        if not isinstance(file_bytes, PlainReader):
            return []
        try:
            spans = self._read_index()
        except Exception:  # Parsing junk raises almost anything; the scan says what is wrong, if anything.
            spans = []
        if not spans or any(span.counts.total() > MAX_RECORDS_IN_A_CHUNK for span in spans):
            self._topics.clear()
            return []
        return spans

    def _scanned_spans(self, file_bytes: ByteReader) -> list[Span]:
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
                record = self._read_record(file_bytes, offset)
                if self._is_last(record):
                    return spans
            except OSError:
                raise
            except Exception as error:
                self._report_end(file_bytes, offset, error)
                return spans
            for message in self._intact_messages(record, offset):
                span.first_ns = min(span.first_ns, message.time_ns)
                span.last_ns = max(span.last_ns, message.time_ns)
                span.counts[message.channel] += 1
                unpacked_bytes += 1 + len(message.stored or b"")
            span.end = record.end

    def _report_end(self, file_bytes: ByteReader, offset: int, error: Exception) -> None:
        if isinstance(error, OverLimitError):
            self._report_damage(f"at byte {offset}, where {error}")
        elif any(file_bytes.read(offset + SPAN_BYTES, SPAN_BYTES)):
            self._report_damage(f"at byte {offset}, and without an index nothing after that can be found")
        else:
            self._report_truncated()

    def _intact_messages(self, record: FileRecord, offset: int) -> Iterator[ChannelMessage]:
        try:
            yield from self._messages_in(record)
        except OverLimitError as error:
            self._report_damage(f"at byte {offset}, where {error}")
        except Exception:  # Each compression and parser raises its own types.
            # A truncated record is reported elsewhere: as the file's end, or as messages missing from its span.
            if record.is_whole:
                self._report_damage(f"at byte {offset}")

    def _read_span(self, file_bytes: ByteReader, span: Span, channels: set[int]) -> list[ChannelMessage]:
        messages: list[ChannelMessage] = []
        missing = Counter({channel: span.counts[channel] for channel in channels})
        offset = span.start
        while offset < span.end:
            try:
                record = self._read_record(file_bytes, offset)
            except OSError:
                raise
            except OverLimitError as error:
                self._report_damage(f"at byte {offset}, where {error}")
                break
            except Exception:
                break
            for message in self._intact_messages(record, offset):
                if message.channel in channels:
                    messages.append(message)
                    missing[message.channel] -= 1
            offset = record.end
        if any(missing.values()):
            self._report_damage(f"at byte {span.start}")
        # Placeholders for the lost messages let later frames keep their numbers.
        last_ns = messages[-1].time_ns if messages else span.first_ns
        return messages + [ChannelMessage(channel, last_ns, None) for channel in missing.elements()]
