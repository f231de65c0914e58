"""Image messages in the serialised (CDR) form in which our nodes take and publish them, to spare two copies."""

from __future__ import annotations

import struct

import numpy as np

from seg_core.media.messages import LITTLE_ENDIAN_CDR, Header, read_header, read_pixels


def read_image(message: bytes) -> tuple[Header, np.ndarray]:
    return read_header(message), read_pixels(message)


def _string(text: bytes, then: bytes = b"") -> bytes:
    """Padded, after the single byte `then` if there is one, for the number that follows."""
    packed = struct.pack("<I", len(text) + 1) + text + b"\0" + then
    return packed + bytes(-len(packed) % 4)


def _start(header: Header) -> bytes:
    return LITTLE_ENDIAN_CDR + struct.pack("<iI", *divmod(header.stamp_ns, 10**9)) + _string(header.frame_id)


def write_image(header: Header, image: np.ndarray) -> bytes:
    """rgb8 or mono8, without row padding."""
    encoding = _string(b"rgb8" if image.ndim == 3 else b"mono8", then=b"\0")
    size, lengths = struct.pack("<II", *image.shape[:2]), struct.pack("<II", image[0].nbytes, image.nbytes)
    return b"".join([_start(header), size, encoding, lengths, np.ascontiguousarray(image).data])


def write_compressed(header: Header, format_text: bytes, data: bytes) -> bytes:
    return b"".join([_start(header), _string(format_text), struct.pack("<I", len(data)), data])


def write_jpeg(header: Header, jpeg: bytes) -> bytes:
    return write_compressed(header, b"rgb8; jpeg compressed bgr8", jpeg)
