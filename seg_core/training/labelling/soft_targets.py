"""A teacher's probabilities as targets, within what is known of a frame."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seg_core.model.label_sets import UNLABELLED
from seg_core.training.labelling.annotations import KnownPixels
from seg_core.training.targets import Codes, hard_targets

# A teacher that leaves less for the allowed classes contradicts the annotations.
LEAST_ALLOWED = 0.15


@torch.inference_mode()
def soft_targets(probabilities: Tensor, known: KnownPixels, codes: Codes, confidence: float) -> np.ndarray:
    """The two likeliest allowed classes, where they have `confidence` together. Elsewhere only what is known."""
    allowed = functional.embedding(torch.from_numpy(known.codes).long(), torch.from_numpy(codes.members).float())
    kept = probabilities * allowed
    mass = kept.sum(-1).numpy()
    first_share, first = kept.max(-1)
    second_share, second = kept.scatter_(-1, first[..., None], 0).max(-1)
    both = (first_share + second_share).numpy()
    weight = np.round(255 * second_share.numpy() / np.maximum(both, 1e-9))
    soft = np.dstack([first.numpy(), second.numpy() * (weight > 0), weight]).astype(np.uint8)

    contradicted = mass < LEAST_ALLOWED
    # Where nothing is ruled out, the missing mass is that of classes which only the teacher has.
    sure = both >= confidence * np.where(known.codes == UNLABELLED, 1, mass)
    fallback = hard_targets(np.where(contradicted & known.doubtful, UNLABELLED, known.codes))
    return np.where((sure & ~contradicted)[..., None], soft, fallback)
