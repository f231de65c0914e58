"""The layouts that data sets come in, and telling which one a folder has."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from seg_core.datasets.contents import MaskLabels, ShapeLabels
from seg_core.datasets.formats import coco, cvat, folder, labelme, public, roboflow, voc, yolo
from seg_core.datasets.pairing import NothingLabelledError, Pair, glob_visible
from seg_core.datasets.shape_classes import require_outlines
from seg_core.datasets.splits import frames_of
from seg_core.support.errors import SegError


class Layout(NamedTuple):
    open: Callable[[Path], MaskLabels | ShapeLabels]
    recognises: Callable[[Path], object]


def _holds_any(*patterns: str) -> Callable[[Path], bool]:
    return lambda root: bool(glob_visible(root, *patterns))


def _holds_voc_masks_and(name: str) -> Callable[[Path], bool]:
    return lambda root: (root / name).is_file() and (root / voc.MASKS).is_dir()


# The first that finds labelled images is taken, so masks come before the shapes that they may have been made from.
LAYOUTS = {
    "camvid": Layout(public.camvid, _holds_any("*annot")),
    "camvid-color": Layout(public.camvid_color, _holds_any("LabeledApproved_full", "*_labels/*_L.png")),
    "camvid-color-12": Layout(public.camvid_color_12, _holds_any()),
    "cityscapes": Layout(public.cityscapes, _holds_any("leftImg8bit*", "gtFine*")),
    "etrims": Layout(public.etrims, _holds_any("etrims-db_v1", "images/08_etrims-ds")),
    "cvat": Layout(cvat.cvat, _holds_voc_masks_and(cvat.LABEL_MAP)),
    "labelme-voc": Layout(voc.labelme_voc, _holds_voc_masks_and(voc.LABELME_NAMES)),
    "voc": Layout(voc.voc, _holds_any("VOCdevkit", "VOC2012", f"{voc.MASKS}*")),
    "roboflow": Layout(roboflow.roboflow, _holds_any(*roboflow.TABLES)),
    "ultralytics": Layout(yolo.ultralytics_masks, yolo.has_masks),
    "folder": Layout(folder.folder, folder.has_masks),
    "yolo": Layout(yolo.yolo, yolo.has_polygons),
    "coco": Layout(coco.coco, coco.annotation_files),
    "labelme": Layout(labelme.labelme, labelme.has_annotations),
}
LAYOUTS_OF_SHAPES = ("yolo", "coco", "labelme")


def _open_if_labelled(root: Path, layout: Layout) -> MaskLabels | ShapeLabels | None:
    """None if the folder does not look like this layout. Raises NothingLabelledError if it does, but has no labels."""
    if not layout.recognises(root):
        return None
    contents = layout.open(root)
    if isinstance(contents, ShapeLabels):
        require_outlines(root, contents)
    contents = contents._replace(splits={split: cache(find) for split, find in contents.splits.items()})
    errors = []
    for find in contents.splits.values():
        try:
            if find():
                return contents
        except NothingLabelledError as error:
            errors.append(error)
        except SegError:
            return contents  # Some frames are labelled. The fault is reported if its split is asked for.
    raise errors[0] if errors else NothingLabelledError(f"{root} has no image with labels")


def _labelled_layouts(root: Path, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        with suppress(SegError):
            if _open_if_labelled(root, LAYOUTS[name]):
                yield name


def find_layout(root: Path) -> str | None:
    """None for a folder without labels that can be read."""
    return next(_labelled_layouts(root, LAYOUTS), None)


def other_layouts(root: Path, taken: str) -> list[str]:
    """The layouts of shapes, other than `taken`, in which the folder has labels too."""
    return list(_labelled_layouts(root, [name for name in LAYOUTS_OF_SHAPES if name != taken]))


def open_layout(root: Path) -> tuple[str, MaskLabels | ShapeLabels]:
    """The first layout in which the folder's images have labels."""
    failures = []
    for name, layout in LAYOUTS.items():
        try:
            if contents := _open_if_labelled(root, layout):
                return name, contents
        except NothingLabelledError as error:
            failures.append(f"as layout {name}, {error}")
    if inner := next((path for path in glob_visible(root, "*") if path.is_dir() and find_layout(path)), None):
        raise SegError("; ".join([*failures, f"{root} is not a data set, but {inner} is; give that folder"]))
    if failures:
        raise SegError("; ".join(failures))
    raise SegError(
        f"{root} holds no labels in a layout that we know ({', '.join(LAYOUTS)}); "
        "export them as CVAT's 'Segmentation mask' or as COCO, or arrange them as images/ and labels/"
    )


def own_folder(root: Path, split: str) -> list[Pair]:
    """The frames of images/ and labels/, for code that has written them itself."""
    return frames_of(folder.folder(root).splits, split)
