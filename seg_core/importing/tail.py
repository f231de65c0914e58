"""Finding the logits behind the enlarging and deciding that exporters put at a graph's end."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper

from seg_core.importing.graph_editor import GraphEditor

KEEPING_VALUES = (
    "Identity",
    "Cast",
    "Squeeze",
    "Unsqueeze",
    "Reshape",
    "Flatten",
    "QuantizeLinear",
    "DequantizeLinear",
)
DECIDING = ("ArgMax", "Greater", "GreaterOrEqual")
SOFTMAXES = ("Softmax", "LogSoftmax")
TAIL_OPERATORS = (*KEEPING_VALUES, *DECIDING, *SOFTMAXES, "Sigmoid", "Transpose", "Resize")
MOVING_CHANNELS = ([0, 2, 3, 1], [0, 3, 1, 2], [1, 2, 0])
# The two ways of enlarging that our own enlargement can stand in for.
ALIGNS_CORNERS = {b"half_pixel": False, b"pytorch_half_pixel": False, b"align_corners": True}


@dataclass(frozen=True)
class Cut:
    """A tensor to end the graph at, and what the operators after it have said about it."""

    tensor: str
    align_corners: bool | None = None
    # The highest channel wins.
    competing: bool = False
    # Each channel claims a pixel for itself, where it is above this.
    threshold: float | None = None


def tail_of(editor: GraphEditor, output: str) -> list[onnx.NodeProto]:
    """From the output backwards."""
    nodes = []
    while (node := editor.producer(output)) and node.op_type in TAIL_OPERATORS:
        nodes.append(node)
        output = node.input[0]
    return nodes


def tensors_in(tail: list[onnx.NodeProto]) -> list[str]:
    """Those whose values `possible_cuts` needs."""
    thresholds = [node.input[1] for node in tail if node.op_type.startswith("Greater")]
    return [*(node.input[0] for node in tail), *thresholds]


def possible_cuts(output: str, tail: list[onnx.NodeProto], values: Mapping[str, np.ndarray]) -> list[Cut]:
    """From the output itself to the deepest tensor that still gives its labels."""
    cuts = [Cut(output)]
    for index, node in enumerate(tail):
        gets_ids = any(earlier.op_type in DECIDING for earlier in tail[index + 1 :])
        cut = _before(node, replace(cuts[-1], tensor=node.input[0]), values, gets_ids)
        if cut is None:
            break
        cuts.append(cut)
    return cuts


def _before(node: onnx.NodeProto, cut: Cut, values: Mapping[str, np.ndarray], gets_ids: bool) -> Cut | None:
    """None where leaving the operator out would change the labels."""
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    taken, given = values[node.input[0]], values[node.output[0]]
    if node.op_type in KEEPING_VALUES:
        return cut if taken.squeeze().shape == given.squeeze().shape or _flattens_pixels(taken, given) else None
    if node.op_type == "Transpose":
        # In a square, the two axes may as well be rows and columns as pixels and channels.
        swaps_flat = attributes.get("perm") == [0, 2, 1] and taken.shape != given.shape
        return cut if swaps_flat or attributes.get("perm") in MOVING_CHANNELS else None
    if node.op_type == "Resize":
        return cut if gets_ids else _before_resize(attributes, cut, enlarges=given.size >= taken.size)
    if node.op_type == "Sigmoid":
        return _before_sigmoid(cut)
    if cut.threshold is not None:
        return None
    if node.op_type in ("ArgMax", *SOFTMAXES):
        return replace(cut, competing=True)
    threshold = values[node.input[1]]
    return replace(cut, threshold=threshold.item()) if threshold.size == 1 and not cut.competing else None


def _flattens_pixels(taken: np.ndarray, given: np.ndarray) -> bool:
    """Keras' losses want a row for each pixel. Cutting this off frees the size, and any Resize before it."""
    if taken.ndim != 4:
        return False
    _, first, middle, last = taken.shape
    flattened = [(first * middle, last), (first, middle * last)]
    return given.squeeze().shape in [tuple(length for length in shape if length > 1) for shape in flattened]


def _before_resize(attributes: dict[str, Any], cut: Cut, enlarges: bool) -> Cut | None:
    aligned = ALIGNS_CORNERS.get(attributes.get("coordinate_transformation_mode", b"half_pixel"))
    if attributes.get("mode") != b"linear" or not enlarges or aligned is None:
        return None
    return replace(cut, align_corners=aligned) if cut.align_corners in (None, aligned) else None


def _before_sigmoid(cut: Cut) -> Cut | None:
    if cut.competing:
        return cut
    probability = 0.5 if cut.threshold is None else cut.threshold
    return replace(cut, threshold=math.log(probability / (1 - probability))) if 0 < probability < 1 else None
