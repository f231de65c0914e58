"""From boxes, hints and road paint to targets."""

import cv2
import numpy as np
import pytest
import torch

from boxes import write_boxes
from helpers import street
from seg_core import SegError
from seg_core.media.images import write_image
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import load_model
from seg_core.model.label_sets import STREET
from seg_core.training.guide import Guide
from seg_core.training.labelling.annotations import Annotations, KnownPixels
from seg_core.training.labelling.outlines import Outlines
from seg_core.training.labelling.soft_targets import soft_targets
from seg_core.training.recipe import FootageEntry, GuideChoice, Machine
from seg_core.training.road_paint import mark_paint
from seg_core.training.targets import ClassSet, Codes, hard_targets

ID = STREET.names.index


def annotations_for(tmp_path, boxes, size=(200, 100), classes=STREET.tree, **settings):
    write_boxes(tmp_path / "boxes.json", boxes, size)
    source = FootageEntry(source=".", boxes="boxes.json", **settings)
    return Annotations(source, tmp_path, classes, Outlines(Machine(accelerator="cpu"), tmp_path / "outlines"))


def allowed_at(annotations, codes, y, x):
    return {STREET.names[index] for index in np.flatnonzero(annotations.codes.members[codes[y, x]])}


def skipping_without_sam(work):
    try:
        return work()
    except SegError as error:
        if "cannot be got" not in str(error):
            raise
        pytest.skip(str(error))


def test_sam_outlines_boxes_and_rules_their_classes_out_elsewhere(tmp_path):
    rgb = np.full((200, 300, 3), 120, np.uint8)
    disc = cv2.circle(np.zeros((200, 300), np.uint8), (100, 100), 70, 1, -1) > 0
    rgb[disc] = (200, 30, 30)
    rgb[110:150, 120:140] = (20, 20, 220)
    boxes = [("person", [120, 110, 20, 40]), ("car", [30, 30, 140, 140]), ("truck", [290, 0, 2, 2])]
    annotations = annotations_for(tmp_path, boxes, (300, 200))
    codes = skipping_without_sam(lambda: annotations.known("a", rgb)).codes
    classes = annotations.codes.counted_as[codes]
    outlined = np.isin(classes, [ID("car"), ID("pedestrian")])
    assert (outlined & disc).sum() / (outlined | disc).sum() > 0.95
    assert classes[[130, 60, 0], [130, 100, 290]].tolist() == [ID("pedestrian"), ID("car"), ID("truck")]
    assert allowed_at(annotations, codes, 33, 33) == set(STREET.names) - {"pedestrian", "car", "truck", "bus"}


def test_boxes_alone_train_a_model(seg, tmp_path):
    for name in "ab":
        rgb = np.full((64, 96, 3), 120, np.uint8)
        write_image(tmp_path / f"frames/{name}.png", cv2.circle(rgb, (48, 32), 20, (220, 90, 0), -1))
    write_boxes(tmp_path / "boxes.json", [("cone", [28, 12, 41, 41])], images="ab")
    skipping_without_sam(lambda: Outlines(Machine(), tmp_path)._sam)
    (tmp_path / "classes.yaml").write_text("[background, cone]")
    recipe = "data=[]", "classes=classes.yaml", "teacher=null", "unlabelled=[{source: frames, boxes: boxes.json}]"
    small = "steps=2", "batch_size=2", "input_size=96x64", "augment.crop=64x64", "export.int8=false"
    printed = seg("train", "finetune", "--data", tmp_path, "--out", tmp_path / "run", *recipe, *small)
    assert load_model(tmp_path / "run").class_names == ["background", "cone"]
    assert float(printed.partition("cone ")[2].partition("%")[0]) == pytest.approx(100 * np.pi * 400 / 96 / 64, abs=2)


def test_hints_fill_in_and_the_bonnet_reaches_up_to_the_road(tmp_path):
    hint = np.full((100, 200), 255, np.uint8)
    hint[50:80] = 0
    hint[96:, 50:150] = 1
    write_image(tmp_path / "hints/a.png", hint)
    boxes = [("car", [10, 60, 1, 1])]
    annotations = annotations_for(tmp_path, boxes, hints="hints", hint_classes=["road", "ego_vehicle"])
    codes = annotations.known("a", np.zeros((100, 200, 3), np.uint8)).codes
    assert allowed_at(annotations, codes, 60, 100) == {"road", "road_marking"}
    assert allowed_at(annotations, codes, 60, 10) == {"car", "truck", "bus"}
    assert allowed_at(annotations, codes, 85, 100) == {"ego_vehicle"}
    assert "road" in allowed_at(annotations, codes, 81, 100) & allowed_at(annotations, codes, 99, 10)


