"""Ultralytics' layouts: a YAML file that names classes and splits, with YOLO polygons or with masks."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import Any

from seg_core.datasets.contents import CLASS_FILE, MaskLabels, ShapeLabels
from seg_core.datasets.pairing import NothingLabelledError, Pair, glob_visible, locate
from seg_core.datasets.shapes import ImageShapes, Polygon, as_points, box_corners, check_inside, small_on_top
from seg_core.datasets.splits import UNSPLIT, is_standard_split, ready_splits
from seg_core.datasets.text_files import numbered_lines, read_lines
from seg_core.media.images import list_images
from seg_core.media.sizes import Size
from seg_core.model.class_file import label_set_of_names, names_in_order
from seg_core.model.label_sets import UNLABELLED, LabelSet
from seg_core.support.errors import SegError
from seg_core.support.files import files_below
from seg_core.support.settings import read_yaml

NAME_LISTS = ("classes.txt", "class_names.txt")
IGNORED_TARGETS = (None, "ignore_label")


def _data_yaml(root: Path) -> tuple[Path, dict[str, Any]]:
    """The YAML file that names the classes, whatever it is called, and what it holds. Empty where there is none."""
    paths = [path for path in glob_visible(root, "*.yaml", "*.yml") if b"names" in path.read_bytes()]
    contents = {path: read_yaml(path) for path in paths if path.name != CLASS_FILE}
    found = [path for path, content in contents.items() if isinstance(content, dict) and "names" in content]
    found = [path for path in found if path.stem == "data"] or found
    if len(found) > 1:
        raise SegError(f"both {found[0]} and {found[1]} name classes; rename the one that is meant to data.yaml")
    return (found[0], contents[found[0]]) if found else (root, {})


def listed_names(root: Path) -> list[str] | None:
    path, config = _data_yaml(root)
    if config:
        return names_in_order(config["names"], path)
    return next((read_lines(path) for path in glob_visible(root, *NAME_LISTS)), None)


def has_masks(root: Path) -> bool:
    if glob_visible(root, "masks", "*/masks"):
        return bool(_data_yaml(root)[1])
    return any(b"masks_dir" in path.read_bytes() for path in glob_visible(root, "*.yaml", "*.yml"))


def has_polygons(root: Path) -> bool:
    """YOLO's lines start with a number. KITTI's boxes and lists of classes, also in labels/, start with a name."""
    files = (path for folder in glob_visible(root, "labels", "*/labels") for path in files_below(folder))
    return any(re.match(r"\W*\d", path.read_text("utf-8", "ignore")) for path in files if path.suffix == ".txt")


def _images_at(root: Path, base: Path, entries: object) -> list[Path]:
    """A split is one or several folders or lists. Exports name splits that they do not have."""
    images = []
    for entry in entries if isinstance(entries, list) else [entries]:
        place = locate(str(entry), [base, root])
        if place and place.is_dir():
            images += list_images(place, recursive=True)
        elif place:
            for line in read_lines(place):
                image = locate(line, [place.parent, root])
                if image is None:
                    raise SegError(f"{place} lists '{line}', which is not in {root}; export with the images")
                images.append(image)
    return images


def _split_folders(root: Path) -> dict[str, Path]:
    """For a data set whose YAML file names none: images/SPLIT, or SPLIT/images, or just images."""
    inside = {folder.name: folder for folder in glob_visible(root, "images/*") if is_standard_split(folder.name)}
    around = {folder.parent.name: folder for folder in glob_visible(root, "*/images")}
    return inside or around or {UNSPLIT: root / "images"}


def _images_by_split(root: Path, config: dict[str, Any]) -> dict[str, list[Path]]:
    places = {key: value for key, value in config.items() if is_standard_split(str(key)) or key == UNSPLIT}
    base = locate(str(config.get("path") or "."), [root]) or root
    splits = {split: _images_at(root, base, entries) for split, entries in places.items() if entries}
    if not any(splits.values()):
        splits = {split: list_images(folder, recursive=True) for split, folder in _split_folders(root).items()}
    if not any(splits.values()):
        raise NothingLabelledError(
            f"{root} has labels but no images; export with the images, or copy them into images/"
        )
    # Ultralytics needs a val entry, so users without one repeat train there. Scores on that would be too high.
    return {split: images for split, images in splits.items() if images and not _repeats_train(split, splits)}


def _repeats_train(split: str, splits: dict[str, list[Path]]) -> bool:
    train = set(splits.get("train", ()))
    return split != "train" and bool(train) and train.issubset(splits[split])


def _label_file(root: Path, image: Path, folder: str, suffix: str) -> Path:
    """The same path, with `folder` in place of the last 'images'."""
    before, found, after = f"/{image.relative_to(root).as_posix()}".rpartition("/images/")
    return (root / before.lstrip("/") / folder / after if found else image).with_suffix(suffix)


def _read_polygons(path: Path) -> ImageShapes:
    shapes: list[tuple[int | None, Polygon]] = []
    # An image without a file shows none of the classes.
    for number, line in numbered_lines(path) if path.is_file() else []:
        try:
            class_id, *numbers = map(float, line.split())
            if class_id < 0 or not class_id.is_integer():
                raise ValueError(f"a line starts with the number of a class, not with {class_id:g}")
            if len(numbers) == 4:
                x, y, width, height = numbers
                label, points = None, box_corners(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            else:
                label, points = int(class_id), as_points(numbers, min_points=3)
            check_inside(points, Size(1, 1))
        except ValueError as error:
            raise SegError(f"{path}, line {number}: {error}") from None
        shapes.append((label, Polygon(points, relative=True)))
    return ImageShapes(small_on_top(shapes))


def yolo(root: Path) -> ShapeLabels:
    names = listed_names(root) or []
    splits = {
        split: [(image, _label_file(root, image, "labels", ".txt")) for image in images]
        for split, images in _images_by_split(root, _data_yaml(root)[1]).items()
    }
    shapes_of = {image: _read_polygons(labels) for pairs in splits.values() for image, labels in pairs}
    return ShapeLabels(ready_splits(splits), shapes_of, names, background_last=len(names) != 1)


def _mask_classes(path: Path, config: dict[str, Any]) -> LabelSet:
    label_set = label_set_of_names(config.get("names"), path)
    mapping = config.get("label_mapping")
    if not mapping:
        return label_set
    class_of_id = dict(label_set.class_of_id)
    try:
        for stored, target in mapping.items():
            class_of_id[int(stored)] = label_set.class_of_id[UNLABELLED if target in IGNORED_TARGETS else int(target)]
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise SegError(f"{path}: label_mapping must lead from ids to the names' numbers or to ignore_label") from None
    return LabelSet(label_set.names, label_set.colors, class_of_id, is_255_explicit=UNLABELLED in mapping)


def ultralytics_masks(root: Path) -> MaskLabels:
    path, config = _data_yaml(root)
    folder = str(config.get("masks_dir") or "masks")

    def find(images: list[Path]) -> list[Pair]:
        pairs = [(image, _label_file(root, image, folder, ".png")) for image in images]
        if lacking := [image for image, mask in pairs if mask == image or not mask.is_file()]:
            error_type = NothingLabelledError if len(lacking) == len(pairs) else SegError
            raise error_type(f"{lacking[0]} has no mask in {folder}/")
        return pairs

    splits = {split: partial(find, images) for split, images in _images_by_split(root, config).items()}
    return MaskLabels(splits, partial(_mask_classes, path, config))
