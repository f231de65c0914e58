"""Writing frames and a model's labels as CVAT's "Segmentation mask 1.1"."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from seg_core.datasets.formats.cvat import LABEL_MAP, MODEL_LABELLED_MARK
from seg_core.datasets.formats.voc import IMAGES, LISTS, MASKS
from seg_core.datasets.mask_readers import BLACK
from seg_core.datasets.splits import UNSPLIT
from seg_core.media.images import write_image
from seg_core.model.folder import ModelClass
from seg_core.model.label_sets import BACKGROUND, Color, distinct_color
from seg_core.support.errors import SegError

ARCHIVE = "cvat.zip"
WRITTEN = (IMAGES, MASKS, LISTS, LABEL_MAP, MODEL_LABELLED_MARK, ARCHIVE)


def _label_colors(classes: Sequence[ModelClass]) -> dict[str, Color]:
    """A distinct colour for each class, since the masks hold only colours. CVAT needs a black background first."""
    colors = {BACKGROUND: BLACK}
    spare = map(distinct_color, count())
    for entry in classes:
        if ":" in entry.name or entry.name.startswith("#"):
            raise SegError(f"CVAT's label map cannot hold the class name '{entry.name}'; rename it in model.json")
        color = entry.color
        while color in colors.values():
            color = next(spare)
        colors.setdefault(entry.name, color)
    return colors


class CvatWriter:
    def __init__(self, folder: Path, classes: Sequence[ModelClass]) -> None:
        self._folder = folder
        self._colors = _label_colors(classes)
        self._palette = np.zeros((256, 3), np.uint8)
        self._palette[: len(classes)] = [self._colors[entry.name] for entry in classes]
        self._names: list[str] = []

    def add(self, name: str, rgb: np.ndarray, labels: np.ndarray) -> None:
        write_image(self._folder / IMAGES / f"{name}.jpg", rgb)
        write_image(self._folder / MASKS / f"{name}.png", self._palette[labels])
        self._names.append(name)

    def finish(self, provenance: dict[str, Any]) -> None:
        labels = [f"{name}:{red},{green},{blue}::" for name, (red, green, blue) in self._colors.items()]
        self._write_lines(LABEL_MAP, ["# label:color_rgb:parts:actions", *labels])
        self._write_lines(f"{LISTS}/{UNSPLIT}.txt", self._names)
        mark = {"labels": "model-labelled", **provenance}
        self._write_lines(MODEL_LABELLED_MARK, [json.dumps(mark, indent=2)])
        files = sorted(path for path in self._folder.rglob("*") if path.is_file())
        with zipfile.ZipFile(self._folder / ARCHIVE, "w") as archive:
            for path in files:
                archive.write(path, path.relative_to(self._folder))

    def _write_lines(self, name: str, lines: Sequence[str]) -> None:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
