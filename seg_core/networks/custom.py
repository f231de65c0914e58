"""A user's own torch module, which a recipe names as module:factory. Nothing that opens a model folder comes here."""

from __future__ import annotations

import inspect
import pkgutil
import sys
from typing import Any

import torch
from torch import Tensor, nn

from seg_core.networks.blocks import Network, TrainingOutputs
from seg_core.support.errors import SegError, first_line

PROBE_SIDE = 64


def is_factory_name(name: str) -> bool:
    return ":" in name


class CustomNetwork(Network):
    # The usual encoders halve five times.
    size_multiple = 32

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, image: Tensor) -> Tensor:
        return self.module(image)

    def all_outputs(self, image: Tensor) -> TrainingOutputs:
        logits = self(image)
        return TrainingOutputs(logits, logits)

    def class_layers(self) -> list[str]:
        return []

    def encoder_parameters(self) -> list[nn.Parameter]:
        encoder = getattr(self.module, "encoder", None)
        return list(encoder.parameters()) if isinstance(encoder, nn.Module) else []


def custom_network(name: str, num_classes: int, options: dict[str, Any]) -> CustomNetwork:
    """The factory gets `options`, and `classes` if it has that argument, or else `num_classes`."""
    # Python searches the working directory only for a script that lies there.
    if "" not in sys.path:
        sys.path.append("")
    try:
        factory = pkgutil.resolve_name(name)
        key = "classes" if "classes" in inspect.signature(factory).parameters else "num_classes"
        network = CustomNetwork(factory(**options, **{key: num_classes}))
        with torch.no_grad():
            logits = network.eval()(torch.zeros(1, 3, PROBE_SIDE, PROBE_SIDE))
    except Exception as error:  # It is the user's code, which may raise anything.
        raise SegError(f"network.name: {name} failed with {type(error).__name__}: {first_line(error)}") from None
    if not isinstance(logits, Tensor) or logits.ndim != 4 or logits.shape[1] != num_classes:
        found = tuple(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        raise SegError(f"network.name: {name} must give logits of shape (N, {num_classes}, H, W), and gives {found}")
    return network.train()
