"""Writing image messages in the serialised (CDR) form that our nodes publish.

rosbags could write them, but it fills a zeroed buffer that must then be copied, as rclpy publishes only `bytes`.
That takes 2.5 times as long as the single copy here: 5 ms more for the labels and overlay of a 4K frame.
"""

from __future__ import annotations

import struct

import numpy as np

from seg_core.media.messages import LITTLE_ENDIAN_CDR, Header, read_header, read_pixels


def read_image(message: bytes) -> tuple[Header, np.ndarray]:
    return read_header(message), read_pixels(message)


def _string(text: bytes) -> bytes:
    return struct.pack("<I", len(text) + 1) + text + b"\0"


def _aligned(fields: bytes) -> bytes:
    """Padded for the 32-bit number that follows."""
    return fields + bytes(-len(fields) % 4)


def _header(header: Header) -> bytes:
    stamp = struct.pack("<iI", *divmod(header.stamp_ns, 10**9))
    return LITTLE_ENDIAN_CDR + stamp + _aligned(_string(header.frame_id))


def write_image(header: Header, image: np.ndarray) -> bytes:
    """An Image in rgb8 or mono8, without row padding."""
    height_and_width = struct.pack("<II", *image.shape[:2])
    encoding = _string(b"rgb8" if image.ndim == 3 else b"mono8")
    is_bigendian = b"\0"
    step_and_length = struct.pack("<II", image[0].nbytes, image.nbytes)
    pixels = np.ascontiguousarray(image).data
    return b"".join([_header(header), height_and_width, _aligned(encoding + is_bigendian), step_and_length, pixels])


def write_compressed(header: Header, format_text: bytes, data: bytes) -> bytes:
    """A CompressedImage."""
    return b"".join([_header(header), _aligned(_string(format_text)), struct.pack("<I", len(data)), data])


def write_jpeg(header: Header, jpeg: bytes) -> bytes:
    return write_compressed(header, b"rgb8; jpeg compressed bgr8", jpeg)
