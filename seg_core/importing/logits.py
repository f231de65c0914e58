"""Makes a foreign graph end in what our engines expect: float NCHW logits, with one channel for each class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from seg_core.importing.graph_editor import GraphEditor
from seg_core.importing.outputs import MaskLayout, MaskOutput, holds_whole_numbers, mask_layout
from seg_core.importing.tail import CutPoint, possible_cuts, tail_of, tensors_in
from seg_core.media.sizes import Size
from seg_core.model.label_sets import is_background
from seg_core.support.errors import SegError

CERTAIN_LOGIT = 10.0
MIN_PROBABILITY = 1e-4
MIN_TOTAL = 1e-30


class LogitsInfo(NamedTuple):
    # Whether the logits are smaller than the input.
    is_coarse: bool
    # How the Resize that we cut off enlarged them. None if there was none.
    align_corners: bool | None = None
    # Whether there is an extra last channel, which wins where no class passes its threshold.
    has_unclaimed: bool = False


def _are_probabilities(samples: np.ndarray) -> bool:
    return bool(samples.min() >= 0 and samples.max() <= 1)


def _are_softmax(samples: np.ndarray) -> bool:
    return _are_probabilities(samples) and np.allclose(samples.sum(-1), 1, atol=1e-2)


def _pixel_rows(value: np.ndarray, layout: MaskLayout) -> np.ndarray:
    """Shaped (pixels, channels)."""
    return value.reshape(-1, layout.channels) if layout.channels_last else value.reshape(layout.channels, -1).T


def _is_cube(value: np.ndarray) -> bool:
    """With as many channels as rows and columns, the shape does not show which axis is the channels'."""
    return value.ndim >= 3 and len(set(value.shape[-3:])) == 1


