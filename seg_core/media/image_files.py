"""Opening image files with Pillow, and what their headers say: the format, the pages and the bit depth."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image

from seg_core.media.sizes import MAX_SIDE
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
TIFF_SUBFILE_TYPE, TIFF_BITS_PER_SAMPLE, MPO_ENTRIES = 254, 258, 0xB002
TIFF_PREVIEW_OR_MASK = 0b101
MAX_PAGES = 100_000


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
    """Detects the format from the contents, not the name. Only the header is read."""
    with io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as start:
        is_iso_media = start.read(8)[4:] == b"ftyp"
    if is_iso_media:
        _register_heif()
    formats = ISO_MEDIA_FORMATS if is_iso_media else FORMATS
    return Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=formats)


def _is_heif_sequence(image: Any) -> bool:
    return image.format == "HEIF" and "sequence" in image.custom_mimetype


def is_image_file(path: Path) -> bool:
    """False for what is read as a video: an animation with frame times, and any other kind of file."""
    with suppress(SegError), decoding_errors(), open_image(path) as image:
        if image.format in ("GIF", "AVIF"):
            has_times = image.format == "AVIF" or "duration" in image.info
            return not (has_times and getattr(image, "is_animated", False))
        if image.format in ("TIFF", "HEIF"):
            # Whatever their names, since FFmpeg would show only one page or tile.
            return not _is_heif_sequence(image)
    return path.suffix.lower() in IMAGE_SUFFIXES


def _tiff_pages(image: Any) -> list[int]:
    pages: list[int] = []
    for page in range(MAX_PAGES + 1):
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
        count = min(getattr(image, "n_frames", 1), MAX_PAGES + 1)
        # An animated PNG may start with a still for viewers that cannot play it.
        has_still = count > 1 and image.info.get("default_image")
        pages = list(range(1 if has_still else 0, count))
    if not pages:
        raise SegError("only its preview can be read; develop a raw photograph to JPEG or PNG first")
    if len(pages) > MAX_PAGES:
        raise SegError(f"it is over the limit of {MAX_PAGES:,} pictures in a file")
    return pages


def seek_only_page(image: Image.Image) -> None:
    pages = pages_of(image)
    if len(pages) > 1:
        raise SegError(f"it holds {len(pages)} pictures where one is expected; save each as a file of its own")
    image.seek(pages[0])


def has_over_8_bits(image: Any) -> bool:
    """Whether it has over 8 bits a sample, which Pillow would lose. Call it before the image is loaded."""
    if image.mode.startswith(("I", "F")):
        return True
    if image.format == "TIFF":
        return max(image.tag_v2.get(TIFF_BITS_PER_SAMPLE, (1,))) > 8
    if image.format == "PPM":
        return max_sample_value(image) > 255
    return image.format == "PNG" and any(";16" in tile.args for tile in image.tile)


def max_sample_value(image: Any) -> int:
    """The stored value that Pillow scales to 255. Call it before the image is loaded."""
    for tile in image.tile:
        settings = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        if tile.codec_name.startswith("ppm") and isinstance(settings[-1], int):
            return settings[-1]
        if settings[0] in ("L;2", "L;4"):
            return 2 ** int(settings[0][-1]) - 1
    return 255


def list_pages(path: Path) -> list[int]:
    """A faulty file counts as one page, so that reading it reports the fault."""
    # JPEGs are not opened, to keep a large folder quick. The rare one with several pictures is refused when read.
    if path.suffix.lower() not in JPEG_SUFFIXES:
        with suppress(SegError, OSError), decoding_errors(), open_image(path) as image:
            return pages_of(image)
    return [0]
