"""Image files as a viewer shows them: every page, upright and in sRGB."""

from __future__ import annotations

import io
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageOps

from seg_core.media.bit_depth import BitDepth
from seg_core.media.sizes import MAX_SIDE, checked_size
from seg_core.support.errors import SegError

JPEG_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif"}
IMAGE_SUFFIXES = {
    *JPEG_SUFFIXES, ".mpo", ".png", ".bmp", ".ppm", ".pgm", ".pbm", ".pnm", ".tif", ".tiff", ".webp", ".gif",
    ".avif", ".heic", ".heif", ".hif", ".jp2", ".tga",
}  # fmt: skip
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "GIF", "JPEG2000", "TGA")
ISO_MEDIA_FORMATS = ("AVIF", "HEIF")
# What Pillow and its plugins raise for a file that they cannot read.
UNREADABLE = (OSError, ValueError, SyntaxError, LookupError, TypeError, EOFError, RuntimeError)
JPEG_END = b"\xff\xd9"
TIFF_SUBFILE_TYPE, TIFF_BITS_PER_SAMPLE, MPO_ENTRIES = 254, 258, 0xB002
TIFF_PREVIEW_OR_MASK = 0b101
MOST_PAGES = 100_000


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


@contextmanager
def decoding_errors() -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise SegError(f"the image's header claims a size over the limit of {MAX_SIDE} pixels a side") from None
    except UNREADABLE as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise SegError("not an image, or a corrupt or truncated one") from None


def open_image(file: Path | bytes) -> Image.Image:
    """By its contents, whatever its name. Only the header is read."""
    with io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as start:
        is_iso_media = start.read(8)[4:] == b"ftyp"
    if is_iso_media:
        _register_heif()
    formats = ISO_MEDIA_FORMATS if is_iso_media else FORMATS
    return Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=formats)


def _is_heif_sequence(image: Any) -> bool:
    return image.format == "HEIF" and "sequence" in image.custom_mimetype


def is_image_file(path: Path) -> bool:
    """For a file that is given alone. FFmpeg shows one page or tile of an image, but times an animation."""
    with suppress(SegError), decoding_errors(), open_image(path) as image:
        if image.format in ("GIF", "AVIF"):
            has_times = image.format == "AVIF" or "duration" in image.info
            return not (has_times and getattr(image, "is_animated", False))
        if image.format in ("TIFF", "HEIF"):
            return not _is_heif_sequence(image)
    return path.suffix.lower() in IMAGE_SUFFIXES


def _tiff_pages(image: Any) -> list[int]:
    pages: list[int] = []
    for page in range(MOST_PAGES + 1):
        try:
            image.seek(page)
        except EOFError:
            break
        except UNREADABLE:
            return [*pages, page]  # Reading it reports the damage.
        if not image.tag_v2.get(TIFF_SUBFILE_TYPE, 0) & TIFF_PREVIEW_OR_MASK:
            pages.append(page)
    return pages


def pages_of(image: Any) -> list[int]:
    """The numbers of the pictures that the file holds, without its previews, depth maps and gain maps."""
    if _is_heif_sequence(image):
        raise SegError("it is a HEIF sequence; give it alone, and it is read as a video")
    if image.format == "TIFF":
        pages = _tiff_pages(image)
    elif image.format == "MPO":
        kinds = [entry["Attribute"]["MPType"] for entry in image.mpinfo[MPO_ENTRIES]]
        pages = [page for page, kind in enumerate(kinds) if page == 0 or kind.startswith("Multi-Frame")]
    else:
        count = min(getattr(image, "n_frames", 1), MOST_PAGES + 1)
        # An animated PNG may start with a stand-in for viewers that cannot play it.
        pages = list(range(int(count > 1 and bool(image.info.get("default_image"))), count))
    if not pages:
        raise SegError("only its preview can be read; develop a raw photograph to JPEG or PNG first")
    if len(pages) > MOST_PAGES:
        raise SegError(f"it is over the limit of {MOST_PAGES:,} pictures in a file")
    return pages


def seek_only_page(image: Image.Image) -> None:
    pages = pages_of(image)
    if len(pages) > 1:
        raise SegError(f"it holds {len(pages)} pictures where one is expected; save each as a file of its own")
    image.seek(pages[0])


