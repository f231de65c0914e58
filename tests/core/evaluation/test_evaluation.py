import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn import metrics

import data_sets
from helpers import onnx_model, write_tiny_model
from seg_core.datasets.layouts import LAYOUTS
from seg_core.evaluation.metrics import Scores, confusion_matrix
from seg_core.evaluation.pictures import ERROR_COLORS, error_map
from seg_core.model.label_sets import LABEL_SETS


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(2, 30), st.integers(1, 200), st.integers(0, 999))
def test_scores_are_scikit_learns(classes, pixels, seed):
    truth, predicted = np.random.default_rng(seed).integers(classes, size=(2, pixels), dtype=np.uint8)
    unlabelled = np.append(truth, np.uint8(255)), np.append(predicted, np.uint8(0))
    scores = Scores(confusion_matrix(*unlabelled, classes))
    assert scores.miou == pytest.approx(100 * metrics.jaccard_score(truth, predicted, average="macro"))
    assert scores.pixel_accuracy == pytest.approx(100 * metrics.accuracy_score(truth, predicted))
    assert scores.mean_pixel_accuracy == pytest.approx(100 * metrics.balanced_accuracy_score(truth, predicted))


def test_scores_and_report(seg, refused, tiny_model, tmp_path):
    data = data_sets.own_folder(tmp_path / "data", count=2)
    data_sets.write_mask(data / "labels/1.png", (0, 1, 1))
    arguments = ("eval", "--model", tiny_model, "--data", data, "--split", "all", "--json")
    scores = json.loads(seg(*arguments, "--report", tmp_path / "report"))
    assert scores["iou"] == pytest.approx({"red": 100, "green": 200 / 3, "blue": 50})
    assert scores["pa"] == pytest.approx(500 / 6)
    assert Image.open(tmp_path / "report/worst/01_1.png").size == (3 * 96, 64)
    assert Image.open(tmp_path / "report/confusion.png").width > 300
    assert "already exists" in refused(*arguments, "--report", tmp_path / "report")
    assert json.loads(seg(*arguments, "--multi-scale"))["miou"] == pytest.approx(scores["miou"], abs=2)
    assert json.loads(seg(*arguments, "--map", "green", "ignore"))["iou"] == {"red": 100, "green": None, "blue": 100}


@pytest.fixture
def without_blue(tmp_path):
    """It takes blue for green."""
    weights = np.array([[1, 0, 0], [0, 1, 1], [0, 0, 0]], np.float32).reshape(3, 3, 1, 1)
    return write_tiny_model(tmp_path / "without blue $x^$", [("Conv", ["_", "w"], {})], {"w": weights})


def test_models_are_compared_by_class_speed_and_frame(seg, refused, tiny_model, without_blue, tmp_path):
    data = data_sets.own_folder(tmp_path / "data", count=2)
    data_sets.write_mask(data / "labels/1.png", (0, 1, 1))
    arguments = ("eval", "--data", data, "--split", "all", "--model", tiny_model, "--model", without_blue)
    rows = [line.split() for line in seg(*arguments, "--report", tmp_path / "report").splitlines()]
    assert ["blue", "50.00", "0.00", "-50.00"] in rows and ["green", "66.67", "75.00", "+8.33"] in rows
    assert rows[-1] == [str(data / "images/0.png"), "0.00", "33.33", "+33.33"] and rows[-2][0] == "Frames"
    assert all(float(speed) > 0 for speed in next(row for row in rows if row[:1] == ["FPS"])[1:3])
    (picture,) = (tmp_path / "report/worse").iterdir()
    colors = {color for _, color in Image.open(picture).convert("RGB").getcolors(10**6)}
    assert picture.name == "B_01_0.png" and colors >= set(ERROR_COLORS.values())
    first, second = json.loads(seg(*arguments, "--json"))["models"]
    assert first["iou"]["blue"] == 50 and second["iou_difference"]["blue"] == -50 and len(second["worse"]) == 1
    assert "--map is given 2 times" in refused(*arguments, "--map", "red", "blue", "--map", "red", "green")


def test_the_error_map_tells_what_changed():
    truth, before, after = np.array([[[1, 1, 1, 1, 255]], [[1, 1, 0, 0, 1]], [[1, 0, 1, 2, 0]]], np.uint8)
    kinds = ["right in both", "newly wrong", "newly right", "wrong in both", "not scored"]
    assert np.array_equal(error_map((truth, truth), (before, after))[0], [ERROR_COLORS[kind] for kind in kinds])


