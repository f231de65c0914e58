"""Public data sets, as they download."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from seg_core.datasets.contents import MaskLabels
from seg_core.datasets.formats.cvat import COLOR_LIST, exported_classes
from seg_core.datasets.masks import load_mask
from seg_core.datasets.pairing import Pair, first_folder, glob_visible, images_by_name, pair_labelled, pair_up
from seg_core.datasets.splits import UNSPLIT, Splits, is_standard_split, ready_splits
from seg_core.media.images import list_images
from seg_core.model import label_sets
from seg_core.support.errors import SegError
from seg_core.support.files import files_below

CAMVID_DRIVES = ("0001TP", "0006R0", "0016E5", "Seq05VD")
CITYSCAPES_MASKS = {
    "_labelIds": label_sets.CITYSCAPES_BY_LABEL_ID,
    "_labelTrainIds": label_sets.CITYSCAPES_BY_TRAIN_ID,
    "_color": label_sets.CITYSCAPES_BY_LABEL_ID,
}


def _seeded_splits(pairs: Iterable[Pair], counts: tuple[int, int, int]) -> Splits:
    """For papers that give the sizes of their own split but not its frames."""
    shuffled = sorted(pairs, key=lambda pair: random.Random(pair[0].stem).random())
    val, test = (max(round(len(shuffled) * count / sum(counts)), 1) for count in counts[1:])
    return {"train": shuffled[val + test :].copy, "val": shuffled[:val].copy, "test": shuffled[val : val + test].copy}


def _cvat_export(root: Path, named: dict[str, tuple[dict[str, Path], dict[str, Path]]]) -> MaskLabels:
    """CVAT can export in a public data set's layout. `named` has each split's images and masks, by name."""
    labelled = {split: pair_labelled(images, masks) for split, (images, masks) in named.items()}
    masks = [mask for pairs in labelled.values() for _, mask in pairs]
    left_out = sum(len(images) for images, _ in named.values()) - len(masks)
    return MaskLabels(ready_splits(labelled), partial(exported_classes, root / COLOR_LIST, masks), left_out=left_out)


def camvid(root: Path) -> MaskLabels:
    def named(split: str) -> tuple[dict[str, Path], dict[str, Path]]:
        return images_by_name(first_folder(root, split)), images_by_name(root / f"{split}annot")

    splits = [folder.name.removesuffix("annot") for folder in glob_visible(root, "?*annot") if folder.is_dir()]
    # CamVid's own list has the same name, but is for the original masks and not for SegNet's.
    if (root / COLOR_LIST).is_file() and not _has_segnet_masks([root / f"{split}annot" for split in splits]):
        return _cvat_export(root, {split: named(split) for split in splits})
    return MaskLabels({split: partial(_paired, named, split) for split in splits}, default_classes=label_sets.CAMVID)


def _has_segnet_masks(mask_folders: list[Path]) -> bool:
    mask = next((path for folder in mask_folders for path in list_images(folder)), None)
    if mask is None or not mask.name.startswith(CAMVID_DRIVES):
        return False
    return all(value.grey is not None for value in load_mask(mask).pixel_counts)


def _paired(named: Callable[[str], tuple[dict[str, Path], dict[str, Path]]], split: str) -> list[Pair]:
    return pair_up(*named(split))


def _camvid_color_frames(root: Path) -> list[Pair]:
    files = list_images(root, recursive=True)
    masks = {path.stem.removesuffix("_L"): path for path in files if path.stem.endswith("_L")}
    images = [path for path in files if path.stem in masks or re.search(r"_f?\d+$", path.stem)]
    if len({path.stem for path in images}) < len(images):
        raise SegError(f"{root} has images of one name in several folders; arrange them as images/ and labels/")
    return pair_up({path.stem: path for path in images}, masks)


def camvid_split_of(name: str) -> str:
    drive, _, frame = name.rpartition("_")
    number = int(frame.lstrip("f"))
    if drive == "Seq05VD" or (drive == "0001TP" and number >= 8550):
        return "test"
    return "val" if drive == "0016E5" and 7959 <= number <= 8159 else "train"


def _split_of(root: Path, image: Path) -> str:
    """CamVid's own frames get its standard split. Other frames get that of their folder."""
    if image.name.startswith(CAMVID_DRIVES) and re.search(r"_f?\d+$", image.stem):
        return camvid_split_of(image.stem)
    return next((part for part in image.relative_to(root).parts if is_standard_split(part)), UNSPLIT)


def camvid_color(root: Path) -> MaskLabels:
    splits: dict[str, list[Pair]] = defaultdict(list)
    for pair in _camvid_color_frames(root):
        splits[_split_of(root, pair[0])].append(pair)
    return MaskLabels(ready_splits(splits), default_classes=label_sets.CAMVID_COLOR)


def camvid_color_12(root: Path) -> MaskLabels:
    return MaskLabels(
        _seeded_splits(_camvid_color_frames(root), (567, 63, 71)), default_classes=label_sets.CAMVID_COLOR_12
    )


def cityscapes(root: Path) -> MaskLabels:
    images = first_folder(root, "leftImg8bit_trainvaltest/leftImg8bit", "leftImg8bit", "imgsFine/leftImg8bit")
    masks = first_folder(root, "gtFine_trainvaltest/gtFine", "gtFine")
    # mmsegmentation's converter writes train ids beside the label ids, and copies often keep only one kind.
    endings = {"_" + path.stem.rpartition("_")[2] for path in files_below(masks) if path.suffix == ".png"}
    kind = next((kind for kind in CITYSCAPES_MASKS if kind in endings), "_labelIds")

    def named(split: str) -> tuple[dict[str, Path], dict[str, Path]]:
        named_images = images_by_name(first_folder(images, split), "_leftImg8bit")
        return named_images, images_by_name(masks / split, f"(_gtFine)?{kind}", only=kind)

    splits = [folder.name for folder in glob_visible(masks, "*") if folder.is_dir()]
    if (root / COLOR_LIST).is_file():
        return _cvat_export(root, {split: named(split) for split in splits})
    return MaskLabels(
        {split: partial(_paired, named, split) for split in splits}, default_classes=CITYSCAPES_MASKS[kind]
    )


def etrims(root: Path) -> MaskLabels:
    root = first_folder(root, "etrims-db_v1", ".")
    images = images_by_name(first_folder(root, "images/08_etrims-ds"))
    masks = images_by_name(first_folder(root, "annotations/08_etrims-ds"))
    return MaskLabels(_seeded_splits(pair_up(images, masks), (44, 6, 10)), default_classes=label_sets.ETRIMS)
