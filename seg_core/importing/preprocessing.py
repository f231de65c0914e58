"""Normalisations as users and files state them."""

from __future__ import annotations

from typing import Any

import numpy as np

from seg_core.model.normalisation import IMAGENET_MEAN, Normalisation
from seg_core.support.errors import SegError

NAMED_NORMALISATIONS = {
    "imagenet": Normalisation(),
    "unit": Normalisation((0, 0, 0), (1, 1, 1)),
    "none": Normalisation((0, 0, 0), (1 / 255, 1 / 255, 1 / 255)),
}
# A standard deviation this large makes no sense for pixels in 0..1.
MIN_STD_OF_BYTES = 10


def scaled_normalisation(mean: Any, std: Any, white: float) -> Normalisation:
    """From a mean and deviation, each one number or three, of pixels that run from 0 to `white`."""
    means, deviations = (np.broadcast_to(np.asarray(values, float), 3) / white for values in (mean, std))
    return Normalisation(tuple(means.tolist()), tuple(deviations.tolist()))


def stated_normalisation(mean: Any, std: Any) -> Normalisation:
    """Tells from their magnitude whether the numbers are for pixels in 0..1 or in 0..255; in doubt, 0..1."""
    mean_in_bytes = np.max(mean) > 1
    std_in_bytes = np.min(std) >= MIN_STD_OF_BYTES
    if np.min(std) <= 0:
        raise SegError(f"the deviation {std} must be above 0")
    if (mean_in_bytes and np.min(std) < 1) or (std_in_bytes and np.any(mean) and not mean_in_bytes):
        raise SegError(f"of the mean {mean} and deviation {std}, one is for 0..255 and one for 0..1; use one scale")
    return scaled_normalisation(mean, std, 255 if mean_in_bytes or std_in_bytes else 1)


def scale_is_unknown(mean: Any, std: Any) -> bool:
    """A mean of 0 and a std of 1 say that the pixels are left as they are, but not what their range is."""
    return not np.any(mean) and bool(np.all(np.equal(std, 1)))


def has_reversed_imagenet_mean(normalisation: Normalisation) -> bool:
    """As in Caffe's and Detectron's models, which take BGR."""
    return np.allclose(normalisation.mean, IMAGENET_MEAN[::-1], atol=0.01)
