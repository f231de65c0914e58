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
from seg_core.training.sources import TrainingFrames

USUAL_FRAMES = 1000


def record_scenes(model: Model, sets: Sequence[TrainingFrames], shares: Sequence[float]) -> None:
    """Does nothing where the frames are too few to say what is usual."""
    needed = frames_needed(model)
    wanted = max(USUAL_FRAMES, needed)
    places = [
        (frames, int(index))
        for frames, share in zip(sets, shares, strict=True)
        for index in np.linspace(0, len(frames) - 1, min(round(wanted * share), len(frames)))
    ]
    if len(places) < needed:
        return
    scorer = exact_scorer(model, None)
    layouts = []
    for frames, index in progress(places, "Recording the scenes"):
        rgb = frames[index][0]
        layouts.append(layout_of(scorer.logits(View.of(model, size_of(rgb)).network_input(rgb))))
    FamiliarScenes.fit(layouts).save(model)
