"""3x3 convolutions by Winograd's F(4x4, 3x3), which takes a quarter of the multiplications.

torch has it on GPUs, through cuDNN, and not for training on a CPU. Autograd derives the gradients.
"""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

TILE, WINDOW = 4, 6
# Past these, the transforms cost what the products save. A small map with a wide dilation leaves its tiles part empty.
FEWEST_CHANNELS, FEWEST_TILES, LEAST_FILL = 64, 32, 0.6


def _on_both_axes(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float64)
    return torch.kron(matrix, matrix).float()


# Lavin and Gray's matrices (arXiv 1509.09308).
INPUT_TRANSFORM = _on_both_axes(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
KERNEL_TRANSFORM = _on_both_axes(
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ]
)
OUTPUT_TRANSFORM = _on_both_axes([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])


def _window_positions(length: int, dilation: int) -> Tensor:
    """(WINDOW, tiles) along one axis. A dilated convolution is a plain one on each of its interleaved grids."""
    starts = [first for first in range(length) if first // dilation % TILE == 0]
    return torch.tensor(starts) + dilation * torch.arange(-1, WINDOW - 1)[:, None]


@lru_cache(maxsize=64)
def _tiling(images: int, height: int, width: int, dilation: int) -> tuple[Tensor, Tensor]:
    """Which pixel each place of each window reads, and which place of which tile each pixel is written from."""
    rows = _window_positions(height, dilation)[:, None, None, :, None]
    columns = _window_positions(width, dilation)[None, :, None, None, :]
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    pixels = (torch.arange(images)[:, None, None] * height + rows) * width + columns
    padding = images * height * width
    read = torch.where(inside, pixels, padding)
    written = read[1:-1, 1:-1].flatten().argsort()[:padding]
    return read.flatten(), written


class _Products(torch.autograd.Function):
    """`windows @ kernels.mT`. Autograd would give the kernels' gradient transposed, and then copy it slowly."""

    @staticmethod
    def forward(context: Any, windows: Tensor, kernels: Tensor) -> Tensor:
        context.save_for_backward(windows, kernels)
        return windows @ kernels.mT

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        windows, kernels = context.saved_tensors
        return gradient @ kernels, gradient.mT @ windows


def winograd_convolution(x: Tensor, weight: Tensor, dilation: int) -> Tensor:
    """Equals `conv2d` with a stride of 1 and zero padding that keeps the size."""
    images, inputs, height, width = x.shape
    outputs = len(weight)
    read, written = _tiling(images, height, width, dilation)
    pixels = functional.pad(x.permute(0, 2, 3, 1).reshape(-1, inputs), (0, 0, 0, 1))
    windows = INPUT_TRANSFORM @ pixels.index_select(0, read).view(WINDOW**2, -1)
    kernels = KERNEL_TRANSFORM @ weight.permute(2, 3, 0, 1).reshape(9, -1)
    products = _Products.apply(windows.view(WINDOW**2, -1, inputs), kernels.view(-1, outputs, inputs))
    tiles = OUTPUT_TRANSFORM @ products.flatten(1)
    result = tiles.view(-1, outputs).index_select(0, written)
    return result.view(images, height, width, outputs).permute(0, 3, 1, 2)


def _pays(x: Tensor, dilation: int) -> bool:
    read, written = _tiling(len(x), *x.shape[2:], dilation)
    tiles = len(read) // WINDOW**2
    return tiles >= FEWEST_TILES and len(written) >= LEAST_FILL * tiles * TILE**2


def _forward(layer: nn.Conv2d, x: Tensor) -> Tensor:
    # BF16 is faster already, and too coarse for the transforms.
    in_fp32_on_a_cpu = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not (layer.training and in_fp32_on_a_cpu and x.ndim == 4 and _pays(x, layer.dilation[0])):
        return nn.Conv2d.forward(layer, x)
    result = winograd_convolution(x, layer.weight, layer.dilation[0])
    return result if layer.bias is None else result + layer.bias[:, None, None]


def _suits(layer: nn.Conv2d) -> bool:
    plain = (layer.kernel_size, layer.stride, layer.groups, layer.padding_mode) == ((3, 3), (1, 1), 1, "zeros")
    keeps_size = layer.padding == layer.dilation == layer.dilation[::-1]
    return plain and keeps_size and min(layer.in_channels, layer.out_channels) >= FEWEST_CHANNELS


def train_with_winograd(network: nn.Module) -> None:
    for layer in network.modules():
        # A subclass may compute something else.
        if type(layer) is nn.Conv2d and _suits(layer):
            layer.forward = partial(_forward, layer)  # type: ignore[method-assign, assignment]
