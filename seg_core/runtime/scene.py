"""Whether a scene is like those that the model was trained on, by where in the frame it finds which classes."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seg_core.model.folder import SCENE_FILE, Model
from seg_core.support.atomic import atomic_path
from seg_core.support.errors import SegError, first_line

BANDS = 4
SAMPLED_ROWS = 24
SAMPLED_COLUMNS = 32
# With fewer, frames that it was not fitted to would look far stranger than those that it was.
FRAMES_FOR_EACH_FIGURE = 12
SHRINKAGE = 0.1
FAMILIAR_PERCENT = 99


def layout_of(logits: np.ndarray) -> np.ndarray:
    """The root of each class's share of each horizontal band, from upright (rows, columns, classes)."""
    rows = np.arange(SAMPLED_ROWS) * logits.shape[0] // SAMPLED_ROWS
    columns = np.arange(SAMPLED_COLUMNS) * logits.shape[1] // SAMPLED_COLUMNS
    scores = logits[rows[:, None], columns]
    weights = np.exp(scores - scores.max(2, keepdims=True))
    probabilities = weights / weights.sum(2, keepdims=True)
    return np.sqrt(probabilities.reshape(BANDS, -1, logits.shape[2]).mean(1)).ravel()


def frames_needed(model: Model) -> int:
    return FRAMES_FOR_EACH_FIGURE * BANDS * len(model.score_names)


class FamiliarScenes(NamedTuple):
    """A Gaussian over layouts. `whitening` is scaled so that a familiar layout lands within 1 of the mean."""

    mean: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, layouts: Sequence[np.ndarray]) -> FamiliarScenes:
        samples = np.array(layouts, np.float64)
        mean = samples.mean(0)
        variances, axes = np.linalg.eigh(np.cov(samples.T))
        whitening = axes / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-9)
        limit = np.percentile(np.linalg.norm((samples - mean) @ whitening, axis=1), FAMILIAR_PERCENT)
        return cls(mean, whitening / max(float(limit), 1e-6))

    @classmethod
    def of(cls, model: Model) -> FamiliarScenes | None:
        path = model.folder / SCENE_FILE
        if not path.exists():
            return None
        try:
            with np.load(path) as stored:
                scenes = cls(stored["mean"], stored["whitening"])
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise SegError(f"{path} is corrupt ({first_line(error)}); remove it to do without") from None
        if scenes.mean.shape != (BANDS * len(model.score_names),):
            raise SegError(f"{path} does not fit the model's classes; remove it to do without")
        return scenes

    def save(self, model: Model) -> None:
        with atomic_path(model.folder / SCENE_FILE) as draft:
            np.savez(draft, mean=self.mean, whitening=self.whitening)

    def is_unfamiliar(self, logits: np.ndarray) -> bool:
        return bool(np.linalg.norm((layout_of(logits) - self.mean) @ self.whitening) > 1)
