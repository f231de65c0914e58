import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn import metrics

import data_sets
from helpers import onnx_model
from seg_core.evaluation.metrics import Scores, confusion_matrix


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


def test_cityscapes_submission(seg, refused, tmp_path):
    weights = np.zeros((19, 3, 1, 1), np.float32)
    weights[[0, 10, 13], [0, 1, 2]] = 5
    (tmp_path / "net.onnx").write_bytes(onnx_model([("Conv", ["_", "w"], {})], {"w": weights}).SerializeToString())
    seg("import", tmp_path / "net.onnx", "--out", tmp_path / "model", "--classes", "cityscapes", "--size", "96x64")
    arguments = (
        "eval",
        "--model",
        tmp_path / "model",
        "--data",
        data_sets.cityscapes(tmp_path / "data"),
        "--split",
        "test",
    )
    assert "--submission" in refused(*arguments)
    seg(*arguments, "--submission", tmp_path / "files")
    assert np.asarray(Image.open(tmp_path / "files/ulm_000001_000019_leftImg8bit.png"))[0, ::32].tolist() == [7, 23, 26]
