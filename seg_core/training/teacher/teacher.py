"""A network that labels frames for another to learn from."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seg_core.media.images import resize
from seg_core.media.sizes import Size, fit_pixel_count, size_of
from seg_core.model.class_mapping import nearest_equivalent
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import Model, ModelInfo
from seg_core.model.label_sets import BACKGROUND, LabelSet, ids_in_order, is_background
from seg_core.model.normalisation import Normalisation
from seg_core.networks.blocks import Network
from seg_core.runtime.segmenter import Segmenter
from seg_core.runtime.view import View
from seg_core.support.errors import SegError
from seg_core.training.hardware import channels_last, inference_device
from seg_core.training.recipe import Machine


def taught_label_set(info: ModelInfo) -> LabelSet:
    """A model's classes. The pixels that none of them claims are taught as a last class, the background."""
    label_set = Model(Path(), info).label_set
    if not info.scores_unclaimed or any(map(is_background, label_set.names)):
        return label_set
    names = (*label_set.names, BACKGROUND)
    return LabelSet(names, (*label_set.colors, (0, 0, 0)), ids_in_order(len(names)), parents=label_set.parents)


def merging_matrix(source: ClassTree, target: ClassTree) -> Tensor:
    """Sums the probabilities of the source's classes into the target's, by name and parent."""
    twins = [nearest_equivalent(name, source, target) for name in source.names]
    return torch.tensor([[float(twin == name) for name in target.names] for twin in twins])


class Teacher(Protocol):
    classes: ClassTree

    def logits(self, rgb: np.ndarray) -> Tensor:
        """(1, classes, rows, columns), at any resolution."""


class NetworkTeacher:
    def __init__(self, network: Network, info: ModelInfo, machine: Machine, input_size: Size | None = None) -> None:
        """It looks at frames at the pixel count of `input_size`, by default the one that it was trained for."""
        self.classes = info.class_tree
        self._info = info
        self._input_size = input_size or info.input_size
        self._device, self._dtype = inference_device(machine)
        self._network = channels_last(network).eval().to(self._device, self._dtype)

    @torch.inference_mode()
    def logits(self, rgb: np.ndarray) -> Tensor:
        info = self._info
        resized = resize(rgb, fit_pixel_count(size_of(rgb), self._input_size, info.size_multiple))
        image = torch.from_numpy(Normalisation(info.mean, info.std).batch(resized))
        return self._network(image.to(self._device, self._dtype, memory_format=torch.channels_last))


class OnnxTeacher:
    """A model that has only its ONNX, through the engine that would run it on a vehicle."""

    def __init__(self, folder: Path) -> None:
        self._segmenter = Segmenter(folder)
        self.classes = taught_label_set(self._segmenter.model.info).tree

    def logits(self, rgb: np.ndarray) -> Tensor:
        view = View.of(self._segmenter.model, size_of(rgb))
        logits = torch.from_numpy(np.array(self._segmenter.logits(rgb, view.input_size))).permute(2, 0, 1)[None]
        on_canvas = functional.interpolate(logits, view.canvas[::-1], mode="bilinear", align_corners=view.align_corners)
        x, y, width, height = view.content
        return on_canvas[..., y : y + height, x : x + width]


class SoftLabeller:
    """Gives a teacher's opinion in a student's classes."""

    def __init__(self, teacher: Teacher, classes: ClassTree) -> None:
        self._teacher = teacher
        self._merging = merging_matrix(teacher.classes, classes)
        if not self._merging.any():
            raise SegError(f"the teacher has none of the model's classes; it has {', '.join(teacher.classes.names)}")

    @torch.inference_mode()
    def probabilities(self, rgb: np.ndarray) -> Tensor:
        """(height, width, classes). What the teacher gives to classes that the student lacks is missing from them."""
        logits = self._teacher.logits(rgb).float().contiguous(memory_format=torch.channels_last)
        upsampled = functional.interpolate(logits, rgb.shape[:2], mode="bilinear")[0].permute(1, 2, 0)
        # A model may have one more score, for pixels that no class claims.
        return (upsampled.softmax(-1)[..., : len(self._merging)] @ self._merging.to(logits.device)).cpu()
