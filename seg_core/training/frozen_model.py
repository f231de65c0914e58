"""A finished model that runs on the crops of another one's training."""

from __future__ import annotations

import torch
from torch import Tensor

from seg_core.model.folder import Model
from seg_core.model.normalisation import Normalisation
from seg_core.networks.weights import load_network
from seg_core.training.hardware import channels_last


def normalised(images: Tensor, normalisation: Normalisation) -> Tensor:
    """From a batch of RGB in 0..255 with the channels last, to a network's input."""
    gain = torch.from_numpy(normalisation.gain).to(images.device)
    offset = torch.from_numpy(normalisation.offset).to(images.device)
    return torch.addcmul(offset, images.permute(0, 3, 1, 2).float(), gain)


class FrozenModel:
    """It is no torch module, so that its weights stay out of the run's optimiser and checkpoint."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.network = channels_last(load_network(model)).requires_grad_(False)

    def logits(self, images: Tensor) -> Tensor:
        """`images` are as for `normalised`."""
        return self.network.to(images.device)(normalised(images, self.model.normalisation)).float()
