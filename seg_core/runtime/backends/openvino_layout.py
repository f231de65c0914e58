"""Lets a network take a frame's bytes as they lie in memory, and give each cell's scores side by side.

OpenVINO's convolutions want channels last, as a frame has them. Its own preprocessing turns the frame to channels
first and back, which is a tenth of a small network's time. A turn directly before a convolution costs nothing.
"""

from __future__ import annotations

import numpy as np
import openvino
import openvino.opset13 as operations
from openvino.preprocess import PrePostProcessor

from seg_core.media.sizes import Size
from seg_core.model.normalisation import Normalisation

CHANNELS_FIRST = [0, 3, 1, 2]
CHANNELS_LAST = [0, 2, 3, 1]
QUANTISING_STEPS = ("FakeQuantize", "Convert", "Subtract", "Multiply")


def _same_for_every_value(reader: openvino.Input) -> bool:
    step = reader.get_node()
    others = [value.get_partial_shape() for value in step.input_values()[1:]]
    are_scalars = all(shape.is_static and np.prod(shape.to_shape()) == 1 for shape in others)
    return step.get_type_name() in QUANTISING_STEPS and reader.get_index() == 0 and are_scalars


def _quantising_steps(image: openvino.Node) -> list[openvino.Node]:
    """Those at the start of the graph, which work in any layout."""
    steps: list[openvino.Node] = []
    readers = list(image.output(0).get_target_inputs())
    while image.get_element_type() == openvino.Type.f32 and len(readers) == 1 and _same_for_every_value(readers[0]):
        steps.append(readers[0].get_node())
        readers = list(steps[-1].output(0).get_target_inputs())
    return steps


def _normalised(values: openvino.Node, gain: np.ndarray, offset: np.ndarray) -> openvino.Node:
    return operations.add(operations.multiply(operations.convert(values, np.float32), gain), offset)


def _turned_last(
    frame: openvino.Node, normalisation: Normalisation, size: Size, steps: list[openvino.Node]
) -> openvino.Node:
    # Whole rows fill the vector registers, which a pixel's three values do not.
    rows = operations.reshape(frame, [1, 1, size.height, size.width * 3], special_zero=False)
    gain = np.tile(normalisation.gain.ravel(), size.width)
    offset = np.tile(normalisation.offset.ravel(), size.width)
    values = _normalised(rows, gain, offset)
    for step in steps:
        step.input(0).replace_source_output(values.output(0))
        step.validate_and_infer_types()
        values = step
    pixels = operations.reshape(values, [1, size.height, size.width, 3], special_zero=False)
    return operations.transpose(pixels, CHANNELS_FIRST)


def channels_last(graph: openvino.Model, normalisation: Normalisation, size: Size | None) -> openvino.Model:
    """From normalised NCHW in and out, to uint8 NHWC in and NHWC out."""
    width, height = size or (-1, -1)
    graph.reshape([1, 3, height, width])
    (image,) = graph.get_parameters()
    frame = operations.parameter([1, height, width, 3], np.uint8)
    steps = _quantising_steps(image) if size else []
    last = [image, *steps][-1]
    readers = last.output(0).get_target_inputs()
    if size:
        ready = _turned_last(frame, normalisation, size, steps)
    else:
        ready = _normalised(operations.transpose(frame, CHANNELS_FIRST), normalisation.gain, normalisation.offset)
    if ready.get_element_type() != last.get_element_type():
        ready = operations.convert(ready, last.get_element_type())
    for reader in readers:
        reader.replace_source_output(ready.output(0))

    finishing = PrePostProcessor(openvino.Model(graph.get_results(), [frame]))
    finishing.output().postprocess().convert_layout(CHANNELS_LAST)
    return finishing.build()
