"""Finds the logits behind the Resize, ArgMax and similar operators that exporters put at a graph's end."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper

from seg_core.importing.graph_editor import GraphEditor

VALUE_PRESERVING = (
    "Identity",
    "Cast",
    "Squeeze",
    "Unsqueeze",
    "Reshape",
    "Flatten",
    "QuantizeLinear",
    "DequantizeLinear",
)
ARGMAX_OR_THRESHOLD = ("ArgMax", "Greater", "GreaterOrEqual")
SOFTMAXES = ("Softmax", "LogSoftmax")
TAIL_OPERATORS = (*VALUE_PRESERVING, *ARGMAX_OR_THRESHOLD, *SOFTMAXES, "Sigmoid", "Transpose", "Resize")
LAYOUT_PERMUTATIONS = ([0, 2, 3, 1], [0, 3, 1, 2], [1, 2, 0])
# The Resize modes that our own bilinear upsampling reproduces.
ALIGNS_CORNERS = {b"half_pixel": False, b"pytorch_half_pixel": False, b"align_corners": True}


@dataclass(frozen=True)
class CutPoint:
    """A tensor at which the graph could end, and what the operators after it would have done."""

    tensor: str
    align_corners: bool | None = None
    # The highest channel wins.
    is_argmax: bool = False
    # Each channel is compared with this threshold on its own.
    threshold: float | None = None


def tail_of(editor: GraphEditor, output: str) -> list[onnx.NodeProto]:
    """The operators that we may be able to cut off, from the output backwards."""
    nodes = []
    while (node := editor.producer(output)) and node.op_type in TAIL_OPERATORS:
        nodes.append(node)
        output = node.input[0]
    return nodes


def tensors_in(tail: list[onnx.NodeProto]) -> list[str]:
    """The tensors whose values `possible_cuts` needs."""
    thresholds = [node.input[1] for node in tail if node.op_type.startswith("Greater")]
    return [*(node.input[0] for node in tail), *thresholds]


def possible_cuts(output: str, tail: list[onnx.NodeProto], values: Mapping[str, np.ndarray]) -> list[CutPoint]:
    """From the output itself to the deepest tensor that still gives its labels."""
    cuts = [CutPoint(output)]
    for index, node in enumerate(tail):
        resizes_ids = any(earlier.op_type in ARGMAX_OR_THRESHOLD for earlier in tail[index + 1 :])
        cut = _cut_before(node, replace(cuts[-1], tensor=node.input[0]), values, resizes_ids)
        if cut is None:
            break
        cuts.append(cut)
    return cuts


def _cut_before(
    node: onnx.NodeProto, cut: CutPoint, values: Mapping[str, np.ndarray], resizes_ids: bool
) -> CutPoint | None:
    """The cut moved to the node's input. None if leaving the node out would change the labels."""
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    before, after = values[node.input[0]], values[node.output[0]]
    if node.op_type in VALUE_PRESERVING:
        return cut if before.squeeze().shape == after.squeeze().shape or _flattens_pixels(before, after) else None
    if node.op_type == "Transpose":
        # If both axes are equally long, they may be rows and columns rather than pixels and channels.
        swaps_flat = attributes.get("perm") == [0, 2, 1] and before.shape != after.shape
        return cut if swaps_flat or attributes.get("perm") in LAYOUT_PERMUTATIONS else None
    if node.op_type == "Resize":
        return cut if resizes_ids else _before_resize(attributes, cut, enlarges=after.size >= before.size)
    if node.op_type == "Sigmoid":
        return _before_sigmoid(cut)
    if cut.threshold is not None:
        return None
    if node.op_type in ("ArgMax", *SOFTMAXES):
        return replace(cut, is_argmax=True)
    threshold = values[node.input[1]]
    return replace(cut, threshold=threshold.item()) if threshold.size == 1 and not cut.is_argmax else None


def _flattens_pixels(before: np.ndarray, after: np.ndarray) -> bool:
    """Keras models often end in a row for each pixel. That Reshape fixes the input size, and may hide a Resize."""
    if before.ndim != 4:
        return False
    _, first, middle, last = before.shape
    flattened = [(first * middle, last), (first, middle * last)]
    return after.squeeze().shape in [tuple(length for length in shape if length > 1) for shape in flattened]


def _before_resize(attributes: dict[str, Any], cut: CutPoint, enlarges: bool) -> CutPoint | None:
    aligned = ALIGNS_CORNERS.get(attributes.get("coordinate_transformation_mode", b"half_pixel"))
    if attributes.get("mode") != b"linear" or not enlarges or aligned is None:
        return None
    return replace(cut, align_corners=aligned) if cut.align_corners in (None, aligned) else None


def _before_sigmoid(cut: CutPoint) -> CutPoint | None:
    if cut.is_argmax:
        return cut
    probability = 0.5 if cut.threshold is None else cut.threshold
    return replace(cut, threshold=math.log(probability / (1 - probability))) if 0 < probability < 1 else None
