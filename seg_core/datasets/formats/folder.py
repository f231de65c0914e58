"""A folder of images beside a folder of masks: our own layout, mmsegmentation's, BDD100K's and CARLA recordings'."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from seg_core.datasets.contents import CLASS_FILE, MaskLabels
from seg_core.datasets.formats.yolo import listed_names
from seg_core.datasets.pairing import (
    Pair,
    first_folder,
    glob_visible,
    images_by_name,
    listed_images,
    pair_subset,
    pair_up,
)
from seg_core.datasets.splits import UNSPLIT, is_standard_split
from seg_core.media.images import IMAGE_SUFFIXES
from seg_core.model.class_file import label_set_of
from seg_core.model.label_sets import LabelSet
from seg_core.support.files import files_below

IMAGE_FOLDERS = ("images/10k", "images", "img_dir", "rgb", "CameraRGB")
MASK_FOLDERS = ("labels/sem_seg/masks", "labels", "masks", "annotations", "ann_dir", "semantic", "CameraSeg")
MASK_ENDINGS = "_mask|_label|_L|_train_id|_labelTrainIds|_manual1|_1stHO"
NOT_SPLIT_LISTS = ("classes", "labels", "class_names", "readme", "license")


def _has_image_folder(folder: Path) -> bool:
    return any((folder / name).is_dir() for name in IMAGE_FOLDERS)


def _mask_folder(base: Path) -> Path | None:
    """The first candidate that holds image files. Another may hold boxes."""
    for name in MASK_FOLDERS:
        if any(path.suffix.lower() in IMAGE_SUFFIXES for path in files_below(base / name)):
            return base / name
    return None


def has_masks(root: Path) -> bool:
    return any(_has_image_folder(base) and _mask_folder(base) for base in [root, *glob_visible(root, "*")])


def _images_and_masks(base: Path, part: str = "") -> tuple[dict[str, Path], dict[str, Path]]:
    images = images_by_name(first_folder(base, *IMAGE_FOLDERS) / part)
    folder = (_mask_folder(base) or first_folder(base, "labels", "masks", "annotations")) / part
    masks = images_by_name(folder)
    return images, masks if masks.keys() == images.keys() else images_by_name(folder, MASK_ENDINGS)


def _frames(base: Path, part: str = "") -> list[Pair]:
    return pair_up(*_images_and_masks(base, part))


def _listed_frames(root: Path, listing: Path) -> list[Pair]:
    images, masks = _images_and_masks(root)
    return pair_subset(listed_images(listing, images), masks)


def _are_splits(paths: list[Path]) -> bool:
    return any(is_standard_split(path.stem) for path in paths)


def _splits(root: Path) -> dict[str, Callable[[], list[Pair]]]:
    """By sub-folders or by lists of names."""
    if not _has_image_folder(root):
        bases = [base for base in glob_visible(root, "*") if _has_image_folder(base)] or [first_folder(root, "images")]
        return {base.name: partial(_frames, base) for base in bases}
    parts = [part for part in glob_visible(first_folder(root, *IMAGE_FOLDERS), "*") if part.is_dir()]
    lists = [path for path in glob_visible(root, "*.txt", "splits/*.txt") if path.stem.lower() not in NOT_SPLIT_LISTS]
    splits: dict[str, Callable[[], list[Pair]]] = {}
    if not (_are_splits(parts) or _are_splits(lists)):
        splits[UNSPLIT] = partial(_frames, root)
    splits.update({listing.stem: partial(_listed_frames, root, listing) for listing in lists})
    splits.update({part.name: partial(_frames, root, part.name) for part in parts})
    return {**splits, "all": partial(_frames, root)}


def _classes(root: Path) -> LabelSet | None:
    names = None if (root / CLASS_FILE).is_file() else listed_names(root)
    return label_set_of(names, root) if names else None


def folder(root: Path) -> MaskLabels:
    return MaskLabels(_splits(root), partial(_classes, root))
