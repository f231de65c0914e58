"""Other light on the same scene, which changes no label."""

from __future__ import annotations

import cv2
import numpy as np

from seg_core.media.sizes import size_of
from seg_core.training.augmenting.shapes import smooth_noise


def as_at_night(rgb: np.ndarray, sky: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A dark sky and a street lit in patches. Taught by day alone, a network takes a black sky for a tree."""
    size = size_of(rgb)
    patches = np.clip(0.55 + 0.25 * smooth_noise(size, (4, 3), rng), 0.05, 1)
    lit_from_below = np.linspace(rng.uniform(0.1, 0.6), 1, size.height, dtype=np.float32)[:, None]
    lamp = np.array([1, rng.uniform(0.7, 1), rng.uniform(0.45, 1)], np.float32)
    street = (rgb / np.float32(255)) ** rng.uniform(1.1, 1.8) * (patches * lit_from_below)[..., None] * lamp
    glow = rng.uniform(0, 0.12) * rng.uniform(0.6, 1, 3) * (0.6 + 0.4 * patches[..., None])
    in_sky = cv2.GaussianBlur(sky.astype(np.float32), (0, 0), 1.5)[..., None]
    night = 255 * (street * rng.uniform(0.5, 1.1) * (1 - in_sky) + glow * in_sky)
    night += rng.standard_normal(rgb.shape, np.float32) * rng.uniform(0, 3)
    blurred = cv2.GaussianBlur(np.clip(night, 0, 255).astype(np.uint8), (0, 0), rng.uniform(0.3, 1))
    packed = cv2.imencode(".jpg", blurred, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 90))])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))


def with_light_on_road(rgb: np.ndarray, road: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Patches of sun or shade, or a wet road's reflections, which would else pass for paint or obstacles."""
    size = size_of(rgb)
    if rng.random() < 0.3:
        streaks = smooth_noise(size, (int(rng.integers(10, 40)), 2), rng) + 0.25 * smooth_noise(size, (50, 70), rng)
        pattern = np.clip(streaks - 0.7, 0, 1)
        gain = rng.uniform(0.5, 1.8) * rng.uniform((0.7, 0.3, 0.2), 1)
    else:
        cells = int(rng.integers(2, 12))
        dapples = smooth_noise(size, (cells, 4 * cells), rng) + 0.4 * smooth_noise(size, (4 * cells, 12 * cells), rng)
        pattern = np.clip((dapples - rng.uniform(0.2, 1.4)) * rng.uniform(2, 8), 0, 1)
        gain = rng.choice((rng.uniform(0.3, 1.1), -rng.uniform(0.3, 0.7))) * np.array([1, 0.96, 0.86])
    pattern *= cv2.blur(road.astype(np.float32), (5, 5))
    lit = rgb * (1 + pattern[..., None] * gain.astype(np.float32))
    return np.clip(lit, 0, 255).astype(np.uint8)
