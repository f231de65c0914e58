"""Layers that more than one network uses."""

from __future__ import annotations

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seg_core.model.normalisation import IMAGENET_MEAN, IMAGENET_STD

Pooling = Literal["adaptive", "average", "max"]


class TrainingOutputs(NamedTuple):
    """All that a network predicts in training, each at the network's own stride."""

    logits: Tensor
    auxiliary: Tensor
    boundary: Tensor | None = None


class Network(nn.Module):
    """Normalised NCHW of any size in, logits out."""

    mean = IMAGENET_MEAN
    std = IMAGENET_STD
    size_multiple = 8  # It runs at any size, and its levels line up at multiples of this.

    def forward(self, image: Tensor) -> Tensor:
        raise NotImplementedError

    def all_outputs(self, image: Tensor) -> TrainingOutputs:
        raise NotImplementedError

    def class_layers(self) -> list[str]:
        """The modules with one output per class, which fine-tuning replaces. The first gives the logits."""
        raise NotImplementedError

    def encoder_parameters(self) -> list[nn.Parameter]:
        """Those of a timm encoder, which a recipe may give a learning rate of their own."""
        return []


def resize_like(x: Tensor, grid: Tensor) -> Tensor:
    return functional.interpolate(x, size=grid.shape[2:], mode="bilinear", align_corners=False)


def conv(inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=bias)


def conv_bn(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, kernel, stride), nn.BatchNorm2d(outputs))


def conv_bn_relu(
    inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1, bias: bool = False
) -> nn.Sequential:
    return nn.Sequential(
        conv(inputs, outputs, kernel, stride, dilation, bias), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


def bn_relu_conv(inputs: int, outputs: int, kernel: int, bias: bool = False) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), conv(inputs, outputs, kernel, bias=bias))


class BinPool(nn.Module):
    """Pools a map of any size to bins x bins.

    Written as slices because ONNX has no adaptive pooling. "adaptive" has the windows of torch's AdaptiveAvgPool2d;
    "average" and "max" have evenly spaced windows of one size.
    """

    def __init__(self, bins: int, pooling: Pooling = "adaptive") -> None:
        super().__init__()
        self.bins, self.pooling = bins, pooling

    def forward(self, x: Tensor) -> Tensor:
        rows = torch.cat([self._reduce(x[:, :, start:end], 2) for start, end in self._windows(x.shape[2])], 2)
        return torch.cat([self._reduce(rows[..., start:end], 3) for start, end in self._windows(x.shape[3])], 3)

    def _reduce(self, window: Tensor, axis: int) -> Tensor:
        return window.amax(axis, keepdim=True) if self.pooling == "max" else window.mean(axis, keepdim=True)

    def _windows(self, length: int) -> list[tuple[int, int]]:
        bins = self.bins
        if self.pooling == "adaptive" or bins == 1:
            return [(i * length // bins, ((i + 1) * length + bins - 1) // bins) for i in range(bins)]
        window = (length + bins - 1) // bins
        starts = [i * (length - window) // (bins - 1) for i in range(bins)]
        return [(start, start + window) for start in starts]


class PyramidPooling(nn.Module):
    """PSPNet's pyramid: context at several bin counts, concatenated with the input and squeezed."""

    def __init__(self, inputs: int, outputs: int, bins: tuple[int, ...], pooling: Pooling, kernel: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(BinPool(count, pooling), conv_bn_relu(inputs, inputs // 4, 1)) for count in bins
        )
        self.squeeze = conv_bn_relu(inputs + len(bins) * (inputs // 4), outputs, kernel)

    def forward(self, x: Tensor) -> Tensor:
        return self.squeeze(torch.cat([x, *(resize_like(branch(x), x) for branch in self.branches)], 1))
