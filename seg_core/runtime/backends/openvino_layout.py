"""Lets a network take a frame's bytes as they lie in memory.

OpenVINO's convolutions want channels last, as a frame has them. Its own preprocessing turns the frame to channels
first and back, which is a tenth of a small network's time. A turn directly before a convolution costs nothing.
"""

from __future__ import annotations

import numpy as np
import openvino
import openvino.opset13 as operations

from seg_core.media.sizes import Size
from seg_core.model.normalisation import Normalisation

CHANNELS_FIRST = [0, 3, 1, 2]


def with_uint8_input(graph: openvino.Model, normalisation: Normalisation, size: Size) -> openvino.Model:
    """From normalised NCHW in to uint8 NHWC in. The network's own nodes stay as they are."""
    (image,) = graph.get_parameters()
    frame = operations.parameter([1, size.height, size.width, 3], np.uint8)
    # Whole rows fill the vector registers, which a pixel's three values do not.
    rows = operations.reshape(frame, [1, 1, size.height, size.width * 3], special_zero=False)
    values = operations.multiply(operations.convert(rows, np.float32), np.tile(normalisation.gain.ravel(), size.width))
    values = operations.add(values, np.tile(normalisation.offset.ravel(), size.width))
    pixels = operations.reshape(values, [1, size.height, size.width, 3], special_zero=False)
    ready = operations.convert(operations.transpose(pixels, CHANNELS_FIRST), image.get_element_type())
    for reader in image.output(0).get_target_inputs():
        reader.replace_source_output(ready.output(0))
    return openvino.Model(graph.get_results(), [frame])
