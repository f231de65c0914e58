"""CVAT's "Segmentation mask 1.1": VOC's folders, with colour masks and a label map."""

from __future__ import annotations

import re
from collections import Counter
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from seg_core.datasets.contents import MaskLabels
from seg_core.datasets.formats.voc import IMAGES, MASKS, split_lists
from seg_core.datasets.mask_readers import BLACK
from seg_core.datasets.masks import PixelValue
from seg_core.datasets.pairing import (
    NothingLabelledError,
    Pair,
    first_folder,
    images_by_name,
    listed_images,
    pair_labelled,
)
from seg_core.datasets.reader_choice import sample_masks
from seg_core.datasets.splits import UNSPLIT
from seg_core.datasets.text_files import numbered_lines
from seg_core.model.class_file import label_set_of
from seg_core.model.label_sets import BACKGROUND, UNLABELLED, LabelSet, covers_whole_street
from seg_core.support.errors import SegError

LABEL_MAP = "labelmap.txt"
COLOR_LIST = "label_colors.txt"
MODEL_LABELLED_MARK = "model_labelled.json"
MAX_GAP_SHARE = 0.05
MASKS_FOR_GAPS = 50


def _label_map_entries(path: Path) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    for number, line in numbered_lines(path):
        if line.startswith("#"):
            continue
        fields = [field.strip() for field in line.rsplit(":", 3)]
        if len(fields) < 2 or not re.fullmatch(r"(\d+\s*,\s*\d+\s*,\s*\d+)?", fields[1]):
            raise SegError(f"{path}, line {number}: write a label as name:red,green,blue::")
        entries.append({"name": fields[0], "id": len(entries)})
        if fields[1]:
            entries[-1]["color"] = fields[1].split(",")
    return entries


def _background_is_gaps(label_set: LabelSet, masks: list[Path]) -> bool:
    """CVAT exports unpainted pixels as background. In fully painted frames those are gaps, not a class."""
    if BACKGROUND not in label_set.names or len(label_set.names) < 3:
        return False
    if covers_whole_street(label_set.names):
        return True
    seen: Counter[PixelValue] = Counter()
    for _, counts in islice(sample_masks(masks), MASKS_FOR_GAPS):
        seen.update(counts)
    background = label_set.names.index(BACKGROUND)
    by_color = sum(count for value, count in seen.items() if value.color == label_set.colors[background])
    by_id = sum(count for value, count in seen.items() if background in (value.grey, value.palette_index))
    return max(by_color, by_id) < MAX_GAP_SHARE * seen.total()


def _color_list_entries(path: Path) -> list[dict[str, Any]]:
    color_of: dict[str, tuple[int, ...] | None] = {}
    for number, line in numbered_lines(path):
        if line.startswith("#"):
            continue
        match = re.fullmatch(r"(?:(\d{1,3})\s+(\d{1,3})\s+(\d{1,3})\s+)?(.+)", line)
        if not match or match[4] in color_of:
            raise SegError(f"{path}, line {number}: write each label once, as red green blue name")
        color_of[match[4]] = tuple(map(int, match.groups()[:3])) if match[1] else None
    if BLACK not in color_of.values() and BACKGROUND not in color_of:
        color_of = {BACKGROUND: BLACK, **color_of}  # The exporter numbers the labels after it, listed or not.
    # Labels may share a colour, which then stands for none of them.
    uses = Counter(color_of.values())
    return [
        {"name": name, "id": index, **({"color": color} if color and uses[color] == 1 else {})}
        for index, (name, color) in enumerate(color_of.items())
    ]


def exported_classes(path: Path, masks: list[Path]) -> LabelSet:
    """From a label map, or from the list of colours in CVAT's Cityscapes and CamVid exports."""
    entries = _color_list_entries(path) if path.name == COLOR_LIST else _label_map_entries(path)
    label_set = label_set_of(entries, path)
    if not _background_is_gaps(label_set, masks):
        return label_set
    gaps = entries.pop(label_set.names.index(BACKGROUND))
    ignored = {"ignore_ids": [gaps["id"], UNLABELLED], "ignore_colors": [gaps["color"]] if "color" in gaps else []}
    return label_set_of({"classes": entries, **ignored}, path)


def cvat(root: Path) -> MaskLabels:
    if not (root / IMAGES).is_dir():
        raise NothingLabelledError(
            f"{root} has masks but no {IMAGES}; export with 'Save images', or copy the frames into it"
        )
    images = images_by_name(root / IMAGES)
    masks = images_by_name(first_folder(root, MASKS))

    def find(listing: Path | None) -> list[Pair]:
        listed = listed_images(listing, images) if listing else images
        # A frame that nobody has labelled is exported without a mask.
        return pair_labelled(listed, masks)

    splits = {split: partial(find, listing) for split, listing in split_lists(root).items()}
    classes = partial(exported_classes, root / LABEL_MAP, list(masks.values()))
    return MaskLabels(splits or {UNSPLIT: partial(find, None)}, classes, left_out=len(images.keys() - masks.keys()))
