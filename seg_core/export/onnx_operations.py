"""Steps of a new ONNX graph. A value is a tensor's name, and those that take a size or a window act on NCHW."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from seg_core.media.sizes import Size
from seg_core.runtime.mounting import Window


class OnnxOperations:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        name = f"frame/{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output or name], name, **attributes))
        return output or name

    def constant(self, values: Any, kind: type = np.float32) -> str:
        name = f"frame/constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, kind), name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def turn(self, x: str, size: Size, clockwise_degrees: int) -> str:
        for axis, length, turns in ((2, size.height, (90, 180)), (3, size.width, (180, 270))):
            if clockwise_degrees in turns:
                x = self.node("Gather", x, self.constant(np.arange(length)[::-1], np.int32), axis=axis)
        return self.node("Transpose", x, perm=(0, 1, 3, 2)) if clockwise_degrees % 180 else x

    def crop(self, x: str, window: Window) -> str:
        starts = self.integers(window.y, window.x)
        ends = self.integers(window.y + window.height, window.x + window.width)
        return self.node("Slice", x, starts, ends, self.integers(2, 3))

    def pad(self, x: str, window: Window, size: Size, value: float) -> str:
        below = size.height - window.y - window.height
        right = size.width - window.x - window.width
        return self.node("Pad", x, self.integers(0, 0, window.y, window.x, 0, 0, below, right), self.constant(value))

    def resize(self, x: str, channels: int, size: Size, align_corners: bool = False) -> str:
        shape = self.integers(1, channels, size.height, size.width)
        places = "align_corners" if align_corners else "half_pixel"
        return self.node("Resize", x, "", "", shape, mode="linear", coordinate_transformation_mode=places)

    def look_up(self, table: np.ndarray, ids: str) -> str:
        return self.node("Gather", self.constant(table), self.node("Cast", ids, to=TensorProto.INT32), axis=0)
