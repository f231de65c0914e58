"""Model inversion: images that a network takes for its training data, made from its weights alone.

Noise is optimised until its features have the statistics that the network's batch norm layers recorded, and the network
finds given classes in given places.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seg_core.media.sizes import Size
from seg_core.model.class_mapping import equivalent_class
from seg_core.model.class_tree import ClassTree
from seg_core.model.label_sets import UNLABELLED
from seg_core.support.progress import progress
from seg_core.training.frozen_model import FrozenModel

SIZE = Size(224, 160)
# The network sees the image shifted within this margin, so that it cannot be fooled by single pixels.
MARGIN = 16
BATCH_SIZE = 8
STEPS = 50
LEARNING_RATE = 0.06
STATISTICS_WEIGHT = 10
SMOOTHNESS_WEIGHT = 4
# An image is the sum of levels at these strides. Coarse levels make large shapes in few steps.
PYRAMID_STRIDES = (16, 8, 4, 2, 1)
# From brightness and two weaker channels of colour.
TO_RGB = ((1, 0.25, 0.07), (1, 0, -0.1), (1, -0.25, 0.07))
# Before the sigmoid: from night to day.
BRIGHTNESS = (-1.8, 0.3)
OBJECTS_PER_IMAGE = 5
OBJECT_HEIGHTS = (25, 110)
PEOPLE = ("pedestrian", "bicyclist")
PEOPLE_SHARE = 0.3
PERSON_ASPECT = 0.35
VARIANCE_FLOOR = 1e-3


def _random_labels(classes: ClassTree, rng: np.random.Generator) -> np.ndarray:
    """A few ellipses of any class, with people more often than the others. The rest is left to the statistics."""
    people = [classes.names.index(twin) for name in PEOPLE if (twin := equivalent_class(name, classes))]
    labels = np.full((SIZE.height, SIZE.width), UNLABELLED, np.uint8)
    for _ in range(OBJECTS_PER_IMAGE):
        class_id = int(rng.choice(people if people and rng.random() < PEOPLE_SHARE else len(classes.names)))
        height = math.exp(rng.uniform(*np.log(OBJECT_HEIGHTS)))
        aspect = PERSON_ASPECT if class_id in people else math.exp(rng.uniform(-1, 0.6))
        centre = (rng.uniform(0, SIZE.width), rng.uniform(0.15, 0.85) * SIZE.height)
        cv2.ellipse(labels, (centre, (aspect * height, height), 0), [class_id], cv2.FILLED)
    return labels


@contextmanager
def _recording_mismatches(network: nn.Module) -> Iterator[list[Tensor]]:
    """In each forward pass, every batch norm layer appends how far its input is from its stored statistics."""
    mismatches: list[Tensor] = []

    def record(layer: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        assert layer.running_mean is not None and layer.running_var is not None
        mean = inputs[0].mean((0, 2, 3))
        variance = (inputs[0].square().mean((0, 2, 3)) - mean.square()).clamp(min=0) + VARIANCE_FLOOR
        stored_variance = layer.running_var + VARIANCE_FLOOR
        of_means = (mean - layer.running_mean).square() / stored_variance
        of_deviations = ((variance / stored_variance).log() / 2).square()
        mismatches.append((of_means + of_deviations).mean())

    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                hooks.enter_context(layer.register_forward_pre_hook(record))
        yield mismatches


def _random_pyramid(count: int, rng: np.random.Generator, device: torch.device) -> list[Tensor]:
    height, width = SIZE.height + MARGIN, SIZE.width + MARGIN
    levels = [rng.normal(0, 0.1, (count, 3, height // stride, width // stride)) for stride in PYRAMID_STRIDES]
    levels[0] += rng.uniform(*BRIGHTNESS, (count, 1, 1, 1))
    return [torch.tensor(level, dtype=torch.float32, device=device, requires_grad=True) for level in levels]


def _render(pyramid: list[Tensor]) -> Tensor:
    """RGB in 0..255, with the channels last."""
    total = pyramid[0]
    for level in pyramid[1:]:
        total = level + functional.interpolate(total, level.shape[2:], mode="bilinear")
    return 255 * (total.permute(0, 2, 3, 1) @ total.new_tensor(TO_RGB).T).sigmoid()


def _roughness(images: Tensor) -> Tensor:
    """Total variation, and saturation."""
    saturation = (images - images.mean(3, keepdim=True)).abs().mean()
    return (images.diff(dim=1).abs().mean() + images.diff(dim=2).abs().mean() + saturation / 2) / 255


def _class_loss(logits: Tensor, labels: Tensor) -> Tensor:
    labels = functional.interpolate(labels[:, None], logits.shape[2:], mode="nearest-exact")[:, 0].long()
    # Small ellipses count for more than their pixels.
    weights = torch.bincount(labels.flatten(), minlength=256)[: logits.shape[1]].clamp(min=20) ** -0.5
    return functional.cross_entropy(logits, labels, weights, ignore_index=UNLABELLED)


def _invert_batch(frozen: FrozenModel, count: int, rng: np.random.Generator, device: torch.device) -> np.ndarray:
    labels = torch.from_numpy(np.stack([_random_labels(frozen.model.class_tree, rng) for _ in range(count)])).to(device)
    pyramid = _random_pyramid(count, rng, device)
    optimiser = torch.optim.Adam(pyramid, LEARNING_RATE, betas=(0.6, 0.9))
    with _recording_mismatches(frozen.network) as mismatches:
        for step in range(STEPS):
            top, left = rng.integers(MARGIN // 4, MARGIN * 3 // 4 + 1, 2)
            images = _render(pyramid)[:, top : top + SIZE.height, left : left + SIZE.width]
            mismatches.clear()
            logits = frozen.logits(images.flip(2)).flip(3) if step % 2 else frozen.logits(images)
            loss = _class_loss(logits, labels) + SMOOTHNESS_WEIGHT * _roughness(images)
            loss += STATISTICS_WEIGHT * torch.stack(mismatches).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return _render(pyramid).detach().byte().cpu().numpy()


def invert(frozen: FrozenModel, count: int, seed: int, device: torch.device) -> np.ndarray:
    """`count` uint8 RGB images, a margin larger than SIZE."""
    rng = np.random.default_rng(seed)
    batches = [min(BATCH_SIZE, count - first) for first in range(0, count, BATCH_SIZE)]
    batches_shown = progress(batches, "Making images to rehearse", unit="batch")
    return np.concatenate([_invert_batch(frozen, size, rng, device) for size in batches_shown])
