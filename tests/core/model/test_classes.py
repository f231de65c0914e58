"""Classes with parents, and how they meet other lists of classes."""

import itertools
import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seg_core.model.class_file import load_label_set
from seg_core.model.class_mapping import map_classes
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import BUNDLED_MODEL, Model, ModelInfo, classes_of, load_model
from seg_core.model.label_sets import CAMVID, CAMVID_32, CITYSCAPES, STREET
from seg_core.model.published import published_classes
from seg_core.support.errors import SegError


def model_of(label_set, folder=None):
    return Model(folder, ModelInfo(network="sanet-s", classes=classes_of(label_set), input_size="64x64"))


def named(ids, label_set=STREET):
    return [label_set.names[index] for index in ids]


def members(data, model=STREET, **renames):
    mapping = map_classes(data.tree, model.tree, renames)
    return {name: named(ids, model) for name, ids in zip(data.names, mapping.members, strict=True)}


def test_the_street_keeps_camvids_ids_and_a_name_takes_its_children():
    assert STREET.names[:11] == CAMVID.names and STREET.names[19:] == ("ego_vehicle", "obstacle")
    assert STREET.tree.ids(["road"]) == [3, 11]
    assert STREET.tree.ids(["pedestrian", "bicyclist"]) == [9, 10, 17, 18]
    assert STREET.tree.ids(["truck"]) == [15]
    with pytest.raises(SegError, match="'lorry' is not one of the model's classes, sky"):
        STREET.tree.ids(["lorry"])


def test_the_streets_colours_differ_from_each_other_and_from_unlabelled():
    lab = cv2.cvtColor(np.float32([[*STREET.colors, (0, 0, 0)]]) / 255, cv2.COLOR_RGB2Lab)[0]
    assert min(np.linalg.norm(one - other) for one, other in itertools.combinations(lab, 2)) > 28


def test_a_coarse_class_may_be_any_child_that_the_data_does_not_name():
    assert members(CAMVID)["car"] == ["car", "truck", "bus"]
    kitti = members(CITYSCAPES)
    assert (kitti["road"], kitti["car"], kitti["rider"]) == (["road", "road_marking"], ["car"], ["bicyclist"])
    assert (kitti["traffic light"], kitti["train"]) == (["traffic_light"], [])
    assert members(CAMVID_32)["truck+bus"] == ["truck", "bus"] and members(CAMVID_32)["car"] == ["car"]
    assert members(CITYSCAPES, terrain="ignore")["vegetation"] == ["tree"]
    assert members(CITYSCAPES, terrain="tree")["terrain"] == ["tree", "terrain"]


def test_finer_data_goes_to_the_parent():
    assert members(STREET, CAMVID, ego_vehicle="ignore", obstacle="pole")["bus"] == ["car"]
    coarse = members(CITYSCAPES, CAMVID)
    assert (coarse["wall"], coarse["traffic light"], coarse["terrain"]) == (["building"], ["sign"], [])
    with pytest.raises(SegError, match="'ego_vehicle' is not one of the model's"):
        members(STREET, CAMVID)


def test_scoring_on_coarser_data_follows_the_parents():
    scored_as = map_classes(CAMVID.tree, STREET.tree, {}).scored_as
    assert scored_as[:21].tolist() == [*range(11), 3, 6, 5, 1, 8, 8, 10, 10, 255, 255]


@settings(derandomize=True, max_examples=60)
@given(st.data())
def test_each_class_belongs_to_its_nearest_ancestor_in_the_data(data):
    names = tuple("abcdefg")
    parents = {name: data.draw(st.sampled_from(names[:n])) for n, name in enumerate(names) if n and n % 3}
    model = ClassTree(names, parents)
    known = data.draw(st.lists(st.sampled_from(names), min_size=1, unique=True))
    mapping = map_classes(ClassTree(tuple(known)), model, {})
    for index, name in enumerate(names):
        while name and name not in known:
            name = parents.get(name)
        assert [own for own, ids in zip(known, mapping.members, strict=True) if index in ids] == [name] * bool(name)


def test_label_sets_publish_camvids_and_cityscapes_ids():
    model = model_of(STREET)
    assert published_classes(model).lookup[:22].tolist() == [*range(21), 255]
    assert published_classes(model, "camvid").lookup[:21].tolist() == [*range(11), 3, 6, 5, 1, 8, 8, 10, 10, 255, 255]
    train_ids = [10, 2, 5, 0, 1, 8, 7, 4, 13, 11, 12, 0, 6, 9, 3, 14, 15, 18, 17, 255, 255]
    assert published_classes(model, "cityscapes").lookup[:21].tolist() == train_ids
    assert published_classes(model, "cityscapes-label-ids").lookup[3] == 7
    assert published_classes(model_of(CITYSCAPES), "camvid").lookup[CITYSCAPES.names.index("bus")] == 8


def test_a_class_file_publishes_its_own_ids(tmp_path):
    (tmp_path / "ids.yaml").write_text("- {name: road, id: 40, color: red}\n- {name: person, id: 7}\n")
    published = published_classes(model_of(STREET), tmp_path / "ids.yaml")
    assert published.lookup[[3, 11, 9, 0]].tolist() == [40, 40, 7, 255]
    assert published.ids_of(["road"]) == [40] and published.palette[40].tolist() == [255, 0, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("- {name: road, id: 300}\n- sky", "published ids are 0 to 254"),
        ("- road", "it lists 1 class.*there must be 2 to 255"),
        ("- road\n-\n- sky", "a class has no name"),
        ('- road\n- "sky\\nblue"', "has a line break"),
        ("- road\n- [sky, cloud]", "is not a class name"),
        ("- apple\n- pear", "has none of the model's classes"),
        ("- {name: road, parent: ground}\n- sky", "ids.yaml: the parent of 'road' is 'ground', which is no class"),
        ("- {name: road, parent: sky}\n- {name: sky, parent: road}", "is its own ancestor"),
        (None, "neither a class file nor one of the class sets street, camvid"),
    ],
)
def test_a_bad_label_set_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "ids.yaml").write_text(content)
    with pytest.raises(SegError, match=message):
        published_classes(model_of(STREET), tmp_path / "ids.yaml")


def test_parents_pass_from_a_class_file_through_model_json(tmp_path):
    (tmp_path / "classes.yaml").write_text("- ground\n- {name: mud, parent: ground}\n")
    model_of(load_label_set(tmp_path / "classes.yaml"), tmp_path).save_info()
    assert load_model(tmp_path).class_tree.ids(["ground"]) == [0, 1]
    info = json.loads((tmp_path / "model.json").read_text())
    info["classes"][1]["parent"] = "soil"
    (tmp_path / "model.json").write_text(json.dumps(info))
    with pytest.raises(SegError, match="model.json: the parent of 'mud' is 'soil', which is no class; remove it"):
        load_model(tmp_path)


def test_our_models_have_names_and_a_folder_of_that_name_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    assert load_model("lite").folder == load_model("bundled").folder == BUNDLED_MODEL
    with pytest.raises(SegError, match="make it with: seg get large"):
        load_model("large")
    model_of(CAMVID, tmp_path / "data/seg_ros/large").save_info()
    model_of(CITYSCAPES, tmp_path / "lite").save_info()
    assert (len(load_model("large").class_names), len(load_model("lite").class_names)) == (11, 19)
