"""A street drawn by code, with exact labels: the demo's footage, the tests' fixture and the engines' test frame."""

from __future__ import annotations

import cv2
import numpy as np

from seg_core.media.sizes import Size
from seg_core.model.label_sets import CAMVID

STREET_LENGTH = 120.0
CAMERA_HEIGHT = 1.5
NEAREST = 2.0

Point = tuple[float, float, float]


class _Canvas:
    """Paints shapes given in metres (right, up, ahead) into an image and its labels."""

    def __init__(self, size: Size, horizon: float) -> None:
        self.image = np.zeros((size.height, size.width, 3), np.uint8)
        self.labels = np.zeros((size.height, size.width), np.uint8)
        self.focal, self.centre = 0.95 * size.pixels**0.5, (size.width / 2, size.height * horizon)

    def polygon(self, name: str, colour: np.ndarray | tuple[int, int, int], corners: list[Point]) -> None:
        right, up, ahead = np.array(corners).T
        pixels = np.stack([right, CAMERA_HEIGHT - up], 1) * self.focal / np.maximum(ahead, NEAREST)[:, None]
        outline = [np.round((pixels + self.centre) * 16).astype(np.int32)]
        cv2.fillPoly(self.image, outline, np.clip(colour, 0, 255).tolist(), cv2.LINE_AA, 4)
        cv2.fillPoly(self.labels, outline, [CAMVID.names.index(name)], cv2.LINE_8, 4)

    def strip(self, name: str, colour: np.ndarray, x: float, half: float, near: float = 0, far: float = 900) -> None:
        self.polygon(name, colour, [(x - half, 0, near), (x + half, 0, near), (x + half, 0, far), (x - half, 0, far)])

    def wall(self, colour: np.ndarray, x: float, low: float, high: float, near: float, far: float) -> None:
        self.polygon("building", colour, [(x, low, near), (x, high, near), (x, high, far), (x, low, far)])

    def panel(self, name: str, colour: np.ndarray, at: Point, half: float, height: float, taper: float = 0) -> None:
        (x, y, z), top = at, half - taper
        self.polygon(
            name, colour, [(x - half, y, z), (x + half, y, z), (x + top, y + height, z), (x - top, y + height, z)]
        )


def _building(canvas: _Canvas, rng: np.random.Generator, side: int, z: float) -> None:
    colour, height = rng.uniform(110, 190) + rng.uniform(0, 1) * np.array([30, -15, -35]), rng.uniform(6, 13)
    canvas.panel("building", colour * 0.8, (side * 15, 0, z), 6, height)
    canvas.wall(colour, side * 9, 0, height, z, z + 12)
    for floor in np.arange(1.2, height - 1.8, 2.8):
        for start in np.arange(z + 1, z + 11, 2.8):
            canvas.wall(np.array([50, 58, 70]), side * 9, floor, floor + 1.5, start, start + 1.4)


def _tree(canvas: _Canvas, rng: np.random.Generator, side: int, z: float) -> None:
    canvas.panel("tree", np.array([70, 55, 40]), (side * 7.5, 0, z), 0.15, 3)
    for x, y, light in rng.normal(0, 0.6, (30, 3)):
        leaves = [(side * 7.5 + x + 0.6 * np.cos(turn), 4 + y + 0.6 * np.sin(turn), z) for turn in range(7)]
        canvas.polygon("tree", np.array([58, 98, 46]) * (1 + 0.3 * light), leaves)


def _car(canvas: _Canvas, rng: np.random.Generator, x: float, z: float) -> None:
    paint, dark = rng.uniform(30, 220, 3), np.array([22, 22, 26])
    for depth in (3.0, 2.0, 1.0, 0.0):
        shade = 1 - 0.08 * depth
        for offset in (-0.7, 0.7):
            canvas.panel("car", dark, (x + offset, 0, z + depth), 0.14, 0.4)
        canvas.panel("car", paint * shade, (x, 0.25, z + depth), 0.9, 0.7)
        canvas.panel("car", paint * shade, (x, 0.95, z + depth / 2), 0.85, 0.55, taper=0.2)
    canvas.panel("car", dark * 2, (x, 1.0, z), 0.74, 0.42, taper=0.16)
    canvas.panel("car", np.array([230, 225, 190]), (x, 0.45, z), 0.25, 0.12)
    for offset in (-0.68, 0.68):
        canvas.panel("car", np.array([200, 30, 25]), (x + offset, 0.68, z), 0.17, 0.14)


