"""FP16 graphs, for GPUs."""

from __future__ import annotations

import logging

import onnx

from seg_core.runtime.graph.onnx_edits import with_fp32_means


def _casts_to_fp16(node: onnx.NodeProto) -> bool:
    return node.op_type == "Cast" and onnx.helper.get_node_attr_value(node, "to") == onnx.TensorProto.FLOAT16


def half_precision(graph: onnx.ModelProto) -> onnx.ModelProto:
    """FP16 inside, FP32 in and out."""
    if any(map(_casts_to_fp16, graph.graph.node)):
        return graph  # An imported graph may be FP16 already, and the converter would tangle it.
    from onnxruntime.transformers.onnx_model import OnnxModel

    for talkative in ("onnx_model", "symbolic_shape_infer"):
        logging.getLogger(talkative).setLevel(logging.ERROR)
    converted = OnnxModel(graph)
    converted.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    converted.topological_sort()
    return with_fp32_means(converted.model)
