"""Making a model's ONNX from its weights, never from an earlier export."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import onnx

from seg_core.export.half import half_precision
from seg_core.model.folder import FOREIGN_NETWORK, Model
from seg_core.runtime.graph.onnx_edits import parse_onnx
from seg_core.runtime.reference import LEAST_INT8_IOU, Reference, compute_reference
from seg_core.runtime.self_check import Tolerance, check_reference, tolerance_of
from seg_core.support.errors import SegError

NEW_INT8 = Tolerance(most_error=0.4, least_kept=0.7)


def _fp32(model: Model) -> bytes:
    if model.info.network == FOREIGN_NETWORK:
        return model.read_graph("fp32")
    from seg_core.export.tracing import trace_onnx  # An imported model needs no torch.

    return trace_onnx(model)


class ExportedGraph(NamedTuple):
    """`int8_iou` is the mean IoU of its labels with FP32's on the calibration frames."""

    onnx: onnx.ModelProto
    int8_iou: float = 1.0


def make_graph(model: Model, precision: str, calibration_frames: Iterable[np.ndarray] | None = None) -> ExportedGraph:
    fp32 = _fp32(model)
    graph = parse_onnx(fp32, model.onnx_path("fp32"))
    if precision != "int8":
        return ExportedGraph(half_precision(graph) if precision == "fp16" else graph)
    if calibration_frames is None:
        raise SegError("INT8 is calibrated on frames like those that the model will see; give --data")
    from seg_core.export.quantise import agreement, network_inputs, quantise  # Only this needs NNCF.

    inputs = network_inputs(model, calibration_frames)
    int8 = quantise(model, graph, inputs)
    int8_error(model, int8.SerializeToString(), compute_reference(model))
    same, iou = agreement(model, fp32, int8.SerializeToString(), inputs)
    verdict = "" if iou >= LEAST_INT8_IOU else "; that is too little for it to be the default"
    print(
        f"INT8 gives {same:.1%} of FP32's labels on {len(inputs)} calibration frames, "
        f"with a mean IoU of {iou:.1%}{verdict}",
        file=sys.stderr,
    )
    return ExportedGraph(int8, iou)


def int8_error(model: Model, graph: bytes, reference: Reference) -> float:
    """Refuses a graph that is too far off."""
    from seg_core.runtime.backends.openvino_engine import OpenVinoEngine  # FP32 and FP16 need no OpenVINO.

    logits = OpenVinoEngine(model, reference.size, graph).logits(reference.frame)
    try:
        known = check_reference(logits, reference, NEW_INT8, model.score_names)
        # An engine is held to the error that is known, and so judged on more cells.
        tolerance = tolerance_of("int8", reference._replace(int8_error=known))
        return check_reference(logits, reference, tolerance._replace(least_kept=NEW_INT8.least_kept), model.score_names)
    except SegError as error:
        raise SegError(f"this model loses too much as INT8, so use FP16 or FP32 ({error})") from None
