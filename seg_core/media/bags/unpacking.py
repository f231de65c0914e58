"""Decompressing chunks and messages, within limits: a few kilobytes can unpack to gigabytes."""

from __future__ import annotations

import bz2

import lz4.frame
import zstandard

from seg_core.support.errors import SegError

# Holds an rgb8 frame of the largest size that we take. Recorders close a chunk at 1 to 4 MiB.
MOST_RECORD_BYTES = 256 << 20
MOST_RECORDS_IN_A_CHUNK = 1_000_000


class OverLimitError(SegError):
    """Unlike other damage in a bag, its cause is worth naming."""


def check_length(length: int) -> None:
    if length > MOST_RECORD_BYTES:
        raise OverLimitError(f"a chunk or message is over the limit of {MOST_RECORD_BYTES >> 20} MiB")


def unpack(compression: str, packed: bytes, stated_length: int = 0) -> bytes:
    """As much as there is, if the end is missing. Stops one byte past the stated length, if there is one."""
    if compression in ("", "none"):
        return packed
    check_length(stated_length)
    most = (stated_length or MOST_RECORD_BYTES) + 1
    if compression == "zstd":
        unpacked = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(most)
    elif compression == "lz4":
        unpacked = lz4.frame.LZ4FrameDecompressor().decompress(packed, most)
    elif compression == "bz2":
        unpacked = bz2.BZ2Decompressor().decompress(packed, most)
    else:
        raise ValueError(f"unknown compression {compression!r}")
    check_length(len(unpacked))
    return unpacked


def unpack_message(packed: bytes) -> bytes:
    return unpack("zstd", packed, max(zstandard.frame_content_size(packed), 0))
