"""Keeping what the starting model knows and the new frames lack, such as people on an empty motorway.

The starting model's data is not at hand, so images are made by inverting the model. At each step the network is held to
the starting model's logits on a few of them, and for the lacking classes also on the training crops.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seg_core.model.folder import Model
from seg_core.training import inversion
from seg_core.training.augmenting.transforms import Augmentation, random_camera, random_crop
from seg_core.training.crops import Crops
from seg_core.training.frozen_model import FrozenModel
from seg_core.training.hardware import inference_device
from seg_core.training.losses import TINY
from seg_core.training.recipe import Recipe, RehearsalSettings
from seg_core.training.teacher.teacher import merging_matrix

AUGMENTATION = Augmentation(crop=inversion.SIZE, scale=(0.95, 1.4), color=0.3, rotation=5)
CROPS_PER_STEP = 4
HELD_TRAINING_CROPS = 2
# Of the training frames' labelled pixels.
LACKING_UNDER_SHARE = 3e-4
LACKING_CLASSES_WEIGHT = 0.4


class Rehearsal:
    def __init__(self, settings: RehearsalSettings, recipe: Recipe, start: Model, crops: Crops) -> None:
        self._weight = settings.weight
        self._seed = recipe.seed
        self._start = FrozenModel(start)
        merging = merging_matrix(start.class_tree, crops.classes)
        self._shared_classes = merging.any(0)
        self._merging = merging[:, self._shared_classes]
        self._lacking_classes = torch.from_numpy(crops.frequencies < LACKING_UNDER_SHARE)
        self._images = inversion.invert(self._start, settings.images, recipe.seed, inference_device(recipe.machine)[0])

    @classmethod
    def of(cls, recipe: Recipe, crops: Crops) -> Rehearsal | None:
        """None also where fewer than two classes are the starting model's, which leaves nothing to hold."""
        start = recipe.starting_model()
        if recipe.rehearsal and start and merging_matrix(start.class_tree, crops.classes).any(0).sum() > 1:
            return cls(recipe.rehearsal, recipe, start, crops)
        return None

    def crops(self, step: int, process: int) -> Tensor:
        """A uint8 batch. It depends only on the arguments and the seed, so a resumed run sees the same."""
        rng = np.random.default_rng([self._seed, step, process])
        images = self._images[rng.integers(len(self._images), size=CROPS_PER_STEP)]
        # There are no targets to crop with them.
        crops = [random_crop(image, image, AUGMENTATION, 1, rng)[0] for image in images]
        return torch.from_numpy(np.stack([random_camera(crop, AUGMENTATION, rng) for crop in crops]))

    def _drift(self, crops: Tensor, logits: Tensor) -> Tensor:
        """How much each shared class's log probability differs from the starting model's. Classes come last."""
        earlier = self._start.logits(crops).permute(0, 2, 3, 1).softmax(-1)
        with torch.autocast(crops.device.type, enabled=False):
            wanted = (earlier @ self._merging.to(crops.device) + TINY).log()
        return logits.float().permute(0, 2, 3, 1).log_softmax(-1)[..., self._shared_classes] - wanted

    def loss(self, crops: Tensor, logits: Tensor) -> Tensor:
        """On rehearsed crops: the logits' squared difference. Unlike a cross-entropy, it holds losing classes too."""
        drift = self._drift(crops, logits)
        # Adding one number to all of a pixel's logits changes nothing.
        return self._weight * (drift - drift.mean(-1, keepdim=True)).square().mean()

    def lacking_classes_loss(self, crops: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        """On training crops, which would else teach that real photographs never show a class that they lack."""
        crops, logits, labels = (batch[:HELD_TRAINING_CROPS] for batch in (crops, logits, labels))
        lacking = self._lacking_classes.to(crops.device)
        labels = functional.interpolate(labels[:, None].byte(), logits.shape[2:], mode="nearest-exact")[:, 0]
        # The few pixels that do show such a class may teach it.
        is_held = ~torch.isin(labels.long(), lacking.nonzero())[..., None] & lacking[self._shared_classes]
        return self._weight * LACKING_CLASSES_WEIGHT * (self._drift(crops, logits) * is_held).square().mean()
