"""Training a network to label pixels."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from seg_core.datasets.frames import LabelledFrames, open_dataset
from seg_core.evaluation.metrics import Scores, confusion_matrix
from seg_core.export.calibration import CALIBRATION_FRAMES
from seg_core.export.folder import finish_model_folder
from seg_core.export.tracing import trace_network
from seg_core.media.images import resize
from seg_core.media.sizes import Size, size_of
from seg_core.model.class_file import load_label_set
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import (
    FOREIGN_NETWORK,
    INFO_FILE,
    LARGE,
    TEACHER_FILE,
    Model,
    ModelInfo,
    classes_of,
    model_folder,
)
from seg_core.model.label_sets import LABEL_SETS, LabelSet
from seg_core.networks.blocks import Network, TrainingOutputs, resize_like
from seg_core.networks.custom import CustomNetwork
from seg_core.networks.sanet_large import SANetLarge
from seg_core.networks.weights import save_weights
from seg_core.support.atomic import write_atomically
from seg_core.support.errors import SegError
from seg_core.training.class_bias import inherited_class_bias
from seg_core.training.class_overlap import start_new_classes
from seg_core.training.crops import Crops
from seg_core.training.feature_cache import FEATURES_FOLDER, cached_features
from seg_core.training.frozen_model import normalised
from seg_core.training.guide import Guide
from seg_core.training.labelling.footage import label_footage
from seg_core.training.labelling.store import LABELLED_FOLDER
from seg_core.training.losses import Losses
from seg_core.training.provenance import inherited_terms, provenance_of
from seg_core.training.recipe import DatasetEntry, Recipe
from seg_core.training.rehearsal import Rehearsal
from seg_core.training.run_teacher import RunTeacher, TeacherTraining
from seg_core.training.scenes import record_scenes
from seg_core.training.starting_weights import move_towards_start, starting_network
from seg_core.training.targets import CODE, Codes
from seg_core.training.task import Task
from seg_core.training.teacher.loading import teacher_info, teacher_path
from seg_core.training.teacher.packing import pack
from seg_core.training.teacher.teacher import taught_label_set
from seg_core.training.training_frames import training_frames, with_road_paint

CLASS_OVERLAP_CROPS = 48


def _open(source: DatasetEntry, split: str, data: Path) -> LabelledFrames:
    root, classes = data / source.root, source.classes
    return open_dataset(
        root, split, source.layout, root / classes if classes and classes not in LABEL_SETS else classes
    )


def _label_set_named(name: str, data: Path) -> LabelSet:
    """A set's name, a class file under `data`, or a model whose classes to take."""
    is_model = name == LARGE or name.endswith(TEACHER_FILE) or (model_folder(name) / INFO_FILE).is_file()
    info = teacher_info(teacher_path(name)) if is_model and name not in LABEL_SETS else None
    return taught_label_set(info) if info else load_label_set(name, data)


def _model_info(recipe: Recipe, network: Network, label_set: LabelSet, input_size: Size) -> ModelInfo:
    terms = inherited_terms(recipe, network)
    if restricted := [one.of for one in terms if one.non_commercial]:
        print(f"This model will be for non-commercial use only, under the terms of {', '.join(restricted)}")
    runs_from_onnx = isinstance(network, CustomNetwork)
    return ModelInfo(
        network=FOREIGN_NETWORK if runs_from_onnx else recipe.network.name,
        options={} if runs_from_onnx else recipe.network.options,
        size_multiple=network.size_multiple,
        classes=classes_of(label_set),
        mean=network.mean,
        std=network.std,
        input_size=input_size,
        description=recipe.description,
        provenance=provenance_of(recipe, terms),
    )


def _for_each_class(given: dict[str, float], default: float, classes: ClassTree, key: str) -> np.ndarray:
    for name in given:
        if name not in classes.names:
            raise SegError(f"{key}: '{name}' is not one of the classes {', '.join(classes.names)}")
    return np.array([classes.inherited(name, given, default) for name in classes.names])


