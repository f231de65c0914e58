"""SANet, the spatial-assistant encoder-decoder network (arXiv 2309.10519)."""

from __future__ import annotations

from collections import OrderedDict
from typing import Literal, NamedTuple

from torch import Tensor, nn

from seg_core.networks.blocks import Network, TrainingOutputs, bn_relu_conv, conv, conv_bn, conv_bn_relu, resize_like
from seg_core.networks.context import CONTEXT_MODULES
from seg_core.support.settings import Settings

WIDTH, DEEPEST_WIDTH = 128, 512


class SANetOptions(Settings):
    context: Literal["apppm", "dappm", "sppm", "ppm", "none"] = "apppm"
    decoder: Literal["sad", "add"] = "sad"


class Depth(NamedTuple):
    blocks: tuple[int, int, int, int, int]
    first_dilations: tuple[int, ...]
    second_dilations: tuple[int, ...]


DEPTHS = {
    "sanet-s": Depth((2, 2, 2, 2, 2), (1, 2, 5), (7, 13)),
    "sanet-m": Depth((3, 3, 3, 9, 3), (1, 2, 5), (7, 13)),
    "sanet-l": Depth((3, 3, 3, 27, 3), (1, 2, 5, 7, 13), (1, 2, 5, 7, 13)),
}


class Residual(nn.Module):
    def __init__(self, body: nn.Sequential, inputs: int, outputs: int, stride: int, closing_relu: bool) -> None:
        super().__init__()
        self.body, self.closing_relu = body, closing_relu
        self.shortcut = nn.Identity() if (inputs, stride) == (outputs, 1) else conv_bn(inputs, outputs, 1, stride)
        # A block that starts as its shortcut trains much faster from scratch.
        nn.init.zeros_(body.get_parameter(f"{len(body) - 1}.1.weight"))

    def forward(self, x: Tensor) -> Tensor:
        x = self.body(x) + self.shortcut(x)
        return x.relu() if self.closing_relu else x


def stage(inputs: int, outputs: int, blocks: int, stride: int) -> nn.Sequential:
    layers = []
    for index in range(blocks):
        body = nn.Sequential(conv_bn_relu(inputs, outputs, 3, stride), conv_bn(outputs, outputs, 3))
        layers.append(Residual(body, inputs, outputs, stride, closing_relu=index < blocks - 1))
        inputs, stride = outputs, 1
    return nn.Sequential(*layers)


def bottleneck(inputs: int) -> Residual:
    body = nn.Sequential(
        conv_bn_relu(inputs, inputs, 1), conv_bn_relu(inputs, inputs, 3, 2), conv_bn(inputs, 2 * inputs, 1)
    )
    return Residual(body, inputs, 2 * inputs, 2, closing_relu=False)


def dilated_run(dilations: tuple[int, ...]) -> nn.Sequential:
    return nn.Sequential(*(conv_bn_relu(WIDTH, WIDTH, 3, dilation=rate) for rate in dilations))


def head(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        OrderedDict(mix=bn_relu_conv(inputs, width, 3), score=bn_relu_conv(width, outputs, 1, bias=True))
    )


class SimpleAttentionDecoder(nn.Module):
    """SAD: horizontal and vertical attention decides between detail and context."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.horizontal = nn.Conv2d(width, width, (1, 3), padding=(0, 1), bias=False)
        self.vertical = nn.Conv2d(width, width, (3, 1), padding=(1, 0), bias=False)

    def forward(self, detail: Tensor, context: Tensor, attention_input: Tensor) -> Tensor:
        attention = self.horizontal(attention_input).sigmoid() + self.vertical(attention_input).sigmoid()
        return detail * (1 + attention) + context * (2 - attention)


class Encoded(NamedTuple):
    middle: Tensor
    detail: Tensor
    attention_input: Tensor
    deepest: Tensor


class SANet(Network):
    """Logits at 1/8 of the input."""

    def __init__(self, depth: Depth, num_classes: int, options: SANetOptions) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv_bn_relu(3, 32, 3, 2, bias=True), conv_bn_relu(32, 32, 3, 2, bias=True))
        self.stage1 = stage(32, 32, depth.blocks[0], 1)
        self.stage2 = stage(32, 64, depth.blocks[1], 2)
        self.stage3 = stage(64, WIDTH, depth.blocks[2], 1)
        self.stage4 = stage(WIDTH // 2, WIDTH, depth.blocks[3], 2)
        self.stage5 = stage(WIDTH, 256, depth.blocks[4], 2)
        self.stage6 = bottleneck(256)
        self.spatial_entry = conv(WIDTH // 2, WIDTH, 1, bias=True)
        self.dilated1 = dilated_run(depth.first_dilations)
        self.dilated2 = dilated_run(depth.second_dilations)
        self.down_to_stage4 = conv_bn(WIDTH, WIDTH, 3, 2)
        self.down_to_stage5 = nn.Sequential(conv_bn_relu(WIDTH, WIDTH, 3, 2), conv_bn(WIDTH, 256, 3, 2))
        self.up_from_stage5 = conv_bn(256, WIDTH, 1)
        self.context = CONTEXT_MODULES[options.context](DEEPEST_WIDTH, WIDTH)
        self.attention = SimpleAttentionDecoder(WIDTH) if options.decoder == "sad" else None
        self.squeeze = conv(WIDTH, 64, 1)
        self.head = head(64, 64, num_classes)
        self.auxiliary_head = head(WIDTH, 64, num_classes)
        self.boundary_head = head(WIDTH, 32, 1)

    def encode(self, image: Tensor) -> Encoded:
        a3 = self.stage3(self.stage2(self.stage1(self.stem(image)).relu()).relu())
        active = a3.relu()
        spatial = self.dilated1(self.spatial_entry(active[:, : WIDTH // 2]))
        a4 = self.stage4(active[:, WIDTH // 2 :])
        d1 = a3 + spatial + resize_like(a4.relu(), a3)
        d2 = self.dilated2(d1)
        a5 = (self.stage5((a4 + self.down_to_stage4(spatial)).relu()) + self.down_to_stage5(d2)).relu()
        detail = d2 + resize_like(self.up_from_stage5(a5), a3)
        return Encoded(a4, detail, d1 + d2, self.stage6(a5).relu())

    def decode(self, encoded: Encoded) -> Tensor:
        context = resize_like(self.context(encoded.deepest).relu(), encoded.detail)
        if self.attention is None:
            return self.head(self.squeeze(encoded.detail + context))
        return self.head(self.squeeze(self.attention(encoded.detail, context, encoded.attention_input)))

    def forward(self, image: Tensor) -> Tensor:
        return self.decode(self.encode(image))

    def all_outputs(self, image: Tensor) -> TrainingOutputs:
        encoded = self.encode(image)
        return TrainingOutputs(
            self.decode(encoded), self.auxiliary_head(encoded.middle), self.boundary_head(encoded.detail)
        )

    def class_layers(self) -> list[str]:
        return ["head.score.2", "auxiliary_head.score.2"]
