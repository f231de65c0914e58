"""COCO's JSON, with polygons or run lengths, as COCO, CVAT, Roboflow and Label Studio lay it out."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from seg_core.datasets.contents import ShapeLabels
from seg_core.datasets.pairing import NothingLabelledError, Pair, glob_visible, locate
from seg_core.datasets.shapes import (
    ImageShapes,
    Polygon,
    RunLengths,
    as_points,
    box_corners,
    check_inside,
    small_on_top,
)
from seg_core.datasets.splits import is_standard_split, ready_splits
from seg_core.media.images import natural_order
from seg_core.media.sizes import Size, stated_size
from seg_core.model.class_file import class_name
from seg_core.support.errors import SegError
from seg_core.support.settings import read_json

OTHER_TASKS = ("captions_", "person_keypoints_", "image_info_", "labels_")
MAX_RUN_DIGITS = 7


def _has_coco_keys(path: Path) -> bool:
    content = path.read_bytes()
    return b'"categories"' in content and b'"annotations"' in content


def annotation_files(root: Path) -> list[Path]:
    paths = glob_visible(root, "*.json", "*/*.json")
    paths = [path for path in paths if not path.name.startswith(OTHER_TASKS)]
    paths = [path for path in paths if not path.name.startswith("panoptic_")] or paths
    paths = [path for path in paths if path.name.startswith("instances_")] or paths
    return list(filter(_has_coco_keys, paths))


def _split_of(root: Path, path: Path) -> str:
    for word in [*re.split(r"[\W_]+", path.stem), *path.relative_to(root).parts[:-1]]:
        if is_standard_split(word):
            return word
    return path.stem.removeprefix("instances_")


def _decode_rle(text: str) -> np.ndarray:
    """Decodes compressed RLE. We avoid pycocotools, which returns uninitialised memory for a string that is too short.

    A character is '0' plus five bits of a signed number, lowest first, plus 32 if more follow.
    """
    digits = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - ord("0")
    ends = np.flatnonzero(digits < 32)
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or ends[-1] != len(digits) - 1 or lengths.max() > MAX_RUN_DIGITS or (digits >> 6).any():
        raise ValueError("a mask's run lengths are not in COCO's compressed form")
    starts = ends - lengths + 1
    places = np.arange(len(digits)) - np.repeat(starts, lengths)
    runs = np.add.reduceat((digits % 32) << (5 * places), starts)
    runs -= (digits[ends] >= 16).astype(np.int64) << (5 * lengths)
    # From the fourth on, each is stored as its difference from the last but one.
    runs[1::2] = runs[1::2].cumsum()
    runs[2::2] = runs[2::2].cumsum()
    return runs


def _run_lengths(segmentation: dict[str, Any], size: Size) -> RunLengths:
    height, width = segmentation["size"]
    if stated_size(width, height) != size:
        raise ValueError(f"a mask is {width}x{height}, but the image is {size}")
    counts = segmentation["counts"]
    runs = _decode_rle(counts) if isinstance(counts, str) else np.array(counts, np.float64)
    if runs.ndim != 1 or runs.sum() != size.pixels or (runs != runs.clip(0, size.pixels).round()).any():
        raise ValueError(f"a mask's run lengths do not add up to its {size.pixels} pixels")
    return RunLengths(runs.astype(np.int32))


def _shapes(annotation: dict[str, Any], name: str, size: Size) -> list[tuple[str | None, Polygon | RunLengths]]:
    segmentation = annotation.get("segmentation")
    if not segmentation or segmentation == [[]]:
        left, top, width, height = annotation["bbox"]
        return [(None, Polygon(box_corners(left, top, left + width, top + height).clip(0, size)))]
    if isinstance(segmentation, dict):
        return [(name, _run_lengths(segmentation, size))]
    parts = segmentation if isinstance(segmentation[0], list) else [segmentation]
    outlines = [as_points(part, min_points=1) for part in parts]
    for points in outlines:
        check_inside(points, size)
    return [(name, Polygon(points)) for points in outlines]


def _class_names(content: dict[str, Any]) -> dict[Any, str]:
    categories = sorted(content["categories"], key=lambda category: category["id"])
    used = {annotation["category_id"] for annotation in content["annotations"]}
    # Roboflow lists the project itself as a category, above the real ones.
    parents = {category.get("supercategory") for category in categories}
    return {
        category["id"]: class_name(category["name"])
        for category in categories
        if category["id"] in used or category["name"] not in parents or category.get("supercategory") != "none"
    }


def _shapes_by_image(root: Path, path: Path, content: dict[str, Any], names: dict[Any, str]) -> dict[Path, ImageShapes]:
    split = _split_of(root, path)
    folders = [root / "images" / split, root / split, path.parent, path.parent / "images", root / "images", root]
    annotations = defaultdict(list)
    for annotation in content["annotations"]:
        if annotation["category_id"] not in names:
            raise SegError(f"{path}: category {annotation['category_id']} is used but is not among the categories")
        annotations[annotation["image_id"]].append(annotation)
    image_ids = Counter(entry["id"] for entry in content["images"])
    if repeated := [image_id for image_id, count in image_ids.items() if count > 1]:
        raise SegError(f"{path}: several images have the id {repeated[0]!r}; give each its own")
    shapes_of = {}
    for entry in sorted(content["images"], key=lambda entry: natural_order(Path(entry["file_name"]))):
        if entry["id"] not in annotations:
            continue
        image = locate(entry["file_name"], folders)
        if image is None:
            raise SegError(f"{path} lists {entry['file_name']}, which is not in {root}; export with the images")
        if image in shapes_of:
            raise SegError(f"{path} lists {image} twice; give each image its own file name")
        shapes = []
        try:
            size = stated_size(entry["width"], entry["height"])
            for annotation in annotations.pop(entry["id"]):
                shapes += _shapes(annotation, names[annotation["category_id"]], size)
        except (OverflowError, ValueError) as error:
            raise SegError(f"{path}, image {entry['file_name']}: {error}") from None
        shapes_of[image] = ImageShapes(small_on_top(shapes), size)
    if annotations:
        raise SegError(f"{path}: image {next(iter(annotations))!r} has annotations but is not among the images")
    return shapes_of


def coco(root: Path) -> ShapeLabels:
    splits: dict[str, list[Pair]] = defaultdict(list)
    shapes_of: dict[Path, ImageShapes] = {}
    names: list[str] = []
    left_out = 0
    for path in annotation_files(root):
        content = read_json(path)
        try:
            if any("segments_info" in annotation for annotation in content["annotations"]):
                raise NothingLabelledError(f"{path} is COCO's panoptic format; export its instance format, or masks")
            name_of_id = _class_names(content)
            found = _shapes_by_image(root, path, content, name_of_id)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            cause = f"an entry lacks {error}" if isinstance(error, KeyError) else error
            # Other tools' JSON has categories and annotations too.
            error_type = SegError if isinstance(content, dict) and "images" in content else NothingLabelledError
            raise error_type(f"{path} is not COCO's instance format: {cause}") from None
        split = _split_of(root, path)
        if again := [image for image, _ in splits[split] if image in found]:
            raise SegError(f"{path} labels {again[0]}, as another file of its split does; keep one of them")
        splits[split] += [(image, path) for image in found]
        shapes_of.update(found)
        left_out += len(content["images"]) - len(found)
        names += name_of_id.values()
    return ShapeLabels(ready_splits(splits), shapes_of, list(dict.fromkeys(names)), left_out=left_out)