class LogitsConverter:
    """Runs the graph on trial batches to see what its output holds, and appends operators that make logits of that."""

    def __init__(
        self, editor: GraphEditor, names: Sequence[str], batches: Sequence[np.ndarray], assume: Callable[[str], None]
    ) -> None:
        self._editor = editor
        self._names = names
        self._batches = batches
        self._assume = assume
        self._size = Size(batches[0].shape[3], batches[0].shape[2])

    def end_graph(self, output: MaskOutput, input_is_channels_last: bool, score_kind: str | None) -> LogitsInfo:
        """`score_kind` is the option --scores: what an output of one channel holds."""
        if output.query_classes:
            return self._end_in_summed_queries(output.masks, output.query_classes)
        editor = self._editor
        tail = tail_of(editor, output.masks)
        runs = editor.run(self._batches, list(dict.fromkeys([output.masks, *tensors_in(tail)])))
        cut, layout = self._deepest_cut(possible_cuts(output.masks, tail, runs[0]), runs[0])
        value = runs[0][cut.tensor]
        if _is_cube(value):
            layout = layout._replace(channels_last=input_is_channels_last)
            self._assume(f"the output's channels come {'last' if layout.channels_last else 'first'}, like the input's")

        scores = self._as_nchw(cut.tensor, value, layout)
        samples = np.concatenate([_pixel_rows(run[cut.tensor], layout) for run in runs])
        self._check_finite(samples)
        if layout.channels == 1:
            logits, has_unclaimed = self._from_one_channel(scores, samples, cut.threshold, score_kind), False
        else:
            logits, has_unclaimed = self._from_channels(scores, samples, cut.threshold)
        editor.end_at(editor.append("Identity", logits))
        return LogitsInfo(value.size < layout.channels * self._size.pixels, cut.align_corners, has_unclaimed)

    def _deepest_cut(self, cuts: list[CutPoint], values: dict[str, np.ndarray]) -> tuple[CutPoint, MaskLayout]:
        """The first of `cuts` is the output itself."""
        classes = len(self._names)
        is_stretched = mask_layout(values[cuts[0].tensor], self._size, classes) is None
        for cut in reversed(cuts):
            value = values[cut.tensor]
            layout = mask_layout(value, self._size, classes, is_stretched)
            if layout and (cut is cuts[0] or (value.dtype.kind == "f" and not _is_cube(value))):
                return cut, layout
        raise AssertionError("The output itself was chosen for being a mask.")

    def _from_one_channel(self, scores: str, samples: np.ndarray, threshold: float | None, kind: str | None) -> str:
        """The channel holds class ids, or the score of the foreground class."""
        editor, names = self._editor, self._names
        are_ids = samples.dtype.kind != "f" or (len(names) > 2 and holds_whole_numbers(samples))
        if are_ids and threshold is None and kind is None:
            return self._from_ids(scores, samples)
        if len(names) > 2:
            raise SegError(
                f"{editor.path} gives one score a pixel, which tells 2 classes apart, but {len(names)} are listed"
            )
        background = 1 if is_background(names[1]) else 0
        if not is_background(names[background]):
            self._assume(f"a high score means {names[1]}; if it means {names[0]}, list that class second")
        if threshold is not None or (kind := kind or self._score_kind(samples)) == "logits":
            return self._with_threshold_channel(scores, threshold or 0.0, background, channels=1)
        if kind == "0-255":
            scores = editor.append("Div", scores, editor.scalar(255))
        probabilities = [scores]
        probabilities.insert(background, editor.append("Sub", editor.scalar(1), scores))
        return self._log(editor.append("Concat", *probabilities, axis=1))

    def _score_kind(self, samples: np.ndarray) -> str:
        if samples.min() >= 0 and samples.max() > 1:
            raise SegError(
                f"{self._editor.path} gives one score a pixel, from {samples.min():.3g} to {samples.max():.3g} on "
                "trial frames, which does not show where its class begins; give --scores logits or --scores 0-255"
            )
        kind = "probabilities" if _are_probabilities(samples) else "logits"
        self._assume(f"its scores are {kind}, going by their range on trial frames; otherwise give --scores")
        return kind

    def _from_ids(self, ids: str, samples: np.ndarray) -> str:
        editor, classes = self._editor, len(self._names)
        if samples.min() < 0 or samples.max() >= classes:
            span = f"{int(samples.min())} to {int(samples.max())}"
            remedy = "; if they are scores, give --scores 0-255" if classes == 2 else ""
            raise SegError(f"{editor.path} gives ids from {span}, but {classes} classes are listed{remedy}")
        all_ids = editor.constant(np.arange(classes, dtype=np.float32).reshape(1, -1, 1, 1))
        one_hot = editor.append("Cast", editor.append("Equal", ids, all_ids), to=TensorProto.FLOAT)
        return editor.append("Mul", one_hot, editor.scalar(CERTAIN_LOGIT))

    def _from_channels(self, scores: str, samples: np.ndarray, threshold: float | None) -> tuple[str, bool]:
        """The logits, and whether they have an extra last channel for pixels of no class."""
        channels, classes = samples.shape[1], len(self._names)
        background = next((index for index, name in enumerate(self._names) if is_background(name)), None)
        if threshold is not None and background is not None and channels == classes - 1:
            return self._with_threshold_channel(scores, threshold, background, channels), False
        if channels != classes:
            raise SegError(f"{self._editor.path} gives {channels} channels, but {classes} classes are listed")
        if threshold is not None and background is None:
            return self._with_threshold_channel(scores, threshold, channels, channels), True
        return self._log(scores) if _are_softmax(samples) else scores, False

    def _end_in_summed_queries(self, masks: str, class_scores: str) -> LogitsInfo:
        """As in MaskFormer: each query's mask is weighted by its class probabilities, and all are summed."""
        editor = self._editor
        runs = editor.run(self._batches, [masks, class_scores])
        mask_samples = np.stack([run[masks] for run in runs])
        class_samples = np.stack([run[class_scores] for run in runs])
        self._check_finite(mask_samples)
        self._check_finite(class_samples)
        queries, scores_per_query = class_samples.shape[-2:]
        layout = mask_layout(runs[0][masks], self._size, queries)
        assert layout is not None, "It was chosen for being a mask."

        coverage = self._as_nchw(masks, runs[0][masks], layout)
        if not _are_probabilities(mask_samples):
            # A sigmoid, written out. ONNX Runtime's own gives noise below 1e-7, which would decide uncertain pixels.
            exponential = editor.append("Exp", editor.append("Neg", coverage))
            coverage = editor.append("Div", editor.scalar(1), editor.append("Add", editor.scalar(1), exponential))
        weights = editor.append("Cast", class_scores, to=TensorProto.FLOAT)
        if not _are_softmax(class_samples):
            weights = editor.append("Softmax", weights, axis=-1)
        weights = self._slice(weights, 0, scores_per_query - 1, axis=2)  # Without "no object".
        scores = editor.append("MatMul", editor.append("Transpose", coverage, perm=[0, 2, 3, 1]), weights)
        # Divided by their sum, or tiny scores would all be clamped to MIN_PROBABILITY and tie.
        total = editor.append("Max", editor.append("ReduceSum", scores, editor.integers([3])), editor.scalar(MIN_TOTAL))
        logits = self._log(editor.append("Div", scores, total))
        editor.end_at(editor.append("Transpose", logits, perm=[0, 3, 1, 2]))
        return LogitsInfo(is_coarse=runs[0][masks].size < queries * self._size.pixels)

    def _check_finite(self, samples: np.ndarray) -> None:
        if not np.isfinite(samples).all():
            raise SegError(f"{self._editor.path} gives NaN or infinity; check its normalisation")

    def _as_nchw(self, tensor: str, value: np.ndarray, layout: MaskLayout) -> str:
        editor = self._editor
        if value.dtype != np.float32:
            tensor = editor.append("Cast", tensor, to=TensorProto.FLOAT)
        if layout.flattened:
            grid = layout.flattened[::-1]
            shape = (1, *grid, layout.channels) if layout.channels_last else (1, layout.channels, *grid)
            tensor = editor.append("Reshape", tensor, editor.integers(shape))
        elif value.ndim > 4:
            tensor = editor.append("Squeeze", tensor, editor.integers(range(value.ndim - 4)))
        elif value.ndim < 4:
            tensor = editor.append("Unsqueeze", tensor, editor.integers(range(4 - value.ndim)))
        return editor.append("Transpose", tensor, perm=[0, 3, 1, 2]) if layout.channels_last else tensor

    def _log(self, probabilities: str) -> str:
        editor = self._editor
        return editor.append("Log", editor.append("Max", probabilities, editor.scalar(MIN_PROBABILITY)))

    def _slice(self, tensor: str, start: int, end: int, axis: int = 1) -> str:
        editor = self._editor
        return editor.append("Slice", tensor, editor.integers([start]), editor.integers([end]), editor.integers([axis]))

    def _with_threshold_channel(self, scores: str, threshold: float, index: int, channels: int) -> str:
        """Inserts a constant channel at `index`, which wins the argmax wherever no score is above the threshold."""
        editor = self._editor
        zeros = editor.append("Mul", self._slice(scores, 0, 1), editor.scalar(0))
        parts = [editor.append("Add", zeros, editor.scalar(threshold))]
        if index > 0:
            parts.insert(0, self._slice(scores, 0, index))
        if index < channels:
            parts.append(self._slice(scores, index, channels))
        return editor.append("Concat", *parts, axis=1)
