"""Decoding an H.264 or H.265 stream that comes a packet at a time, and may start anywhere or lose some."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

import av
from av.codec.context import Flags

from seg_core.media.video.bitstream import H264Parser, H265Parser
from seg_core.media.video.reading import prepare_decoder

Tag = TypeVar("Tag")

JOINED_MID_STREAM = "waiting for a key frame, as the stream was joined in the middle"
PACKET_LOST = "waiting for a key frame, as a packet was lost or damaged"
# The standards let a picture be shown at most this many packets late.
MAX_REORDER_DELAY = 16
MAX_PARAMETER_PACKETS = 8


class PacketResult(NamedTuple):
    """A packet's picture, or the reason why it has none."""

    tag: Any
    picture: av.VideoFrame | None
    reason: str = ""


class PacketDecoder(Generic[Tag]):
    """Each packet with a picture gets one result. Results come in display order, and so may be some packets late."""

    def __init__(self, codec: str) -> None:
        self.codec = codec
        self._context: Any = av.CodecContext.create(codec, "r")
        prepare_decoder(self._context)
        # Otherwise FFmpeg silently drops a picture whose reference is missing.
        self._context.flags |= Flags.output_corrupt
        self._parser = H264Parser() if codec == "h264" else H265Parser()
        self._parameters: deque[bytes] = deque(maxlen=MAX_PARAMETER_PACKETS)
        self._pending: dict[int, Tag] = {}
        self._sent = 0
        self._last_key_frame = 0
        self._needs_key_frame = True
        self._has_recovered = False
        self._skips_leading = True
        self._reason = JOINED_MID_STREAM

    def decode(self, data: bytes, tag: Tag) -> list[PacketResult]:
        try:
            info = self._parser.parse(data)
        except ValueError:
            return [*self.flush(), PacketResult(tag, None, PACKET_LOST)]
        if not info.has_picture:
            self._parameters.append(data)
            return []
        results = self.flush() if info.follows_a_gap and not self._needs_key_frame else []
        if info.is_key_frame:
            self._skips_leading = self._needs_key_frame
            self._needs_key_frame = False
        if self._needs_key_frame or (info.is_leading and self._skips_leading):
            return [*results, PacketResult(tag, None, self._reason)]
        packet = av.Packet(b"".join([*self._parameters, data]))
        self._parameters.clear()
        self._sent += 1
        packet.pts = self._sent
        self._pending[self._sent] = tag
        if info.is_key_frame:
            self._last_key_frame = self._sent
        try:
            pictures = self._context.decode(packet)
        except av.FFmpegError:
            return results + self.flush()
        results += self._results(pictures)
        # With intra refresh the pictures after a recovery point are corrupt at first, which is no new loss.
        is_corrupt = any(picture.is_corrupt and picture.pts >= self._last_key_frame for picture in pictures)
        return results + self.flush() if is_corrupt and self._has_recovered else results

    def flush(self) -> list[PacketResult]:
        """Returns the buffered pictures. Decoding resumes at the next key frame."""
        results = []
        with suppress(av.FFmpegError):
            results = self._results(self._context.decode(None))
        results += [PacketResult(tag, None, self._reason) for tag in self._pending.values()]
        self._pending.clear()
        self._context.flush_buffers()
        self._needs_key_frame = True
        self._has_recovered = False
        self._reason = PACKET_LOST
        return results

    def _results(self, pictures: list[av.VideoFrame]) -> list[PacketResult]:
        results = []
        for picture in pictures:
            if picture.pts not in self._pending:
                continue
            delay = MAX_REORDER_DELAY if self._context.has_b_frames else 0
            results += self._drop_pending_before(picture.pts - delay)
            tag = self._pending.pop(picture.pts)
            if picture.is_corrupt:
                results.append(PacketResult(tag, None, self._reason))
            else:
                results.append(PacketResult(tag, picture))
                self._has_recovered = True
                self._reason = PACKET_LOST
        return results + self._drop_pending_before(self._sent - 2 * MAX_REORDER_DELAY)

    def _drop_pending_before(self, pts: int) -> list[PacketResult]:
        """For packets that gave no picture, and no error either."""
        overtaken = [sent for sent in self._pending if sent < pts]
        return [PacketResult(self._pending.pop(sent), None, self._reason) for sent in overtaken]
