"""Training a network to label pixels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from seg_core.datasets.frames import LabelledFrames, open_dataset
from seg_core.evaluation.metrics import Scores, confusion_matrix
from seg_core.export.folder import finish_model_folder
from seg_core.media.images import resize
from seg_core.media.sizes import size_of
from seg_core.model.class_file import load_label_set
from seg_core.model.folder import TEACHER_FILE, Model, ModelInfo, classes_of, load_model
from seg_core.model.label_sets import LABEL_SETS
from seg_core.networks.blocks import resize_like
from seg_core.networks.weights import save_weights
from seg_core.support.errors import SegError
from seg_core.support.files import write_atomically
from seg_core.training.crops import Crops
from seg_core.training.losses import loss_terms
from seg_core.training.recipe import DataSource, Recipe, start_folder
from seg_core.training.scenes import record_scenes
from seg_core.training.starting_weights import move_towards_start, starting_network
from seg_core.training.task import Task
from seg_core.training.teacher.unlabelled import LABELLED_FOLDER, model_labelled_sets


def _open(source: DataSource, split: str, data: Path) -> LabelledFrames:
    root, classes = data / source.root, source.classes
    return open_dataset(
        root, split, source.layout, root / classes if classes and classes not in LABEL_SETS else classes
    )


def _named_weights(recipe: Recipe, names: Sequence[str]) -> np.ndarray:
    given = recipe.loss.class_weights if isinstance(recipe.loss.class_weights, dict) else {}
    for name in given:
        if name not in names:
            raise SegError(f"loss.class_weights: '{name}' is not one of the classes {', '.join(names)}")
    return np.array([given.get(name, 1.0) for name in names])


class HeldOutFrames:
    """The validation frames of all sets: the image at the network's size, its full-size labels and its set."""

    def __init__(self, sets: list[LabelledFrames], model: Model) -> None:
        self.sets, self.model = sets, model
        self.places = [(source, index) for source, frames in enumerate(sets) for index in range(len(frames))]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray, int]:
        source, index = self.places[number]
        image, labels = self.sets[source][index]
        return resize(image, self.model.input_size_for(size_of(image))), labels, source


class Segmentation(Task):
    class_weights: Tensor

    def __init__(self, recipe: Recipe, data: Path, out: Path, resuming: bool) -> None:
        trained = [(source, _open(source, source.train, data)) for source in recipe.data if source.train]
        label_set = load_label_set(recipe.classes, data) if recipe.classes else trained[0][1].label_set
        names = label_set.names
        named_weights = _named_weights(recipe, names)
        network = starting_network(recipe, names, resuming)
        sets = [frames.in_classes(names, source.map) for source, frames in trained]
        info = ModelInfo(
            network=recipe.network.name,
            options=recipe.network.options,
            size_multiple=network.size_multiple,
            classes=classes_of(label_set),
            mean=network.mean,
            std=network.std,
            input_size=recipe.input_size or size_of(sets[0][0][0]),
            description=recipe.description,
            provenance={"recipe": recipe.model_dump(mode="json", exclude={"machine", "description"})},
        )
        model = Model(out, info)
        validated = [source for source in recipe.data if source.val]
        held_out = [_open(source, source.val or "", data).in_classes(names, source.map) for source in validated]
        for source, frames in zip(validated, held_out, strict=True):
            counts = frames.count_pixels()[:, : len(names)]
            if not counts.any():
                raise SegError(f"the '{source.val}' split of {data / source.root} has no labelled pixel")
            print(f"Validating on {frames.summary(counts)}")
        shares = [source.share or len(frames) for source, frames in trained]
        taught_sets = model_labelled_sets(recipe, data, sets, shares, model)
        taught = [source.share for source in recipe.unlabelled]
        shares = [share / sum(shares) * (1 - sum(taught)) for share in shares] + taught
        crops = Crops(sets + taught_sets, shares, names, recipe.augment, recipe.input_size, recipe.seed)
        for frames, counts in zip(crops.sets, crops.counts, strict=True):
            print(f"Training on {frames.summary(counts)}")
        super().__init__(recipe, network, crops, sum(map(len, sets)), HeldOutFrames(held_out, model))
        self.model = model
        self.score_names = ["val_miou"] if len(validated) == 1 else [f"val_miou/{s.root}" for s in validated]
        weights = 1 / np.log(1.1 + crops.frequencies) if recipe.loss.class_weights is True else named_weights
        self.register_buffer("class_weights", torch.tensor(weights, dtype=torch.float32), persistent=False)

    def normalised(self, images: Tensor) -> Tensor:
        normalisation = self.model.normalisation
        gain = torch.from_numpy(normalisation.gain).to(self.device)
        offset = torch.from_numpy(normalisation.offset).to(self.device)
        return torch.addcmul(offset, images.permute(0, 3, 1, 2).float(), gain)

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        images, labels = batch
        outputs = self.network.all_outputs(self.normalised(images))
        terms = loss_terms(outputs, labels, self.recipe.loss, self.class_weights)
        self.log_dict({f"loss/{name}": term for name, term in terms.items()})
        loss = torch.stack(list(terms.values())).sum()
        self.log("loss", loss, prog_bar=True)
        return loss

    def on_validation_epoch_start(self) -> None:
        classes = len(self.model.info.classes)
        self.confusions = np.zeros((len(self.score_names), classes, classes), np.int64)

    def validation_step(self, batch: tuple[Tensor, Tensor, Tensor], batch_index: int) -> None:
        images, labels, source = batch
        if not self.is_repeat(batch_index):
            logits = resize_like(self.network(self.normalised(images)).float(), labels[:, None])
            predicted = logits.argmax(1).cpu().numpy()
            self.confusions[int(source)] += confusion_matrix(labels.cpu().numpy(), predicted, logits.shape[1])

    def on_validation_epoch_end(self) -> None:
        confusions = self.summed_over_processes(torch.from_numpy(self.confusions)).numpy()
        self.report({name: Scores(matrix).miou for name, matrix in zip(self.score_names, confusions, strict=True)})

    def finish(self) -> None:
        recipe = self.recipe
        if recipe.start_from and recipe.keep_of_start:
            move_towards_start(self.network, recipe.start_from, self.model.class_names, recipe.keep_of_start)

    def save(self, folder: Path) -> None:
        model = Model(folder, self.model.info.model_copy(update={"scores": self.scores}))
        save_weights(self.network, model.weights_path, self.recipe.export.half_weights)
        if teacher := self._teacher_file():
            write_atomically(folder / TEACHER_FILE, teacher.read_bytes())
        record_scenes(model, self.samples.sets, self.samples.shares.tolist())
        finish_model_folder(model, self.samples.whole_frames() if self.recipe.export.int8 else None)

    def _teacher_file(self) -> Path | None:
        """This run's own, or else that of the model which it started from, if the classes have stayed."""
        own = self.model.folder / LABELLED_FOLDER / TEACHER_FILE
        if own.exists():
            return own
        if self.recipe.start_from and (inherited := start_folder(self.recipe.start_from) / TEACHER_FILE).exists():
            return inherited if load_model(inherited.parent).class_names == self.model.class_names else None
        return None
