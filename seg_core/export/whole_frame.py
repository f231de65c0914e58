"""A model's ONNX, wrapped into the graph of a whole frame, for other tools."""

from __future__ import annotations

import onnx
from onnx import TensorProto, compose, helper, version_converter

from seg_core.export.onnx_operations import OnnxOperations
from seg_core.media.sizes import Size, resize_steps, size_of
from seg_core.model.folder import Model
from seg_core.model.label_sets import UNLABELLED
from seg_core.model.published import published_classes
from seg_core.runtime.backends.registry import exact_scorer
from seg_core.runtime.check_frame import check_frame
from seg_core.runtime.graph.onnx_edits import with_signed_activations
from seg_core.runtime.view import LETTERBOX_GREY, View
from seg_core.support.errors import SegError, first_line

OLDEST_OPSET = 13
# Before it, every constant had to be listed as an input.
OLDEST_IR_VERSION = 4


def _opset(network: onnx.ModelProto) -> int:
    return next((entry.version for entry in network.opset_import if entry.domain in ("", "ai.onnx")), 0)


def _embeddable(network: onnx.ModelProto) -> onnx.ModelProto:
    if _opset(network) < OLDEST_OPSET:
        try:
            network = version_converter.convert_version(network, OLDEST_OPSET)
        except (RuntimeError, version_converter.ConvertError) as error:
            raise SegError(f"the ONNX cannot be raised to opset {OLDEST_OPSET}: {first_line(error)}") from None
    return compose.add_prefix(with_signed_activations(network), "network/")


def _network_input(ops: OnnxOperations, rgb: str, model: Model, view: View) -> str:
    image = ops.node("Transpose", rgb, perm=(0, 3, 1, 2))
    if view.window.size != view.camera:
        image = ops.crop(image, view.window)
    for step in resize_steps(view.window.size, view.content.size):
        image = ops.node("Round", ops.resize(image, 3, step))  # To whole bytes, as on the CPU.
    if view.is_letterboxed:
        image = ops.pad(image, view.content, view.canvas, LETTERBOX_GREY)
    image = ops.node("Mul", ops.turn(image, view.canvas, view.rotate), ops.constant(model.normalisation.gain))
    return ops.node("Add", image, ops.constant(model.normalisation.offset))


def _labels(ops: OnnxOperations, upright_logits: str, logits_size: Size, model: Model, view: View) -> str:
    classes = len(model.score_names)
    scores = ops.turn(upright_logits, logits_size, -view.rotate % 360)
    if view.is_letterboxed:
        scores = ops.crop(ops.resize(scores, classes, view.canvas, view.align_corners), view.content)
    scores = ops.resize(scores, classes, view.window.size, view.align_corners and not view.is_letterboxed)
    labels = ops.look_up(published_classes(model).lookup, ops.node("ArgMax", scores, axis=1))
    if view.window.size != view.camera:
        labels = ops.pad(labels, view.window, view.camera, UNLABELLED)
    if view.shown is not None:
        labels = ops.node("Where", ops.constant(view.shown[None, None], bool), labels, ops.constant([UNLABELLED]))
    return ops.node("Squeeze", labels, ops.integers(1))


def whole_frame_onnx(model: Model, network: onnx.ModelProto, view: View) -> onnx.ModelProto:
    """From a uint8 `frame` to uint8 `labels` and `overlay`."""
    network = _embeddable(network)
    logits_size = size_of(exact_scorer(model).logits(check_frame(view.input_size)))
    ops = OnnxOperations()
    rgb = ops.node("Cast", "frame", to=TensorProto.FLOAT)
    ops.node("Identity", _network_input(ops, rgb, model, view), output=network.graph.input[0].name)
    ops.nodes.extend(network.graph.node)
    labels = _labels(ops, network.graph.output[0].name, logits_size, model, view)
    overlay = ops.node("Mul", ops.node("Add", rgb, ops.look_up(model.palette, labels)), ops.constant([0.5]))
    # TensorRT makes uint8 only of floats, and only for an output.
    ops.node("Cast", labels, output="labels", to=TensorProto.UINT8)
    ops.node("Cast", ops.node("Round", overlay), output="overlay", to=TensorProto.UINT8)

    plane = [1, view.camera.height, view.camera.width]
    shapes = {"frame": [*plane, 3], "labels": plane, "overlay": [*plane, 3]}
    frame, *outputs = (helper.make_tensor_value_info(name, TensorProto.UINT8, shape) for name, shape in shapes.items())
    return helper.make_model(
        helper.make_graph(ops.nodes, "whole_frame", [frame], outputs, [*ops.constants, *network.graph.initializer]),
        opset_imports=network.opset_import,
        ir_version=max(network.ir_version, OLDEST_IR_VERSION),
        functions=network.functions,
    )
