"""Image files and buffers to arrays and back."""

from __future__ import annotations

import io
import re
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from seg_core.media.bit_depth import BitDepth
from seg_core.media.image_files import IMAGE_SUFFIXES, UNREADABLE, decode_with_opencv, decoding_errors
from seg_core.media.image_files import read_rgb as read_rgb
from seg_core.media.sizes import Size, checked_size, resize_steps, size_of
from seg_core.support.files import is_hidden

MESSAGE_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")


def decode_image(data: bytes | memoryview, flags: int, depth: BitDepth | None = None) -> np.ndarray:
    """The stored pixels at 8 bits, after refusing what the header shows to be too large."""
    with decoding_errors(), Image.open(io.BytesIO(data), formats=MESSAGE_FORMATS) as header:
        checked_size(*header.size)
        pixels = decode_with_opencv(header, flags)
    return (depth or BitDepth()).to_8_bits(pixels)


def jpeg_size(data: bytes | memoryview) -> Size | None:
    """From the header. None for anything else, which decoding will judge."""
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as header:
            return Size(*header.size)
    except (*UNREADABLE, Image.DecompressionBombError):
        return None


def encode_image(image: np.ndarray, suffix: str) -> bytes:
    """An RGB or one-channel array as the bytes of a file."""
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix, stored, [cv2.IMWRITE_JPEG_QUALITY, 85] if suffix == ".jpg" else [])[1].tobytes()


def write_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image, path.suffix))


def natural_order(path: Path) -> str:
    """A sort key by which frame_10 follows frame_9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), str(path))


def list_images(folder: Path, recursive: bool = False) -> list[Path]:
    found = [
        path
        for path in (folder.rglob("*") if recursive else folder.iterdir())
        if path.suffix.lower() in IMAGE_SUFFIXES and not is_hidden(path.relative_to(folder))
    ]
    return sorted(found, key=natural_order)


def resize(image: np.ndarray, size: Size) -> np.ndarray:
    for step in resize_steps(size_of(image), size):
        image = cv2.resize(image, step, interpolation=cv2.INTER_LINEAR)
    return image
