"""What the SANet authors' checkpoints call each of our tensors."""

from __future__ import annotations

import re
from collections.abc import Callable

_Rename = str | Callable[[re.Match[str]], str]
_HEADS = {"head": "final_layer", "auxiliary_head": "seghead_extra", "boundary_head": "seghead_d"}

_RENAMES: tuple[tuple[str, _Rename], ...] = (
    (r"stem\.(\d)\.(\d)", lambda m: f"stom.{3 * int(m[1]) + int(m[2])}"),
    (r"stage6", "stage6.0"),
    (r"stage(\d\.\d+)\.body\.(\d)\.(\d)", lambda m: f"layer{m[1]}.{('conv', 'bn')[int(m[3])]}{int(m[2]) + 1}"),
    (r"stage(\d\.\d+)\.shortcut", r"layer\1.downsample"),
    (r"spatial_entry", "dp1.hconv"),
    (r"dilated(\d)", r"dp\1.conv"),
    (r"down_to_stage4", "down4"),
    (r"down_to_stage5\.(\d)\.(\d)", lambda m: f"down5.{3 * int(m[1]) + int(m[2])}"),
    (r"up_from_stage5", "compression"),
    (r"context\.local", "spp.scale0"),
    (
        r"context\.asymmetric\.(\d)\.(\d)\.(\d)",
        lambda m: f"spp.scale{str(int(m[1]) + 1) * (1 if m[2] == '1' else 2)}.{int(m[3]) + 1}",
    ),
    (r"context\.whole\.(\d)", lambda m: f"spp.scale4.{int(m[1]) + 1}"),
    (r"context\.fuse", "spp.compression"),
    (r"context\.shortcut", "spp.shortcut"),
    (r"context\.gate", "spp.atten.conv3"),
    (r"attention\.horizontal", "decoder.conv_H"),
    (r"attention\.vertical", "decoder.conv_W"),
    (r"squeeze", "decoder.conv_out"),
    (
        r"(\w*head)\.(mix|score)\.(\d)",
        lambda m: f"{_HEADS[m[1]]}.{'bn' if m[3] == '0' else 'conv'}{1 if m[2] == 'mix' else 2}",
    ),
)


def authors_name(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(f"^{pattern}", replacement, name)
    return name
