"""What a mask file stores, before anyone says which classes that means."""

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
    decode_with_opencv,
    decoding_errors,
    has_deep_samples,
    open_image,
    seek_only_page,
    stored_white,
)
from seg_core.media.sizes import checked_size
from seg_core.model.label_sets import UNLABELLED, Color
from seg_core.support.errors import SegError, describe

MOST_COLORS = 4096
INDEXED_MODES = ("P", "1")
LOSSY_FORMATS = {"JPEG": "JPEG", "MPO": "JPEG", "AVIF": "AVIF", "HEIF": "HEIF"}
TIFF_SAMPLES_PER_PIXEL = 277
# Of a transparent pixel whose colour is also painted in its mask, so that only the alpha tells the two apart.
NO_COLOR = (-1, -1, -1)


class Stored(NamedTuple):
    """One of the values in a mask. Grey is a colour of three equal parts, which may be over 255."""

    color: Color
    palette_index: int | None = None
    is_transparent: bool = False

    @property
    def grey(self) -> int | None:
        red, green, blue = self.color
        return red if red == green == blue else None

    def __str__(self) -> str:
        return f"colour {self.color}" if self.grey is None else f"id {self.grey}"


class StoredMask(NamedTuple):
    """`codes` has a number for each pixel, and `values` says what each of those numbers stores."""

    codes: np.ndarray
    values: dict[int, Stored]
    pixel_counts: dict[Stored, int]

    def as_classes(self, class_of: Mapping[Stored, int]) -> np.ndarray:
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
        with decoding_errors(), open_image(path) as mask:
            if mask.format in LOSSY_FORMATS:
                raise SegError(f"{LOSSY_FORMATS[mask.format]} blurs a mask's values; save masks as PNG")
            seek_only_page(mask)
            checked_size(*mask.size)
            if mask.format == "TIFF" and mask.tag_v2.get(TIFF_SAMPLES_PER_PIXEL, 1) > len(mask.getbands()):
                raise SegError("it has more channels than grey or RGB and an alpha; save the classes' ids in one")
            yield mask
    except SegError as error:
        raise SegError(f"{path}: {error}") from None
    except OSError as error:
        raise SegError(describe(error)) from None


def has_palette(path: Path) -> bool:
    """From the header alone. Grey of fewer than 8 bits counts, as it too stores one number and shows another."""
    with _opened(path) as mask:
        return mask.mode in INDEXED_MODES or (mask.mode == "L" and stored_white(mask) < 255)


def has_alpha(path: Path) -> bool:
    """From the header alone."""
    with _opened(path) as mask:
        return bool(mask.has_transparency_data)


def load_mask(path: Path) -> StoredMask:
    with _opened(path) as stored:
        if has_deep_samples(stored):
            return _from_samples(_deep_samples(stored))
        white = stored_white(stored)
        mask = ImageOps.exif_transpose(stored)
        if mask.mode in INDEXED_MODES or (mask.mode == "L" and white < 255):
            return _indexed(mask, white)
        if mask.has_transparency_data:
            return _from_samples(np.asarray(mask.convert("RGBA")))
        return _from_samples(np.asarray(mask if mask.mode == "L" else mask.convert("RGB")))


def _deep_samples(mask: Any) -> np.ndarray:
    if len(mask.getbands()) == 1 and mask.format != "PPM":
        return np.asarray(ImageOps.exif_transpose(mask))
    samples = decode_with_opencv(mask, cv2.IMREAD_UNCHANGED)
    if samples.ndim == 2:
        return samples
    samples = samples[..., [2, 1, 0, 3][: samples.shape[2]]] if samples.shape[2] > 2 else samples[..., [0, 0, 0, 1]]
    # An image editor widens 8 bits by repeating them.
    return samples if (samples % 257).any() else (samples // 257).astype(np.uint8)


def _counted(codes: np.ndarray) -> dict[int, int]:
    if codes.dtype == np.uint8:
        return {code: count for code, count in enumerate(Image.fromarray(codes).histogram()) if count}
    found, counts = np.unique(codes, return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))


