"""Post-training INT8 quantisation, with NNCF."""

from __future__ import annotations

import contextlib
import logging
import sys
from collections.abc import Iterable

import nncf
import numpy as np
import onnx
from nncf.quantization.advanced_parameters import AdvancedQuantizationParameters, OverflowFix

from seg_core.media.sizes import size_of
from seg_core.model.folder import Model
from seg_core.runtime.backends.openvino_engine import OpenVinoScorer
from seg_core.runtime.view import View

FEWEST_CELLS_SHARE = 0.001


def network_inputs(model: Model, frames: Iterable[np.ndarray]) -> list[np.ndarray]:
    return [View.of(model, size_of(rgb)).network_input(rgb) for rgb in frames]


def agreement(model: Model, fp32: bytes, int8: bytes, inputs: list[np.ndarray]) -> tuple[float, float]:
    """The share of cells with the same class in both, and the mean IoU of all classes but the rarest."""
    scorers = [OpenVinoScorer(model, graph) for graph in (fp32, int8)]
    exact, rounded = (np.concatenate([each.logits(rgb).argmax(2).ravel() for rgb in inputs]) for each in scorers)
    classes = len(model.score_names)
    both = np.bincount(exact[exact == rounded], minlength=classes)
    either = np.bincount(exact, minlength=classes) + np.bincount(rounded, minlength=classes) - both
    judged = either >= FEWEST_CELLS_SHARE * len(exact)
    return float(both.sum() / len(exact)), float((both[judged] / either[judged]).mean())


def quantise(model: Model, graph: onnx.ModelProto, inputs: list[np.ndarray]) -> onnx.ModelProto:
    """Symmetric Q/DQ, with ranges taken from RGB frames at the network's size."""
    name = graph.graph.input[0].name
    nncf.set_log_level(logging.ERROR)
    with contextlib.redirect_stdout(sys.stderr):
        return nncf.quantize(
            graph,
            nncf.Dataset(inputs, lambda rgb: {name: model.normalisation.batch(rgb)}),
            preset=nncf.QuantizationPreset.PERFORMANCE,
            subset_size=len(inputs),
            # Without VNNI, x86 sums pairs of products in 16 bits, which full 8-bit weights would saturate.
            advanced_parameters=AdvancedQuantizationParameters(overflow_fix=OverflowFix.ENABLE),
        )
