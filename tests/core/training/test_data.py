import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import data_sets
from data_sets import RGB, THIRDS, names_of, write_mask
from helpers import SHARED_DATA, needs_shared_data
from seg_core import SegError
from seg_core.datasets.formats.public import camvid_split_of
from seg_core.datasets.frames import open_dataset
from seg_core.media.images import write_image
from seg_core.model.class_file import load_label_set
from seg_core.model.class_tree import ClassTree
from seg_core.model.label_sets import CAMVID
from seg_core.training.augmenting.transforms import Augmentation, random_crop
from seg_core.training.crops import Crops
from seg_core.training.targets import CODE, Codes, hard_targets
from seg_core.training.training_frames import training_frames

COLORS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
CLASS_FILE = """
classes:
  - {name: red, color: [255, 0, 0]}
  - {name: no, color: "#00ff00"}
  - {name: 3, color: blue}
"""


@pytest.mark.parametrize(
    ("write", "layout", "split", "count", "names"),
    [
        (data_sets.camvid, "auto", "train+val", 6, ["road", "sky", None]),
        (data_sets.camvid_color, "auto", "train", 3, ["road", "sky", None]),
        (data_sets.camvid_color, "camvid-color-12", "train", 4, ["road", "sky", "wall"]),
        (data_sets.cityscapes, "auto", "val", 2, ["road", "sky", None]),
        (data_sets.voc, "auto", "val", 1, ["background", "car", None]),
        (data_sets.voc, "auto", "train_aug", 3, ["background", "car", None]),
        (data_sets.etrims, "auto", "train", 4, ["building", "car", None]),
        (data_sets.own_folder, "auto", "train", 5, ["red", "green", "blue"]),
    ],
)
def test_data_sets_as_they_download(tmp_path, write, layout, split, count, names):
    frames = open_dataset(write(tmp_path), split, layout)
    assert (len(frames), names_of(frames)) == (count, names)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: write_mask(path, (0, 1, 2)),
        lambda path: write_mask(path, COLORS),
        lambda path: write_mask(path, [(*color, 255) for color in COLORS]),
        lambda path: write_mask(path, [(value,) * 3 for value in range(3)]),
        lambda path: write_mask(path, (2, 1, 0), COLORS[::-1]),
        lambda path: write_mask(path, (0, 1, 2), [(0, 0, 0), (128, 0, 0), (0, 128, 0)]),
        lambda path: Image.fromarray(THIRDS.astype(np.uint16)).save(path),
    ],
    ids=["index", "colour", "alpha", "grey as rgb", "reordered palette", "display palette", "16 bits"],
)
def test_masks_however_they_are_saved(tmp_path, save):
    (tmp_path / "classes.yaml").write_text(CLASS_FILE)
    write_image(tmp_path / "images/a.png", RGB)
    (tmp_path / "labels").mkdir()
    save(tmp_path / "labels/a.png")
    frames = open_dataset(tmp_path, "all")
    assert frames.label_set.names == ("red", "no", "3")
    assert np.array_equal(frames[0][1], THIRDS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- a\n- a\n", "two classes have the name a"),
        ("- a\n- {name: b, id: 0}\n", "two classes have the id 0"),
        ("- a\n- name: b\n  color: #ff0000\n", "needs its quotes"),
        ("- a\n- {name: b, colour: red}\n", "unknown key 'classes.1.colour'"),
        ("a\nb\n", "start each class's line"),
    ],
)
def test_bad_class_files(tmp_path, text, cause):
    (tmp_path / "classes.yaml").write_text(text)
    with pytest.raises(SegError, match=cause):
        load_label_set(tmp_path / "classes.yaml")


