"""Checks an imported model against ONNX Runtime, because OpenVINO computes some graphs wrongly."""

from __future__ import annotations

import cv2
import numpy as np

from seg_core.importing.graph_editor import GraphEditor
from seg_core.media.sizes import Size
from seg_core.model.drawn_street import draw_street
from seg_core.model.folder import Model
from seg_core.runtime.segmenter import Segmenter
from seg_core.support.errors import SegError

# Two labels agree if ONNX Runtime's logits for them differ by at most this share of its median top-two margin.
NEAR_TIE = 0.25
MIN_AGREEMENT = 0.97
MAX_RELATIVE_ERROR = 0.25


def trial_frames(size: Size) -> list[np.ndarray]:
    """A drawn street, and random colour patches for networks that do not respond to it."""
    patches = np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8)
    return [draw_street(size)[0], cv2.resize(patches, size, interpolation=cv2.INTER_NEAREST)]


def trial_batches(model: Model, size: Size) -> list[np.ndarray]:
    return [model.normalisation.batch(rgb) for rgb in trial_frames(size)]


def compare_with_onnx_runtime(editor: GraphEditor, model: Model, size: Size) -> None:
    output = editor.graph.output[0].name
    runs = editor.run(trial_batches(model, size), [output])
    expected = np.concatenate([run[output][0].transpose(1, 2, 0) for run in runs])
    segmenter = Segmenter(model.folder, backend="openvino", precision="fp32")
    found = np.concatenate([segmenter.logits(rgb, size) for rgb in trial_frames(size)])
    difference = _difference(found, expected)
    if difference:
        raise SegError(
            f"OpenVINO computes {editor.path} differently from ONNX Runtime ({difference}); "
            "import an FP32 export of it, and make any INT8 with `seg export`"
        )


def _difference(found: np.ndarray, expected: np.ndarray) -> str | None:
    if found.shape != expected.shape:
        return f"scores shaped {found.shape} rather than {expected.shape}"
    ranked = np.sort(expected, 2)
    best, second = ranked[..., -1], ranked[..., -2]
    score_of_our_class = np.take_along_axis(expected, found.argmax(2)[..., None], 2)[..., 0]
    agreement = (best - score_of_our_class <= NEAR_TIE * np.median(best - second)).mean()
    # Adding a constant to all of a pixel's logits changes nothing.
    found = found - found.mean(2, keepdims=True)
    expected = expected - expected.mean(2, keepdims=True)
    error = np.linalg.norm(found - expected) / max(float(np.linalg.norm(expected)), 1e-12)
    if agreement >= MIN_AGREEMENT and error <= MAX_RELATIVE_ERROR:
        return None
    return f"{agreement:.0%} of labels agree, and scores are {error:.0%} off"
