"""Pre-training SANet's encoder to classify a folder of images, such as ImageNet."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision import transforms
from torchvision.datasets.folder import pil_loader

from seg_core.media.images import list_images
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import WEIGHTS_FILE
from seg_core.model.normalisation import IMAGENET_MEAN, IMAGENET_STD
from seg_core.networks import create_network
from seg_core.networks.sanet import DEEPEST_WIDTH, WIDTH, SANet
from seg_core.networks.weights import save_weights
from seg_core.support.errors import SegError, first_line
from seg_core.support.files import is_hidden
from seg_core.training.crops import shuffled
from seg_core.training.recipe import Recipe
from seg_core.training.starting_weights import load_starting_weights
from seg_core.training.task import Task


def _class_folders(split: Path) -> list[str]:
    names = [entry.name for entry in split.glob("*") if entry.is_dir() and not is_hidden(Path(entry.name))]
    if not names:
        raise SegError(f"{split} should hold one folder of images for each class")
    return sorted(names)


class ClassifiedImages:
    def __init__(self, split: Path, classes: list[str], recipe: Recipe, training: bool) -> None:
        self.files: list[tuple[str, int]] = []
        for name in _class_folders(split):
            if name not in classes:
                raise SegError(f"{split / name} is not one of the training classes")
            class_id = classes.index(name)
            self.files += [(str(path), class_id) for path in list_images(split / name, recursive=True)]
        if not self.files:
            raise SegError(f"{split} has no images")
        crop, self.seed, self.training = recipe.augment.crop[::-1], recipe.seed, training
        if training:
            framing = [transforms.RandomResizedCrop(crop), transforms.RandomHorizontalFlip(recipe.augment.mirror / 2)]
        else:
            framing = [transforms.Resize(max(crop) * 8 // 7), transforms.CenterCrop(crop)]
        self.transform = transforms.Compose(
            [*framing, transforms.ToTensor(), transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)]
        )

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, number: int) -> tuple[Tensor, int]:
        epoch, place = divmod(number, len(self))
        path, class_id = self.files[shuffled(len(self), self.seed, epoch)[place] if self.training else place]
        try:
            # Our own reader's size limit is for cameras, and a collection of photographs may be over it.
            return self.transform(pil_loader(path)), class_id
        except OSError as error:
            raise SegError(f"{path}: {first_line(error)}") from None


class Pretraining(Task):
    network: SANet

    def __init__(self, recipe: Recipe, data: Path, resuming: bool) -> None:
        source = recipe.data[0]
        network = create_network(recipe.network.name, 2, **recipe.network.options)
        if not isinstance(network, SANet) or len(recipe.data) > 1:
            raise SegError("pre-training takes one image folder and a SANet; EDPNet has network.pretrained")
        if recipe.start_from and not resuming:
            load_starting_weights(network, recipe.start_from, ClassTree(()))
        root = data / source.root
        classes = _class_folders(root / str(source.train))
        images = ClassifiedImages(root / str(source.train), classes, recipe, training=True)
        validation_frames = ClassifiedImages(root / source.val, classes, recipe, training=False) if source.val else ()
        super().__init__(recipe, network, images, len(images), validation_frames)
        self.classifier = nn.Linear(DEEPEST_WIDTH + WIDTH, len(classes))

    def forward(self, images: Tensor) -> Tensor:
        encoded = self.network.encode(images)
        return self.classifier(torch.cat([encoded.deepest.mean((2, 3)), encoded.detail.relu().mean((2, 3))], 1))

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        loss = functional.cross_entropy(self(batch[0]), batch[1])
        self.log("loss", loss, prog_bar=True)
        return loss

    def on_validation_epoch_start(self) -> None:
        self.correct = 0

    def validation_step(self, batch: tuple[Tensor, Tensor], batch_index: int) -> None:
        if not self.is_repeat(batch_index):
            self.correct += int(self(batch[0]).argmax(1) == batch[1])

    def on_validation_epoch_end(self) -> None:
        correct = int(self.summed_over_processes(torch.tensor(self.correct)))
        self.report({"val_top1": 100 * correct / len(self.validation_frames)})

    def save(self, folder: Path) -> None:
        save_weights(self.network, folder / WEIGHTS_FILE)
