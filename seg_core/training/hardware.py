"""What a recipe's `machine` means on this one."""

from __future__ import annotations

from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from seg_core.training.recipe import Machine

AnyModule = TypeVar("AnyModule", bound=nn.Module)


def uses_gpu(machine: Machine) -> bool:
    return machine.accelerator == "gpu" or (machine.accelerator == "auto" and torch.cuda.is_available())


def precision_of(machine: Machine) -> Any:
    if machine.precision != "auto":
        return machine.precision
    if uses_gpu(machine):
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    # Emulated BF16 is many times slower than FP32.
    return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32"


def inference_device(machine: Machine) -> tuple[torch.device, torch.dtype]:
    """For the large models that label frames."""
    dtype = torch.bfloat16 if precision_of(machine) == "bf16-mixed" else torch.float32
    return torch.device("cuda" if uses_gpu(machine) else "cpu"), dtype


def channels_last(network: AnyModule) -> AnyModule:
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _in_fp32_on_a_cpu(layer: nn.Conv2d, x: Tensor) -> Tensor:
    if not (x.is_cpu and x.dtype == torch.bfloat16):
        return type(layer).forward(layer, x)
    with torch.autocast("cpu", enabled=False):
        return type(layer).forward(layer, x.float()).to(x.dtype)


def avoid_bad_bf16_kernels(network: nn.Module) -> None:
    """On a CPU, a depthwise layer's BF16 gradient takes up to eight times as long as FP32's where the layer is wide or
    strided, and now and then is infinite where it is dilated."""
    for layer in network.modules():
        if not isinstance(layer, nn.Conv2d) or layer.groups == 1:
            continue
        if (layer.kernel_size, layer.stride, layer.dilation) != ((3, 3), (1, 1), (1, 1)):
            layer.forward = partial(_in_fp32_on_a_cpu, layer)  # type: ignore[method-assign, assignment]
