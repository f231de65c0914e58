"""Graphs with several inputs, outputs or files, as Hugging Face and detectors export them."""

import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from data_sets import CASES
from helpers import stripes
from seg_core import SegError, Segmenter
from seg_core.importing.outputs import MaskOutput, choose_output
from seg_core.media.sizes import Size

RGB, THIRDS = stripes()
CASE = CASES / "onnx/mask2former_queries"


def chosen(shapes, classes=19, wanted=None):
    random = np.random.default_rng(0)
    outputs = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    return choose_output("net.onnx", outputs, wanted, Size(160, 160), classes)


QUERIES = {"class_queries_logits": (1, 100, 20), "masks_queries_logits": (1, 100, 40, 40)}
HIDDEN = {"pixel_decoder_last_hidden_state": (1, 256, 40, 40), "decoder_last_hidden_state": (1, 100, 256)}
DETR = {"logits": (1, 100, 20), "pred_boxes": (1, 100, 4), "pred_masks": (1, 100, 40, 40)}


@pytest.mark.parametrize(
    ("shapes", "more", "expected"),
    [
        (QUERIES | HIDDEN, {}, MaskOutput("masks_queries_logits", "class_queries_logits")),
        ({"a": (1, 100, 40, 40), "b": (1, 100, 20), "c": (1, 101, 64)}, {}, MaskOutput("a", "b")),
        ({"a": (1, 19, 40, 40), "b": (1, 19, 20)}, {}, MaskOutput("a", "b")),
        ({"a": (1, 5, 40, 40), "b": (1, 5, 4)}, {"classes": 3}, MaskOutput("a", "b")),
        (DETR, {"wanted": "pred_masks"}, MaskOutput("pred_masks", "logits")),
        ({"logits": (1, 19, 40, 40), "last_hidden_state": (1, 101, 768)}, {}, MaskOutput("logits")),
        ({"logits": (1, 19, 40, 40), "last_hidden_state": (1, 100, 768)}, {}, MaskOutput("logits")),
    ],
)
def test_the_mask_is_found_among_the_outputs(shapes, more, expected):
    assert chosen(shapes, **more) == expected


@pytest.mark.parametrize(
    ("shapes", "classes", "cause"),
    [
        (QUERIES, 18, "scores 19 classes and 'no object' for each query .* but 18 are listed"),
        (DETR, 19, "detector's boxes.*--output"),
        ({"boxes": (1, 50, 4), "labels": (1, 50), "masks": (1, 50, 40, 40)}, 3, "detector's boxes"),
        ({"output0": (1, 68, 525), "output1": (1, 32, 40, 40)}, 32, "detector's boxes"),
        ({"output0": (1, 84, 525)}, 80, "detector's boxes"),
        ({"logits": (1, 100, 19), "pred_boxes": (1, 100, 4)}, 19, "detector's boxes"),
        ({"output0": (1, 25, 6)}, 6, "detector's boxes"),
    ],
)
def test_a_detector_is_still_no_mask(shapes, classes, cause):
    with pytest.raises(SegError, match=cause):
        chosen(shapes, classes)


def query_model(bias=-5, as_probabilities=False, pixel_mask=None):
    """A query for each colour, in another order than the classes, and one for no object that covers everything."""
    kernel = 10 * np.vstack([np.eye(3)[[2, 0, 1]], np.ones(3)])
    constants = {
        "kernel": kernel[..., None, None],
        "bias": np.full(4, bias),
        "table": 9 * np.eye(4)[None, [2, 0, 1, 3]],
    }
    inputs = [helper.make_tensor_value_info("pixel_values", TensorProto.FLOAT, [1, 3, "height", "width"])]
    nodes = [helper.make_node("Conv", ["pixel_values", "kernel", "bias"], ["scores"])]
    if pixel_mask:
        inputs.append(helper.make_tensor_value_info("pixel_mask", TensorProto.INT64, pixel_mask))
        nodes.append(helper.make_node("Cast", ["pixel_mask"], ["valid"], to=TensorProto.FLOAT))
        nodes.append(helper.make_node("Mul", ["scores", "valid"], ["masked"]))
    nodes.append(helper.make_node("Sigmoid" if as_probabilities else "Identity", nodes[-1].output, ["masks"]))
    nodes.append(helper.make_node("Softmax" if as_probabilities else "Identity", ["table"], ["classes"]))
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("classes", "masks")]
    weights = [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "queries", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def command(path, out):
    return ("import", path, "--classes", CASE / "classes.yaml", "--normalise", "unit", "--size", "96x64", "--out", out)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bias": -25},
        {"as_probabilities": True},
        {"pixel_mask": [1, "height", "width"]},
        {"pixel_mask": [1, 64, 96]},
    ],
    ids=["logits", "no query is sure", "probabilities", "pixel mask", "pixel mask of one size"],
)
def test_queries_are_summed_into_classes(seg, tmp_path, options):
    onnx.save(query_model(**options), tmp_path / "net.onnx")
    seg(*command(tmp_path / "net.onnx", tmp_path / "model"))
    assert np.array_equal(Segmenter(tmp_path / "model", "openvino")(RGB).labels, THIRDS)


@pytest.fixture
def with_data(tmp_path):
    path = tmp_path / "download/model.onnx"
    path.parent.mkdir()
    onnx.save(query_model(), path, save_as_external_data=True, location="model.onnx_data", size_threshold=0)
    return path


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_weights_beside_the_model_may_be_links_into_a_cache(seg, with_data, tmp_path, link):
    blobs, snapshot = tmp_path / "hub/blobs", tmp_path / "hub/snapshots/0a1b/onnx"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    for number, file in enumerate(sorted(with_data.parent.iterdir())):
        link(file.rename(blobs / str(number)), snapshot / file.name)
    seg(*command(snapshot / "model.onnx", tmp_path / "model"))
    assert np.array_equal(Segmenter(tmp_path / "model", "openvino")(RGB).labels, THIRDS)


def test_weights_that_are_missing_short_or_elsewhere_are_refused(refused, with_data, tmp_path):
    data, arguments = with_data.with_suffix(".onnx_data"), command(with_data, tmp_path / "model")
    elsewhere = data.rename(tmp_path / "elsewhere")
    assert "'model.onnx_data', which is missing" in refused(*arguments)
    data.symlink_to(elsewhere)
    assert "leads outside its folder" in refused(*arguments)
    data.unlink()
    data.write_bytes(elsewhere.read_bytes()[:-1])
    assert "is shorter than model.onnx expects" in refused(*arguments)
