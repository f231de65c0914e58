"""The frozen transformer takes most of a step, so a crop that comes again does not pass through it again."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from seg_core.support.atomic import atomic_path

FEATURES_FOLDER = "features"
# More would only push each other out of a CPU's cache.
CROPS_AT_ONCE = 2


@torch.no_grad()
def cached_features(frozen: nn.Module, name: str, crops: Tensor, normalised: Tensor, folder: Path) -> Tensor:
    """`crops` are the uint8 images, which name the files together with the transformer's `name`."""
    digests = [hashlib.sha256(name.encode() + crop.tobytes()).hexdigest() for crop in crops.cpu().numpy()]
    paths = [folder / f"{digest[:32]}.npy" for digest in digests]
    missing = [index for index, path in enumerate(paths) if not path.exists()]
    for start in range(0, len(missing), CROPS_AT_ONCE):
        indices = missing[start : start + CROPS_AT_ONCE]
        computed = frozen(normalised[indices]).permute(0, 2, 3, 1).half().cpu().numpy()
        for index, features in zip(indices, computed, strict=True):
            with atomic_path(paths[index]) as draft:
                np.save(draft, features)
    stored = torch.from_numpy(np.stack([np.load(path, mmap_mode="r") for path in paths]))
    return stored.to(normalised.device).float().permute(0, 3, 1, 2)
