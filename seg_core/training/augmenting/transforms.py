"""Random crops, and random cameras."""

from __future__ import annotations

import math
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from seg_core.media.images import resize
from seg_core.media.size_field import SizeField
from seg_core.media.sizes import Size, size_of
from seg_core.support.settings import Settings
from seg_core.training.targets import NO_TARGET

Share = Annotated[float, Field(ge=0, le=1)]


class Augmentation(Settings):
    crop: SizeField = Size(256, 256)
    scale: tuple[PositiveFloat, PositiveFloat] = (0.75, 1.5)
    mirror: bool = True
    rotation: float = Field(default=0, ge=0, le=180)
    color: Share = 0
    blur: Share = 0
    noise: Share = 0
    compression: Share = 0
    rare_crops: Share = 0
    paste: Share = 0
    paste_classes: list[str] = []
    obstacles: Share = 0
    covers: Share = 0
    road_light: Share = 0
    night: Share = 0
    distinct_crops: PositiveInt | None = None


def random_crop(
    image: np.ndarray,
    targets: np.ndarray,
    settings: Augmentation,
    base_scale: float,
    rng: np.random.Generator,
    around: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Scales, turns, mirrors and crops in one warp, near a pixel of `around`. Beyond the frame is unlabelled."""
    scale = base_scale * math.exp(rng.uniform(*np.log(sorted(settings.scale))))
    if scale < 0.5:
        halved = Size(*(max(round(side * scale), 1) for side in size_of(image)))
        image, scale = resize(image, halved), 1.0
        targets = cv2.resize(targets, halved, interpolation=cv2.INTER_NEAREST_EXACT)
    frame, window = np.array(size_of(image)), np.array(settings.crop) / scale
    centre = frame * rng.uniform(size=2)
    if around is not None and len(places := np.flatnonzero(around)):
        place = np.array(divmod(rng.choice(places), around.shape[1]))[::-1]
        centre = place * frame / size_of(around) + window * rng.uniform(-0.4, 0.4, 2)
    low, high = np.sort([window / 2, frame - window / 2], axis=0)
    centre = np.clip(centre, low, high) - 0.5
    warp = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(-1, 1) * settings.rotation, scale)
    warp[:, 2] += (np.array(settings.crop) - 1) / 2 - centre
    image = cv2.warpAffine(image, warp, settings.crop, flags=cv2.INTER_LINEAR, borderValue=(124, 116, 104))
    targets = cv2.warpAffine(targets, warp, settings.crop, flags=cv2.INTER_NEAREST, borderValue=NO_TARGET)
    if settings.mirror and rng.random() < 0.5:
        return cv2.flip(image, 1), cv2.flip(targets, 1)
    return image, targets


def random_camera(image: np.ndarray, settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """The picture as another camera might have taken it."""
    if settings.color:
        gain, contrast, gamma, saturation = np.exp(settings.color * rng.uniform(-1, 1, 4) * (1, 0.8, 1, 1.6))
        balance = np.exp(settings.color * rng.uniform(-0.25, 0.25, 3))
        curve = ((np.linspace(0, 1, 256) ** gamma - 0.4) * contrast + 0.4)[:, None] * gain * balance
        image = cv2.LUT(image, np.clip(curve * 255, 0, 255).astype(np.uint8)[None])
        mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
        image = cv2.transform(image, mixing)
    if rng.random() < settings.blur:
        image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.3, 1.2))
    if rng.random() < settings.noise:
        noise = rng.standard_normal(image.shape, np.float32) * rng.uniform(2, 10)
        image = np.clip(image + noise, 0, 255).astype(np.uint8)
    if rng.random() < settings.compression:
        packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 90))])[1]
        image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return image
