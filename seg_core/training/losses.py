"""The losses. Every term is finite when no pixel qualifies."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from seg_core.model.label_sets import UNLABELLED
from seg_core.networks.blocks import Outputs, resize_like
from seg_core.training.recipe import Loss

BOUNDARY_CONFIDENCE = 0.8
NEIGHBOURHOOD_CELL_PIXELS = 16
LEAST_LOCAL_SHARE = 1 / 64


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


def pixel_weights(labels: Tensor, classes: int, settings: Loss) -> Tensor:
    """0 where unlabelled. Else 1, or with `small_objects` more where few of the neighbours are of the same class."""
    weights = (labels != UNLABELLED).float()
    if settings.small_objects:
        shares = local_shares(labels, classes, max(NEIGHBOURHOOD_CELL_PIXELS // settings.stride, 1))
        weights *= shares.clamp(min=LEAST_LOCAL_SHARE) ** -settings.small_objects
    return weights


def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor, hardest: tuple[float, int] | None = None) -> Tensor:
    """`weights` are each pixel's.

    With `hardest`, OHEM: only pixels whose true class is under that probability, and at least that many.
    """
    losses = functional.cross_entropy(logits, labels, ignore_index=UNLABELLED, reduction="none")
    kept = labels != UNLABELLED
    if hardest is not None:
        probability, minimum = hardest
        easiest_kept = losses.detach().flatten().topk(min(minimum, losses.numel()), sorted=False).values.min()
        kept = kept & (losses >= easiest_kept.clamp(max=-math.log(max(probability, 1e-9))))
    weights = weights * kept
    return (losses * weights).sum() / weights.sum().clamp(min=1e-6)


def missed_overlap(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """One minus the soft IoU of the classes that are present, each of which counts the same, as in mIoU."""
    ids = labels * (labels != UNLABELLED)
    probabilities = logits.softmax(1) * weights[:, None]
    zeros = logits.new_zeros(logits.shape[1])
    shared = zeros.index_add(0, ids.flatten(), probabilities.gather(1, ids[:, None]).flatten())
    true = zeros.index_add(0, ids.flatten(), weights.flatten())
    missed = 1 - shared / (probabilities.sum((0, 2, 3)) + true - shared).clamp(min=1)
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


def loss_terms(outputs: Outputs, labels: Tensor, settings: Loss, class_weights: Tensor) -> dict[str, Tensor]:
    """The weighted terms that are switched on, by name."""
    sampled = (slice(None), *[slice(settings.stride // 2, None, settings.stride)] * 2)
    targets = labels[sampled].long()
    hardest = (
        (settings.ohem_threshold, max(settings.ohem_min_pixels // settings.stride**2, 1)) if settings.ohem else None
    )

    def enlarged(logits: Tensor) -> Tensor:
        return resize_like(logits.float().contiguous(), targets[:, None])

    logits = enlarged(outputs.logits)
    by_size = pixel_weights(targets, len(class_weights), settings)
    weights = by_size * class_weights[targets.clamp(max=len(class_weights) - 1)]
    terms = {"main": cross_entropy(logits, targets, weights, hardest)}
    if settings.overlap:
        terms["overlap"] = settings.overlap * missed_overlap(logits, targets, by_size)
    if settings.auxiliary:
        terms["auxiliary"] = settings.auxiliary * cross_entropy(enlarged(outputs.auxiliary), targets, weights)
    if settings.boundary and outputs.boundary is not None:
        boundary = enlarged(outputs.boundary)[:, 0]
        edges = label_edges(labels)[sampled]
        terms["boundary"] = settings.boundary * balanced_binary_cross_entropy(boundary, edges, targets != UNLABELLED)
        if settings.boundary_pixels:
            on_boundary = targets.masked_fill(boundary.sigmoid() <= BOUNDARY_CONFIDENCE, UNLABELLED)
            terms["boundary_pixels"] = settings.boundary_pixels * cross_entropy(logits, on_boundary, weights, hardest)
    return terms
