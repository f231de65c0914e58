"""ROS 1 bags."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from itertools import pairwise
from pathlib import Path

from rosbags.rosbag1.reader import Header, RecordType

from seg_core.media.bags.chunked import ChannelMessage, ChunkedFile, FileRecord, Span, read_body
from seg_core.media.bags.decompression import MAX_RECORD_BYTES, decompress
from seg_core.media.bags.random_access import ByteReader, open_reader
from seg_core.media.bags.storage import Topic
from seg_core.media.source import Findings

MAX_HEADER_BYTES = 1 << 16


def _length_at(file_bytes: ByteReader, offset: int) -> int:
    packed = file_bytes.read(offset, 4)
    if len(packed) < 4:
        raise EOFError
    return int.from_bytes(packed, "little")


def _span_of(chunk_info: FileRecord) -> Span:
    """The chunk's length is not stated, but a record that starts within a span is read whole."""
    header = chunk_info.header
    counts = Counter(dict(struct.iter_unpack("<II", chunk_info.body)))
    if len(counts) != header.get_uint32("count"):
        raise ValueError("a chunk's message counts are damaged")
    start = header.get_uint64("chunk_pos")
    return Span(start, start + 1, header.get_time("start_time"), counts, header.get_time("end_time"))


class Ros1File(ChunkedFile):
    MAGIC = b"#ROSBAG V2.0\n"

    def __init__(self, path: Path, findings: Findings) -> None:
        self._chunk_infos_to_come = -1
        super().__init__(path, findings)

    def _read_index(self) -> list[Span]:
        """Reads only the end of the file. rosbags' Reader visits every chunk, and gives up at a damaged one."""
        spans = []
        with open_reader(self.path) as file_bytes:
            bag_header = self._read_record(file_bytes, len(self.MAGIC)).header
            offset = index_start = bag_header.get_uint64("index_pos")
            if not index_start:
                return []
            for _ in range(bag_header.get_uint32("conn_count") + bag_header.get_uint32("chunk_count")):
                record = self._read_record(file_bytes, offset)
                if not record.is_whole:
                    return []
                if record.header.get_uint8("op") == RecordType.CONNECTION:
                    self._note_connection(record)
                else:
                    spans.append(_span_of(record))
                offset = record.end
        starts = [span.start for span in spans] + [index_start]
        is_in_order = all(start < following for start, following in pairwise(starts))
        counts = [item for span in spans for item in span.counts.items()]
        has_valid_counts = all(channel in self._topics and count for channel, count in counts)
        return spans if is_in_order and has_valid_counts and len(spans) == bag_header.get_uint32("chunk_count") else []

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
            self._note_connection(record)

    def _note_connection(self, record: FileRecord) -> None:
        fields = Header.read(BytesIO(len(record.body).to_bytes(4, "little") + record.body))
        topic = Topic.with_ros2_names(record.header.get_string("topic"), fields.get_string("type"), "ros1")
        self._topics.setdefault(record.header.get_uint32("conn"), topic)