def test_a_finer_model_is_scored_in_the_datas_classes(seg, tiny_model, tmp_path):
    """It calls all blue navy, which is a kind of blue."""
    weights = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 1]], np.float32).reshape(4, 3, 1, 1)
    (tmp_path / "net.onnx").write_bytes(onnx_model([("Conv", ["_", "w"], {})], {"w": weights}).SerializeToString())
    (tmp_path / "classes.yaml").write_text("classes: [red, green, blue, {name: navy, parent: blue}]")
    form = ("--classes", tmp_path / "classes.yaml", "--size", "96x64", "--normalise", "unit")
    seg("import", tmp_path / "net.onnx", "--out", tmp_path / "finer", *form)
    arguments = ("eval", "--data", data_sets.own_folder(tmp_path / "data", count=2), "--model", tmp_path / "finer")
    assert json.loads(seg(*arguments, "--json"))["iou"] == {"red": 100, "green": 100, "blue": 100}
    printed = seg(*arguments, "--model", tiny_model)
    assert "navy" not in printed.partition("IoU")[2] and "No frame is worse with B" in printed


def test_overwrite_spares_a_users_files(seg, refused, tiny_model, tmp_path):
    data = data_sets.own_folder(tmp_path / "data", count=2)
    report = tmp_path / "report"
    arguments = ("eval", "--model", tiny_model, "--data", data, "--overwrite")
    seg(*arguments, "--report", report)
    (report / "notes.txt").write_text("mine")
    printed = seg(*arguments, "--report", report)
    assert "1 frame in val (the last fifth)" in printed and "red 33.3%" in printed
    (report / "worst/kept.png").write_text("mine")
    assert "kept.png" in refused(*arguments, "--report", report)
    assert (report / "notes.txt").read_text() == (report / "worst/kept.png").read_text() == "mine"
    assert str(data) in refused(*arguments, "--submission", data)
    assert len(list(data.rglob("*.png"))) == 4


def test_a_model_that_finds_nothing_does_not_score_100_on_black_and_white_masks(seg, tmp_path):
    case = data_sets.CASES / "datasets/binary_0_255"
    classes = case / "data/classes.yaml"
    seg("import", case / "net.onnx", "--classes", classes, "--out", tmp_path / "m", "--normalise", "unit")
    scores = json.loads(seg("eval", "--model", tmp_path / "m", "--data", case / "data", "--split", "all", "--json"))
    assert scores["iou"] == pytest.approx({"other": 100 * 12265 / 19200, "road": 0})


def test_help_lists_every_layout_and_class_set(seg):
    assert {*LAYOUTS, *LABEL_SETS} <= set(seg("eval", "--help").replace(",", " ").split())


@pytest.mark.parametrize(("ending", "blue_id"), [([], 26), ([("Sigmoid", ["_"], {})], 0)], ids=["argmax", "sigmoids"])
def test_cityscapes_submission(seg, refused, tmp_path, ending, blue_id):
    """Red is road, green is sky and blue is car, but too weakly to pass a sigmoid's threshold."""
    weights = np.zeros((19, 3, 1, 1), np.float32)
    weights[[0, 10, 13], [0, 1, 2], 0, 0] = 5, 5, 0.5
    graph = onnx_model([("Conv", ["_", "w", "b"], {}), *ending], {"w": weights, "b": np.full(19, -1, np.float32)})
    (tmp_path / "net.onnx").write_bytes(graph.SerializeToString())
    options = ("--classes", "cityscapes", "--size", "96x64", "--normalise", "unit")
    seg("import", tmp_path / "net.onnx", "--out", tmp_path / "model", *options)
    data = data_sets.cityscapes(tmp_path / "data")
    arguments = ("eval", "--model", tmp_path / "model", "--data", data, "--split", "test")
    assert "--submission" in refused(*arguments)
    seg(*arguments, "--submission", tmp_path / "files")
    submitted = np.asarray(Image.open(tmp_path / "files/ulm_000001_000019_leftImg8bit.png"))
    assert submitted[0, 16::32].tolist() == [7, 23, blue_id]
