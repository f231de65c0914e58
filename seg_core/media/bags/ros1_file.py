"""ROS 1 bags."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from rosbags.rosbag1.reader import Header, Reader, RecordType

from seg_core.media.bags.chunked import ChunkedFile, Entry, Record, Span, read_body
from seg_core.media.bags.contents import Contents
from seg_core.media.bags.records import Topic
from seg_core.media.bags.unpacking import MOST_RECORD_BYTES, unpack
from seg_core.media.source import Findings

MOST_HEAD_BYTES = 1 << 16


def _length_at(contents: Contents, offset: int) -> int:
    packed = contents.read(offset, 4)
    if len(packed) < 4:
        raise EOFError
    return int.from_bytes(packed, "little")


class Ros1File(ChunkedFile):
    MAGIC = b"#ROSBAG V2.0\n"

    def __init__(self, path: Path, findings: Findings) -> None:
        self._chunk_infos_to_come = -1
        super().__init__(path, findings)

    def _read_index(self) -> list[Span]:
        with Reader(self.path) as reader:
            for link in reader.connections:
                self._topics[link.id] = Topic.spelt_as_in_ros2(link.topic, link.msgtype, "ros1")
            spans = []
            counts: Counter[int] = Counter()
            for info in reader.chunk_infos:
                chunk = reader.chunks[info.pos]
                end = chunk.datapos + chunk.datasize
                span = Span(info.pos, end, info.start_time, Counter(info.connection_counts), info.end_time)
                spans.append(span)
                counts.update(span.counts)
            return spans if counts == Counter({link.id: link.msgcount for link in reader.connections}) else []

    def _read_record(self, contents: Contents, offset: int) -> Record:
        head_bytes = 4 + _length_at(contents, offset)
        if head_bytes > MOST_HEAD_BYTES:
            raise ValueError("a record's head is too long")
        length = _length_at(contents, offset + head_bytes)
        head = Header.read(BytesIO(contents.read(offset, head_bytes)))
        if head.get_uint8("op") == RecordType.CHUNK and not length:
            # The recorder fills in a chunk's length when it closes the chunk.
            length = MOST_RECORD_BYTES
        return read_body(contents, head, offset + head_bytes + 4, length)

    def _is_last(self, record: Record) -> bool:
        kind = record.head.get_uint8("op")
        if kind == RecordType.BAGHEADER and record.head.get_uint64("index_pos"):
            self._chunk_infos_to_come = record.head.get_uint32("chunk_count")
        elif kind == RecordType.CHUNK_INFO and record.is_whole:
            self._chunk_infos_to_come -= 1
        return self._chunk_infos_to_come == 0

    def _entries(self, record: Record) -> Iterator[Entry]:
        head = record.head
        kind = head.get_uint8("op")
        if kind == RecordType.CHUNK:
            unpacked = unpack(head.get_string("compression"), record.body, head.get_uint32("size"))
            yield from self._chunk_entries(unpacked, record.is_whole)
        elif not record.is_whole:
            return
        elif kind == RecordType.MSGDATA:
            yield Entry(head.get_uint32("conn"), head.get_time("time"), record.body)
        elif kind == RecordType.CONNECTION:
            fields = Header.read(BytesIO(len(record.body).to_bytes(4, "little") + record.body))
            topic = Topic.spelt_as_in_ros2(head.get_string("topic"), fields.get_string("type"), "ros1")
            self._topics.setdefault(head.get_uint32("conn"), topic)
