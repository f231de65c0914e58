"""The losses. Every term is finite when no pixel qualifies."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seg_core.model.label_sets import UNLABELLED
from seg_core.networks.blocks import TrainingOutputs, resize_like
from seg_core.training.recipe import Loss
from seg_core.training.targets import CODE, SECOND_CLASS, SECOND_WEIGHT, Codes

BOUNDARY_CONFIDENCE = 0.8
NEIGHBOURHOOD_CELL_PIXELS = 16
LEAST_LOCAL_SHARE = 1 / 64
TINY = 1e-30


def local_shares(labels: Tensor, classes: int, cell: int) -> Tensor:
    """For each pixel, its own class's share of the labelled ones in the 3x3 cells around it."""
    images, height, width = labels.shape
    rows = torch.arange(height, device=labels.device) // cell
    columns = torch.arange(width, device=labels.device) // cell
    # Unlabelled pixels are counted in a channel of their own, after the classes.
    shape = (images, classes + 1, math.ceil(height / cell), math.ceil(width / cell))
    planes = torch.arange(images, device=labels.device)[:, None, None] * shape[1] + labels.clamp(max=classes)
    places = (planes * shape[2] + rows[:, None]) * shape[3] + columns
    counts = torch.bincount(places.flatten(), minlength=math.prod(shape)).view(shape).float()
    around = functional.avg_pool2d(counts, 3, 1, 1, divisor_override=1)
    return (around / around[:, :classes].sum(1, keepdim=True).clamp(min=1)).take(places)


class DecodedTargets(NamedTuple):
    """For each pixel of a batch, (images, height, width).

    `allowed` has one more axis, and is 1 for the classes that the pixel may be. `classes` is the one that it counts as,
    or 255. With `second_weight`, the pixel is the class `second` instead.
    """

    allowed: Tensor
    classes: Tensor
    labelled: Tensor
    second: Tensor
    second_weight: Tensor

    @classmethod
    def decode(cls, targets: Tensor, members: Tensor, counted_as: Tensor) -> DecodedTargets:
        """From uint8 targets, with the tables of their `Codes`."""
        codes = targets[..., CODE].long()
        allowed = functional.embedding(codes, members)
        second = targets[..., SECOND_CLASS].long()
        return cls(allowed, counted_as[codes], codes != UNLABELLED, second, targets[..., SECOND_WEIGHT] / 255)


