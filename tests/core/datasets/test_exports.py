"""Labelling tools' exports, laid out as the tools write them."""

import base64
import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

from data_sets import CASES, RGB, THIRDS, cvat_export, names_of, write_mask, write_text
from exports import (
    EVERYTHING,
    MIDDLE,
    coco,
    coco_2017,
    folders,
    labelme,
    labelme_alone,
    labelme_voc,
    roboflow_coco,
    roboflow_masks,
    run_lengths,
    ultralytics_masks,
    yolo,
    yolo_line,
    yolo_listed,
)
from seg_core import SegError
from seg_core.datasets.frames import open_dataset
from seg_core.media.images import encode_image, write_image
from seg_core.model.class_tree import ClassTree


@pytest.mark.parametrize("case", sorted(path.name for path in (CASES / "datasets").iterdir()))
def test_reported_cases(case):
    folder = CASES / "datasets" / case
    expected = np.asarray(Image.open(folder / "expected_labels.png"))
    for split in ("all", "val"):
        frames = open_dataset(folder / "data", split, classes="cityscapes" if case == "cityscapes_train_ids" else None)
        assert "road" in frames.label_set.names[:2]
        assert all(np.array_equal(frames[index][1], expected) for index in range(len(frames)))


EXPORTS = {
    "cvat": lambda root: cvat_export(root, {"a": (0, 1, 2)}, ["track", "cone"], "Validation"),
    "coco from cvat": coco,
    "coco 2017": coco_2017,
    "coco from roboflow": roboflow_coco,
    "coco from label studio": lambda root: coco(root, path="result.json"),
    "coco run lengths": lambda root: coco(root, [run_lengths(THIRDS == 1, True), run_lengths(THIRDS == 2, False)]),
    "roboflow masks": roboflow_masks,
    "roboflow table from a spreadsheet": lambda root: roboflow_masks(
        root, '\ufeffPixel Value;Class\r\n2;"cone"\r\n0; background\r\n1;track\r\n;\r\n'
    ),
    "labelme": labelme,
    "labelme with the image inside": labelme_alone,
    "labelme voc": labelme_voc,
    "labelme older voc": lambda root: labelme_voc(root, "SegmentationClassPNG"),
    "yolo": yolo,
    "yolo from roboflow": lambda root: yolo(
        root, "valid/images", "train: ../train/images\nval: ../valid/images\nnames: ['track', 'cone']"
    ),
    "yolo below its description": lambda root: yolo(
        root, "cones/images/b", "path: ../datasets/cones\nval: images/b\nnames: [track, cone]"
    ),
    "yolo from cvat": yolo_listed,
    "ultralytics masks": ultralytics_masks,
    "ultralytics mapped": lambda root: ultralytics_masks(
        root, (9, 0, 1), "label_mapping: {-1: ignore_label, 9: 0, 0: 1, 1: 2}"
    ),
    "mmsegmentation": lambda root: folders(root, "img_dir/val", "ann_dir/val"),
    "mmsegmentation as ade20k": lambda root: folders(root, "images/validation", "annotations/validation"),
    "bdd100k": lambda root: folders(root, "images/10k/val", "labels/sem_seg/masks/val"),
    "bdd100k of 2018": lambda root: folders(root, "images/val", "labels/val", "a_train_id.png"),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_exports_open_with_their_own_classes(tmp_path, export):
    EXPORTS[export](tmp_path)
    frames = pickle.loads(pickle.dumps(open_dataset(tmp_path, "val")))
    assert len(frames) == 1 and (frames[0][0].argmax(2) == THIRDS).mean() > 0.98
    assert sorted(frames.label_set.names) == ["background", "cone", "track"]
    assert np.array_equal(frames.mapped_to(ClassTree(("background", "track", "cone")), {})[0][1], THIRDS)


@settings(max_examples=25)
@given(st.integers(0, 999), st.floats(0.01, 1), st.booleans())
def test_any_run_lengths(tmp_path_factory, seed, share, compressed):
    root = tmp_path_factory.mktemp("runs")
    mask = np.random.default_rng(seed).random((64, 96)) < share
    coco(root, [run_lengths(mask, compressed)])
    assert np.array_equal(open_dataset(root, "all")[0][1], mask)


def decoded_runs(text):
    """COCO's compressed RLE, a character at a time. None if it is malformed."""
    if not re.fullmatch("([P-o]*[0-O])+", text):
        return None
    runs = []
    for word in re.findall("[P-o]*[0-O]", text):
        value = sum((ord(character) - 48) % 32 << 5 * place for place, character in enumerate(word))
        if word[-1] >= "@":
            value -= 1 << 5 * len(word)
        runs.append(value + runs[-2] if len(runs) > 2 else value)
    return runs


@settings(max_examples=60)
@given(st.integers(0, 60), st.integers(0, 3), st.text("0123:@OPo~é", max_size=3))
def test_harmed_run_lengths_are_refused_unless_they_still_cover_the_image(tmp_path_factory, place, cut, inserted):
    root = tmp_path_factory.mktemp("runs")
    encoded = run_lengths(np.hypot(*np.ogrid[-32:32, -48:48]) < 12, True)
    encoded["counts"] = encoded["counts"][:place] + inserted + encoded["counts"][place + cut :]
    coco(root, [encoded])
    runs = decoded_runs(encoded["counts"])
    if runs and min(runs) >= 0 and sum(runs) == 64 * 96:
        assert np.array_equal(open_dataset(root, "all")[0][1], coco_mask.decode(encoded))
    else:
        with pytest.raises(SegError, match="run lengths"):
            open_dataset(root, "all")


def test_a_rotated_box_may_swing_out_of_the_image(tmp_path):
    labelme(tmp_path, [{"label": "a", "points": [[0, -20], [20, 0], [0, 20], [-20, 0]], "shape_type": "rotation"}])
    assert np.array_equal(open_dataset(tmp_path, "all")[0][1], np.add(*np.ogrid[:64, :96]) <= 20)


def test_a_large_shape_does_not_hide_a_small_one(tmp_path):
    coco(tmp_path, ([MIDDLE], [EVERYTHING]))
    assert names_of(open_dataset(tmp_path, "all")) == ["cone", "track", "cone"]


def test_a_box_among_outlines_is_unlabelled(tmp_path):
    coco(tmp_path / "coco", ([MIDDLE], []))
    yolo(tmp_path / "yolo", lines=[yolo_line(0, MIDDLE), "1 0.8333 0.5 0.3333 1"])
    for name in ("coco", "yolo"):
        assert names_of(open_dataset(tmp_path / name, "all")) == ["background", "track", None]


def test_labelmes_other_shapes(tmp_path):
    png = base64.b64encode(encode_image(np.array([[0, 255], [255, 255]], np.uint8), ".png")).decode()
    shapes = [
        {"label": "disc", "points": [[20, 20], [20, 30]], "shape_type": "circle"},
        {"label": "patch", "points": [[60, 10], [61, 11]], "shape_type": "mask", "mask": png},
        {"label": "stroke", "points": [[0, 55], [95, 55]], "shape_type": "linestrip"},
        {"label": "__ignore__", "points": [[80, 30]], "shape_type": "point"},
    ]
    labelme(tmp_path, shapes)
    frames = open_dataset(tmp_path, "all")
    labels = frames[0][1]
    assert frames.label_set.names == ("background", "disc", "patch", "stroke")
    assert (labels == 1).sum() == pytest.approx(np.pi * 100, rel=0.05)
    assert np.argwhere(labels == 2).tolist() == [[10, 61], [11, 60], [11, 61]]
    assert labels[[45, 52, 58], 40].tolist() == [0, 3, 3]
    assert labels[30, 80] == 255


def test_slivers_of_cvats_background_are_no_class(tmp_path):
    cvat_export(tmp_path, dict.fromkeys("abcdefg", (1, 2, 2)) | {"0": (0, 1, 2)}, ["track", "cone"])
    frames = open_dataset(tmp_path, "all")
    assert frames.label_set.names == ("track", "cone")
    assert frames[7][1][0, ::32].tolist() == [255, 0, 1]


def names_in(root, split):
    return [image.name for image, _ in open_dataset(root, split).pairs]


def test_a_missing_split_is_held_out_of_train(tmp_path):
    cvat_export(tmp_path, {str(index): (0, 1, 2) for index in range(5)}, ["track", "cone"], "Train")
    assert names_in(tmp_path, "train") == ["0.jpg", "1.jpg", "2.jpg", "3.jpg"]
    assert names_in(tmp_path, "valid") == ["4.jpg"]
    with pytest.raises(SegError, match="no split 'test' here; choose from Train, all"):
        open_dataset(tmp_path, "test")


def test_copies_of_a_frame_are_not_held_out_from_each_other(tmp_path):
    for name in ("a.rf.1", "a.rf.2", "a.rf.3", "b.rf.1", "b.rf.2"):
        write_image(tmp_path / f"train/{name}.jpg", RGB)
        write_mask(tmp_path / f"train/{name}_mask.png", (0, 1, 1))
    write_text(tmp_path / "train/_classes.csv", "Pixel Value, Class\n0, background\n1, track")
    assert names_in(tmp_path, "val") == ["b.rf.1.jpg", "b.rf.2.jpg"]


def test_a_val_that_repeats_train_is_held_out_instead(tmp_path):
    yolo(tmp_path, "images", "train: images\nval: images\nnames: [track, cone]")
    write_image(tmp_path / "images/b.jpg", RGB)
    assert (names_in(tmp_path, "train"), names_in(tmp_path, "val")) == (["a.jpg"], ["b.jpg"])


def without(write, name):
    def spoilt(root):
        write(root)
        (root / name).rename(root / ".gone")

    return spoilt


def rewritten(write, old, new):
    def spoilt(root):
        write(root)
        for path in root.rglob("*.json"):
            path.write_text(path.read_text().replace(old, new))

    return spoilt


BAD_EXPORTS = {
    "no labels in a layout that we know.*export them as": lambda root: write_text(root / "annotations.xml", "<a/>"),
    "inner is; give that folder": lambda root: roboflow_masks(root / "inner"),
    r"a.jpg: the point \(200, 0\) lies outside its image": lambda root: coco(root, [[[0, 0, 200, 0, 9, 9]]]),
    r"a.txt, line 1: the point \(32, 0\) lies outside": lambda root: yolo(root, lines=["0 32 0 63 0 63 63"]),
    r"a.json: the point \(9, -40\) lies outside": lambda root: labelme(
        root, [{"label": "a", "points": [[0, 0], [9, -40], [9, 9]]}]
    ),
    "line 2: .* one has 7 numbers": lambda root: yolo(root, lines=[yolo_line(0, MIDDLE), "0 0 0 1 0 1 1 0"]),
    "class 2, but 2 classes are named": lambda root: yolo(root, lines=[yolo_line(2, MIDDLE)]),
    "class 0 has no name": lambda root: yolo(root, description="names: {0: , 1: cone}"),
    "for segmentation, not detection": lambda root: yolo(root, lines=["0 0.5 0.5 0.2 0.2"]),
    "a.jpg: a mask's run lengths do not add up": lambda root: coco(root, [{"size": [64, 96], "counts": "0:"}]),
    "not in COCO's compressed form": lambda root: coco(root, [{"size": [64, 96], "counts": "0o"}]),
    "a.jpg: a width of inf": rewritten(coco, '"width": 96', '"width": Infinity'),
    "a.json: a width of nan": rewritten(labelme, '"imageWidth": 96', '"imageWidth": NaN'),
    "a.jpg: int too large": lambda root: coco(root, [[[0, 0, 10**400, 0, 9, 9]]]),
    "several images have the id 5": rewritten(coco, '"images": [', '"images": [{"id": 5, "file_name": "b.jpg"}, '),
    "default.json .* a class has no name": rewritten(coco, '"cone"', "null"),
    "a.json: a class has no name": rewritten(labelme, '"cone"', "null"),
    "a.json: a shape has a coordinate that is not a finite": rewritten(labelme, "[64, 0]", "[NaN, 0]"),
    "cannot fill a shape of type 'cuboid'": rewritten(labelme, "rectangle", "cuboid"),
    "do not add up": lambda root: coco(root, [{"size": [64, 96], "counts": [5, 5]}]),
    "a.jpg, which is not in .*export with the images": without(coco, "images"),
    "export with 'Save images'": without(EXPORTS["cvat"], "JPEGImages"),
}


@pytest.mark.parametrize("message", BAD_EXPORTS)
def test_a_bad_export_is_refused_on_opening(tmp_path, message):
    BAD_EXPORTS[message](tmp_path)
    with pytest.raises(SegError, match=message):
        open_dataset(tmp_path, "all")


def test_shapes_drawn_on_an_image_of_another_size_are_refused(tmp_path):
    coco(tmp_path)
    write_image(tmp_path / "images/a.jpg", RGB[:32, :48])
    with pytest.raises(SegError, match="is 48x32, but .* labels it at 96x64"):
        open_dataset(tmp_path, "all").count_pixels()
