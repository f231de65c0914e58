"""MCAP files, with ROS 1 or ROS 2 messages."""

from __future__ import annotations

import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader

from seg_core.media.bags.chunked import ChannelMessage, ChunkedFile, FileRecord, Span, read_body
from seg_core.media.bags.decompression import decompress
from seg_core.media.bags.random_access import ByteReader
from seg_core.media.bags.storage import Topic
from seg_core.media.source import Findings

RECORD_HEADER = struct.Struct("<BQ")
MESSAGE_INDEX_HEADER_BYTES = 15
MESSAGE_INDEX_ENTRY_BYTES = 16


def _span_of(chunk: records.ChunkIndex) -> Span:
    """A channel's number of messages follows from the length of its index."""
    end = chunk.chunk_start_offset + chunk.chunk_length
    span = Span(chunk.chunk_start_offset, end, chunk.message_start_time, last_ns=chunk.message_end_time)
    index_end = end + chunk.message_index_length
    for channel, offset in sorted(chunk.message_index_offsets.items(), key=lambda item: -item[1]):
        span.counts[channel] = (index_end - offset - MESSAGE_INDEX_HEADER_BYTES) // MESSAGE_INDEX_ENTRY_BYTES
        index_end = offset
    return span


class McapFile(ChunkedFile):
    MAGIC = b"\x89MCAP0\r\n"

    def __init__(self, path: Path, findings: Findings) -> None:
        self._kinds: dict[int, str] = {}
        super().__init__(path, findings)

    def _read_index(self) -> list[Span]:
        with self.path.open("rb") as file:
            summary = SeekingReader(file, record_size_limit=self.path.stat().st_size).get_summary()
        if not (summary and summary.statistics):
            return []
        spans = [_span_of(chunk) for chunk in summary.chunk_indexes]
        counts: Counter[int] = Counter()
        for span in spans:
            counts.update(span.counts)
        if counts != Counter(summary.statistics.channel_message_counts) or counts.keys() - summary.channels.keys():
            return []
        for channel in summary.channels.values():
            if channel.schema_id:
                self._kinds[channel.schema_id] = summary.schemas[channel.schema_id].name
            self._note_channel(channel)
        return spans

    def _read_record(self, file_bytes: ByteReader, offset: int) -> FileRecord:
        header = file_bytes.read(offset, RECORD_HEADER.size)
        if len(header) < RECORD_HEADER.size:
            raise EOFError
        opcode, length = RECORD_HEADER.unpack(header)
        if not opcode:
            raise ValueError("no record starts with a zero")
        offset += RECORD_HEADER.size
        if opcode in (Opcode.ATTACHMENT, Opcode.FOOTER):  # One may be huge, and the other all zeros.
            return FileRecord(opcode, b"", True, offset + length)
        return read_body(file_bytes, opcode, offset, length)

    def _is_last(self, record: FileRecord) -> bool:
        return record.header == Opcode.FOOTER

    def _messages_in(self, record: FileRecord) -> Iterator[ChannelMessage]:
        body = ReadDataStream(BytesIO(record.body))
        if record.header == Opcode.CHUNK:
            chunk = records.Chunk.read(body)
            unpacked = decompress(chunk.compression, chunk.data, chunk.uncompressed_size)
            if record.is_whole and chunk.uncompressed_crc and chunk.uncompressed_crc != zlib.crc32(unpacked):
                raise ValueError("a chunk's checksum is wrong")
            yield from self._messages_in_chunk(unpacked, record.is_whole)
            if len(unpacked) != chunk.uncompressed_size:
                raise ValueError("a chunk's length is wrong")
        elif not record.is_whole:
            return
        elif record.header == Opcode.MESSAGE:
            message = records.Message.read(body, len(record.body))
            yield ChannelMessage(message.channel_id, message.log_time, message.data)
        elif record.header == Opcode.SCHEMA:
            schema = records.Schema.read(body)
            self._kinds.setdefault(schema.id, schema.name)
        elif record.header == Opcode.CHANNEL:
            self._note_channel(records.Channel.read(body))

    def _note_channel(self, channel: records.Channel) -> None:
        kind = self._kinds[channel.schema_id] if channel.schema_id else ""
        self._topics.setdefault(channel.id, Topic.with_ros2_names(channel.topic, kind, channel.message_encoding))
