"""Image files and buffers to arrays and back."""

from __future__ import annotations

import io
import re
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from seg_core.media.bit_depth import BitDepth
from seg_core.media.sizes import MAX_SIDE, Size, checked_size, resize_steps, size_of
from seg_core.support.errors import SegError
from seg_core.support.files import is_hidden

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}
JPEG_END = b"\xff\xd9"


def decode_image(data: bytes | memoryview, flags: int, depth: BitDepth | None = None) -> np.ndarray:
    """Decodes to 8 bits with OpenCV, after refusing what the header shows to be too large."""
    stream = io.BytesIO(data)
    try:
        with Image.open(stream, formats=["JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP"]) as header:
            checked_size(*header.size)
            # OpenCV 4 would fill the missing part of a JPEG with grey.
            if header.format in ("JPEG", "MPO") and stream.getvalue().rfind(JPEG_END) < stream.tell():
                raise SegError("corrupt or truncated JPEG image")
            header.verify()
    except Image.DecompressionBombError:
        raise SegError(f"the image's header claims a size over the limit of {MAX_SIDE} pixels a side") from None
    except (OSError, ValueError, SyntaxError, IndexError):
        raise SegError("not an image, or a corrupt or truncated one") from None
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags | cv2.IMREAD_ANYDEPTH)
    if image is None:
        raise SegError(f"corrupt or truncated {header.format} image")
    return (depth or BitDepth()).to_8_bits(image)


def jpeg_size(data: bytes | memoryview) -> Size | None:
    """From the header. None for anything else, which decoding will judge."""
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as header:
            return Size(*header.size)
    except (OSError, ValueError, SyntaxError, IndexError, Image.DecompressionBombError):
        return None


def read_rgb(path: Path, depth: BitDepth | None = None) -> np.ndarray:
    try:
        return cv2.cvtColor(decode_image(path.read_bytes(), cv2.IMREAD_COLOR, depth), cv2.COLOR_BGR2RGB)
    except SegError as error:
        raise SegError(f"{path}: {error}") from None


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
