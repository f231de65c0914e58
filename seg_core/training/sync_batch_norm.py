"""Batch norm over all processes. torch's own runs only on GPUs, and drops the activation in timm's norm layers."""

from __future__ import annotations

from types import MethodType
from typing import Any

import torch
from lightning.pytorch.plugins import LayerSync
from torch import Tensor, nn


class _MeanOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total)
        return total / torch.distributed.get_world_size()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _MeanOverProcesses.forward(context, gradients[0])


def _normalise_over_processes(layer: nn.BatchNorm2d, x: Tensor) -> Tensor:
    if not layer.training:
        return type(layer).forward(layer, x)
    assert layer.running_mean is not None and layer.running_var is not None and layer.momentum is not None
    processes, values = torch.distributed.get_world_size(), x.float()
    mean = _MeanOverProcesses.apply(values.mean((0, 2, 3)))
    centred = values - mean[:, None, None]
    variance = _MeanOverProcesses.apply(centred.square().mean((0, 2, 3)))
    count = processes * x.numel() // x.shape[1]
    with torch.no_grad():
        layer.running_mean.lerp_(mean, layer.momentum)
        layer.running_var.lerp_(variance * count / (count - 1), layer.momentum)
    scale = layer.weight * (variance + layer.eps).rsqrt()
    normalised = (centred * scale[:, None, None] + layer.bias[:, None, None]).to(x.dtype)
    # timm keeps the activation inside its norm layers.
    return layer.act(normalised) if isinstance(getattr(layer, "act", None), nn.Module) else normalised  # type: ignore[operator]


class SyncBatchNorm(LayerSync):
    def apply(self, model: nn.Module) -> nn.Module:
        for layer in model.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.forward = MethodType(_normalise_over_processes, layer)  # type: ignore[method-assign]
        return model

    def revert(self, model: nn.Module) -> nn.Module:
        for layer in model.modules():
            if isinstance(layer, nn.BatchNorm2d):
                vars(layer).pop("forward", None)
        return model
