"""From torch weights to FP32 ONNX."""

from __future__ import annotations

import io
import warnings

import torch

from seg_core.model.folder import Model
from seg_core.networks.weights import load_network

OPSET = 17
INPUT = "image"
OUTPUT = "logits"


def trace_onnx(model: Model) -> bytes:
    return trace_network(load_network(model))


def trace_network(network: torch.nn.Module) -> bytes:
    """Normalised NCHW of any height and width in, logits out."""
    graph = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter is many times faster than torch.export, and writes opset 17 for TensorRT 10.3.
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, 128, 128),),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_axes={INPUT: {2: "height", 3: "width"}, OUTPUT: {2: "rows", 3: "columns"}},
        )
    return graph.getvalue()
