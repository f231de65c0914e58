"""What segmentation and pre-training share: the schedule, the order of the data and what a checkpoint holds."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import lightning
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from seg_core.networks.blocks import Network
from seg_core.support.errors import SegError
from seg_core.training.checkpoints import stamp_checkpoint
from seg_core.training.hardware import avoid_bad_bf16_kernels, channels_last
from seg_core.training.optimisers import create_optimiser, rate_factor
from seg_core.training.recipe import Recipe
from seg_core.training.winograd import train_with_winograd


def _freeze(network: Network, recipe: Recipe) -> list[nn.Module]:
    """Returns the layers that must keep their statistics. Only a starting model has anything worth keeping."""
    if not recipe.start_from:
        return []
    layers = dict(network.named_modules())
    frozen = []
    for name in recipe.freeze_layers:
        if not name or name not in layers:
            raise SegError(f"freeze_layers: the network has no layer '{name}'")
        frozen.append(layers[name].requires_grad_(False))
    if recipe.freeze_batch_norm:
        frozen += [layer for layer in layers.values() if isinstance(layer, nn.BatchNorm2d)]
    return frozen


class Task(lightning.LightningModule):
    """One Lightning epoch is the stretch of steps between two checkpoints."""

    def __init__(self, recipe: Recipe, network: Network, samples: Any, frames: int, validation_frames: Any) -> None:
        super().__init__()
        self.recipe, self.samples, self.validation_frames = recipe, samples, validation_frames
        self.network: Network = channels_last(network)
        avoid_bad_bf16_kernels(network)
        train_with_winograd(network)
        self._frozen = _freeze(network, recipe)
        self.total_steps = recipe.total_steps(frames)
        self.scores: dict[str, float] = {}

    def finish(self) -> None:
        """After the last step and its checkpoint, and before the last validation."""

    def save(self, folder: Path) -> None:
        raise NotImplementedError

    def configure_optimizers(self) -> Any:
        settings, total = self.recipe.optimiser, self.total_steps
        optimiser = create_optimiser(self, settings, self.network.encoder_parameters())
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: rate_factor(step, total, settings))
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_train_batch_start(self, batch: Any, batch_index: int) -> None:
        # Not once an epoch: Lightning leaves that hook out of the epoch in which a run resumes.
        for layer in self._frozen:
            layer.eval()

    def train_dataloader(self) -> DataLoader[Any]:
        batch, processes = self.recipe.batch_size, self.trainer.world_size
        last = min(self.global_step + self.recipe.machine.checkpoint_every, self.total_steps)
        numbers = range(self.global_step * batch + self.global_rank, max(last, self.global_step + 1) * batch, processes)
        return self._loader(self.samples, numbers, batch // processes)

    def val_dataloader(self) -> DataLoader[Any]:
        # Every process must take as many steps, so some repeat a frame; `is_repeat` keeps it out of the scores.
        count, processes = len(self.validation_frames), self.trainer.world_size
        numbers = [min(first + self.global_rank, count - 1) for first in range(0, count, processes)]
        return self._loader(self.validation_frames, numbers, 1)

    def is_repeat(self, batch_index: int) -> bool:
        return batch_index * self.trainer.world_size + self.global_rank >= len(self.validation_frames)

    def summed_over_processes(self, counts: Tensor) -> Tensor:
        return self.trainer.strategy.reduce(counts.to(self.device), reduce_op="sum").cpu()

    def report(self, scores: dict[str, float]) -> None:
        self.scores = {name: round(score, 2) for name, score in scores.items()}
        self.log_dict(scores, prog_bar=True)
        self.print(f"step {self.global_step}: " + ", ".join(f"{name} {score:.2f}" for name, score in scores.items()))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        stamp_checkpoint(checkpoint, self.recipe)

    def _loader(self, samples: Any, numbers: Any, batch: int) -> DataLoader[Any]:
        workers, on_gpu = self.recipe.machine.workers, self.device.type == "cuda"
        if workers is None:
            workers = min((os.cpu_count() or 1) // self.recipe.machine.devices, 12) if on_gpu else 1
        return DataLoader(samples, batch, sampler=numbers, num_workers=workers, pin_memory=on_gpu)