def _mask(codes: np.ndarray, values: dict[int, Stored], counts: dict[int, int]) -> StoredMask:
    pixel_counts: Counter[Stored] = Counter()
    for code, count in counts.items():
        pixel_counts[values[code]] += count
    return StoredMask(codes, values, dict(pixel_counts))


def _with_transparency(values: dict[int, Stored], alphas: Mapping[int, int]) -> dict[int, Stored]:
    """Marks the values that are under half as opaque as their colour is elsewhere in the mask."""
    strongest: dict[Color, int] = {}
    for code, value in values.items():
        strongest[value.color] = max(strongest.get(value.color, 0), alphas[code])
    weakest = min(alphas.values())
    is_one_color = len(strongest) == 1
    # An alpha that is the same everywhere says nothing, unless the layer is simply empty.
    if weakest == max(alphas.values()) and (weakest or not is_one_color):
        return values
    marked = dict(values)
    for code, value in values.items():
        if 2 * alphas[code] <= strongest[value.color] + (weakest if is_one_color else 0):
            only_alpha_tells = strongest[value.color] > 0 and (alphas[code] == 0 or is_one_color)
            marked[code] = value._replace(color=NO_COLOR if only_alpha_tells else value.color, is_transparent=True)
    return marked


def _indexed(mask: Image.Image, white: int) -> StoredMask:
    codes = np.asarray(mask).astype(np.uint8)
    counts = _counted(codes)
    if mask.mode == "P":
        swatch = mask.crop((0, 0, 256, 1))
        swatch.putdata(range(256))
        shown = np.asarray(swatch.convert("RGBA"))[0].tolist()
        values = {code: Stored(tuple(shown[code][:3]), code) for code in counts}
        return _mask(codes, _with_transparency(values, {code: shown[code][3] for code in counts}), counts)
    if mask.mode == "1":
        return _mask(codes, {code: Stored((255 * code,) * 3, code) for code in counts}, counts)
    return _mask(codes, {code: Stored((code,) * 3, round(code * white / 255)) for code in counts}, counts)


def _color_codes(samples: np.ndarray) -> tuple[np.ndarray, dict[int, int]]:
    """Each pixel's four samples as one number, and the pixels of each number."""
    if samples.dtype not in (np.uint8, np.uint16):
        raise SegError(f"its channels are {samples.dtype}; save the classes' ids in one channel")
    if samples.shape[2] == 3:
        samples = cv2.cvtColor(samples, cv2.COLOR_RGB2RGBA)
    codes = np.ascontiguousarray(samples).view(f"<u{4 * samples.itemsize}")[..., 0]
    # Pillow counts many times faster than NumPy.
    counted: Any = Image.fromarray(samples).getcolors(MOST_COLORS) if samples.dtype == np.uint8 else None
    counts = {int.from_bytes(color, "little"): count for count, color in counted} if counted else _counted(codes)
    if len(counts) > MOST_COLORS:
        is_cut_out = np.ptp(samples[..., 3]) > 0
        remedy = "; if its alpha is the mask, save that alone" if is_cut_out else ""
        raise SegError(f"over {MOST_COLORS} colours: this is a photograph, or a mask that was smoothed{remedy}")
    return codes, counts


def _from_samples(samples: np.ndarray) -> StoredMask:
    if samples.ndim == 2:
        counts = _counted(samples)
        return _mask(samples, {code: Stored((code, code, code)) for code in counts}, counts)
    codes, counts = _color_codes(samples)
    colors = np.array(list(counts), codes.dtype).view(samples.dtype).reshape(-1, 4).tolist()
    values = {code: Stored(tuple(color[:3])) for code, color in zip(counts, colors, strict=True)}
    alphas = {code: color[3] for code, color in zip(counts, colors, strict=True)}
    return _mask(codes, _with_transparency(values, alphas), counts)
