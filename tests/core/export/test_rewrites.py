"""Our changes to a graph are held to the plain graph, and INT8 to FP32."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from helpers import ROOT, onnx_model, real_or_drawn_street, relative_error, stripes, write_tiny_model
from seg_core import Segmenter
from seg_core.export.folder import write_graphs
from seg_core.export.half import half_precision
from seg_core.export.tracing import trace_network
from seg_core.media.sizes import Size, size_of
from seg_core.model.drawn_street import draw_street
from seg_core.model.folder import BUNDLED_MODEL, load_model
from seg_core.networks.blocks import PyramidPooling
from seg_core.runtime.backends import openvino_engine, openvino_layout
from seg_core.runtime.backends.openvino_engine import OpenVinoEngine, OpenVinoScorer
from seg_core.runtime.check_frame import check_frame
from seg_core.runtime.graph.onnx_edits import MEANS, for_tensorrt, parse_onnx
from seg_core.runtime.reference import compute_reference


@pytest.mark.parametrize(
    ("folder", "precision"),
    [
        (BUNDLED_MODEL, "fp32"),
        (BUNDLED_MODEL, "int8"),
        (ROOT / "tests/stored/bundled_format_1", "int8"),
        (ROOT / "tests/stored/model_format_1", "fp32"),
    ],
    ids=["lite fp32", "lite int8", "sanet-s int8", "imported"],
)
def test_the_faster_input_is_used_and_gives_the_plain_graphs_scores(folder, precision, caplog):
    caplog.set_level("INFO")
    model, rgb = load_model(folder), real_or_drawn_street(256, 160)
    graph = model.read_graph(precision)
    fast, plain = (OpenVinoEngine(model, size, graph).logits(rgb) for size in (size_of(rgb), None))
    assert relative_error(fast, plain) < 0.01 and "as it was exported" not in caplog.text


def test_a_rewrite_that_goes_wrong_is_not_used(monkeypatch, caplog):
    """It slightly misreads the pixels, which the self-check's tolerance for INT8 would let pass."""
    caplog.set_level("INFO")
    rgb = real_or_drawn_street(256, 160)
    expected = OpenVinoEngine(load_model(), None, load_model().read_graph("int8")).logits(rgb)
    rewrite = openvino_layout.with_uint8_input
    monkeypatch.setattr(
        openvino_layout,
        "with_uint8_input",
        lambda graph, usual, size: rewrite(graph, usual._replace(std=[0.21] * 3), size),
    )
    for _ in ("compiled", "from the cache"):
        assert relative_error(Segmenter(None, "openvino", "int8").logits(rgb, size_of(rgb)), expected) < 1e-3
    assert "as it was exported" in caplog.text


@pytest.mark.parametrize("is_miscompiled", [False, True])
def test_a_rare_size_runs_at_a_free_size_only_if_that_is_right(monkeypatch, is_miscompiled):
    model, rgb = load_model(), real_or_drawn_street(256, 160)
    graph, compiled, sizes = model.read_graph("int8"), openvino_engine._compiled, []
    expected = OpenVinoEngine(model, size_of(rgb), graph).logits(rgb)
    halved = onnx.load_from_string(graph)
    halved.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(0.5), "half"))
    halved.graph.node.append(onnx.helper.make_node("Mul", ["logits", "half"], ["faulty"]))
    halved.graph.output[0].name = "faulty"

    def compile_graph(model, size, graph, *given, **more):
        sizes.append(size)
        graph = halved.SerializeToString() if is_miscompiled and size is None else graph
        return compiled(model, size, graph, *given, **more)

    monkeypatch.setattr(openvino_engine, "_compiled", compile_graph)
    scorer = OpenVinoScorer(model, graph)
    for _ in range(4):
        scorer.logits(real_or_drawn_street(320, 192))
    assert relative_error(scorer.logits(rgb), expected) < 0.01
    assert None in sizes and (size_of(rgb) in scorer._engines) == is_miscompiled


def test_the_check_frame_has_detail_everywhere():
    def flat_share(rgb):
        return (np.diff(rgb, axis=1) == 0).all(2).mean()

    size = Size(320, 200)
    assert flat_share(check_frame(size)) < 0.02 and flat_share(draw_street(size)[0]) > 0.5
    assert flat_share(compute_reference(load_model(ROOT / "tests/stored/model_format_2")).frame) < 0.02


def test_quantising_reports_its_agreement_and_a_harmed_model_is_not_int8_by_default(tmp_path, capfd):
    # One bright patch spreads the convolution's range, so that faint tints round to the same value.
    steps = [("Pow", ["_", "power"], {}), ("Conv", ["_", "mix"], {})]
    constants = {"power": np.float32(3), "mix": np.eye(3, dtype=np.float32)[..., None, None]}
    faint = (stripes()[0] > 100) + np.uint8(40)
    faint[:4, :4] = 255
    for name, frame, precision in (("sound", stripes()[0], "int8"), ("harmed", faint, "fp32")):
        model = load_model(write_tiny_model(tmp_path / name, steps, constants))
        write_graphs(model, ["int8"], [frame, check_frame(Size(96, 64))][: 2 if name == "sound" else 1])
        assert "of FP32's labels on" in capfd.readouterr().err
        write_graphs(model, ["fp16"])
        assert Segmenter(model.folder, "openvino").backend.precision == precision
    assert "mean IoU of only" in Segmenter(model.folder).passed_over["int8"]
    assert Segmenter(model.folder, "openvino", "int8").backend.precision == "int8"


def test_halving_edpnets_pyramid_logs_nothing(caplog):
    pyramid = PyramidPooling(4, 4, (1, 6), "adaptive", 3)
    graph = trace_network(torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3, 2, 1), pyramid).eval())
    half_precision(onnx.load_from_string(graph))
    assert not caplog.records


def means_read(graph):
    graph = onnx.shape_inference.infer_shapes(graph, strict_mode=True).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    return {types[node.input[0]] for node in graph.node if node.op_type in MEANS}


def test_means_are_fp32_in_new_and_in_stored_fp16_graphs():
    from onnxruntime.transformers.float16 import convert_float_to_float16

    steps = [("Relu", ["_"], {}), ("ReduceMean", ["_"], {"axes": [2, 3]}), ("Add", ["_", "step0"], {})]
    stored = onnx.shape_inference.infer_shapes(convert_float_to_float16(onnx_model(steps)))
    assert means_read(stored) == {onnx.TensorProto.FLOAT16}
    assert means_read(for_tensorrt(stored, Size(64, 64))) == {onnx.TensorProto.FLOAT}
    assert means_read(half_precision(onnx_model(steps))) == {onnx.TensorProto.FLOAT}


@pytest.mark.parametrize(("precision", "most_error"), [("fp32", 1e-4), ("fp16", 0.02), ("int8", 0.15)])
def test_tensorrts_graph_scores_each_frame_of_a_batch_as_the_plain_one(precision, most_error):
    model, rgb = load_model(), real_or_drawn_street(256, 160)
    graph = for_tensorrt(parse_onnx(model.read_graph(precision), precision), size_of(rgb), batch=2)
    assert precision != "fp16" or means_read(graph) <= {onnx.TensorProto.FLOAT}
    frames = [rgb, check_frame(size_of(rgb))]
    batch = np.concatenate(list(map(model.normalisation.batch, frames)))
    (scores,) = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"image": batch})
    plain = OpenVinoEngine(model, None, model.read_graph("fp32"))
    for logits, frame in zip(scores, frames, strict=True):
        assert relative_error(logits.transpose(1, 2, 0), plain.logits(frame)) < most_error
