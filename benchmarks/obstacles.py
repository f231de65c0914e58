"""Scores how much of what blocks the road, or the lens, a model keeps out of the free ground."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from seg_core import Segmenter
from seg_core.media.images import list_images, read_rgb

ROAD, OBSTACLE = 0, 1
SHORTEST_SHARE = 1 / 40
# More road than this, in the covered half, counts as free ground.
MOST_ROAD_UNDER_COVER = 0.01
COVERED_FRAMES = 12


def _road(segmenter: Segmenter, rgb: np.ndarray) -> np.ndarray:
    return segmenter.stream(blind_check=False)(rgb, "labels").mask("road") > 0


def score_obstacles(segmenter: Segmenter, root: Path) -> dict[str, float]:
    """An obstacle at least a fortieth of the frame tall is seen when half of its pixels are not road or paint."""
    seen = []
    blocked = judged = 0
    for image, mask in zip(list_images(root / "images"), list_images(root / "labels"), strict=True):
        truth = read_rgb(mask)[..., 0]
        road = _road(segmenter, read_rgb(image))
        count, parts, stats, _ = cv2.connectedComponentsWithStats((truth == OBSTACLE).astype(np.uint8))
        for part in range(1, count):
            if stats[part, cv2.CC_STAT_HEIGHT] >= SHORTEST_SHARE * len(truth):
                seen.append(road[parts == part].mean() <= 0.5)
        blocked += int((~road & (truth == ROAD)).sum())
        judged += int((truth == ROAD).sum())
    return {"obstacles_seen": round(100 * float(np.mean(seen)), 1), "road_blocked": round(100 * blocked / judged, 2)}


def covers(shape: tuple[int, ...], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Drawn otherwise than those in training."""
    light = np.linspace(1.1, 0.85, shape[0])[:, None, None]
    grain = rng.normal(0, 2, shape)
    colors = {"tape": (14, 14, 16), "mud": (84, 62, 40), "wall": (168, 165, 158)}
    return {name: np.clip(light * color + grain, 0, 255).astype(np.uint8) for name, color in colors.items()}


def score_covers(segmenter: Segmenter, frames: list[Path]) -> dict[str, float]:
    """The share of frames whose covered lower half has free ground."""
    free = []
    for path in frames[:: max(len(frames) // COVERED_FRAMES, 1)][:COVERED_FRAMES]:
        rgb = read_rgb(path)
        half = len(rgb) // 2
        for cover in covers(rgb[half:].shape, np.random.default_rng(0)).values():
            free.append(_road(segmenter, np.vstack([rgb[:half], cover]))[half:].mean() > MOST_ROAD_UNDER_COVER)
    return {"covered_with_free_ground": round(100 * float(np.mean(free)), 1)}
