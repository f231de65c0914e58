"""Reading cameras' messages in their serialised (CDR) form, from a bag or from DDS, without copying the pixels."""

from __future__ import annotations

import re
import struct
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from seg_core.media.bit_depth import BitDepth
from seg_core.media.encodings import decode_raw
from seg_core.support.errors import SegError

HEADER = "std_msgs/msg/Header"
IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
CAMERA_MESSAGE_TYPES = (IMAGE, COMPRESSED_IMAGE, COMPRESSED_VIDEO, FFMPEG_PACKET)
LITTLE_ENDIAN_CDR = b"\x00\x01\x00\x00"
LATEST_STAMP_NS = 2**31 * 10**9 - 1

DEFINITIONS = {
    # A string is serialised as its bytes and a NUL. Read as such, a frame_id need not be valid UTF-8.
    HEADER: "builtin_interfaces/Time stamp, uint8[] frame_id",
    IMAGE: "std_msgs/Header header, uint32 height, uint32 width, string encoding, uint8 is_bigendian, uint32 step, "
    "uint8[] data",
    COMPRESSED_IMAGE: "std_msgs/Header header, string format, uint8[] data",
    COMPRESSED_VIDEO: "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, string format",
    FFMPEG_PACKET: "std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, uint8 flags, "
    "bool is_bigendian, uint8[] data",
}


class Header(NamedTuple):
    stamp_ns: int
    frame_id: bytes


def to_nanoseconds(stamp: Any) -> int:
    """Of a builtin_interfaces/Time. A corrupt one is capped, so that it can be written as a Time again."""
    return min(stamp.sec * 10**9 + stamp.nanosec, LATEST_STAMP_NS)


def byte_order(message: bytes) -> str:
    """As the struct module writes it."""
    return "<" if message[1:2] == b"\x01" else ">"


def new_type_store(base: str, definitions: dict[str, str]) -> Any:
    """The rosbags store named `base`, with these types added."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores[base])
    for kind, fields in definitions.items():
        store.register(get_types_from_msg(fields.replace(", ", "\n"), kind))
    return store


@cache
def _type_store() -> Any:
    """Only the cameras' types, since a whole distribution's take three times as long to load."""
    return new_type_store("EMPTY", DEFINITIONS)


def _deserialise(message: bytes, kind: str) -> Any:
    """Unlike the store's deserialize_cdr, it allows bytes after the last field: padding, or the rest of a message."""
    from rosbags.serde import SerdeError

    store = _type_store()
    definition = store.get_msgdef(kind)
    read = definition.deserialize_cdr_le if byte_order(message) == "<" else definition.deserialize_cdr_be
    try:
        return read(memoryview(message)[len(LITTLE_ENDIAN_CDR) :], 0, definition.cls, store)[0]
    except (SerdeError, struct.error, ValueError):
        raise SegError("the message is cut short or corrupt") from None


def read_header(message: bytes) -> Header:
    """The header that a message starts with. It is empty if it is damaged; reading the image then raises."""
    try:
        header = _deserialise(message, HEADER)
    except SegError:
        return Header(0, b"")
    return Header(to_nanoseconds(header.stamp), header.frame_id.tobytes()[:-1])


def read_pixels(message: bytes, depth: BitDepth | None = None) -> np.ndarray:
    """An Image as RGB."""
    image = _deserialise(message, IMAGE)
    is_bigendian = bool(image.is_bigendian)
    return decode_raw(image.encoding, image.width, image.height, image.step, is_bigendian, image.data.data, depth)


def read_compressed(kind: str, message: bytes) -> tuple[str, memoryview]:
    """The format and the data of a compressed image or a video packet."""
    packet = _deserialise(message, kind)
    return packet.encoding if kind == FFMPEG_PACKET else packet.format, packet.data.data


def video_codec(format_text: str) -> str | None:
    """FFmpeg's name of the decoder for a format such as "h264", "H.265", "libx264" or "hevc_nvenc;nv12;bgr8"."""
    if re.search(r"[hx]\.?264|\bavc", format_text, re.IGNORECASE):
        return "h264"
    return "hevc" if re.search(r"[hx]\.?265|hevc", format_text, re.IGNORECASE) else None