def _validation_sets(recipe: Recipe, data: Path, classes: ClassTree) -> list[LabelledFrames]:
    sets = []
    for source in recipe.data:
        if source.val:
            frames = _open(source, source.val, data).mapped_to(classes, source.map)
            counts = frames.count_pixels()[:, : len(classes.names)]
            if not counts.any():
                raise SegError(f"the '{source.val}' split of {data / source.root} has no labelled pixel")
            print(f"Validating on {frames.summary(counts)}")
            sets.append(frames)
    return sets


def _shares(recipe: Recipe, labelled: Sequence[float]) -> list[float]:
    """The labelled sets divide what the unlabelled sources leave."""
    unlabelled = [source.share for source in recipe.unlabelled]
    return [share / sum(labelled) * (1 - sum(unlabelled)) for share in labelled] + unlabelled


def _by_class(scores: Scores, names: Sequence[str]) -> str:
    return ", ".join(f"{name} {iou:.1f}" for name, iou in zip(names, scores.iou, strict=True) if not np.isnan(iou))


class ValidationFrames:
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
    def __init__(self, recipe: Recipe, data: Path, out: Path, resuming: bool, train_teacher: TeacherTraining) -> None:
        trained = [(source, _open(source, source.train, data)) for source in recipe.data if source.train]
        label_set = _label_set_named(recipe.classes, data) if recipe.classes else trained[0][1].label_set
        classes = label_set.tree
        given_weights = recipe.loss.class_weights if isinstance(recipe.loss.class_weights, dict) else {}
        named_weights = _for_each_class(given_weights, 1.0, classes, "loss.class_weights")
        class_bias = _for_each_class(recipe.export.class_bias, 0.0, classes, "export.class_bias")
        network = starting_network(recipe, classes, resuming)
        if class_bias.any() and not network.class_layers():
            raise SegError(f"export.class_bias works only for our own networks, not for {recipe.network.name}")
        codes = Codes(len(classes.names))
        sets = [training_frames(frames, classes, source.map, codes) for source, frames in trained]
        if not (sets or recipe.input_size):
            raise SegError("with no data set to train on, the recipe must give input_size")
        input_size = recipe.input_size or size_of(sets[0][0][0])
        model = Model(out, _model_info(recipe, network, label_set, input_size))
        validation_frames = ValidationFrames(_validation_sets(recipe, data, classes), model)
        shares = _shares(recipe, [source.share or len(frames) for source, frames in trained])
        run_teacher = RunTeacher(recipe, data, model, train_teacher)
        sets += [folder.training_frames(codes) for folder in label_footage(recipe, data, model, run_teacher.teacher)]
        painted = [source.road_paint for source, _ in trained] + [source.road_paint for source in recipe.unlabelled]
        sets = [
            with_road_paint(one, classes, codes) if paint else one for one, paint in zip(sets, painted, strict=True)
        ]
        crops = Crops(sets, shares, classes, codes, recipe.augment, recipe.input_size, recipe.seed)
        for one, counts in zip(crops.sets, crops.counts, strict=True):
            print(f"Training on {one.frames.summary(counts)}")
        start = recipe.starting_model()
        if start and not resuming:
            for line in start_new_classes(network, classes, start, crops.with_classes(CLASS_OVERLAP_CROPS)):
                print(line)
        frames_per_epoch = sum(map(len, sets[: len(trained)] or sets))
        super().__init__(recipe, network, crops, frames_per_epoch, validation_frames)
        self.model = model
        self._run_teacher = run_teacher
        inherited = inherited_class_bias(start, classes) if start and recipe.export.class_bias else {}
        start_bias = np.array([inherited.get(name, 0.0) for name in classes.names])
        self._start_bias = torch.nn.Buffer(torch.from_numpy(start_bias).float()[:, None, None], persistent=False)
        self._added_bias = class_bias - start_bias
        roots = [Path(source.root).name or "." for source in recipe.data if source.val]
        self.score_names = ["val_miou"] if len(roots) == 1 else [f"val_miou/{root}" for root in roots]
        weights = 1 / np.log(1.1 + crops.frequencies) if recipe.loss.class_weights is True else named_weights
        self._guide = Guide(recipe.guide, classes, codes) if recipe.guide else None
        self._rehearsal = Rehearsal.of(recipe, crops)
        self.losses = Losses(recipe.loss, codes, weights)

    def _logits(self, images: Tensor) -> Tensor:
        return self.network(normalised(images, self.model.normalisation))

    def _outputs(self, crops: Tensor) -> TrainingOutputs:
        network = self.network
        image = normalised(crops, self.model.normalisation)
        if not (isinstance(network, SANetLarge) and self.recipe.augment.distinct_crops):
            return network.all_outputs(image)
        folder = self.model.folder / LABELLED_FOLDER / FEATURES_FOLDER
        return network.decode(image, cached_features(network.frozen, network.frozen.name, crops, image, folder))

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        crops, targets = batch
        if self._guide:
            self._guide.fill(crops, targets)
        outputs = self._outputs(crops)
        # The labels would else train the starting model's bias away.
        terms = self.losses(outputs._replace(logits=outputs.logits - self._start_bias), targets)
        if self._rehearsal:
            rehearsed = self._rehearsal.crops(self.global_step, self.global_rank).to(self.device)
            terms["rehearsal"] = self._rehearsal.loss(rehearsed, self._logits(rehearsed))
            labels = self.losses.counted_as[targets[..., CODE].long()]
            terms["lacking_classes"] = self._rehearsal.lacking_classes_loss(crops, outputs.logits, labels)
        self.log_dict({f"loss/{name}": term for name, term in terms.items()})
        loss = torch.stack(list(terms.values())).sum()
        self.log("loss", loss, prog_bar=True)
        return loss

    def on_validation_epoch_start(self) -> None:
        classes = len(self.model.info.classes)
        self.confusions = np.zeros((len(self.score_names), classes, classes + 1), np.int64)

    def validation_step(self, batch: tuple[Tensor, Tensor, Tensor], batch_index: int) -> None:
        images, labels, source = batch
        if self.is_repeat(batch_index):
            return
        logits = resize_like(self._logits(images).float(), labels[:, None])
        classes = logits.shape[1]
        frames = self.validation_frames.sets[int(source)]
        predicted = np.minimum(frames.as_scored(logits.argmax(1).cpu().numpy()), classes)
        self.confusions[int(source)] += confusion_matrix(labels.cpu().numpy(), predicted, classes + 1)[:classes]

    def on_validation_epoch_end(self) -> None:
        confusions = self.summed_over_processes(torch.from_numpy(self.confusions)).numpy()
        scores = {name: Scores(matrix) for name, matrix in zip(self.score_names, confusions, strict=True)}
        self.report({name: found.miou for name, found in scores.items()})
        if self.trainer.state.fn == "validate":
            for name, found in scores.items():
                self.print(f"{name}, by class: {_by_class(found, self.model.class_names)}")

    def finish(self) -> None:
        recipe = self.recipe
        if recipe.start_from and recipe.keep_of_start:
            move_towards_start(self.network, recipe.start_from, self.model.class_tree, recipe.keep_of_start)
        if self._added_bias.any():
            bias = self.network.get_parameter(f"{self.network.class_layers()[0]}.bias")
            bias.data += torch.from_numpy(self._added_bias).to(bias)

    def save(self, folder: Path) -> None:
        model = Model(folder, self.model.info.model_copy(update={"scores": self.scores}))
        if isinstance(self.network, CustomNetwork):
            write_atomically(model.onnx_path("fp32"), trace_network(self.network.cpu().eval()))
        else:
            save_weights(self.network, model.weights_path, self.recipe.export.half_weights)
        if isinstance(self.network, SANetLarge):
            pack(self.network, model.info, folder / TEACHER_FILE)
        elif teacher := self._run_teacher.file_to_keep():
            write_atomically(folder / TEACHER_FILE, teacher.read_bytes())
        shutil.rmtree(folder / LABELLED_FOLDER / FEATURES_FOLDER, ignore_errors=True)
        if self.recipe.export.scenes:
            record_scenes(model, self.samples.sets, self.samples.shares.tolist())
        finish_model_folder(model, self.samples.whole_frames(CALIBRATION_FRAMES) if self.recipe.export.int8 else None)
