"""ROS 1 bags."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from rosbags.rosbag1.reader import Header, Reader, RecordType

from seg_core.media.bags.chunked import ChannelMessage, ChunkedFile, FileRecord, Span, read_body
from seg_core.media.bags.decompression import MAX_RECORD_BYTES, decompress
from seg_core.media.bags.random_access import ByteReader
from seg_core.media.bags.records import Topic
from seg_core.media.source import Findings

MAX_HEADER_BYTES = 1 << 16


def _length_at(file_bytes: ByteReader, offset: int) -> int:
    packed = file_bytes.read(offset, 4)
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
            for connection in reader.connections:
                self._topics[connection.id] = Topic.with_ros2_names(connection.topic, connection.msgtype, "ros1")
            spans = []
            counts: Counter[int] = Counter()
            for info in reader.chunk_infos:
                chunk = reader.chunks[info.pos]
                end = chunk.datapos + chunk.datasize
                span = Span(info.pos, end, info.start_time, Counter(info.connection_counts), info.end_time)
                spans.append(span)
                counts.update(span.counts)
            return (
                spans
                if counts == Counter({connection.id: connection.msgcount for connection in reader.connections})
                else []
            )

    def _read_record(self, file_bytes: ByteReader, offset: int) -> FileRecord:
        header_bytes = 4 + _length_at(file_bytes, offset)
        if header_bytes > MAX_HEADER_BYTES:
            raise ValueError("a record's header is too long")
        length = _length_at(file_bytes, offset + header_bytes)
        header = Header.read(BytesIO(file_bytes.read(offset, header_bytes)))
        if header.get_uint8("op") == RecordType.CHUNK and not length:
            # The recorder fills in a chunk's length when it closes the chunk.
            length = MAX_RECORD_BYTES
        return read_body(file_bytes, header, offset + header_bytes + 4, length)

    def _is_last(self, record: FileRecord) -> bool:
        opcode = record.header.get_uint8("op")
        if opcode == RecordType.BAGHEADER and record.header.get_uint64("index_pos"):
            self._chunk_infos_to_come = record.header.get_uint32("chunk_count")
        elif opcode == RecordType.CHUNK_INFO and record.is_whole:
            self._chunk_infos_to_come -= 1
        return self._chunk_infos_to_come == 0

    def _messages_in(self, record: FileRecord) -> Iterator[ChannelMessage]:
        header = record.header
        opcode = header.get_uint8("op")
        if opcode == RecordType.CHUNK:
            unpacked = decompress(header.get_string("compression"), record.body, header.get_uint32("size"))
            yield from self._messages_in_chunk(unpacked, record.is_whole)
        elif not record.is_whole:
            return
        elif opcode == RecordType.MSGDATA:
            yield ChannelMessage(header.get_uint32("conn"), header.get_time("time"), record.body)
        elif opcode == RecordType.CONNECTION:
            fields = Header.read(BytesIO(len(record.body).to_bytes(4, "little") + record.body))
            topic = Topic.with_ros2_names(header.get_string("topic"), fields.get_string("type"), "ros1")
            self._topics.setdefault(header.get_uint32("conn"), topic)
