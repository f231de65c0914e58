"""Where the pixels of a bilinear upsampling lie among the cells that it is made from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Sampling(NamedTuple):
    """Along one axis: of `pixels`, number p lies at p * scale + offset, counted in cells."""

    pixels: int
    scale: float
    offset: float

    @classmethod
    def between(cls, cells: int, pixels: int, align_corners: bool) -> Sampling:
        if align_corners:
            return cls(pixels, max((cells - 1) / max(pixels - 1, 1), 1e-9), 0.0)
        return cls(pixels, cells / pixels, 0.5 * cells / pixels - 0.5)

    def neighbours(self, cells: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pixel: the cell before it, the cell after it, and the latter's weight."""
        places = np.clip(np.arange(self.pixels) * self.scale + self.offset, 0, cells - 1)
        before = places.astype(np.intp)
        return before, np.minimum(before + 1, cells - 1), (places - before).astype(np.float32)
