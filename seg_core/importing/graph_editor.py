"""Adding operators before and after someone else's ONNX graph, and running it with ONNX Runtime."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper, version_converter

from seg_core.importing.external_data import check_model_size, load_external_data
from seg_core.runtime.graph.onnx_edits import parse_onnx
from seg_core.support.errors import SegError, first_line

MIN_OPSET = 13
MIN_IR_VERSION = 7
OUR_PREFIX = "seg_ros/"
ONLY_FATAL_MESSAGES = 4

# An operator's type, its inputs after the first, and its attributes.
Operator = tuple[str, list[str], dict[str, Any]]


def _load(path: Path) -> onnx.ModelProto:
    check_model_size(path, path.stat().st_size)
    model = parse_onnx(path.read_bytes(), path)
    load_external_data(model, path)
    try:
        opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
        if opset < MIN_OPSET:
            model = version_converter.convert_version(model, MIN_OPSET)
    except (onnx.checker.ValidationError, RuntimeError, ValueError) as error:
        raise SegError(f"{path}: {first_line(error)}") from None
    model.ir_version = max(model.ir_version, MIN_IR_VERSION)
    return model


def _tensors_used(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from _tensors_used(inner)


class GraphEditor:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = _load(path)
        self.graph = self.model.graph
        # The shapes that the exporter recorded would tie the graph to one input size.
        del self.graph.value_info[:]
        self._names = {name for node in self.graph.node for name in (*node.input, *node.output)}
        self._producers = {output: node for node in self.graph.node for output in node.output}
        self.image = self._new_name()

    def producer(self, tensor: str) -> onnx.NodeProto | None:
        """The node that computes the tensor. Nodes that we added are not found."""
        return self._producers.get(tensor)

    def constant(self, value: np.ndarray | np.generic) -> str:
        name = self._new_name()
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def scalar(self, value: float) -> str:
        return self.constant(np.float32(value))

    def integers(self, values: Iterable[int]) -> str:
        """A constant of axes, indices or a shape."""
        return self.constant(np.array(list(values), np.int64))

    def prepend(self, steps: Sequence[Operator], old_input: str, other_inputs: Sequence[onnx.NodeProto] = ()) -> None:
        """Gives the graph one float NCHW input, which `steps` convert to `old_input`.

        The nodes in `other_inputs` compute the graph's other former inputs.
        """
        for node in reversed(other_inputs):
            self.graph.node.insert(0, node)
        names = [self.image, *(self._new_name() for _ in steps[1:]), old_input]
        for index, (operator, others, attributes) in enumerate(steps):
            result = names[index + 1]
            node = helper.make_node(operator, [names[index], *others], [result], self._new_name(), **attributes)
            self.graph.node.insert(index, node)
        del self.graph.input[:]
        self.graph.input.append(helper.make_tensor_value_info(names[0], TensorProto.FLOAT, [1, 3, "height", "width"]))

    def append(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = self._new_name()
        self.graph.node.append(helper.make_node(operator, list(inputs), [name], name, **attributes))
        return name

    def end_at(self, tensor: str) -> None:
        """Makes the tensor the only output, and removes the nodes and weights that it does not need."""
        del self.graph.output[:]
        self.graph.output.append(helper.make_tensor_value_info(tensor, TensorProto.FLOAT, [None] * 4))
        needed = {tensor}
        for index in reversed(range(len(self.graph.node))):
            if needed.intersection(self.graph.node[index].output):
                needed.update(_tensors_used(self.graph.node[index]))
            else:
                del self.graph.node[index]
        for index in reversed(range(len(self.graph.initializer))):
            if self.graph.initializer[index].name not in needed:
                del self.graph.initializer[index]

    def run(self, batches: Sequence[np.ndarray], tensors: Sequence[str]) -> list[dict[str, np.ndarray]]:
        """For each batch, the values of any of the graph's tensors."""
        copy = onnx.ModelProto()
        copy.CopyFrom(self.model)
        del copy.graph.output[:]
        copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in tensors)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = ONLY_FATAL_MESSAGES
        # Fused INT8 operators round differently on each processor.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            session = onnxruntime.InferenceSession(copy.SerializeToString(), options, ["CPUExecutionProvider"])
            results = [session.run(None, {copy.graph.input[0].name: batch}) for batch in batches]
        except Exception as error:  # ONNX Runtime's errors share no other base class.
            height, width = batches[0].shape[2:]
            cause = first_line(error)[-200:]
            raise SegError(f"ONNX Runtime cannot run {self.path} at {width}x{height}: {cause}") from None
        return [dict(zip(tensors, map(np.asarray, values), strict=True)) for values in results]

    def _new_name(self) -> str:
        number = len(self._names)
        while f"{OUR_PREFIX}{number}" in self._names:
            number += 1
        self._names.add(f"{OUR_PREFIX}{number}")
        return f"{OUR_PREFIX}{number}"
