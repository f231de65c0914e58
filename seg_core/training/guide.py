"""A small model that fills in the pixels which the targets leave open, where it is sure.

Boxes say only what such a pixel is not. With nothing more, a long run drifts there: a dashcam's sky becomes building.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from seg_core.model.class_mapping import map_classes
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import load_model
from seg_core.model.label_sets import UNLABELLED
from seg_core.support.errors import SegError
from seg_core.training.frozen_model import FrozenModel
from seg_core.training.recipe import GuideChoice
from seg_core.training.targets import CODE, ClassSet, Codes


class Guide:
    def __init__(self, choice: GuideChoice, classes: ClassTree, codes: Codes) -> None:
        model = load_model(choice.model)
        try:
            trusted = model.class_tree.ids(choice.classes)
            others = {name: "ignore" for index, name in enumerate(model.class_names) if index not in trusted}
            members = map_classes(model.class_tree, classes, others).members
        except SegError as error:
            raise SegError(f"guide.classes: {error}") from None
        self._lookup = torch.from_numpy(codes.lookup([ClassSet.counted_as_first(ids) for ids in members]))
        self._counted_as = torch.from_numpy(codes.counted_as).long()
        self._members = torch.from_numpy(codes.members)
        self._model = FrozenModel(model)
        self._confidence = choice.confidence

    @torch.no_grad()
    def fill(self, crops: Tensor, targets: Tensor) -> None:
        """Changes a batch of uint8 targets in place."""
        tables = (self._lookup, self._counted_as, self._members)
        lookup, counted_as, members = (table.to(crops.device) for table in tables)
        for crop, codes in zip(crops, targets[..., CODE], strict=True):
            known = codes.long()
            is_open = (counted_as[known] == UNLABELLED) & (known != UNLABELLED)
            if not is_open.any():
                continue
            probability, guess = self._model.logits(crop[None]).softmax(1).max(1, keepdim=True)
            guessed = lookup[guess].masked_fill(probability < self._confidence, UNLABELLED)
            guessed = functional.interpolate(guessed, codes.shape, mode="nearest")[0, 0]
            leading = counted_as[guessed.long()]
            is_allowed = members[known, leading.clamp(max=members.shape[1] - 1)]
            codes.copy_(torch.where(is_open & (leading != UNLABELLED) & is_allowed, guessed, codes))
