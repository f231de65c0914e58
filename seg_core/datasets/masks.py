"""Loads the raw values of a mask file. A MaskReader turns them into classes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps

from seg_core.media.image_files import (
    decoding_errors,
    has_over_8_bits,
    max_sample_value,
    open_image,
    seek_only_page,
)
from seg_core.media.images import decode_with_opencv
from seg_core.media.sizes import checked_size
from seg_core.model.label_sets import UNLABELLED, Color
from seg_core.support.errors import SegError, describe, error_prefix

MAX_COLORS = 4096
INDEXED_MODES = ("P", "1")
LOSSY_FORMATS = {"JPEG": "JPEG", "MPO": "JPEG", "AVIF": "AVIF", "HEIF": "HEIF"}
TIFF_SAMPLES_PER_PIXEL = 277
# Replaces the colour of transparent pixels that differ from opaque ones of the mask only in their alpha.
NO_COLOR = (-1, -1, -1)


class PixelValue(NamedTuple):
    """A distinct value in a mask. Grey has three equal components, which may be over 255."""

    color: Color
    palette_index: int | None = None
    is_transparent: bool = False

    @property
    def grey(self) -> int | None:
        red, green, blue = self.color
        return red if red == green == blue else None

    def __str__(self) -> str:
        return f"colour {self.color}" if self.grey is None else f"id {self.grey}"


class RawMask(NamedTuple):
    """`codes` has a number for each pixel, and `values` maps each of those numbers to its value."""

    codes: np.ndarray
    values: dict[int, PixelValue]
    pixel_counts: dict[PixelValue, int]

    def as_classes(self, class_of: Mapping[PixelValue, int]) -> np.ndarray:
        if self.codes.dtype == np.uint8:
            table = np.full(256, UNLABELLED, np.uint8)
            table[list(self.values)] = [class_of[value] for value in self.values.values()]
            return table[self.codes]
        codes = sorted(self.values)
        classes = np.array([class_of[self.values[code]] for code in codes], np.uint8)
        return classes[np.searchsorted(np.array(codes, self.codes.dtype), self.codes)]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    mask: Any
    try:
        with error_prefix(path), decoding_errors(), open_image(path) as mask:
            if mask.format in LOSSY_FORMATS:
                raise SegError(f"{LOSSY_FORMATS[mask.format]} blurs a mask's values; save masks as PNG")
            seek_only_page(mask)
            checked_size(*mask.size)
            if mask.format == "TIFF" and mask.tag_v2.get(TIFF_SAMPLES_PER_PIXEL, 1) > len(mask.getbands()):
                raise SegError("it has more channels than grey or RGB and an alpha; save the classes' ids in one")
            yield mask
    except OSError as error:
        raise SegError(describe(error)) from None


def _is_indexed(mask: Any) -> bool:
    """Grey of fewer than 8 bits counts, since it too stores one number and shows another."""
    return mask.mode in INDEXED_MODES or (mask.mode == "L" and max_sample_value(mask) < 255)


def has_palette(path: Path) -> bool:
    """From the header alone."""
    with _opened(path) as mask:
        return _is_indexed(mask)


def has_alpha(path: Path) -> bool:
    """From the header alone."""
    with _opened(path) as mask:
        return bool(mask.has_transparency_data)


def load_mask(path: Path) -> RawMask:
    with _opened(path) as stored:
        if has_over_8_bits(stored):
            return _from_samples(_wide_samples(stored))
        white = max_sample_value(stored)
        is_indexed = _is_indexed(stored)
        mask = ImageOps.exif_transpose(stored)
        if is_indexed:
            return _from_indexed(mask, white)
        if mask.has_transparency_data:
            return _from_samples(np.asarray(mask.convert("RGBA")))
        return _from_samples(np.asarray(mask if mask.mode == "L" else mask.convert("RGB")))


def _wide_samples(mask: Any) -> np.ndarray:
    if len(mask.getbands()) == 1 and mask.format != "PPM":
        return np.asarray(ImageOps.exif_transpose(mask))
    samples = decode_with_opencv(mask, cv2.IMREAD_UNCHANGED)
    if samples.ndim == 2:
        return samples
    # From grey and alpha, BGR or BGRA, to RGB or RGBA.
    channel_order = {2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[samples.shape[2]]
    samples = samples[..., channel_order]
    # Image editors convert 8 bits to 16 by multiplying by 257.
    return samples if (samples % 257).any() else (samples // 257).astype(np.uint8)


def _histogram(codes: np.ndarray) -> dict[int, int]:
    if codes.dtype == np.uint8:
        return {code: count for code, count in enumerate(Image.fromarray(codes).histogram()) if count}
    found, counts = np.unique(codes, return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))


def _raw_mask(codes: np.ndarray, values: dict[int, PixelValue], counts: dict[int, int]) -> RawMask:
    pixel_counts: Counter[PixelValue] = Counter()
    for code, count in counts.items():
        pixel_counts[values[code]] += count
    return RawMask(codes, values, dict(pixel_counts))


def _with_transparency(values: dict[int, PixelValue], alphas: Mapping[int, int]) -> dict[int, PixelValue]:
    """Marks the values that are under half as opaque as their colour is elsewhere in the mask."""
    max_alpha_of: dict[Color, int] = {}
    for code, value in values.items():
        max_alpha_of[value.color] = max(max_alpha_of.get(value.color, 0), alphas[code])
    min_alpha = min(alphas.values())
    is_one_color = len(max_alpha_of) == 1
    # A constant alpha is ignored, unless the whole layer is one transparent colour.
    if min_alpha == max(alphas.values()) and (min_alpha or not is_one_color):
        return values
    marked = dict(values)
    for code, value in values.items():
        if 2 * alphas[code] <= max_alpha_of[value.color] + (min_alpha if is_one_color else 0):
            only_alpha_tells = max_alpha_of[value.color] > 0 and (alphas[code] == 0 or is_one_color)
            marked[code] = value._replace(color=NO_COLOR if only_alpha_tells else value.color, is_transparent=True)
    return marked


def _from_indexed(mask: Image.Image, white: int) -> RawMask:
    codes = np.asarray(mask).astype(np.uint8)
    counts = _histogram(codes)
    if mask.mode == "P":
        swatch = mask.crop((0, 0, 256, 1))
        swatch.putdata(range(256))
        shown = np.asarray(swatch.convert("RGBA"))[0].tolist()
        values = {code: PixelValue(tuple(shown[code][:3]), code) for code in counts}
        return _raw_mask(codes, _with_transparency(values, {code: shown[code][3] for code in counts}), counts)
    if mask.mode == "1":
        return _raw_mask(codes, {code: PixelValue((255 * code,) * 3, code) for code in counts}, counts)
    return _raw_mask(codes, {code: PixelValue((code,) * 3, round(code * white / 255)) for code in counts}, counts)


def _color_codes(samples: np.ndarray) -> tuple[np.ndarray, dict[int, int]]:
    """Each pixel's RGBA packed into one number, and a histogram of those numbers."""
    if samples.dtype not in (np.uint8, np.uint16):
        raise SegError(f"its channels are {samples.dtype}; save the classes' ids in one channel")
    if samples.shape[2] == 3:
        samples = cv2.cvtColor(samples, cv2.COLOR_RGB2RGBA)
    codes = np.ascontiguousarray(samples).view(f"<u{4 * samples.itemsize}")[..., 0]
    # Pillow counts many times faster than NumPy.
    counted: Any = Image.fromarray(samples).getcolors(MAX_COLORS) if samples.dtype == np.uint8 else None
    counts = {int.from_bytes(color, "little"): count for count, color in counted} if counted else _histogram(codes)
    if len(counts) > MAX_COLORS:
        is_cut_out = np.ptp(samples[..., 3]) > 0
        remedy = "; if its alpha is the mask, save that alone" if is_cut_out else ""
        raise SegError(f"over {MAX_COLORS} colours: this is a photograph, or a mask that was smoothed{remedy}")
    return codes, counts


def _from_samples(samples: np.ndarray) -> RawMask:
    if samples.ndim == 2:
        counts = _histogram(samples)
        return _raw_mask(samples, {code: PixelValue((code, code, code)) for code in counts}, counts)
    codes, counts = _color_codes(samples)
    colors = np.array(list(counts), codes.dtype).view(samples.dtype).reshape(-1, 4).tolist()
    values = {code: PixelValue(tuple(color[:3])) for code, color in zip(counts, colors, strict=True)}
    alphas = {code: color[3] for code, color in zip(counts, colors, strict=True)}
    return _raw_mask(codes, _with_transparency(values, alphas), counts)
