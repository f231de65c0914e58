"""The pixel formats of sensor_msgs Image and CompressedImage, to 8-bit RGB."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from seg_core.media.bit_depth import BitDepth
from seg_core.media.images import decode_image, jpeg_size
from seg_core.media.sizes import Size, checked_size
from seg_core.support.errors import SegError

BytesLike = bytes | memoryview


class Interleaved(NamedTuple):
    channels: int
    sample_bytes: int
    conversion: int | None


# OpenCV names a Bayer pattern by the second row and column, ROS by the first.
_BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
}
_FAMILIES = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{pattern: (1, conversion) for pattern, conversion in _BAYER.items()},
}
INTERLEAVED = {
    **{
        f"{family}{bits}": Interleaved(channels, bits // 8, conversion)
        for family, (channels, conversion) in _FAMILIES.items()
        for bits in (8, 16)
    },
    "8UC1": Interleaved(1, 1, cv2.COLOR_GRAY2RGB),
    "8UC3": Interleaved(3, 1, cv2.COLOR_BGR2RGB),
    "8UC4": Interleaved(4, 1, cv2.COLOR_BGRA2RGB),
}
YUV422 = {
    **dict.fromkeys(("yuv422", "uyvy"), cv2.COLOR_YUV2RGB_UYVY),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), cv2.COLOR_YUV2RGB_YUY2),
}
YUV420 = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
# For NV24, which OpenCV lacks: limited-range BT.601, as in its other YUV conversions. The last column is the offset.
YUV_TO_RGB = np.array([[1.164, 0, 1.596, -222.91], [1.164, -0.391, -0.813, 135.49], [1.164, 2.018, 0, -276.93]])
DEPTH_ENCODINGS = ("16UC1", "32FC1", "64FC1")
# Despite their names these flags keep the colours, since we combine them with IMREAD_ANYCOLOR.
REDUCTIONS = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}


def checked_rows(data: BytesLike, count: int, step: int, used: int) -> np.ndarray:
    if step < used:
        raise SegError(f"step is {step}, but a row of this width and encoding takes {used} bytes")
    if len(data) != count * step:
        raise SegError(f"the buffer has {len(data)} bytes, but {count} rows of step {step} take {count * step}")
    return np.frombuffer(data, np.uint8).reshape(count, step)


def _padded_to_even_width(rows: np.ndarray, needed: int, pair_bytes: int) -> np.ndarray:
    """Two pixels share their chroma. At an odd width the last pair may be cut, and is filled from the one before."""
    missing = needed - rows.shape[1]
    if missing <= 0:
        return rows[:, :needed]
    filler = np.full((len(rows), missing), 128, np.uint8)
    if needed > pair_bytes:
        filler = rows[:, needed - pair_bytes - missing : needed - pair_bytes]
    return np.hstack([rows, filler])


def _convert(pixels: np.ndarray, conversion: int | None) -> np.ndarray:
    if conversion in _BAYER.values() and min(pixels.shape[:2]) < 3:
        raise SegError("a Bayer image must be at least 3x3")
    return np.ascontiguousarray(pixels) if conversion is None else cv2.cvtColor(pixels, conversion)


def _decode_nv24(width: int, height: int, step: int, data: BytesLike) -> np.ndarray:
    """A plane of luma, and then one of chroma pairs, whose rows are twice as long."""
    if step % 3 == 0 and len(data) == step * height:  # The step is stated for both planes together.
        step //= 3
    rows = checked_rows(data, 3 * height, step, width)
    chroma = rows[height:].reshape(height, step, 2)
    return cv2.transform(np.dstack([rows[:height, :width], chroma[:, :width]]), YUV_TO_RGB)


def decode_raw(
    encoding: str,
    width: int,
    height: int,
    step: int,
    is_bigendian: bool,
    data: BytesLike,
    depth: BitDepth | None = None,
) -> np.ndarray:
    """The result may be a read-only view of `data`."""
    if encoding in DEPTH_ENCODINGS:
        raise SegError(f"{encoding} is a depth image; use the colour or mono camera's topic")
    checked_size(width, height)
    even_width, even_height = width + width % 2, height + height % 2
    if encoding in INTERLEAVED:
        channels, sample_bytes, conversion = INTERLEAVED[encoding]
        used = width * channels * sample_bytes
        samples = checked_rows(data, height, step, used)[:, :used]
        if sample_bytes == 2:
            words = np.ascontiguousarray(samples).view(">u2" if is_bigendian else "<u2")
            samples = (depth or BitDepth()).to_8_bits(words.astype(np.uint16, copy=False))
        return _convert(samples.reshape(height, width, channels), conversion)
    if encoding == "nv24":
        return _decode_nv24(width, height, step, data)
    if encoding in YUV422:
        pairs = _padded_to_even_width(checked_rows(data, height, step, 2 * width), 2 * even_width, 4)
        rgb = cv2.cvtColor(pairs.reshape(height, even_width, 2), YUV422[encoding])
    elif encoding in YUV420:
        # Some drivers state a step that covers both planes.
        if 2 * step == 3 * width and len(data) == step * height:
            step = width
        planes = _padded_to_even_width(checked_rows(data, height + even_height // 2, step, width), even_width, 2)
        if height % 2:
            planes = np.insert(planes, height, 0, axis=0)
        rgb = cv2.cvtColor(planes, YUV420[encoding])
    else:
        raise SegError(f"unknown encoding {encoding[:40]!r}; known are rgb, bgr, rgba, bgra, mono, Bayer and YUV")
    return np.ascontiguousarray(rgb[:height, :width])


def reducible_size(format_text: str, data: BytesLike) -> Size | None:
    """The size of a JPEG that can be decoded faster at a reduced size. None for Bayer and for other formats."""
    return None if "bayer" in format_text else jpeg_size(data)


def decode_compressed(
    format_text: str, data: BytesLike, depth: BitDepth | None = None, reduction: int = 1
) -> np.ndarray:
    """`format_text` is like "jpeg", "rgb8; jpeg compressed bgr8" or "bayer_rggb8; png compressed"."""
    original = format_text.partition(";")[0].strip()
    if original in DEPTH_ENCODINGS or "compressedDepth" in format_text:
        raise SegError(f"{format_text[:60]!r} is a depth image; use the colour or mono camera's topic")
    # A camera's calibration belongs to the stored pixels, so an EXIF rotation is not applied.
    pixels = decode_image(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION | REDUCTIONS[reduction], depth)
    if pixels.ndim == 2:
        # compressed_image_transport turns a mosaic grey by default, and then says "compressed mono8".
        pattern = "" if "compressed mono" in format_text else original.rstrip("0123456789")
        return _convert(pixels, _BAYER.get(pattern, cv2.COLOR_GRAY2RGB))
    return _convert(pixels, None if "compressed rgb" in format_text else cv2.COLOR_BGR2RGB)
