"""How long training steps wait for data: python -m benchmarks.loading RECIPE DATA [KEY=VALUE]..."""

from __future__ import annotations

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import lightning

from seg_core.training.recipe import load_recipe
from seg_core.training.run import train_teacher
from seg_core.training.segmentation import Segmentation

STEPS = 30


class Stopwatch(lightning.Callback):
    """All time between steps counts as waiting, the loader's start included."""

    def on_train_start(self, *_: Any) -> None:
        self.began = self.step_ended = time.monotonic()
        self.waited = 0.0

    def on_train_batch_start(self, *_: Any) -> None:
        self.waited += time.monotonic() - self.step_ended

    def on_train_batch_end(self, *_: Any) -> None:
        self.step_ended = time.monotonic()


def main(recipe: str, data: str, *overrides: str) -> None:
    watch, settings = Stopwatch(), load_recipe(Path(recipe), [*overrides, f"steps={STEPS}"])
    with tempfile.TemporaryDirectory() as out:
        trainer = lightning.Trainer(
            accelerator="cpu",
            max_steps=STEPS,
            limit_val_batches=0,
            callbacks=[watch],
            logger=False,
            enable_checkpointing=False,
        )
        trainer.fit(Segmentation(settings, Path(data), Path(out), False, train_teacher))
    total = watch.step_ended - watch.began
    print(f"{total / STEPS:.2f} s a step, of which {watch.waited / total:.1%} is waiting for data")


if __name__ == "__main__":
    main(*sys.argv[1:])