def pixel_weights(targets: DecodedTargets, settings: Loss) -> Tensor:
    """0 where unlabelled. Else 1, or with `small_objects` more where few of the neighbours are of the same class."""
    weights = targets.labelled.float()
    if not settings.small_objects:
        return weights
    cell = max(NEIGHBOURHOOD_CELL_PIXELS // settings.stride, 1)
    shares = local_shares(targets.classes, targets.allowed.shape[-1], cell)
    boosts = shares.clamp(min=LEAST_LOCAL_SHARE) ** -settings.small_objects
    return torch.where(targets.classes == UNLABELLED, weights, boosts)


def pixel_losses(probabilities: Tensor, targets: DecodedTargets) -> Tensor:
    """Minus the log of the allowed classes' summed probability: for one class, the cross-entropy. Classes come last."""
    first = (probabilities * targets.allowed).sum(-1)
    second = probabilities.gather(-1, targets.second[..., None])[..., 0]
    return -torch.lerp((first + TINY).log(), (second + TINY).log(), targets.second_weight)


def weighted_mean(losses: Tensor, weights: Tensor, hardest: tuple[float, int] | None = None) -> Tensor:
    """With `hardest`, OHEM: only pixels whose true class is under that probability, and at least that many."""
    if hardest is not None:
        probability, minimum = hardest
        counted = losses.detach() * (weights > 0)
        easiest_kept = counted.flatten().topk(min(minimum, losses.numel()), sorted=False).values.min()
        weights = weights * (counted >= easiest_kept.clamp(max=-math.log(max(probability, 1e-9))))
    return (losses * weights).sum() / weights.sum().clamp(min=1e-6)


def soft_iou_loss(probabilities: Tensor, targets: DecodedTargets, weights: Tensor) -> Tensor:
    """One minus the soft IoU of the classes that are present, each of which counts the same, as in mIoU."""
    classes = probabilities.shape[-1]
    weights = weights * (1 - 2 * targets.second_weight).clamp(min=0)
    right = probabilities * targets.allowed
    false = ((probabilities - right) * weights[..., None]).sum((0, 1, 2))
    # A pixel counts as the likeliest class of its set. Else another member could earn a class's overlap,
    # and never pay for its own false pixels.
    likeliest = right.detach().max(-1).indices
    # Pixels that count as no class are summed in a place of their own, after the classes.
    ids = torch.where(targets.classes == UNLABELLED, classes, likeliest).flatten()
    zeros = probabilities.new_zeros(classes + 1)
    shared = zeros.index_add(0, ids, (right.sum(-1) * weights).flatten())[:classes]
    true = zeros.index_add(0, ids, weights.flatten())[:classes]
    missed = 1 - shared / (true + false).clamp(min=1)
    return (missed * (true > 0)).sum() / (true > 0).sum().clamp(min=1)


def label_edges(labels: Tensor) -> Tensor:
    """A band four pixels wide wherever the class changes."""
    ids = labels[:, None].float()
    return (functional.max_pool2d(ids, 5, 1, 2) != -functional.max_pool2d(-ids, 5, 1, 2))[:, 0]


def balanced_binary_cross_entropy(logits: Tensor, edges: Tensor, labelled: Tensor) -> Tensor:
    count = labelled.sum().clamp(min=1)
    edge_share = (edges & labelled).sum() / count
    weights = torch.where(edges, 1 - edge_share, edge_share) * labelled
    return functional.binary_cross_entropy_with_logits(logits, edges.float(), weights, reduction="sum") / count


class Losses(nn.Module):
    def __init__(self, settings: Loss, codes: Codes, class_weights: np.ndarray) -> None:
        super().__init__()
        self.settings = settings
        weights = np.pad(class_weights, (0, 256 - len(class_weights)), constant_values=1)
        self.members = nn.Buffer(torch.tensor(codes.members, dtype=torch.float32), persistent=False)
        self.counted_as = nn.Buffer(torch.tensor(codes.counted_as, dtype=torch.long), persistent=False)
        self.class_weights = nn.Buffer(torch.tensor(weights, dtype=torch.float32), persistent=False)

    def forward(self, outputs: TrainingOutputs, coded: Tensor) -> dict[str, Tensor]:
        """The weighted terms that are switched on, by name. `coded` is a batch of uint8 targets."""
        settings = self.settings
        sampled = (slice(None), *[slice(settings.stride // 2, None, settings.stride)] * 2)
        targets = DecodedTargets.decode(coded[sampled], self.members, self.counted_as)
        fewest_hard = max(settings.ohem_min_pixels // settings.stride**2, 1)
        hardest = (settings.ohem_threshold, fewest_hard) if settings.ohem else None

        def upsampled(logits: Tensor) -> Tensor:
            return resize_like(logits.float(), targets.classes[:, None]).permute(0, 2, 3, 1)

        probabilities = upsampled(outputs.logits).softmax(-1)
        by_size = pixel_weights(targets, settings)
        weights = by_size * self.class_weights[targets.classes]
        losses = pixel_losses(probabilities, targets)
        terms = {"main": weighted_mean(losses, weights, hardest)}
        if settings.overlap:
            terms["overlap"] = settings.overlap * soft_iou_loss(probabilities, targets, by_size)
        if settings.auxiliary:
            auxiliary = pixel_losses(upsampled(outputs.auxiliary).softmax(-1), targets)
            terms["auxiliary"] = settings.auxiliary * weighted_mean(auxiliary, weights)
        if settings.boundary and outputs.boundary is not None:
            boundary = upsampled(outputs.boundary)[..., 0]
            edges = label_edges(self.counted_as[coded[..., CODE].long()])[sampled]
            terms["boundary"] = settings.boundary * balanced_binary_cross_entropy(boundary, edges, targets.labelled)
            if settings.boundary_pixels:
                on_boundary = weights * (boundary.sigmoid() > BOUNDARY_CONFIDENCE)
                terms["boundary_pixels"] = settings.boundary_pixels * weighted_mean(losses, on_boundary, hardest)
        return terms
