"""Cameras of every geometry, for the paths that must give the CPU's pixels."""

import json
import shutil

import numpy as np

from helpers import real_or_drawn_street
from seg_core.media.images import write_image
from seg_core.model.folder import BUNDLED_MODEL

# The upright picture's size, changes to model.json, and the camera's settings.
MOUNTINGS = {
    "plain": ((1281, 721), {}, {}),
    "halved twice": ((1280, 720), {"input_size": "256x128"}, {}),
    "enlarged": ((200, 99), {}, {}),
    "corners aligned": ((640, 360), {"align_corners": True}, {}),
    "letterbox": ((640, 300), {"fixed_size": True, "letterbox": True, "input_size": "256x256"}, {"rotate": 180}),
    "turned, cropped, masked": ((640, 360), {}, {"rotate": 90, "crop": (9, 20, 300, 601), "mask": True}),
    "turned the other way": ((640, 360), {}, {"rotate": 270}),
}


def mounted(case, scratch):
    """A copy of the bundled model, a stream's settings, and a frame."""
    size, changes, settings = MOUNTINGS[case]
    folder = shutil.copytree(BUNDLED_MODEL, scratch / "model")
    info = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps({**info, **changes}))
    rgb = np.ascontiguousarray(np.rot90(real_or_drawn_street(*size), settings.get("rotate", 0) // 90))
    if settings.get("mask"):
        write_image(scratch / "mask.png", np.tri(*rgb.shape[:2], 100, np.uint8) * 255)
        settings = {**settings, "mask": scratch / "mask.png"}
    return folder, settings, rgb
