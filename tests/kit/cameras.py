"""An RGB picture as each kind of camera would send it, written from the formats' definitions."""

import numpy as np

BAYER = [f"bayer_{pattern}{bits}" for pattern in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)]
PLAIN = [f"{family}{bits}" for family in ("rgb", "bgr", "rgba", "bgra", "mono") for bits in (8, 16)] + [
    "8UC1",
    "8UC3",
    "8UC4",
]
YUV = ["yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24"]
ENCODINGS = PLAIN + BAYER + YUV
GREY = ("mono8", "mono16", "8UC1")


def _yuv_rows(rgb, encoding):
    height, width = rgb.shape[:2]
    even = np.pad(rgb, ((0, 0), (0, width % 2), (0, 0)), "edge")
    bt601 = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]]) / 255
    y, u, v = (even @ bt601.T + [16, 128, 128]).round().astype(np.uint8).transpose(2, 0, 1)
    if encoding == "nv24":
        return np.vstack([y, np.stack([u, v], -1).reshape(2 * height, -1)])
    if encoding.startswith("nv"):
        chroma = np.stack([u, v] if encoding == "nv12" else [v, u], -1)[::2, ::2]
        return np.vstack([y, chroma.reshape(len(chroma), -1)])
    y0, y1, u, v = y[:, ::2], y[:, 1::2], u[:, ::2], v[:, ::2]
    return np.stack([u, y0, v, y1] if encoding in ("yuv422", "uyvy") else [y0, u, y1, v], -1).reshape(height, -1)


def camera_message(rgb, encoding, padding=0, big_endian=False, bits=16):
    """The fields of a sensor_msgs/Image."""
    height, width = rgb.shape[:2]
    family = {"8UC1": "mono", "8UC3": "bgr", "8UC4": "bgra"}.get(encoding, encoding.rstrip("0123456789"))
    if encoding in YUV:
        rows = _yuv_rows(rgb, encoding)
    elif encoding in BAYER:
        tile = np.array(["rgb".index(letter) for letter in family[-4:]]).reshape(2, 2)
        rows = np.take_along_axis(rgb, np.tile(tile, (height, width))[:height, :width, None], 2)
    else:
        rgba = np.dstack([rgb, np.full((height, width), 255, np.uint8)])
        rows = rgba[..., [1] if family == "mono" else ["rgba".index(letter) for letter in family]]
    if encoding.endswith("16"):
        rows = ((rows.astype(np.uint16) * 256 + 128) >> 16 - bits).astype(">u2" if big_endian else "<u2")
    rows = np.ascontiguousarray(rows).reshape(len(rows), -1).view(np.uint8)
    if encoding == "nv24":  # Its chroma rows are twice as long, and so is their padding.
        chroma = np.pad(rows[height:].reshape(height, -1), ((0, 0), (0, 2 * padding))).reshape(2 * height, -1)
        rows = np.vstack([np.pad(rows[:height], ((0, 0), (0, padding))), chroma])
    else:
        rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    fields = {"encoding": encoding, "width": width, "height": height, "step": rows.shape[1]}
    return {**fields, "is_bigendian": big_endian, "data": rows.tobytes()}
