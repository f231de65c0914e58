"""Model-labelled frames in a run's folder: a data set to look through, and the targets that training reads."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from seg_core.datasets.contents import CLASS_FILE
from seg_core.datasets.frames import LabelledFrames
from seg_core.datasets.layouts import own_folder
from seg_core.media.images import encode_image, read_rgb
from seg_core.model.folder import Model
from seg_core.runtime.masks.drawing import overlay_of
from seg_core.support.atomic import write_atomically
from seg_core.training.targets import CODE, ClassSet, Codes
from seg_core.training.training_frames import Example, TrainingFrames

LABELLED_FOLDER = "model_labelled"
SETS_FILE = "sets.json"


class LabelledFolder:
    """Frames are written one at a time, so that a killed run labels none twice."""

    def __init__(self, path: Path, model: Model, hold_out: bool) -> None:
        """With `hold_out`, the last fifth of the frames is not trained on."""
        self.path = path
        self._model = model
        self._hold_out = hold_out

    @property
    def is_finished(self) -> bool:
        return (self.path / SETS_FILE).exists()

    def has(self, index: int) -> bool:
        return (self.path / f"targets/{index:06d}.png").exists()

    def write(self, index: int, rgb: np.ndarray, targets: np.ndarray, codes: Codes) -> None:
        labels = codes.counted_as[targets[..., CODE]]
        pictures = {
            f"images/{index:06d}.png": rgb,
            f"labels/{index:06d}.png": labels,
            f"overlays/{index:06d}.jpg": overlay_of(rgb, labels, self._model.palette, 0.5),
            f"targets/{index:06d}.png": targets,
        }
        for name, picture in pictures.items():
            write_atomically(self.path / name, encode_image(picture, Path(name).suffix))

    def finish(self, codes: Codes) -> None:
        classes = [entry.model_dump(exclude_none=True) for entry in self._model.info.classes]
        write_atomically(self.path / CLASS_FILE, json.dumps(classes, ensure_ascii=False).encode())
        write_atomically(self.path / SETS_FILE, json.dumps(codes.sets).encode())

    def _split(self, split: str) -> LabelledFrames:
        return LabelledFrames(own_folder(self.path, split), self._model.label_set, origin=f"in {self.path}")

    def _is_split(self) -> bool:
        return self._hold_out and len(self._split("all")) > 1

    def held_out(self) -> list[Example]:
        """Images, and the teacher's class ids."""
        frames = self._split("val") if self._is_split() else ()
        return [frames[index] for index in range(len(frames))]

    def training_frames(self, codes: Codes) -> TrainingFrames:
        """With the folder's own codes turned into `codes`."""
        stored = json.loads((self.path / SETS_FILE).read_bytes())
        lookup = codes.lookup([ClassSet(tuple(members), counted_as) for members, counted_as in stored])
        frames = self._split("train" if self._is_split() else "all")

        def read(index: int) -> Example:
            image = frames.pairs[index][0]
            targets = read_rgb(self.path / "targets" / image.name)
            targets[..., CODE] = lookup[targets[..., CODE]]
            return read_rgb(image), targets

        return TrainingFrames(frames, read)