def test_masks_of_coarser_classes_serve_as_hints(tmp_path):
    write_image(tmp_path / "hints/a.png", np.uint8([[0, 1, 2]]))
    source = FootageEntry(source=".", hints="hints", hint_classes=["car", "bicyclist", "ignore"])
    annotations = Annotations(source, tmp_path, STREET.tree, Outlines(Machine(), tmp_path / "outlines"))
    codes = annotations.known("a", np.zeros((1, 3, 3), np.uint8)).codes
    assert allowed_at(annotations, codes, 0, 0) == {"car", "truck", "bus"}
    assert allowed_at(annotations, codes, 0, 1) == {"bicyclist", "bicycle", "motorcycle"}
    assert allowed_at(annotations, codes, 0, 2) == set(STREET.names)


def test_boxes_that_do_not_fit_are_named(tmp_path):
    with pytest.raises(SegError, match="box_classes: the data's class 'tram' is not one of the model's"):
        annotations_for(tmp_path, [("tram", [0, 0, 1, 1])])
    with pytest.raises(SegError, match="does not list the image b"):
        annotations_for(tmp_path, [("car", [0, 0, 1, 1])]).check_listed("b")
    with pytest.raises(SegError, match="not COCO JSON with boxes: annotations.0.bbox"):
        annotations_for(tmp_path, [("car", [0, 0, float("nan"), 1])])
    with pytest.raises(SegError, match="has boxes of every class; add one for the rest"):
        annotations_for(tmp_path, [("car", [0, 0, 1, 1])], classes=ClassTree(("car", "bus"), {"bus": "car"}))


def test_a_teacher_chooses_only_among_the_allowed_classes():
    codes = Codes(4)
    not_0 = codes.of(ClassSet((1, 2, 3)))
    opinions = [[0.6, 0.2, 0.2, 0], [0.6, 0.3, 0.1, 0], [0.6, 0.3, 0.1, 0], [1, 0, 0, 0], [1, 0, 0, 0], [0.25] * 4]
    known = KnownPixels(np.uint8([[255, not_0, 1, not_0, not_0, 255]]), np.array([[0, 0, 0, 0, 1, 0]], bool))
    targets = soft_targets(torch.tensor([opinions]), known, codes, confidence=0.6)
    assert targets[0].tolist() == [[0, 1, 64], [1, 2, 64], [1, 0, 0], [not_0, 0, 0], [255, 0, 0], [255, 0, 0]]


def test_a_guide_fills_only_open_pixels_with_the_classes_that_it_is_trusted_for():
    rgb, truth = street(320, 224)
    codes = Codes(21)
    open_code = codes.of(ClassSet(tuple(index for index in range(21) if index != ID("tree"))))
    guide = Guide(GuideChoice(model="lite", classes=["sky", "tree"]), STREET.tree, codes)
    before = np.full(truth.shape, open_code, np.uint8)
    before[:4] = ID("car")
    before[4:8] = 255
    targets = torch.from_numpy(hard_targets(before))[None]
    guide.fill(torch.from_numpy(rgb)[None], targets)
    after = targets[0, ..., 0].numpy()
    assert np.array_equal(after[:8], before[:8]) and set(np.unique(after[8:])) == {ID("sky"), open_code}
    assert (after[8:][truth[8:] == ID("sky")] == ID("sky")).mean() > 0.8
    with pytest.raises(SegError, match="guide.classes: 'moon' is not one of"):
        Guide(GuideChoice(model="lite", classes=["moon"]), STREET.tree, codes)


def test_paint_is_found_by_day_and_left_open_at_night():
    rgb, labels = street(480, 360)
    codes = Codes(21)
    either = codes.of(ClassSet((ID("road"), ID("road_marking")), ID("road")))
    coarse = np.where(labels == ID("road"), either, labels)
    day, night = hard_targets(coarse), hard_targets(coarse)
    mark_paint(rgb, day, codes, ID("road"), ID("road_marking"))
    mark_paint(rgb // 4, night, codes, ID("road"), ID("road_marking"))
    truth, found = (labels == ID("road")) & (rgb[..., 0] > 150), day[..., 0] == ID("road_marking")
    assert (truth & found).sum() / (truth | found).sum() > 0.6
    assert (day[..., 0] == ID("road")).sum() > 0.9 * (labels == ID("road")).sum()
    assert np.array_equal(night[..., 0], coarse)
    litter = hard_targets(np.full(labels.shape, either))
    grey = cv2.circle(np.full_like(rgb, 90), (240, 300), 9, (230, 230, 230), -1)
    mark_paint(grey, litter, codes, ID("road"), ID("road_marking"))
    assert litter[300, 240, 0] == either
