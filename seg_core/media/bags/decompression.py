"""Decompressing chunks and messages, within limits: a few kilobytes can unpack to gigabytes."""

from __future__ import annotations

import bz2

import lz4.frame
import zstandard

from seg_core.support.errors import SegError

# Holds an rgb8 frame of the largest size that we take. Recorders close a chunk at 1 to 4 MiB.
MAX_RECORD_BYTES = 256 << 20
MAX_RECORDS_IN_A_CHUNK = 1_000_000


class OverLimitError(SegError):
    """Damage whose message is shown to the user, unlike a parser's."""


def check_length(length: int) -> None:
    if length > MAX_RECORD_BYTES:
        raise OverLimitError(f"a chunk or message is over the limit of {MAX_RECORD_BYTES >> 20} MiB")


def decompress(compression: str, compressed: bytes, stated_length: int = 0) -> bytes:
    """Truncated data gives what there is of it. At most one byte more than a stated length is returned."""
    if compression in ("", "none"):
        return compressed
    check_length(stated_length)
    most = (stated_length or MAX_RECORD_BYTES) + 1
    if compression == "zstd":
        unpacked = zstandard.ZstdDecompressor().stream_reader(compressed, read_across_frames=True).read(most)
    elif compression == "lz4":
        unpacked = lz4.frame.LZ4FrameDecompressor().decompress(compressed, most)
    elif compression == "bz2":
        unpacked = bz2.BZ2Decompressor().decompress(compressed, most)
    else:
        raise ValueError(f"unknown compression {compression!r}")
    check_length(len(unpacked))
    return unpacked


def decompress_message(compressed: bytes) -> bytes:
    return decompress("zstd", compressed, max(zstandard.frame_content_size(compressed), 0))