def _person(canvas: _Canvas, rng: np.random.Generator, x: float, z: float) -> None:
    trousers = rng.uniform(20, 80) + np.array([0, 5, 20])
    shirt = rng.uniform(30, 200, 3)
    skin = rng.uniform(0.5, 1) * np.array([225, 175, 145])
    for side in (-1, 1):
        canvas.panel("pedestrian", trousers, (x + side * 0.12, 0, z), 0.06, 0.9, taper=-0.04)
        canvas.panel("pedestrian", shirt * 0.85, (x + side * 0.27, 0.85, z), 0.04, 0.6, taper=-0.02)
    canvas.panel("pedestrian", shirt, (x, 0.85, z), 0.19, 0.63, taper=-0.04)
    for colour, height, radius in ((trousers * 0.7, 1.66, 0.11), (skin, 1.6, 0.095)):
        turns = np.linspace(0, 2 * np.pi, 12)
        canvas.polygon(
            "pedestrian", colour, [(x + radius * np.cos(a), height + 1.2 * radius * np.sin(a), z) for a in turns]
        )


def _small_objects(canvas: _Canvas, rng: np.random.Generator) -> None:
    """A fence, a sign on its pole and two people, near the camera."""
    side = rng.choice((-1, 1))
    for post in np.arange(3.4, 5.2, 0.16):
        canvas.panel("fence", np.array([60, 60, 65]), (-side * post, 0, 7.8), 0.04, 1.1)
    canvas.panel("fence", np.array([60, 60, 65]), (-side * 4.3, 1.0, 7.8), 0.95, 0.08)
    x = side * rng.uniform(2.8, 3.6)
    canvas.panel("pole", np.full(3, rng.uniform(90, 150)), (x, 0, 7.5), 0.07, 3.2)
    canvas.panel("sign", np.array([200, 30, 30]), (x, 2.4, 7.5), 0.45, 0.8, taper=0.44)
    canvas.panel("sign", np.array([235, 235, 230]), (x, 2.5, 7.5), 0.28, 0.5, taper=0.27)
    for x, z in ((-side * rng.uniform(1.2, 2.6), 7), (side * rng.uniform(1.2, 2), rng.uniform(5, 7))):
        _person(canvas, rng, x, z)


def draw_street(size: Size, seconds: float = 0.0, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The RGB view and its CamVid class ids, `seconds` into a drive down street number `seed`.

    Streets of odd numbers also have people, a fence and a sign.
    """
    rng = np.random.default_rng(seed)
    canvas = _Canvas(size, horizon=rng.uniform(0.46, 0.56))
    haze = np.linspace(0, 2, size.height)[:, None, None]
    canvas.image[:] = np.clip(rng.uniform(0.9, 1.1) * np.array([120, 165, 225]) + haze * [90, 60, 15], 0, 255)
    canvas.strip("sidewalk", rng.uniform(140, 175) + np.array([6, 0, -8]), 0, 900)
    canvas.strip("road", np.full(3, rng.uniform(65, 105)), 0, 5.5)

    def ahead(start: float) -> float:
        return (start - 8 * seconds) % STREET_LENGTH - 10

    for start in np.arange(0, STREET_LENGTH, 6):
        for x in (-1.8, 1.8):
            canvas.strip("road", np.full(3, 225), x, 0.07, ahead(start), ahead(start) + 2.5)
    roadside = sorted(((ahead(12 * lot), side, lot) for lot in range(10) for side in (-1, 1)), reverse=True)
    for paint, offset in ((_building, 0), (_tree, 6)):
        for z, side, lot in roadside:
            if paint is _building or (lot % 2 and z + offset > NEAREST):
                paint(canvas, np.random.default_rng([seed, lot, side + 1]), side, z + offset)
    gaps = rng.uniform(8, 16, 3) + 2.5 * np.sin(seconds + np.arange(3) * 2)
    for z, x in sorted(zip(gaps, (-3.6, 0.0, 3.6), strict=True), reverse=True):
        _car(canvas, np.random.default_rng([seed, round(x) + 9]), x, z)
    if seed % 2:
        _small_objects(canvas, rng)
    return canvas.image, canvas.labels