def crops_of(*roots, crop="32x32", **settings):
    data = [open_dataset(root, "all") for root in roots]
    classes = data[0].label_set.tree
    codes = Codes(len(classes.names))
    sets = [training_frames(frames, classes, {}, codes) for frames in data]
    return Crops(sets, [1] * len(sets), classes, codes, Augmentation(crop=crop, **settings), None, 0)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda root: write_image(root / "images/lone.png", RGB), "lone.png has no mask"),
        (lambda root: (root / "images/3.png").unlink(), "labels/3.png has no image"),
        (lambda root: write_image(root / "images/3.png", RGB[:50]), "3.png is 96x50 but its mask"),
        (lambda root: write_mask(root / "labels/3.png", (0, 1, 9)), "3.png: id 9"),
        (lambda root: write_mask(root / "labels/3.png", COLORS), r"3.png: colour \("),
        (lambda root: (root / "labels/3.png").write_text("junk"), "labels/3.png"),
        (lambda root: (root / "images/3.png").write_text("junk"), "images/3.png"),
        (lambda root: [write_mask(path, (0, 0, 0)) for path in root.glob("labels/*")], "fewer than two classes"),
    ],
)
def test_a_bad_file_is_named_before_the_first_step(tmp_path, spoil, cause):
    spoil(data_sets.own_folder(tmp_path))
    with pytest.raises(SegError, match=cause):
        crops_of(tmp_path)


def test_upper_case_hidden_files_and_split_lists(tmp_path):
    data_sets.own_folder(tmp_path)
    (tmp_path / "images/0.png").rename(tmp_path / "images/0.PNG")
    (tmp_path / "images/._0.png").write_text("stray")
    (tmp_path / "train.txt").write_bytes(b"\xef\xbb\xbf0\r\n\r\n1.png\r\n/images/2.png /labels/2.png")
    (tmp_path / "val.txt").write_text("4\n5\n")
    assert [image.name for image, _ in open_dataset(tmp_path, "train").pairs] == ["0.PNG", "1.png", "2.png"]
    (tmp_path / "train.txt").rename(tmp_path / "notes.txt")
    assert [image.stem for image, _ in open_dataset(tmp_path, "train").pairs] == ["0", "1", "2", "3"]


def test_classes_are_mapped_by_name(tmp_path):
    frames = open_dataset(data_sets.own_folder(tmp_path), "all")
    assert frames.mapped_to(ClassTree(("blue", "warm")), {"red": "warm", "green": "ignore"})[0][1][
        0, ::32
    ].tolist() == [
        1,
        255,
        0,
    ]
    with pytest.raises(SegError, match="class 'red' is not one of the model's"):
        frames.mapped_to(ClassTree(("blue", "green")), {})


@given(st.floats(0.2, 3), st.floats(0, 45), st.sampled_from([None, 0, 2]), st.integers(0, 999))
def test_crops_keep_image_and_labels_together(scale, rotation, around, seed):
    settings = Augmentation(crop="41x30", scale=(scale, scale), rotation=rotation)
    near = None if around is None else around == THIRDS
    image, targets = random_crop(RGB, hard_targets(np.array(THIRDS)), settings, 1, np.random.default_rng(seed), near)
    labels = targets[..., CODE]
    assert image.shape == (30, 41, 3)
    assert (image.argmax(2) == labels)[labels != 255].mean() > 0.9


def test_a_crop_depends_only_on_its_number(tmp_path):
    everything = dict.fromkeys(("color", "blur", "noise", "compression", "rare_crops", "paste"), 0.5)
    first, second = (crops_of(data_sets.own_folder(tmp_path), paste_classes=["red"], **everything) for _ in range(2))
    assert all(np.array_equal(first[number][0], second[number][0]) for number in range(20))
    assert not np.array_equal(first[0][0], first[1][0])


def test_objects_are_pasted_between_data_sets(tmp_path):
    for path in data_sets.own_folder(tmp_path / "without").glob("labels/*"):
        write_mask(path, (1, 1, 1))
    roots = data_sets.own_folder(tmp_path / "with"), tmp_path / "without"
    crops = crops_of(*roots, crop="96x64", scale=(1, 1), paste=1, paste_classes=["red"])
    assert {0, 1} in [set(np.unique(crops[number][1][..., CODE])) for number in range(20)]


@needs_shared_data
def test_real_data():
    for split in ("train", "val", "test"):
        assert {camvid_split_of(image.stem) for image, _ in open_dataset(SHARED_DATA / "camvid", split).pairs} == {
            split
        }
    kitti = open_dataset(SHARED_DATA / "kitti_semantic", "val", classes="cityscapes").mapped_to(CAMVID.tree, {})
    assert len(kitti) == 20
    assert (kitti[0][1][-20:, 380:460] == CAMVID.names.index("road")).mean() > 0.9
