"""SANet's two paths for GPUs: a frozen vision transformer says what things are, and convolutions where they end."""

from __future__ import annotations

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from seg_core.networks.blocks import Network, TrainingOutputs, conv, conv_bn, conv_bn_relu, resize_like
from seg_core.networks.context import APPPM
from seg_core.networks.encoders import timm_encoder, timm_model
from seg_core.networks.sanet import SimpleAttentionDecoder
from seg_core.support.errors import SegError
from seg_core.support.settings import Settings

PATCH_SIDE = 16
DETAIL_ENCODER = "mobilenetv4_conv_small.e2400_r224_in1k"
TAPPED_DEPTHS = (0.5, 0.75, 1.0)


class SANetLargeOptions(Settings):
    encoder: str = "vit_base_patch14_dinov2.lvd142m"
    width: int = Field(default=96, ge=8, le=512, multiple_of=2)
    detail: bool = True
    context: Literal["none", "apppm"] = "apppm"
    decoder: Literal["add", "sad"] = "sad"


class FrozenTransformer(nn.Module):
    """The features of three blocks, at 1/16 of the input whatever the transformer's own patch size."""

    def __init__(self, name: str, pretrained: bool | str) -> None:
        from timm.models import VisionTransformer

        super().__init__()
        self.vit: Any = timm_model(name, pretrained, num_classes=0).requires_grad_(False)
        if not isinstance(self.vit, VisionTransformer):
            raise SegError(f"sanet-large needs one of timm's plain vision transformers, and {name} is none")
        self.name = name
        self._tapped = [max(round(share * len(self.vit.blocks)) - 1, 0) for share in TAPPED_DEPTHS]
        self.channels = len(self._tapped) * self.vit.embed_dim

    def forward(self, image: Tensor) -> Tensor:
        vit = self.vit
        rows, columns = ((side + PATCH_SIDE - 1) // PATCH_SIDE for side in image.shape[2:])
        patch = vit.patch_embed.patch_size[0]
        patches = vit.patch_embed.proj(functional.interpolate(image, (rows * patch, columns * patch), mode="bilinear"))
        tokens = vit.norm_pre(self._tokens(patches))
        outputs = []
        for block in vit.blocks:
            # On a CPU, torch's fused attention is slower than plain products.
            block.attn.fused_attn = image.is_cuda
            tokens = block(tokens)
            outputs.append(tokens)
        features = torch.cat([vit.norm(outputs[index][:, vit.num_prefix_tokens :]) for index in self._tapped], 2)
        return features.reshape(-1, rows, columns, self.channels).permute(0, 3, 1, 2)

    def _tokens(self, patches: Tensor) -> Tensor:
        """timm's own resizes the positions with antialiasing, which TensorRT lacks."""
        vit = self.vit
        stored = vit.patch_embed.num_patches
        grid = vit.pos_embed[:, -stored:].reshape(1, *vit.patch_embed.grid_size, -1).permute(0, 3, 1, 2)
        positions = functional.interpolate(grid, patches.shape[2:], mode="bicubic")
        tokens = (patches + positions).flatten(2).transpose(1, 2)
        if not vit.num_prefix_tokens:
            return tokens
        prefix = torch.cat([token for token in (vit.cls_token, vit.reg_token) if token is not None], 1)
        if not vit.no_embed_class:
            prefix = prefix + vit.pos_embed[:, :-stored]
        return torch.cat([prefix.expand(tokens.shape[0], -1, -1), tokens], 1)


class DetailPath(nn.Module):
    """The first stages of a small pretrained encoder."""

    def __init__(self, width: int, pretrained: bool) -> None:
        super().__init__()
        self.encoder = timm_encoder(DETAIL_ENCODER, pretrained, out_indices=(1, 2))
        self.encoder.blocks = self.encoder.blocks[:2]
        at_4, at_8 = self.encoder.feature_info.channels()
        self.lateral_4 = conv_bn(at_4, width // 2, 1)
        self.lateral_8 = conv_bn(at_8, width, 3)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        at_4, at_8 = self.encoder(image)
        return self.lateral_4(at_4), self.lateral_8(at_8)


class SANetLarge(Network):
    """Logits at 1/4 of the input, or at 1/8 without the detail path."""

    size_multiple = PATCH_SIDE

    def __init__(self, num_classes: int, options: SANetLargeOptions, pretrained: bool | str) -> None:
        super().__init__()
        self.frozen = FrozenTransformer(options.encoder, pretrained)
        self.mean = self.frozen.vit.pretrained_cfg["mean"]
        self.std = self.frozen.vit.pretrained_cfg["std"]
        width = options.width
        fine = width // 2
        self.squeeze = nn.Sequential(nn.Dropout2d(0.1), conv_bn_relu(self.frozen.channels, 3 * width, 1))
        self.mix_16 = conv_bn_relu(3 * width, width, 3)
        self.context = APPPM(width, width) if options.context == "apppm" else None
        # A patch's features also tell where in it things lie, which bilinear enlarging would waste.
        self.unfold = nn.Sequential(conv_bn(3 * width, 4 * width, 1), nn.PixelShuffle(2))
        self.detail = DetailPath(width, bool(pretrained)) if options.detail else None
        self.attention = SimpleAttentionDecoder(width) if options.detail and options.decoder == "sad" else None
        self.mix_8 = nn.Sequential(nn.ReLU(), conv_bn_relu(width, width, 3), conv_bn_relu(width, fine, 1))
        self.mix_4 = conv_bn_relu(fine, fine, 3)
        self.score = conv(fine, num_classes, 1, bias=True)
        self.auxiliary_head = conv(width, num_classes, 1, bias=True)

    def decode(self, image: Tensor, features: Tensor) -> TrainingOutputs:
        """`features` are what `frozen` makes of the image."""
        squeezed = self.squeeze(features)
        middle = self.mix_16(squeezed)
        if self.context is not None:
            middle = middle + self.context(middle)
        unfolded = self.unfold(squeezed)
        semantic = unfolded + resize_like(middle, unfolded)
        if self.detail is None:
            fine = self.mix_8(semantic)
        else:
            at_4, at_8 = self.detail(image)
            semantic = resize_like(semantic, at_8)
            merged = at_8 + semantic if self.attention is None else self.attention(at_8, semantic, at_8 + semantic)
            fine = at_4 + resize_like(self.mix_8(merged), at_4)
        return TrainingOutputs(self.score(self.mix_4(fine)), self.auxiliary_head(middle))

    def forward(self, image: Tensor) -> Tensor:
        return self.all_outputs(image).logits

    def all_outputs(self, image: Tensor) -> TrainingOutputs:
        return self.decode(image, self.frozen(image))

    def class_layers(self) -> list[str]:
        return ["score", "auxiliary_head"]

    def encoder_parameters(self) -> list[nn.Parameter]:
        return list(self.detail.encoder.parameters()) if self.detail else []
