"""A model's files as they were when it was loaded."""

from __future__ import annotations

import hashlib
import os
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from seg_core.model.folder import PRECISIONS, Model
from seg_core.runtime.backends.registry import missing_file
from seg_core.runtime.reference import stored_reference
from seg_core.support.errors import SegError


def _version(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


class ModelFiles:
    """A backend reads its file once. The others are held open, so a fallback outlives the folder too."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.reference = stored_reference(model)
        opened = ExitStack()
        weakref.finalize(self, opened.close)
        paths = [model.weights_path, *map(model.onnx_path, PRECISIONS)]
        self._files = {path: opened.enter_context(path.open("rb")) for path in paths if path.is_file()}
        self._versions = {path: _version(file) for path, file in self._files.items()}

    def read(self, path: Path) -> bytes:
        if path not in self._files:
            raise missing_file(self.model, path)
        file = self._files[path]
        file.seek(0)
        content = file.read()
        if _version(file) != self._versions[path]:
            raise SegError(f"{path} was overwritten after the model was loaded")
        # Damage to weights that the check frame does not exercise would pass every other check.
        digests = self.reference.digests
        if digests is not None and digests.get(path.name) != hashlib.sha256(content).hexdigest():
            precision = path.stem if path.suffix == ".onnx" else "fp32"
            raise SegError(
                f"self-check failed: {path} is corrupt, or has changed since the folder was exported; "
                f"copy it again, or {self.model.how_to_make(precision)}"
            )
        return content
