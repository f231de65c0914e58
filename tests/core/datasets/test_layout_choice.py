"""Folders that look like several layouts, or that name their classes twice."""

import json

import pytest

import data_sets
from data_sets import RGB, cvat_export, names_of, write_mask, write_text
from exports import coco, labelme, roboflow_masks, yolo
from seg_core import SegError
from seg_core.datasets.frames import open_dataset
from seg_core.media.images import write_image
from seg_core.model.label_sets import CAMVID, CITYSCAPES

STRIPES = ["background", "track", "cone"]
COLORS = [(0, 0, 0), (250, 50, 83), (10, 20, 30)]


def own_classes(**ids):
    return json.dumps(
        [{"name": name, "color" if isinstance(value, tuple) else "id": value} for name, value in ids.items()]
    )


@pytest.mark.parametrize(
    ("write", "classes"),
    [
        (data_sets.camvid, own_classes(a=3, b=0, c=11)),
        (data_sets.camvid_color, own_classes(a=(128, 64, 128), b=(128, 128, 128), c=(64, 192, 0))),
        (data_sets.cityscapes, own_classes(a=7, b=23, c=1, d=0, e=3)),
        (data_sets.voc, own_classes(a=0, b=7, c=255)),
        (data_sets.etrims, "[c, a, b]"),
        (roboflow_masks, "[a, b, c]"),
        (
            lambda root: cvat_export(root, {"f": (0, 1, 2)}, "xy"),
            own_classes(a=(0, 0, 0), b=(250, 50, 0), c=(250, 50, 10)),
        ),
    ],
)
def test_the_class_file_holds_in_every_layout(tmp_path, write, classes):
    write(tmp_path)
    write_text(tmp_path / "classes.yaml", classes)
    assert names_of(open_dataset(tmp_path, "val")) == ["a", "b", "c"]


def test_a_list_of_an_exports_names_orders_them_and_keeps_their_meaning(tmp_path):
    roboflow_masks(tmp_path)
    write_text(tmp_path / "classes.yaml", "[cone, grass, track, background]")
    frames = open_dataset(tmp_path, "all")
    assert frames.label_set.names == ("cone", "grass", "track", "background") and names_of(frames) == STRIPES


@pytest.mark.parametrize(
    ("write", "names"), [(data_sets.camvid, CAMVID.names), (data_sets.cityscapes, CITYSCAPES.names)]
)
def test_a_list_of_a_public_data_sets_names_changes_nothing(tmp_path, write, names):
    write_text(write(tmp_path) / "classes.yaml", json.dumps(names))
    assert names_of(open_dataset(tmp_path, "val")) == ["road", "sky", None]


def cvat_cityscapes(root):
    for name in "ab":
        write_image(root / f"imgsFine/leftImg8bit/default/{name}_leftImg8bit.jpg", RGB)
    write_mask(root / "gtFine/default/a_gtFine_labelIds.png", (0, 1, 2))


def cvat_camvid(root):
    for name in "ab":
        write_image(root / f"default/{name}.jpg", RGB)
    write_mask(root / "defaultannot/a.png", COLORS)


@pytest.mark.parametrize("write", [cvat_cityscapes, cvat_camvid])
@pytest.mark.parametrize("background", ["0 0 0 background\n", ""])
def test_cvats_exports_in_public_folders_keep_their_own_classes(tmp_path, write, background):
    write(tmp_path)
    write_text(tmp_path / "label_colors.txt", f"{background}250 50 83 track\n10 20 30\tcone\n")
    frames = open_dataset(tmp_path, "all")
    assert names_of(frames) == STRIPES and "1 image(s) without labels left out" in frames.origin


def test_camvids_own_list_of_colours_is_not_for_segnets_masks(tmp_path):
    write_text(data_sets.camvid(tmp_path) / "label_colors.txt", "64 128 64\tAnimal\n192 0 128\tArchway\n0 0 0\tVoid")
    assert names_of(open_dataset(tmp_path, "val")) == ["road", "sky", None]


def test_other_frames_in_camvids_folders_keep_their_splits(tmp_path):
    for split, name in (("train", "yard_1"), ("val", "gate")):
        write_image(tmp_path / f"{split}/{name}.png", RGB)
        write_mask(tmp_path / f"{split}_labels/{name}_L.png", (0, 1, 2))
    write_text(tmp_path / "classes.yaml", json.dumps(STRIPES))
    assert [image.stem for image, _ in open_dataset(tmp_path, "val").pairs] == ["gate"]


