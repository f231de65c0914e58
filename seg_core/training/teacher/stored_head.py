"""The teacher that model folders of format 2 hold: a small head on a frozen vision transformer."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seg_core.media.images import resize
from seg_core.media.sizes import Size, size_of
from seg_core.model.class_tree import ClassTree
from seg_core.model.normalisation import Normalisation
from seg_core.networks.blocks import conv, conv_bn_relu, resize_like
from seg_core.networks.encoders import timm_model
from seg_core.training.hardware import inference_device
from seg_core.training.recipe import Machine

PATCH_SIDE = 8


class StoredHead(nn.Module):
    def __init__(self, backbone: str, patches: int, classes: ClassTree, machine: Machine) -> None:
        super().__init__()
        self.classes = classes
        self._patches = patches
        self._device, self._dtype = inference_device(machine)
        transformer = timm_model(backbone, True, dynamic_img_size=True).eval().to(self._device, self._dtype)
        # In a list, so that it is no part of the stored weights.
        self._transformer: list[Any] = [transformer]
        count = len(classes.names)
        channels = 2 * transformer.embed_dim
        self.meaning = nn.Sequential(nn.Identity(), conv_bn_relu(channels, 128, 1), conv_bn_relu(128, 96, 3))
        self.coarse_score = conv(96, count, 1, bias=True)
        self.squeeze = conv_bn_relu(96, 32, 1)
        self.edges = nn.Sequential(conv_bn_relu(3, 16, 3, stride=2), conv_bn_relu(16, 16, 3))
        self.refine = nn.Sequential(conv_bn_relu(48, 32, 3), conv_bn_relu(32, 32, 3), conv(32, count, 1, bias=True))
        self.eval().to(self._device)

    @torch.inference_mode()
    def logits(self, rgb: np.ndarray) -> Tensor:
        scale = math.sqrt(self._patches / size_of(rgb).pixels)
        grid = [max(round(side * scale), 1) for side in size_of(rgb)]
        picture = resize(rgb, Size(*(side * PATCH_SIDE for side in grid)))
        meaning = self.meaning(self._features(rgb, grid))
        edges = self.edges(torch.from_numpy(Normalisation().batch(picture)).to(self._device))
        correction = self.refine(torch.cat([resize_like(self.squeeze(meaning), edges), edges], 1))
        return resize_like(self.coarse_score(meaning), edges) + correction

    def _features(self, rgb: np.ndarray, grid: list[int]) -> Tensor:
        (transformer,) = self._transformer
        size = Size(*(side * transformer.patch_embed.patch_size[0] for side in grid))
        normalisation = Normalisation(transformer.pretrained_cfg["mean"], transformer.pretrained_cfg["std"])
        batch = torch.from_numpy(normalisation.batch(resize(rgb, size))).to(self._device, self._dtype)
        depth = len(transformer.blocks)
        blocks = [max(2 * depth // 3 - 1, 0), depth - 1]
        return torch.cat(
            transformer.forward_intermediates(batch, blocks, norm=True, intermediates_only=True), 1
        ).float()
