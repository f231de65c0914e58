"""Things that block the road or the lens, which no data set has enough of. Each changes its crop in place."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.media.sizes import Size, size_of
from seg_core.training.augmenting.shapes import random_color, random_thing, smooth_noise
from seg_core.training.targets import NO_TARGET

SMALLEST_PIXELS = 5
LARGEST_SHARE = 0.5
FEWEST_ROAD_PIXELS = 200
ROW_SHARE = 0.15
# At night, the road itself is as plain and dark as a covered lens.
DARK_SCENE = 70


def _blend(image: np.ndarray, premultiplied: np.ndarray, alpha: np.ndarray) -> None:
    image[:] = np.clip(image * (1 - alpha[..., None]) + premultiplied, 0, 255)


def _cast_shadow(image: np.ndarray, foot: tuple[int, int], size: Size, rng: np.random.Generator) -> None:
    shadow = np.zeros(image.shape[:2], np.float32)
    centre = (foot[0] + rng.normal(0, 0.2) * size.width, foot[1] - 0.04 * size.height)
    axes = (size.width * rng.uniform(0.9, 1.6), 2 + min(size) * rng.uniform(0.1, 0.3))
    cv2.ellipse(shadow, (centre, axes, 0), [rng.uniform(0, 0.7)], cv2.FILLED)
    _blend(image, np.zeros(3, np.float32), cv2.blur(shadow, (3 + size.width // 10, 3)))


class Place(NamedTuple):
    foot: tuple[int, int]
    size: Size


def _paste_thing(
    image: np.ndarray, targets: np.ndarray, thing: np.ndarray, place: Place, code: int, rng: np.random.Generator
) -> None:
    (x, y), size = place
    # An obstacle is as well lit as the road around it.
    around = image[max(y - 20, 0) : y + 20, max(x - 40, 0) : x + 40]
    light = np.clip(around.mean((0, 1)) * rng.uniform(1.6, 3.2), 40, 255).astype(np.float32)
    thing = cv2.resize(thing, size, interpolation=cv2.INTER_AREA)
    rows = slice(max(y - 2 * size.height, 0), y + size.height)
    columns = slice(max(x - 2 * size.width, 0), x + 2 * size.width)
    image, targets = image[rows, columns], targets[rows, columns]
    x, y = x - columns.start, y - rows.start
    shift = np.array([[1, 0, x - size.width // 2], [0, 1, y - size.height + 1]], np.float32)
    layer = cv2.GaussianBlur(cv2.warpAffine(thing, shift, size_of(image)), (3, 3), rng.uniform(0.3, 0.8))
    _cast_shadow(image, (x, y), size, rng)
    _blend(image, layer[..., :3] * (light + light.mean()) / 2, layer[..., 3])
    targets[layer[..., 3] > 0.4] = (code, 0, 0)


def row_behind(nearest: Place, road: np.ndarray, rng: np.random.Generator) -> list[Place]:
    """Evenly spaced towards the far end of the road, as barrels and cones stand. The farthest comes first."""
    horizon = np.flatnonzero(road.any(1))[0]
    far_end = np.array([np.flatnonzero(road[horizon]).mean(), horizon])
    spacing = rng.uniform(0.15, 0.7)
    places = []
    for number in range(rng.integers(2, 7), 0, -1):
        nearness = 1 / (1 + number * spacing)
        x, y = (far_end + nearness * (nearest.foot - far_end)).astype(int).tolist()
        size = Size(*(round(side * nearness) for side in nearest.size))
        if road[y, x] and min(size) >= SMALLEST_PIXELS:
            places.append(Place((x, y), size))
    return places


def paste_obstacles(
    image: np.ndarray, targets: np.ndarray, road: np.ndarray, code: int, rng: np.random.Generator
) -> None:
    """One to four things, or rows of things, of any kind and size, standing on the pixels of `road`."""
    widths = np.count_nonzero(road, 1)
    if widths.sum() < FEWEST_ROAD_PIXELS:
        return
    horizon = np.flatnonzero(widths)[0]
    # Far road has few pixels, and is where obstacles should be seen.
    likelihood = np.sqrt(widths)
    for y in np.sort(rng.choice(len(road), rng.integers(1, 5), p=likelihood / likelihood.sum())):
        x = rng.choice(np.flatnonzero(road[y]))
        largest = max(min(22 + 1.2 * (y - horizon), LARGEST_SHARE * len(road)), SMALLEST_PIXELS)
        side = math.exp(rng.uniform(math.log(max(largest / 8, SMALLEST_PIXELS)), math.log(largest)))
        stretch = math.exp(rng.normal(0.05, 0.28))
        size = Size(max(round(side * stretch), 3), max(round(side / stretch), 3))
        nearest = Place((int(x), int(y)), size)
        row = row_behind(nearest, road, rng) if rng.random() < ROW_SHARE else []
        thing = random_thing(image, rng)
        for place in (*row, nearest):
            _paste_thing(image, targets, thing, place, code, rng)


def _plain_surface(size: Size, darkest: float, rng: np.random.Generator) -> np.ndarray:
    color = 255 * random_color(rng) * rng.choice((0.15, 0.5, 1, 1))
    color += max(darkest - color.mean(), 0)
    shading = 1 + rng.choice((0, 0.04, 0.12)) * smooth_noise(size, (2, 2), rng)
    cells = int(rng.integers(8, 120))
    grain = rng.choice((0, 0, 2, 6)) * smooth_noise(size, (cells, cells), rng)
    return color * shading[..., None] + grain[..., None]


def cover_part(image: np.ndarray, targets: np.ndarray, code: int, rng: np.random.Generator) -> None:
    """A large plain patch, as of mud, tape or a near wall, mostly from below."""
    size = size_of(image)
    down, across = np.mgrid[0 : 1 : size.height * 1j, -0.5 : 0.5 : size.width * 1j].astype(np.float32)  # type: ignore[misc]
    if rng.random() < 0.75:
        depth = down - rng.uniform(0.1, 0.65) + across * rng.choice((0, rng.normal(0, 0.3)))
    else:
        x, y, width, height = rng.uniform((-0.4, 0.6, 0.25, 0.25), (0.4, 1, 0.6, 0.5))
        depth = 0.3 * (1 - np.linalg.norm([(across - x) / width, (down - y) / height], rng.choice((2, np.inf)), 0))
    depth = depth + rng.choice((0, 0, 0.04)) * smooth_noise(size, (5, 4), rng)
    alpha = np.clip(0.5 + depth / rng.choice((0.005, 0.005, 0.03, 0.12)), 0, 1).astype(np.float32)
    left_in_view = image[alpha < 0.5]
    darkest = 0 if left_in_view.size and left_in_view.mean() > DARK_SCENE else DARK_SCENE
    _blend(image, _plain_surface(size, darkest, rng) * alpha[..., None], alpha)
    targets[alpha > 0.3] = NO_TARGET
    targets[alpha > 0.7] = (code, 0, 0)
