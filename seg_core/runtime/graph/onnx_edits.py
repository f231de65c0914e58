"""Changes to an ONNX graph."""

from __future__ import annotations

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from seg_core.media.sizes import Size
from seg_core.support.errors import SegError

MEANS = ("ReduceMean", "GlobalAveragePool")


def parse_onnx(data: bytes, origin: object) -> onnx.ModelProto:
    try:
        graph = onnx.load_from_string(data)
    except DecodeError:
        graph = onnx.ModelProto()
    if not (graph.graph.input and graph.graph.output):
        raise SegError(f"{origin}: not an ONNX model, or a corrupt one")
    return graph


def with_fixed_size(graph: onnx.ModelProto, size: Size) -> onnx.ModelProto:
    for dimension, length in zip(graph.graph.input[0].type.tensor_type.shape.dim, (1, 3, *size[::-1]), strict=True):
        dimension.dim_value = length
    return graph


def with_free_batch(graph: onnx.ModelProto) -> onnx.ModelProto:
    for tensor in (graph.graph.input[0], graph.graph.output[0]):
        for dimension in tensor.type.tensor_type.shape.dim[:1]:
            dimension.dim_param = "batch"
    return graph


def for_tensorrt(graph: onnx.ModelProto, size: Size, batch: int = 1) -> onnx.ModelProto:
    """The network alone, at one size."""
    graph = with_fixed_size(with_signed_activations(with_fp32_means(graph)), size)
    return with_free_batch(graph) if batch > 1 else graph


def with_fp32_means(graph: onnx.ModelProto) -> onnx.ModelProto:
    """The sum behind a mean over a large frame is past FP16's range. It goes by the types that the graph states."""
    half, full = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    halves = {value.name for value in graph.graph.value_info if value.type.tensor_type.elem_type == half}
    nodes = graph.graph.node
    for place in reversed(range(len(nodes))):
        mean = nodes[place]
        if mean.op_type in MEANS and mean.input[0] in halves:
            source, result = mean.input[0], mean.output[0]
            mean.input[0], mean.output[0] = f"{result}/fp32_input", f"{result}/fp32"
            nodes.insert(place + 1, helper.make_node("Cast", [f"{result}/fp32"], [result], to=half))
            nodes.insert(place, helper.make_node("Cast", [source], [f"{result}/fp32_input"], to=full))
    return graph


def with_signed_activations(graph: onnx.ModelProto) -> onnx.ModelProto:
    """TensorRT takes only signed INT8 with zero point 0, where a CPU is fastest with unsigned activations."""
    constants = {tensor.name: tensor for tensor in graph.graph.initializer}
    for node in graph.graph.node:
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear") or len(node.input) < 3:
            continue
        scale, zero = (constants.get(name) for name in node.input[1:])
        if scale and zero and zero.data_type == onnx.TensorProto.UINT8:
            zeros = numpy_helper.to_array(zero).astype(np.float32)
            wider = numpy_helper.to_array(scale) * np.maximum(zeros, 255 - zeros) / 127
            scale.CopyFrom(numpy_helper.from_array(np.asarray(wider, np.float32), scale.name))
            zero.CopyFrom(numpy_helper.from_array(np.zeros(zeros.shape, np.int8), zero.name))
    del graph.graph.value_info[:]
    return graph
