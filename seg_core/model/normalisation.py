"""Input normalisation, as a gain and an offset that every backend applies."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Normalisation(NamedTuple):
    """Mean and standard deviation of RGB in 0..1."""

    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD

    @property
    def gain(self) -> np.ndarray:
        """Shaped for NCHW, like `offset`: the network takes bytes * gain + offset."""
        return (1 / (255 * np.array(self.std))).astype(np.float32).reshape(1, 3, 1, 1)

    @property
    def offset(self) -> np.ndarray:
        return (-np.array(self.mean) / self.std).astype(np.float32).reshape(1, 3, 1, 1)

    def batch(self, rgb: np.ndarray) -> np.ndarray:
        """One uint8 frame as a float NCHW batch."""
        return np.ascontiguousarray(rgb.transpose(2, 0, 1)[None]) * self.gain + self.offset