def has_deep_samples(image: Any) -> bool:
    """Over 8 bits, which Pillow would cut or rescale. Ask before the image is loaded."""
    if image.mode.startswith(("I", "F")):
        return True
    if image.format == "TIFF":
        return max(image.tag_v2.get(TIFF_BITS_PER_SAMPLE, (1,))) > 8
    if image.format == "PPM":
        return stored_white(image) > 255
    return image.format == "PNG" and any(";16" in tile.args for tile in image.tile)


def stored_white(image: Any) -> int:
    """The largest sample of a file that Pillow scales to 255. Ask before the image is loaded."""
    for tile in image.tile:
        settings = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        if tile.codec_name.startswith("ppm") and isinstance(settings[-1], int):
            return settings[-1]
        if settings[0] in ("L;2", "L;4"):
            return 2 ** int(settings[0][-1]) - 1
    return 255


def decode_with_opencv(image: Any, flags: int) -> np.ndarray:
    """The page that an opened image is at, with all its bits."""
    flags |= cv2.IMREAD_ANYDEPTH
    if image.tell():
        if image.format != "TIFF" or not image.filename:
            raise SegError("of several 16-bit pictures in a file, only a TIFF's can be read")
        pixels = next(iter(cv2.imreadmulti(str(image.filename), image.tell(), 1, flags=flags)[1]), None)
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


@lru_cache(maxsize=8)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a profile that is broken or does not fit, which viewers ignore too."""
    with suppress(ImageCms.PyCMSError, OSError):
        stored = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" not in ImageCms.getProfileDescription(stored).lower():
            return ImageCms.buildTransform(stored, ImageCms.createProfile("sRGB"), mode, "RGB")
    return None


def _in_srgb(image: Image.Image, profile: bytes | None) -> np.ndarray:
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    transform = _transform_to_srgb(profile, image.mode) if profile else None
    if transform:
        image = transform.apply(image)
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _shown(image: Any, depth: BitDepth | None) -> np.ndarray:
    checked_size(*image.size)
    profile = image.info.get("icc_profile")
    # OpenCV is faster than Pillow for a JPEG, and checks a PNG's checksums.
    is_plain = image.format in ("JPEG", "PNG") and image.mode != "CMYK" and not getattr(image, "is_animated", False)
    if is_plain or has_deep_samples(image):
        bgr = (depth or BitDepth()).to_8_bits(decode_with_opencv(image, cv2.IMREAD_COLOR))
        rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        return _in_srgb(Image.fromarray(rgb), profile) if profile and _transform_to_srgb(profile, "RGB") else rgb
    rgb = _in_srgb(ImageOps.exif_transpose(image), profile)
    if image.format in ISO_MEDIA_FORMATS and not profile:
        from seg_core.media.tone_mapping import still_in_sdr  # FFmpeg is loaded only for files that need it.

        return still_in_sdr(image, rgb)
    return rgb


@contextmanager
def _naming(origin: object) -> Iterator[None]:
    try:
        with decoding_errors():
            yield
    except SegError as error:
        raise SegError(f"{origin}: {error}") from None


def read_rgb(file: Path | bytes, depth: BitDepth | None = None) -> np.ndarray:
    """Refuses a file of several pictures."""
    with _naming("the embedded image" if isinstance(file, bytes) else file), open_image(file) as image:
        seek_only_page(image)
        return _shown(image, depth)


def list_pages(path: Path) -> list[int]:
    """One page for a file that is faulty, as reading it says why."""
    # Opening each file of a large folder takes long, and a JPEG of several pictures is rare and is refused when read.
    if path.suffix.lower() not in JPEG_SUFFIXES:
        with suppress(SegError, OSError), decoding_errors(), open_image(path) as image:
            return pages_of(image)
    return [0]


class PageReader:
    """Keeps a file of several pictures open, since each is found by way of those before it."""

    def __init__(self, path: Path, depth: BitDepth) -> None:
        self._path = path
        self._depth = depth
        self._image: Image.Image | None = None
        self._lock = threading.Lock()

    def read(self, page: int) -> np.ndarray:
        with self._lock, _naming(f"{self._path}, page {page}"):
            if self._image is None:
                self._image = open_image(self._path)
                weakref.finalize(self, self._image.close)
            self._image.seek(page)
            return _shown(self._image, self._depth)
