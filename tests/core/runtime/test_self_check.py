"""Engines that are subtly wrong are refused, and a folder's graphs follow its weights."""

import shutil

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from safetensors.numpy import load_file, save_file

from helpers import ROOT, street, stripes
from seg_core import SegError, Segmenter
from seg_core.model.folder import BUNDLED_MODEL, load_model
from seg_core.runtime.reference import stored_reference, write_reference
from seg_core.runtime.self_check import TOLERANCES, check_scores

NAMES = load_model().class_names
POLE, PEDESTRIAN = (NAMES.index(name) for name in ("pole", "pedestrian"))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BUNDLED_MODEL, tmp_path / "my model")


def forget_digests(folder):
    """As in a format 1 folder, or for a GPU's engine, only the scores can then tell."""
    model = load_model(folder)
    write_reference(model, stored_reference(model)._replace(digests=None))


def swap_red_and_blue(graph):
    for node in graph.node:
        node.input[:] = ["swapped" if name == "image" else name for name in node.input]
    graph.initializer.append(numpy_helper.from_array(np.array([2, 1, 0]), "bgr"))
    graph.node.insert(0, helper.make_node("Gather", ["image", "bgr"], ["swapped"], axis=1))


def after_the_logits(graph, operator, constant, **attributes):
    graph.initializer.append(numpy_helper.from_array(constant, "fault"))
    graph.node.append(helper.make_node(operator, ["logits", "fault"], ["faulty"], **attributes))
    graph.output[0].name = "faulty"


def never_find_people(graph):
    """Only where they are, so that the class's scores hardly move on average."""
    ceiling = np.full((1, len(NAMES), 1, 1), 1e4, np.float32)
    ceiling[0, PEDESTRIAN] = 0
    after_the_logits(graph, "Min", ceiling)


def call_people_poles(graph):
    order = np.arange(len(NAMES))
    order[[POLE, PEDESTRIAN]] = PEDESTRIAN, POLE
    after_the_logits(graph, "Gather", order, axis=1)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("fault", [swap_red_and_blue, never_find_people, call_people_poles])
def test_a_wrong_engine_is_refused(folder, precision, fault):
    forget_digests(folder)
    Segmenter(folder, "openvino", precision)
    graph = onnx.load(folder / f"{precision}.onnx")
    fault(graph.graph)
    onnx.save(graph, folder / f"{precision}.onnx")
    with pytest.raises(SegError, match="self-check failed"):
        Segmenter(folder, "openvino", precision)


def test_only_a_lead_beyond_the_tolerated_error_must_be_kept():
    def check(lead):
        expected = np.tile(np.float32([4, -2, -2]), (20, 20, 1))
        expected[0, :5] = [1, 1 + lead, -2]
        logits = expected.copy()
        logits[0, :5, :2] = expected[0, :5, 1::-1]
        return check_scores(logits, expected, TOLERANCES["int8"], ["road", "tree", "sky"])

    assert check(lead=1) < 0.05
    with pytest.raises(SegError, match="0% of FP32's surest tree"):
        check(lead=1.3)


@pytest.mark.parametrize(
    ("name", "backend", "precision"),
    [("int8.onnx", "openvino", "int8"), ("fp32.onnx", "openvino", "fp32"), ("weights.safetensors", "torch", "fp32")],
)
def test_a_file_with_a_hole_is_refused(folder, name, backend, precision):
    content = bytearray((folder / name).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 4096] = bytes(4096)
    (folder / name).write_bytes(content)
    with pytest.raises(SegError, match="corrupt"):
        Segmenter(folder, backend, precision)


def test_a_missing_graph_names_the_command_that_makes_it(seg, folder):
    for name in ("fp32.onnx", "fp16.onnx"):
        (folder / name).unlink()
    forget_digests(folder)
    with pytest.raises(SegError, match="has no fp32.onnx; make it with: seg export '.*my model'"):
        Segmenter(folder, "openvino", "fp32")
    assert "fp32.onnx, fp16.onnx" in seg("export", folder)
    assert Segmenter(folder, "openvino", "fp32") and Segmenter(folder, "openvino", "int8")


def test_overwriting_starts_from_the_weights(seg, folder):
    weights = load_file(folder / "weights.safetensors")
    weights["score.bias"][POLE] += 100
    save_file(weights, folder / "weights.safetensors")
    seg("export", folder, "--overwrite")
    segmenter = Segmenter(folder, "openvino", "fp32")
    assert (segmenter(street()[0]).labels == POLE).all()
    with pytest.raises(SegError, match="--precision int8 --data FRAMES --overwrite"):
        Segmenter(folder, "openvino", "int8")


def test_an_export_never_replaces_another_of_the_models_files(refused, folder):
    assert "part of the model" in refused("export", folder, "--out", folder / "weights.safetensors", "--overwrite")


def test_completing_a_format_1_folder_keeps_its_labels(seg, tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/model_format_1", tmp_path / "model")
    seg("export", folder)
    assert (folder / "fp16.onnx").exists() and np.array_equal(Segmenter(folder)(stripes()[0]).labels, stripes()[1])
