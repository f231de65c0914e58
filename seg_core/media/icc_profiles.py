"""Converting an image with an ICC profile to sRGB."""

from __future__ import annotations

import io
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms


@lru_cache(maxsize=8)
def transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a profile that is broken or does not fit, which viewers ignore too."""
    with suppress(ImageCms.PyCMSError, OSError):
        stored = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" not in ImageCms.getProfileDescription(stored).lower():
            return ImageCms.buildTransform(stored, ImageCms.createProfile("sRGB"), mode, "RGB")
    return None


def to_srgb(image: Image.Image, profile: bytes | None) -> np.ndarray:
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    transform = transform_to_srgb(profile, image.mode) if profile else None
    if transform:
        image = transform.apply(image)
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))
