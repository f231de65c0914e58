"""SANet's design at a fraction of its width, on a pretrained timm encoder."""

from __future__ import annotations

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from seg_core.networks.blocks import Network, TrainingOutputs, conv, conv_bn, conv_bn_relu, resize_like
from seg_core.networks.context import APPPM
from seg_core.networks.encoders import timm_encoder
from seg_core.networks.sanet import SimpleAttentionDecoder
from seg_core.support.errors import SegError
from seg_core.support.settings import Settings

STRIDES = (4, 8, 16, 32)
PROBE_SIDE = 64


class SANetLiteOptions(Settings):
    encoder: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    width: int = Field(default=64, ge=8, le=512, multiple_of=2)
    detail: bool = False
    context: Literal["global", "apppm"] = "global"
    decoder: Literal["add", "sad"] = "add"


class GlobalContext(nn.Module):
    """APPPM's local and whole-frame branches, without those between."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.local = conv_bn(inputs, 2 * outputs, 1)
        self.whole = conv(inputs, 2 * outputs, 1)
        self.fuse = conv_bn_relu(2 * outputs, outputs, 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.fuse((self.local(x) + self.whole(x.mean((2, 3), keepdim=True))).relu())


def separable(width: int, dilation: int = 1) -> nn.Sequential:
    depthwise = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, groups=width, bias=False)
    return nn.Sequential(depthwise, nn.BatchNorm2d(width), nn.ReLU(inplace=True), conv_bn_relu(width, width, 1))


def _without_classifier_expansion(encoder: Any) -> Any:
    """MobileNets end in a very wide 1x1 layer that serves only their classifier."""
    from timm.models._efficientnet_blocks import ConvBnAct

    last_stage = getattr(encoder, "blocks", [[]])[-1]
    if isinstance(last_stage, nn.Sequential) and [type(block) for block in last_stage] == [ConvBnAct]:
        last_stage[0] = nn.Identity()
    return encoder


class SANetLite(Network):
    """Logits at 1/4 of the input."""

    size_multiple = STRIDES[-1]

    def __init__(self, num_classes: int, options: SANetLiteOptions, pretrained: bool | str) -> None:
        super().__init__()
        self.encoder = _without_classifier_expansion(timm_encoder(options.encoder, pretrained))
        self.mean = self.encoder.pretrained_cfg["mean"]
        self.std = self.encoder.pretrained_cfg["std"]
        strides = self.encoder.feature_info.reduction()
        if not set(STRIDES) <= set(strides):
            raise SegError(f"encoder {options.encoder} has maps at strides {strides}, and {list(STRIDES)} are needed")
        self._levels = [strides.index(stride) for stride in STRIDES]
        at_4, at_8, at_16, at_32 = self._level_channels()
        width = options.width
        fine = width // 2
        self.context = APPPM(at_32, width) if options.context == "apppm" else GlobalContext(at_32, width)
        self.lateral_16 = conv_bn(at_16, width, 1)
        self.mix_16 = conv_bn_relu(width, width, 3)
        self.lateral_8 = conv_bn(at_8, width, 1)
        self.detail = nn.Sequential(separable(width, 2), separable(width, 5)) if options.detail else None
        self.attention = SimpleAttentionDecoder(width) if options.decoder == "sad" else None
        self.mix_8 = conv_bn_relu(width, fine, 3)
        self.lateral_4 = conv_bn(at_4, fine, 1)
        self.mix_4 = separable(fine)
        self.score = conv(fine, num_classes, 1, bias=True)
        self.auxiliary_head = conv(width, num_classes, 1, bias=True)

    @torch.no_grad()
    def _level_channels(self) -> list[int]:
        maps = self.encoder.eval()(torch.zeros(1, 3, PROBE_SIDE, PROBE_SIDE))
        self.encoder.train()
        if [maps[level].shape[2] for level in self._levels] != [PROBE_SIDE // stride for stride in STRIDES]:
            raise SegError("sanet-lite needs an encoder whose maps have their channels first, as convolutions give")
        return [maps[level].shape[1] for level in self._levels]

    def _decode(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the map at 1/16 that the auxiliary head reads."""
        maps = self.encoder(image)
        at_4, at_8, at_16, at_32 = (maps[level] for level in self._levels)
        middle = self.mix_16(self.lateral_16(at_16) + resize_like(self.context(at_32), at_16))
        context = resize_like(middle, at_8)
        detail = self.lateral_8(at_8)
        if self.detail is not None:
            detail = detail + self.detail(detail)
        merged = detail + context if self.attention is None else self.attention(detail, context, detail)
        fine = self.mix_4(self.lateral_4(at_4) + resize_like(self.mix_8(merged), at_4))
        return self.score(fine), middle

    def forward(self, image: Tensor) -> Tensor:
        return self._decode(image)[0]

    def all_outputs(self, image: Tensor) -> TrainingOutputs:
        logits, middle = self._decode(image)
        return TrainingOutputs(logits, self.auxiliary_head(middle))

    def class_layers(self) -> list[str]:
        return ["score", "auxiliary_head"]

    def encoder_parameters(self) -> list[nn.Parameter]:
        return list(self.encoder.parameters())
