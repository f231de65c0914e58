"""Roboflow's PNG masks: a folder for each split, with images, masks and a table of classes side by side."""

from __future__ import annotations

import csv
from functools import partial
from pathlib import Path

from seg_core.datasets.contents import MaskLabels
from seg_core.datasets.pairing import Pair, glob_visible, images_by_name, pair_up
from seg_core.datasets.splits import UNSPLIT
from seg_core.datasets.text_files import numbered_lines
from seg_core.model.class_file import label_set_of
from seg_core.model.label_sets import LabelSet
from seg_core.support.errors import SegError

TABLES = ("_classes.csv", "*/_classes.csv")
HEADER = ["pixel value", "class"]


def _read_table(path: Path) -> LabelSet:
    entries = []
    for number, line in numbered_lines(path):
        # Spreadsheets save with any of these.
        separator = min(",;\t", key=lambda mark: (line + mark).index(mark))
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        cells = [cell.strip() for cell in row if cell.strip()]
        if not cells or [cell.lower() for cell in cells] == HEADER:
            continue
        if len(cells) != 2 or not cells[0].isdecimal():
            raise SegError(f"{path}, line {number}: expected a pixel value, a comma and a class, but found '{line}'")
        entries.append({"id": int(cells[0]), "name": cells[1]})
    return label_set_of(sorted(entries, key=lambda entry: entry["id"]), path)


def _classes(tables: list[Path]) -> LabelSet:
    label_set = _read_table(tables[0])
    for table in tables[1:]:
        if _read_table(table) != label_set:
            raise SegError(f"{tables[0]} and {table} list different classes; take all splits from one export")
    return label_set


def _frames(folder: Path) -> list[Pair]:
    images = {name: path for name, path in images_by_name(folder).items() if not name.endswith("_mask")}
    return pair_up(images, images_by_name(folder, "_mask", only="_mask"))


def roboflow(root: Path) -> MaskLabels:
    tables = glob_visible(root, *TABLES)
    if not tables:
        raise SegError(f"{root} has no _classes.csv; export from Roboflow as 'Semantic Segmentation Masks'")
    splits = {UNSPLIT if table.parent == root else table.parent.name: table.parent for table in tables}
    return MaskLabels({split: partial(_frames, folder) for split, folder in splits.items()}, partial(_classes, tables))
