"""One training run, on Lightning."""

from __future__ import annotations

import logging
import shutil
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import LearningRateMonitor, TQDMProgressBar
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities import rank_zero_only

from seg_core.model.folder import INFO_FILE, WEIGHTS_FILE
from seg_core.networks.sanet_large import SANetLarge
from seg_core.support.errors import SegError
from seg_core.support.files import is_hidden, naming_errors
from seg_core.support.folder_lock import exclusive_use
from seg_core.training.checkpoints import CHECKPOINT_FILE, AtomicCheckpoints, check_same_recipe
from seg_core.training.hardware import precision_of, uses_gpu
from seg_core.training.labelling.store import LABELLED_FOLDER
from seg_core.training.pretraining import Pretraining
from seg_core.training.recipe import Recipe
from seg_core.training.segmentation import Segmentation
from seg_core.training.sync_batch_norm import SyncBatchNorm
from seg_core.training.task import Task
from seg_core.training.teacher.packing import pack

LOG_FOLDER = "tensorboard"


class _Checkpointing(lightning.Callback):
    def __init__(self, path: Path) -> None:
        self.path = path

    def on_train_epoch_end(self, trainer: lightning.Trainer, task: lightning.LightningModule) -> None:
        if not all(weight.isfinite().all() for weight in task.parameters()):
            raise SegError(f"training diverged before step {trainer.global_step}; lower optimiser.learning_rate")
        trainer.save_checkpoint(self.path, weights_only=False)


class _StoppingOnSigterm(lightning.Callback):
    """Ends the epoch after this step, which writes a checkpoint.

    Lightning's own handler deadlocks several processes, and ends a single one as if it had succeeded.
    """

    received = False

    def on_train_start(self, trainer: lightning.Trainer, task: lightning.LightningModule) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda *_: setattr(self, "received", True))

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: Any) -> None:
        if trainer.strategy.reduce_boolean_decision(self.received, all=False):
            self.received = trainer.should_stop = True
            trainer.limit_val_batches = 0

    def end_process(self, trainer: lightning.Trainer) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if self.received:
            print(f"Stopped at step {trainer.global_step}; the same command resumes", flush=True)
            signal.raise_signal(signal.SIGTERM)


class _StepsBar(TQDMProgressBar):
    def on_train_epoch_start(self, trainer: lightning.Trainer, *_: Any) -> None:
        super().on_train_epoch_start(trainer)
        self.train_progress_bar.set_description(f"From step {trainer.global_step} of {trainer.max_steps}")


@contextmanager
def _quiet_log_thread() -> Iterator[None]:
    """On a full disk TensorBoard's thread would print a traceback, besides passing the error on to us."""
    usual = threading.excepthook

    def report(failure: threading.ExceptHookArgs) -> None:
        is_tensorboards = type(failure.thread).__module__.startswith("tensorboard")
        if not (is_tensorboards and isinstance(failure.exc_value, OSError)):
            usual(failure)

    threading.excepthook = report
    try:
        yield
    finally:
        threading.excepthook = usual


def _is_resuming(recipe: Recipe, out: Path) -> bool:
    if (out / (INFO_FILE if recipe.task == "segmentation" else WEIGHTS_FILE)).exists():
        raise SegError(f"{out} already holds a finished model; choose another --out")
    if (out / CHECKPOINT_FILE).exists():
        check_same_recipe(out / CHECKPOINT_FILE, recipe)
        return True
    own = (LOG_FOLDER, LABELLED_FOLDER)
    if out.exists() and any(entry.name not in own and not is_hidden(Path(entry.name)) for entry in out.iterdir()):
        raise SegError(f"{out} is not empty and holds no run to resume; choose another --out")
    return False


def train(recipe: Recipe, data: Path, out: Path) -> None:
    """Trains, or resumes the run in `out`, and leaves the result there."""
    # The other processes of a run on several devices belong to the one that holds the lock.
    lock = rank_zero_only(exclusive_use)(out) or nullcontext()
    with lock, naming_errors(out), _quiet_log_thread():
        task = _trained(recipe, data, out)
        if task.trainer.is_global_zero:
            task.save(out)
            print(f"Saved {out}")


def train_teacher(recipe: Recipe, data: Path, file: Path) -> None:
    """A run of its own, in a folder beside `file`, of which only that file stays."""
    folder = file.with_suffix("")
    print("Training a teacher")
    task = _trained(recipe, data, folder)
    assert isinstance(task, Segmentation) and isinstance(task.network, SANetLarge)
    pack(task.network, task.model.info, file)
    shutil.rmtree(folder)


def _trained(recipe: Recipe, data: Path, out: Path) -> Task:
    resuming, machine = _is_resuming(recipe, out), recipe.machine
    on_gpu = uses_gpu(machine)
    if on_gpu and torch.cuda.device_count() < machine.devices:
        raise SegError(f"the recipe asks for {machine.devices} GPU(s), and torch finds {torch.cuda.device_count()}")
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module="lightning")
    torch.manual_seed(recipe.seed)
    task: Task = (
        Segmentation(recipe, data, out, resuming, train_teacher)
        if recipe.task == "segmentation"
        else Pretraining(recipe, data, resuming)
    )
    distributed = machine.devices * machine.nodes > 1
    sigterm = _StoppingOnSigterm()
    trainer = lightning.Trainer(
        accelerator="gpu" if on_gpu else "cpu",
        devices=machine.devices,
        num_nodes=machine.nodes,
        strategy="ddp_find_unused_parameters_true" if distributed else "auto",
        precision=precision_of(machine),
        plugins=[AtomicCheckpoints(), *([SyncBatchNorm()] if distributed else [])],
        callbacks=[
            _Checkpointing(out / CHECKPOINT_FILE),
            sigterm,
            LearningRateMonitor("step"),
            _StepsBar(refresh_rate=1 if sys.stdout.isatty() else 50),
        ],
        logger=TensorBoardLogger(out, LOG_FOLDER, version="", default_hp_metric=False),
        max_steps=task.total_steps,
        max_epochs=-1,
        check_val_every_n_epoch=max(machine.validate_every // machine.checkpoint_every, 1),
        limit_val_batches=1.0 if len(task.validation_frames) else 0,
        log_every_n_steps=min(10, task.total_steps),
        reload_dataloaders_every_n_epochs=1,
        num_sanity_val_steps=0,
        use_distributed_sampler=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        benchmark=on_gpu,
    )
    try:
        trainer.fit(task, ckpt_path=out / CHECKPOINT_FILE if resuming else None)
    except SegError as error:
        # torch puts a loader process's traceback in front of its message.
        raise SegError(str(error).rpartition("SegError: ")[2]) from None
    sigterm.end_process(trainer)
    task.finish()
    if len(task.validation_frames):
        trainer.validate(task, verbose=False)
    return task
