"""PASCAL VOC's folders, which LabelMe's converter writes too."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from seg_core.datasets.contents import MaskLabels
from seg_core.datasets.pairing import (
    Pair,
    first_folder,
    glob_visible,
    images_by_name,
    listed_images,
    pair_subset,
    pair_up,
)
from seg_core.datasets.splits import UNSPLIT, frames_of
from seg_core.datasets.text_files import read_lines
from seg_core.model.class_file import label_set_of
from seg_core.model.label_sets import VOC

IMAGES = "JPEGImages"
MASKS = "SegmentationClass"
AUGMENTED_MASKS = "SegmentationClassAug"
LISTS = "ImageSets/Segmentation"
LABELME_NAMES = "class_names.txt"


def split_lists(root: Path) -> dict[str, Path]:
    return {listing.stem: listing for listing in glob_visible(root, f"{LISTS}/*.txt")}


def _frames(root: Path, listing: Path | None) -> list[Pair]:
    images = images_by_name(first_folder(root, IMAGES))
    if listing and listing.stem.endswith("_aug"):
        masks = images_by_name(first_folder(root, AUGMENTED_MASKS))
    else:
        # Older LabelMe keeps NumPy files in the usual folder.
        masks = images_by_name(first_folder(root, f"{MASKS}PNG", MASKS))
    return pair_subset(listed_images(listing, images), masks) if listing else pair_up(images, masks)


def _splits(root: Path) -> dict[str, partial[list[Pair]]]:
    listed = {split: partial(_frames, root, listing) for split, listing in split_lists(root).items()}
    return listed or {UNSPLIT: partial(_frames, root, None)}


def _augmented_frames(root: Path) -> list[Pair]:
    """The augmented masks download without a list, which is all of them that are not in val."""
    held_out = {image.stem for image, _ in frames_of(_splits(root), "val")}
    masks = {name: path for name, path in images_by_name(root / AUGMENTED_MASKS).items() if name not in held_out}
    return pair_up({name: path for name, path in images_by_name(root / IMAGES).items() if name in masks}, masks)


def voc(root: Path) -> MaskLabels:
    root = first_folder(root, "VOCdevkit/VOC2012", "VOC2012", "VOCdevkit/VOC2007", ".")
    splits = _splits(root)
    if (root / AUGMENTED_MASKS).is_dir():
        splits.setdefault("train_aug", partial(_augmented_frames, root))
    return MaskLabels(splits, default_classes=VOC)


def labelme_voc(root: Path) -> MaskLabels:
    return MaskLabels(_splits(root), lambda: label_set_of(read_lines(root / LABELME_NAMES), root / LABELME_NAMES))
