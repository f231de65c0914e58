"""The checkpoint from which a killed run resumes."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO

from seg_core.networks.custom import is_factory_name
from seg_core.networks.weights import refuse_unsafe_unpickling
from seg_core.support.atomic import write_atomically
from seg_core.support.errors import SegError, first_line
from seg_core.training.recipe import Recipe, recipe_of

CHECKPOINT_FILE = "checkpoint.ckpt"
FORMAT_VERSION = 1


def stamp_checkpoint(checkpoint: dict[str, Any], recipe: Recipe) -> None:
    checkpoint["seg_ros"] = {"format_version": FORMAT_VERSION, "recipe": recipe.model_dump(mode="json")}


def read_checkpoint(path: Path) -> dict[str, Any]:
    refuse_unsafe_unpickling(path)
    try:
        checkpoint = torch.load(path, "cpu", weights_only=True)
        version = checkpoint["seg_ros"]["format_version"]
    except Exception as error:  # Unpickling junk raises almost anything.
        raise SegError(f"{path} is corrupt or not one of our checkpoints: {first_line(error)}") from None
    if version > FORMAT_VERSION:
        raise SegError(f"{path} has checkpoint format {version}, newer than this release's {FORMAT_VERSION}")
    return checkpoint


def _recipe_in(path: Path, overrides: Sequence[str] = ()) -> Recipe:
    return recipe_of(read_checkpoint(path)["seg_ros"]["recipe"], path, overrides)


def stored_recipe(path: Path, overrides: Sequence[str] = ()) -> Recipe:
    """A checkpoint may be a stranger's, so code that it names is run only if the user names it too."""
    recipe = _recipe_in(path, overrides)
    name = recipe.network.name
    if is_factory_name(name) and f"network.name={name}" not in overrides:
        raise SegError(f"{path} names the code {name!r}; if you trust that, add the override network.name with it")
    return recipe


def changed_keys(path: Path, recipe: Recipe) -> list[str]:
    """Those in which the checkpoint's recipe differs, other than the ones that may change on resuming."""
    stored = _recipe_in(path)
    free = {"machine", "export", "description", "terms"}
    return [key for key in Recipe.model_fields if key not in free and getattr(stored, key) != getattr(recipe, key)]


def check_same_recipe(path: Path, recipe: Recipe) -> None:
    if changed := changed_keys(path, recipe):
        raise SegError(
            f"{path.parent} holds a run whose recipe differs in {', '.join(changed)}; "
            f"choose another --out, or finish that run by giving seg train {path} as its recipe"
        )


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning stages a checkpoint in the temporary folder, and a move between file systems is not atomic."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        # Through memory, because torch's own writer would turn a full disk into a RuntimeError that hides the cause.
        packed = io.BytesIO()
        torch.save(checkpoint, packed)
        write_atomically(Path(path), packed.getvalue())

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))
