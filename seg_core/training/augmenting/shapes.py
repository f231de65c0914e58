"""Random shapes and surfaces for the things that are drawn into crops."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from seg_core.media.sizes import Size

SIDE = 96
Random = np.random.Generator


def smooth_noise(size: Size, cells: tuple[int, int], rng: Random) -> np.ndarray:
    """Of about unit deviation, with that many bumps across and down."""
    noise = rng.standard_normal((cells[1] + 1, cells[0] + 1), np.float32)
    return cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)


def random_color(rng: Random) -> np.ndarray:
    """RGB in 0..1: a grey, a white that could pass for paint, a brown, a warning's orange or any other."""
    ranges = [
        ((0, 0, 0.06), (360, 0.12, 1)),
        ((0, 0, 0.75), (360, 0.3, 1)),
        ((15, 0.2, 0.2), (45, 0.6, 0.85)),
        ((0, 0.7, 0.6), (50, 1, 1)),
        ((0, 0.2, 0.15), (360, 1, 1)),
    ]
    hsv = rng.uniform(*ranges[rng.choice(5, p=(0.25, 0.2, 0.18, 0.14, 0.23))]).astype(np.float32)
    return cv2.cvtColor(hsv[None, None], cv2.COLOR_HSV2RGB)[0, 0]


def _fill(shade: np.ndarray, corners: object, light: float) -> None:
    cv2.fillPoly(shade, [np.round(np.asarray(corners) * (SIDE - 1)).astype(np.int32)], [light])


def _box(shade: np.ndarray, rng: Random) -> None:
    corner, top, rise = rng.uniform((0.1, 0.05, 0), (0.9, 0.35, 0.15))
    lights = rng.uniform(0.5, 1.1, 3)
    _fill(shade, [(0, top / 2), (corner, top), (corner, 1), (0, 1 - rise)], lights[0])
    _fill(shade, [(1, top / 2), (corner, top), (corner, 1), (1, 1 - rise)], lights[1])
    _fill(shade, [(0, top / 2), (1 - corner, 0), (1, top / 2), (corner, top)], lights[2] + 0.15)


def _round_body(shade: np.ndarray, rng: Random) -> None:
    """A barrel, cone, bottle or bucket: round, with any profile."""
    heights = np.linspace(0, 1, 12)
    top, bottom = [(0.08, 0.36), (0.36, 0.44), (0.48, 0.36)][rng.integers(3)]
    radii = np.clip(top + (bottom - top) * heights + rng.normal(0, rng.uniform(0, 0.03), 12), 0.04, 0.5)
    if rng.random() < 0.5:
        radii[-2:] = 0.5
    _fill(shade, np.vstack([np.c_[0.5 - radii, heights], np.c_[0.5 + radii, heights][::-1]]), 1)
    shade *= 0.8 + 0.3 * np.cos(np.linspace(-2, 2, SIDE, dtype=np.float32) + rng.uniform(-1, 1))


def _lump(shade: np.ndarray, rng: Random) -> None:
    """A ball, rock or bag."""
    angles = np.linspace(0, 2 * np.pi, rng.integers(5, 28), endpoint=False)
    radii = 0.5 - np.abs(rng.normal(0, rng.uniform(0, 0.13), len(angles)))
    _fill(shade, 0.5 + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)], 1)
    shade *= np.linspace(1.15, rng.uniform(0.4, 0.9), SIDE, dtype=np.float32)[:, None]


def _ring(shade: np.ndarray, rng: Random) -> None:
    """A tyre."""
    middle = SIDE // 2
    cv2.circle(shade, (middle, middle), middle - 1, [0.8], cv2.FILLED)
    hole = (int(rng.integers(16, 32)), int(rng.integers(10, 28)))
    cv2.ellipse(shade, (middle, int(rng.integers(32, middle + 1))), hole, 0, 0, 360, [rng.choice((0, 0.3, 1.6))], -1)


def _legged_body(shade: np.ndarray, rng: Random) -> None:
    """An animal, toy, chair, barrier or branch: bodies on legs."""
    for _ in range(rng.integers(2, 6)):
        hip = rng.integers((20, 30), (76, 50)).tolist()
        foot = (hip[0] + int(rng.integers(-18, 19)), SIDE - int(rng.integers(12)))
        cv2.line(shade, hip, foot, [rng.uniform(0.5, 1)], int(rng.integers(4, 13)))
    for _ in range(rng.integers(1, 5)):
        centre = rng.uniform((25, 18), (71, 55)).tolist()
        body = (centre, rng.uniform((25, 14), (80, 45)).tolist(), rng.normal(0, 25))
        if rng.random() < 0.6:
            cv2.ellipse(shade, body, [rng.uniform(0.7, 1.1)], cv2.FILLED)
        else:
            _fill(shade, cv2.boxPoints(body) / SIDE, rng.uniform(0.7, 1.1))


_SHAPES: tuple[Callable[[np.ndarray, Random], None], ...] = (
    _box,
    _box,
    _round_body,
    _round_body,
    _lump,
    _lump,
    _ring,
    _legged_body,
)


def _surface(photograph: np.ndarray, rng: Random) -> np.ndarray:
    """Plain, striped, or cut from a photograph."""
    surface = np.full((SIDE, SIDE, 3), random_color(rng))
    kind = rng.random()
    if kind < 0.22:
        down, across = np.mgrid[:SIDE, :SIDE] / SIDE
        phase = (down + across * rng.choice((0, 0, 1, -1))) * rng.uniform(1.5, 4) + rng.random()
        surface[phase % 1 < rng.uniform(0.25, 0.5)] = random_color(rng) if rng.random() < 0.4 else 0.9
    elif kind < 0.75:
        side = min(int(rng.integers(10, 64)), *photograph.shape[:2])
        top, left = (rng.integers(length - side + 1) for length in photograph.shape[:2])
        cut = cv2.resize(photograph[top : top + side, left : left + side], (SIDE, SIDE)).astype(np.float32) / 255
        pattern = (cut - cut.mean((0, 1))) / (cut.std() + 0.03)
        surface = (surface + 0.03) * (1 + pattern * rng.uniform(0.1, 0.6))
    return surface * (1 + rng.uniform(0, 0.2) * smooth_noise(Size(SIDE, SIDE), (5, 5), rng))[..., None]


def random_thing(photograph: np.ndarray, rng: Random) -> np.ndarray:
    """Premultiplied RGBA in 0..1, which fills its picture and stands on the lower edge."""
    thing = np.zeros((SIDE, SIDE, 4), np.float32)
    for part in range(1 + (rng.random() < 0.3)):
        shade = np.zeros((SIDE, SIDE), np.float32)
        _SHAPES[rng.integers(len(_SHAPES))](shade, rng)
        tilt = rng.normal(0, 4) if rng.random() < 0.8 else rng.uniform(-90, 90)
        centre = (rng.uniform(0, SIDE) if part else SIDE / 2, SIDE / 2)
        placing = cv2.getRotationMatrix2D(centre, tilt, 0.55 if part else 0.85)
        shade = np.asarray(cv2.warpAffine(shade, placing, (SIDE, SIDE), flags=cv2.INTER_NEAREST))
        colors = np.clip(_surface(photograph, rng) * shade[..., None], 0, 1)
        thing = np.where(shade[..., None] > 0, np.dstack([colors, np.ones_like(shade)]), thing).astype(np.float32)
    left, top, width, height = cv2.boundingRect(thing[..., 3].astype(np.uint8))
    return thing[top : top + height, left : left + width]
