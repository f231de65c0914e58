"""Recording what the training frames look like to the finished network."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from seg_core.media.sizes import size_of
from seg_core.model.folder import Model
from seg_core.runtime.backends.registry import exact_scorer
from seg_core.runtime.scene import FamiliarScenes, frames_needed, layout_of
from seg_core.runtime.view import View
from seg_core.support.progress import progress
from seg_core.training.training_frames import TrainingFrames

USUAL_FRAMES = 1000


def counts_by_share(sizes: np.ndarray, shares: np.ndarray, wanted: int) -> np.ndarray:
    """How many frames to take of each set. What a small set cannot give, the others do."""
    counts = np.zeros_like(sizes)
    while (missing := min(wanted, sizes.sum()) - counts.sum()) > 0:
        open_shares = shares * (counts < sizes)
        counts = np.minimum(counts + np.ceil(missing * open_shares / open_shares.sum()).astype(int), sizes)
    return counts


def record_scenes(model: Model, sets: Sequence[TrainingFrames], shares: Sequence[float]) -> None:
    """Does nothing where the frames are too few to say what is usual."""
    sizes = np.array([len(frames) for frames in sets])
    if sizes.sum() < frames_needed(model):
        return
    counts = counts_by_share(sizes, np.array(shares), max(USUAL_FRAMES, frames_needed(model)))
    places = [
        (frames, int(index))
        for frames, count in zip(sets, counts, strict=True)
        for index in np.linspace(0, len(frames) - 1, count)
    ]
    scorer = exact_scorer(model, None)
    layouts = []
    for frames, index in progress(places, "Recording the scenes"):
        rgb = frames[index][0]
        layouts.append(layout_of(scorer.logits(View.of(model, size_of(rgb)).network_input(rgb))))
    FamiliarScenes.fit(layouts).save(model)
