"""Image files and buffers to arrays and back."""

from __future__ import annotations

import io
import re
import threading
import weakref
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from seg_core.media.bit_depth import BitDepth
from seg_core.media.icc_profiles import to_srgb, transform_to_srgb
from seg_core.media.image_files import (
    IMAGE_SUFFIXES,
    ISO_MEDIA_FORMATS,
    UNREADABLE,
    decoding_errors,
    has_over_8_bits,
    open_image,
    seek_only_page,
)
from seg_core.media.sizes import Size, checked_size, resize_steps, size_of
from seg_core.support.errors import SegError, error_prefix
from seg_core.support.files import files_below, is_hidden

MESSAGE_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
JPEG_END = b"\xff\xd9"


def decode_with_opencv(image: Any, flags: int) -> np.ndarray:
    """Decodes the current page of an open Pillow image, at its full bit depth."""
    flags |= cv2.IMREAD_ANYDEPTH
    if image.tell():
        if image.format != "TIFF" or not image.filename:
            raise SegError("of several 16-bit pictures in a file, only a TIFF's can be read")
        _, pages = cv2.imreadmulti(str(image.filename), image.tell(), 1, flags=flags)
        pixels = pages[0] if pages else None
    else:
        header_end = image.fp.tell()
        image.fp.seek(0)
        data = image.fp.read()
        # OpenCV 4 would fill the missing part of a JPEG with grey.
        if image.format in ("JPEG", "MPO") and data.rfind(JPEG_END) < header_end:
            raise SegError("corrupt or truncated JPEG image")
        if image.format == "PNG":  # libpng would print its own complaint.
            Image.open(io.BytesIO(data), formats=["PNG"]).verify()
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise SegError(f"corrupt or truncated {image.format} image")
    return pixels


def _as_displayed(image: Any, depth: BitDepth | None) -> np.ndarray:
    """As a viewer shows it: upright, in sRGB and at 8 bits."""
    checked_size(*image.size)
    profile = image.info.get("icc_profile")
    # OpenCV is faster than Pillow for a JPEG, and checks a PNG's checksums.
    is_plain = image.format in ("JPEG", "PNG") and image.mode != "CMYK" and not getattr(image, "is_animated", False)
    if is_plain or has_over_8_bits(image):
        bgr = (depth or BitDepth()).to_8_bits(decode_with_opencv(image, cv2.IMREAD_COLOR))
        rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        return to_srgb(Image.fromarray(rgb), profile) if profile and transform_to_srgb(profile, "RGB") else rgb
    rgb = to_srgb(ImageOps.exif_transpose(image), profile)
    if image.format in ISO_MEDIA_FORMATS and not profile:
        from seg_core.media.tone_mapping import still_to_sdr  # FFmpeg is loaded only for files that need it.

        return still_to_sdr(image, rgb)
    return rgb


def read_rgb(file: Path | bytes, depth: BitDepth | None = None) -> np.ndarray:
    """Refuses a file of several pictures."""
    origin = "the embedded image" if isinstance(file, bytes) else file
    with error_prefix(origin), decoding_errors(), open_image(file) as image:
        seek_only_page(image)
        return _as_displayed(image, depth)


class PageReader:
    """Keeps a multi-page file open, since finding a page means reading through those before it."""

    def __init__(self, path: Path, depth: BitDepth) -> None:
        self._path = path
        self._depth = depth
        self._image: Image.Image | None = None
        self._lock = threading.Lock()

    def read(self, page: int) -> np.ndarray:
        with self._lock, error_prefix(f"{self._path}, page {page}"), decoding_errors():
            if self._image is None:
                self._image = open_image(self._path)
                weakref.finalize(self, self._image.close)
            self._image.seek(page)
            return _as_displayed(self._image, self._depth)


def decode_image(data: bytes | memoryview, flags: int, depth: BitDepth | None = None) -> np.ndarray:
    """The stored pixels at 8 bits. An image that is too large is refused by its header."""
    with decoding_errors(), Image.open(io.BytesIO(data), formats=MESSAGE_FORMATS) as header:
        checked_size(*header.size)
        pixels = decode_with_opencv(header, flags)
    return (depth or BitDepth()).to_8_bits(pixels)


def jpeg_size(data: bytes | memoryview) -> Size | None:
    """From the header. None if the data is not a readable JPEG."""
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
    files = files_below(folder) if recursive else (path for path in folder.iterdir() if not is_hidden(Path(path.name)))
    return sorted((path for path in files if path.suffix.lower() in IMAGE_SUFFIXES), key=natural_order)


def resize(image: np.ndarray, size: Size) -> np.ndarray:
    for step in resize_steps(size_of(image), size):
        image = cv2.resize(image, step, interpolation=cv2.INTER_LINEAR)
    return image
