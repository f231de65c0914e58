"""Ending a foreign graph in what our engines expect: float NCHW logits, one channel for each class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from seg_core.importing.graph_editor import GraphEditor
from seg_core.importing.outputs import Chosen, MaskLayout, holds_whole_numbers, mask_layout
from seg_core.importing.tail import Cut, possible_cuts, tail_of, tensors_in
from seg_core.media.sizes import Size
from seg_core.model.label_sets import is_background
from seg_core.support.errors import SegError

CERTAIN_LOGIT = 10.0
LEAST_PROBABILITY = 1e-4
LEAST_TOTAL = 1e-30


class Ending(NamedTuple):
    # None where the graph did not enlarge its scores.
    align_corners: bool | None
    # Whether one more channel follows the classes', which wins where none of them claims a pixel.
    has_unclaimed: bool


def end_in_logits(editor: GraphEditor, chosen: Chosen, names: Sequence[str], batches: Sequence[np.ndarray]) -> Ending:
    size = Size(batches[0].shape[3], batches[0].shape[2])
    output = chosen.masks
    if chosen.query_classes:
        editor.end_at(_from_queries(editor, output, chosen.query_classes, batches, size))
        return Ending(None, False)
    tail = tail_of(editor, output)
    runs = editor.run(batches, list(dict.fromkeys([output, *tensors_in(tail)])))
    is_stretched = mask_layout(runs[0][output], size, len(names)) is None
    for cut in reversed(possible_cuts(output, tail, runs[0])):
        value = runs[0][cut.tensor]
        layout = mask_layout(value, size, len(names), is_stretched)
        if layout and (value.dtype.kind == "f" or cut.tensor == output):
            break
    assert layout is not None, "The output itself was chosen for being a mask."

    scores = _as_nchw(editor, cut.tensor, value, layout)
    # Rows of one pixel's channels.
    samples = np.concatenate([_pixels(run[cut.tensor], layout) for run in runs])
    _check_finite(editor, samples)
    if layout.channels == 1:
        logits, has_unclaimed = _from_one_channel(editor, scores, samples, cut, names), False
    else:
        logits, has_unclaimed = _from_channels(editor, scores, samples, cut, names)
    editor.end_at(editor.append("Identity", logits))
    return Ending(cut.align_corners, has_unclaimed)


def _check_finite(editor: GraphEditor, samples: np.ndarray) -> None:
    if not np.isfinite(samples).all():
        raise SegError(f"{editor.path} gives NaN or infinity; check its normalisation")


def _pixels(value: np.ndarray, layout: MaskLayout) -> np.ndarray:
    return value.reshape(-1, layout.channels) if layout.channels_last else value.reshape(layout.channels, -1).T


def _as_nchw(editor: GraphEditor, tensor: str, value: np.ndarray, layout: MaskLayout) -> str:
    if value.dtype != np.float32:
        tensor = editor.append("Cast", tensor, to=TensorProto.FLOAT)
    if layout.flattened:
        grid = layout.flattened[::-1]
        shape = (1, *grid, layout.channels) if layout.channels_last else (1, layout.channels, *grid)
        tensor = editor.append("Reshape", tensor, editor.constant(np.array(shape, np.int64)))
    elif value.ndim > 4:
        tensor = editor.append("Squeeze", tensor, editor.constant(np.arange(value.ndim - 4, dtype=np.int64)))
    elif value.ndim < 4:
        tensor = editor.append("Unsqueeze", tensor, editor.constant(np.arange(4 - value.ndim, dtype=np.int64)))
    return editor.append("Transpose", tensor, perm=[0, 3, 1, 2]) if layout.channels_last else tensor


def _log(editor: GraphEditor, probabilities: str) -> str:
    return editor.append("Log", editor.append("Max", probabilities, editor.constant(np.float32(LEAST_PROBABILITY))))


def _channels(editor: GraphEditor, tensor: str, first: int, end: int) -> str:
    return editor.append("Slice", tensor, *(editor.constant(np.array([bound], np.int64)) for bound in (first, end, 1)))


def _with_threshold(editor: GraphEditor, scores: str, threshold: float, place: int, channels: int) -> str:
    """A channel that is the threshold everywhere wins just where no other is above it."""
    zeros = editor.append("Mul", _channels(editor, scores, 0, 1), editor.constant(np.float32(0)))
    parts = [editor.append("Add", zeros, editor.constant(np.float32(threshold)))]
    if place > 0:
        parts.insert(0, _channels(editor, scores, 0, place))
    if place < channels:
        parts.append(_channels(editor, scores, place, channels))
    return editor.append("Concat", *parts, axis=1)


def _are_probabilities(samples: np.ndarray) -> bool:
    return bool(samples.min() >= 0 and samples.max() <= 1)


def _are_softmax(samples: np.ndarray) -> bool:
    return _are_probabilities(samples) and np.allclose(samples.sum(1), 1, atol=1e-2)


def _from_queries(editor: GraphEditor, masks: str, table: str, batches: Sequence[np.ndarray], size: Size) -> str:
    """As MaskFormer decides: each query's mask is weighted by its classes' probabilities, and all are summed."""
    runs = editor.run(batches, [masks, table])
    mask_samples, table_samples = (np.stack([run[name] for run in runs]) for name in (masks, table))
    _check_finite(editor, mask_samples)
    _check_finite(editor, table_samples)
    queries, width = table_samples.shape[-2:]
    layout = mask_layout(runs[0][masks], size, queries)
    assert layout is not None, "It was chosen for being a mask."
    shares = _as_nchw(editor, masks, runs[0][masks], layout)
    if not _are_probabilities(mask_samples):
        # ONNX Runtime's own Sigmoid gives noise below 1e-7, which would decide the pixels that no query is sure of.
        one = editor.constant(np.float32(1))
        shares = editor.append(
            "Div", one, editor.append("Add", one, editor.append("Exp", editor.append("Neg", shares)))
        )
    weights = editor.append("Cast", table, to=TensorProto.FLOAT)
    if not _are_softmax(table_samples.reshape(-1, width)):
        weights = editor.append("Softmax", weights, axis=-1)
    bounds = (editor.constant(np.array([bound], np.int64)) for bound in (0, width - 1, 2))
    weights = editor.append("Slice", weights, *bounds)
    scores = editor.append("MatMul", editor.append("Transpose", shares, perm=[0, 2, 3, 1]), weights)
    # As shares of their sum, so that the logarithm's floor leaves no tie where no query is sure.
    total = editor.append("ReduceSum", scores, editor.constant(np.array([3], np.int64)))
    total = editor.append("Max", total, editor.constant(np.float32(LEAST_TOTAL)))
    return editor.append("Transpose", _log(editor, editor.append("Div", scores, total)), perm=[0, 3, 1, 2])


def _from_one_channel(editor: GraphEditor, scores: str, samples: np.ndarray, cut: Cut, names: Sequence[str]) -> str:
    """It holds ids, or the score of the one class that is not the background."""
    are_ids = samples.dtype.kind != "f" or (len(names) > 2 and holds_whole_numbers(samples))
    if are_ids and cut.threshold is None:
        if samples.min() < 0 or samples.max() >= len(names):
            span = f"{int(samples.min())} to {int(samples.max())}"
            raise SegError(f"{editor.path} gives ids from {span}, but {len(names)} classes are listed")
        ids = editor.constant(np.arange(len(names), dtype=np.float32).reshape(1, -1, 1, 1))
        one_hot = editor.append("Cast", editor.append("Equal", scores, ids), to=TensorProto.FLOAT)
        return editor.append("Mul", one_hot, editor.constant(np.float32(CERTAIN_LOGIT)))
    if len(names) > 2:
        raise SegError(
            f"{editor.path} gives one score a pixel, which tells 2 classes apart, but {len(names)} are listed"
        )
    background = 1 if is_background(names[1]) else 0
    if cut.threshold is not None or not _are_probabilities(samples):
        return _with_threshold(editor, scores, cut.threshold or 0.0, background, channels=1)
    parts = [scores]
    parts.insert(background, editor.append("Sub", editor.constant(np.float32(1)), scores))
    return _log(editor, editor.append("Concat", *parts, axis=1))


def _from_channels(
    editor: GraphEditor, scores: str, samples: np.ndarray, cut: Cut, names: Sequence[str]
) -> tuple[str, bool]:
    """The logits, and whether they have a last channel for unclaimed pixels."""
    channels = samples.shape[1]
    background = next((index for index, name in enumerate(names) if is_background(name)), None)
    if cut.threshold is not None and background is not None and channels == len(names) - 1:
        return _with_threshold(editor, scores, cut.threshold, background, channels), False
    if channels != len(names):
        raise SegError(f"{editor.path} gives {channels} channels, but {len(names)} classes are listed")
    if cut.threshold is not None and background is None:
        return _with_threshold(editor, scores, cut.threshold, channels, channels), True
    return _log(editor, scores) if _are_softmax(samples) else scores, False
