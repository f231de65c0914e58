"""Starting classes of new names from the starting model's classes that their pixels overlap."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import torch

from seg_core.evaluation.metrics import confusion_matrix
from seg_core.model.class_mapping import nearest_equivalent
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import Model
from seg_core.networks.blocks import Network, resize_like
from seg_core.networks.weights import load_network

LEAST_SHARE = 0.15


def _overlaps(
    start: Model, network: Network, examples: Iterable[tuple[np.ndarray, np.ndarray]], count: int
) -> np.ndarray:
    """Pixels, by new class and by the starting model's."""
    side = max(count, len(start.class_names))
    total = np.zeros((side, side), np.int64)
    for rgb, labels in examples:
        image = torch.from_numpy(start.normalisation.batch(rgb))
        total += confusion_matrix(labels, resize_like(network(image), image)[0].argmax(0).numpy(), side)
    return total[:count, : len(start.class_names)]


@torch.no_grad()
def start_new_classes(
    network: Network, classes: ClassTree, start: Model, examples: Iterable[tuple[np.ndarray, np.ndarray]]
) -> list[str]:
    """`examples` are images with their class ids. Returns a line for each class that it started."""
    new = [index for index, name in enumerate(classes.names) if not nearest_equivalent(name, classes, start.class_tree)]
    if not new:
        return []
    earlier = load_network(start)
    overlaps = _overlaps(start, earlier, examples, len(classes.names))
    lines = []
    for index in new:
        pixels = overlaps[index]
        sources = np.flatnonzero((pixels >= min(LEAST_SHARE * pixels.sum(), pixels.max())) & (pixels > 0))
        if not len(sources):
            continue
        mixing = torch.tensor(pixels[sources] / pixels[sources].sum(), dtype=torch.float32)
        # An old class that several new ones share goes at first to the one that has most of it.
        log_shares = torch.tensor(np.log(pixels[sources] / overlaps.sum(0)[sources]), dtype=torch.float32)
        for layer in network.class_layers():
            own, old = (each.get_submodule(layer).state_dict() for each in (network, earlier))
            if own["weight"].shape[1:] == old["weight"].shape[1:]:
                own["weight"][index] = torch.tensordot(mixing, old["weight"][sources], 1)
                own["bias"][index] = mixing @ (old["bias"][sources] + log_shares)
        named = (f"{start.class_names[source]} ({pixels[source] / pixels.sum():.0%})" for source in sources)
        lines.append(f"{classes.names[index]} starts from {', '.join(named)}")
    return lines