FALSE_CLUES = {
    "to_annot/notes.txt": "later",
    "annotations/panoptic_default/a.png": None,
    "masks/legend.png": None,
    "SegmentationClass_old/a.png": None,
    "VOCdevkit/VOC2007/Annotations/a.xml": "<a/>",
    "leftImg8bit_demo/a.png": None,
    "_classes.csv": "filename, cone",
    "labels/kitti.txt": "Car 0.0 0 1.5 10 10 20 20",
    "labels/classes.txt": "track\ncone",
    "datumaro.json": '{"categories": {"label": {}}, "items": [{"annotations": []}]}',
}


@pytest.mark.parametrize("write", [coco, labelme, yolo])
@pytest.mark.parametrize("clue", FALSE_CLUES)
def test_one_false_clue_does_not_hide_the_labels(tmp_path, write, clue):
    write(tmp_path)
    if FALSE_CLUES[clue]:
        write_text(tmp_path / clue, FALSE_CLUES[clue])
    else:
        write_image(tmp_path / clue, RGB)
    frames = open_dataset(tmp_path, "all")
    assert f"layout {write.__name__}" in frames.origin and names_of(frames) == STRIPES


def test_boxes_do_not_hide_outlines(tmp_path):
    coco(tmp_path)
    write_text(tmp_path / "labels/a.txt", "0 0.5 0.5 0.2 0.2")
    assert names_of(open_dataset(tmp_path, "all")) == STRIPES


def test_faulty_masks_are_not_replaced_by_the_shapes_beside_them(tmp_path):
    coco(tmp_path)
    write_mask(tmp_path / "masks/a.png", (0, 1, 2))
    with pytest.raises(SegError, match="has no classes.yaml.* in place of layout folder, give the layout coco"):
        open_dataset(tmp_path, "all")
    write_text(tmp_path / "classes.yaml", json.dumps(STRIPES))
    write_image(tmp_path / "images/b.jpg", RGB)
    with pytest.raises(SegError, match="b.jpg has no mask"):
        open_dataset(tmp_path, "all")


def test_where_no_layout_fits_each_that_was_tried_is_named(tmp_path):
    write_image(tmp_path / "images/a.jpg", RGB)
    write_image(tmp_path / "annotations/panoptic_val/a.png", RGB)
    panoptic = {"images": [], "categories": [], "annotations": [{"segments_info": []}]}
    write_text(tmp_path / "annotations/panoptic_val.json", json.dumps(panoptic))
    with pytest.raises(SegError, match="as layout folder, .*a.jpg has no mask.*; as layout coco, .*panoptic format"):
        open_dataset(tmp_path, "all")


def test_images_that_nobody_has_labelled_are_left_out_and_counted(tmp_path):
    coco(tmp_path / "coco")
    write_image(tmp_path / "coco/images/b.jpg", RGB)
    path = tmp_path / "coco/annotations/instances_default.json"
    content = json.loads(path.read_text())
    content["images"].append({"id": 6, "file_name": "b.jpg", "width": 96, "height": 64})
    path.write_text(json.dumps(content))
    labelme(tmp_path / "labelme")
    cvat_export(tmp_path / "cvat", {"a": (0, 1, 2)}, STRIPES[1:])
    for name in ("coco", "labelme", "cvat"):
        frames = open_dataset(tmp_path / name, "all")
        assert [image.name for image, _ in frames.pairs] == ["a.jpg"]
        assert "1 image(s) without labels left out" in frames.summary(frames.count_pixels())


@pytest.mark.parametrize("linked", [["val"], ["train", "val"]])
def test_splits_may_be_links_to_other_places(tmp_path, linked):
    data = tmp_path / "data"
    for split in ("train", "val"):
        write_image(data / f"images/{split}/{split}.png", RGB)
        write_mask(data / f"labels/{split}/{split}.png", (0, 1, 2))
    write_text(data / "classes.yaml", json.dumps(STRIPES))
    for folder in [data / kind / split for kind in ("images", "labels") for split in linked]:
        folder.symlink_to(folder.rename(tmp_path / f"{folder.parent.name}_{folder.name}"))
    assert [image.stem for image, _ in open_dataset(data, "all").pairs] == ["train", "val"]
