"""EDPNet, an encoder-decoder with a pooling pyramid (doi 10.3390/s23063205)."""

from __future__ import annotations

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from seg_core.networks.blocks import Network, Pooling, PyramidPooling, TrainingOutputs, conv, conv_bn_relu, resize_like
from seg_core.networks.encoders import timm_encoder
from seg_core.support.settings import Settings

TIMM_NAMES = {"xception": "xception65", "resnet50": "resnet50"}
PYRAMID_WIDTH, SKIP_WIDTH, DECODER_WIDTH = 512, 48, 256


class EDPNetOptions(Settings):
    backbone: Literal["xception", "resnet50"] = "xception"
    output_stride: Literal[8, 16] = 16
    bins: tuple[PositiveInt, ...] = (1, 2, 3, 6)
    pooling: Pooling = "adaptive"
    decoder: bool = True


class EDPNet(Network):
    """Logits at 1/4 of the input, or at the backbone's output stride without the decoder."""

    def __init__(self, num_classes: int, options: EDPNetOptions, pretrained: bool | str) -> None:
        super().__init__()
        self.backbone = timm_encoder(
            TIMM_NAMES[options.backbone], pretrained, out_indices=(1, 2, 4), output_stride=options.output_stride
        )
        self.mean, self.std = (self.backbone.pretrained_cfg[name] for name in ("mean", "std"))
        shallow, middle, deep = self.backbone.feature_info.channels()
        # Without bins this is a single convolution, which makes the paper's FCN baseline.
        self.pyramid = PyramidPooling(deep, PYRAMID_WIDTH, options.bins, options.pooling, kernel=3)
        self.skip = conv_bn_relu(shallow, SKIP_WIDTH, 1) if options.decoder else None
        self.decoder: nn.Module = nn.Identity()
        if options.decoder:
            self.decoder = nn.Sequential(
                conv_bn_relu(PYRAMID_WIDTH + SKIP_WIDTH, DECODER_WIDTH, 3),
                conv_bn_relu(DECODER_WIDTH, DECODER_WIDTH, 3),
            )
        self.score = conv(DECODER_WIDTH if options.decoder else PYRAMID_WIDTH, num_classes, 1, bias=True)
        self.auxiliary_head = nn.Sequential(
            conv_bn_relu(middle, DECODER_WIDTH, 3), conv(DECODER_WIDTH, num_classes, 1, bias=True)
        )

    def decode(self, shallow: Tensor, deep: Tensor) -> Tensor:
        x = self.pyramid(deep)
        if self.skip is not None:
            x = torch.cat([resize_like(x, shallow), self.skip(shallow)], 1)
        return self.score(self.decoder(x))

    def forward(self, image: Tensor) -> Tensor:
        shallow, _, deep = self.backbone(image)
        return self.decode(shallow, deep)

    def all_outputs(self, image: Tensor) -> TrainingOutputs:
        shallow, middle, deep = self.backbone(image)
        return TrainingOutputs(self.decode(shallow, deep), self.auxiliary_head(middle))

    def class_layers(self) -> list[str]:
        return ["score", "auxiliary_head.1"]

    def encoder_parameters(self) -> list[nn.Parameter]:
        return list(self.backbone.parameters())
