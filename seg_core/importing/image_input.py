"""How a foreign graph takes its image."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from seg_core.importing.graph_editor import GraphEditor, Operator
from seg_core.media.sizes import Size, checked_size
from seg_core.model.normalisation import Normalisation
from seg_core.support.errors import SegError

FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)
# Hugging Face's second input, which is 0 on the padding of a batch of several sizes.
PIXEL_MASK = "pixel_mask"
MIN_LEVELS = 64


class ImageInput(NamedTuple):
    name: str
    element_type: int
    channels_last: bool
    fixed_size: Size | None

    @property
    def takes_bytes(self) -> bool:
        return self.element_type == TensorProto.UINT8

    def can_hold(self, normalisation: Normalisation) -> bool:
        """False for an integer input in which normalised pixels would overflow, or be rounded to a few levels."""
        dtype = helper.tensor_dtype_to_np_dtype(self.element_type)
        if dtype.kind not in "iu":
            return True
        black = normalisation.offset.round()
        white = (255 * normalisation.gain + normalisation.offset).round()
        limits = np.iinfo(dtype)
        return bool(black.min() >= limits.min and white.max() <= limits.max and (white - black).min() >= MIN_LEVELS)


def find_image_input(editor: GraphEditor) -> ImageInput:
    weights = {tensor.name for tensor in editor.graph.initializer}
    inputs = [entry for entry in editor.graph.input if entry.name not in weights and entry.name != PIXEL_MASK]
    if len(inputs) != 1:
        listed = ", ".join(entry.name for entry in inputs)
        raise SegError(f"{editor.path} has {len(inputs)} inputs ({listed}); export it with the image as its only one")
    tensor = inputs[0].type.tensor_type
    # 0 stands for an axis that is free.
    shape = [max(axis.dim_value, 0) for axis in tensor.shape.dim] if tensor.HasField("shape") else [0] * 4
    if len(shape) != 4 or shape[0] > 1 or not {0, 3}.intersection((shape[1], shape[3])):
        listed = "x".join(str(length or "?") for length in shape)
        raise SegError(f"{editor.path} takes {listed}; export it for a batch of one image with three channels")
    last_is_named_channels = any("chan" in axis.dim_param.lower() for axis in tensor.shape.dim[3:])
    channels_last = shape[1] != 3 and (shape[3] == 3 or shape[1] != 0 or last_is_named_channels)
    height, width = shape[1:3] if channels_last else shape[2:]
    size = checked_size(width, height) if width and height else None
    return ImageInput(inputs[0].name, tensor.elem_type, channels_last, size)


def _mask_of_ones(editor: GraphEditor, mask: onnx.ValueInfoProto, image: str) -> list[onnx.NodeProto]:
    stated = [axis.dim_value for axis in mask.type.tensor_type.shape.dim[-2:]]
    one = editor.constant(np.ones((1, 1, 1), helper.tensor_dtype_to_np_dtype(mask.type.tensor_type.elem_type)))
    if stated and min(stated) > 0:
        return [helper.make_node("Expand", [one, editor.integers(stated)], [mask.name])]
    shape, sides = f"{mask.name}/image_shape", f"{mask.name}/sides"
    return [
        helper.make_node("Shape", [image], [shape]),
        helper.make_node("Gather", [shape, editor.integers([2, 3])], [sides]),
        helper.make_node("Expand", [one, sides], [mask.name]),
    ]


def adapt_input(editor: GraphEditor, image: ImageInput, bgr: bool) -> None:
    """Makes the graph take normalised float RGB as NCHW, like our own."""
    steps: list[Operator] = []
    if bgr:
        steps.append(("Gather", [editor.integers([2, 1, 0])], {"axis": 1}))
    if image.channels_last:
        steps.append(("Transpose", [], {"perm": [0, 2, 3, 1]}))
    if image.element_type not in FLOATS:
        steps.append(("Round", [], {}))
    if image.element_type != TensorProto.FLOAT:
        steps.append(("Cast", [], {"to": image.element_type}))
    masks = [entry for entry in editor.graph.input if entry.name == PIXEL_MASK]
    nodes = _mask_of_ones(editor, masks[0], editor.image) if masks else []
    editor.prepend(steps or [("Identity", [], {})], image.name, nodes)
