"""SANet's context module, APPPM, and those that its paper compares it with."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

from seg_core.networks.blocks import BinPool, PyramidPooling, bn_relu_conv, conv, conv_bn_relu, resize_like

POOL_KERNELS_AND_STRIDES = ((5, 2), (9, 4), (17, 8))


class APPPM(nn.Module):
    """Asymmetric pooling pyramid pooling module."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.local = bn_relu_conv(inputs, outputs, 1)
        self.asymmetric = nn.ModuleList(
            nn.Sequential(
                nn.AvgPool2d((1, kernel), (1, stride), (0, kernel // 2)),
                bn_relu_conv(inputs, outputs, 3),
                nn.AvgPool2d((kernel, 1), (stride, 1), (kernel // 2, 0)),
                bn_relu_conv(outputs, outputs, 3),
            )
            for kernel, stride in POOL_KERNELS_AND_STRIDES
        )
        self.whole = bn_relu_conv(inputs, outputs, 1)
        self.fuse = bn_relu_conv(5 * outputs, outputs, 1)
        self.shortcut = bn_relu_conv(inputs, outputs, 1)
        self.gate = conv(outputs, 1, 1, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [*(branch(x) for branch in self.asymmetric), self.whole(x.mean((2, 3), keepdim=True))]
        fused = self.fuse(torch.cat([self.local(x), *(resize_like(level, x) for level in pooled)], 1))
        shortcut = self.shortcut(x)
        gate = self.gate((shortcut + fused).relu()).sigmoid()
        return shortcut * gate + fused * (1 - gate)


class DAPPM(nn.Module):
    """DDRNet's deep aggregation pyramid: each coarser level is added to the one before and refined."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        pools = [*(nn.AvgPool2d(k, stride, k // 2) for k, stride in POOL_KERNELS_AND_STRIDES), BinPool(1)]
        self.local = bn_relu_conv(inputs, outputs, 1)
        self.levels = nn.ModuleList(nn.Sequential(pool, bn_relu_conv(inputs, outputs, 1)) for pool in pools)
        self.refine = nn.ModuleList(bn_relu_conv(outputs, outputs, 3) for _ in pools)
        self.fuse = bn_relu_conv(5 * outputs, outputs, 1)
        self.shortcut = bn_relu_conv(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.local(x)]
        for level, refine in zip(self.levels, self.refine, strict=True):
            maps.append(refine(resize_like(level(x), x) + maps[-1]))
        return self.fuse(torch.cat(maps, 1)) + self.shortcut(x)


class SPPM(nn.Module):
    """PP-LiteSeg's simple pyramid: three levels, summed, with no shortcut."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            nn.Sequential(BinPool(bins), conv_bn_relu(inputs, outputs, 1)) for bins in (1, 2, 4)
        )
        self.fuse = conv_bn_relu(outputs, outputs, 3)

    def forward(self, x: Tensor) -> Tensor:
        coarse, middle, fine = (resize_like(level(x), x) for level in self.levels)
        return self.fuse(coarse + middle + fine)


CONTEXT_MODULES: dict[str, Callable[[int, int], nn.Module]] = {
    "apppm": APPPM,
    "dappm": DAPPM,
    "sppm": SPPM,
    "ppm": lambda inputs, outputs: PyramidPooling(inputs, outputs, (1, 2, 3, 6), "adaptive", kernel=1),
    "none": lambda inputs, outputs: bn_relu_conv(inputs, outputs, 1),
}
