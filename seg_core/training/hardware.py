"""What a recipe's `machine` means on this one."""

from __future__ import annotations

from typing import Any

import torch

from seg_core.training.recipe import Machine


def uses_gpu(machine: Machine) -> bool:
    return machine.accelerator == "gpu" or (machine.accelerator == "auto" and torch.cuda.is_available())


def precision_of(machine: Machine) -> Any:
    if machine.precision != "auto":
        return machine.precision
    if uses_gpu(machine):
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    # Emulated BF16 is many times slower than FP32.
    return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32"
