"""The network on the CPU, in OpenVINO."""

from __future__ import annotations

import hashlib
import logging
from collections import Counter
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import openvino

from seg_core.media.sizes import Size, size_of
from seg_core.model.folder import Model
from seg_core.runtime.backends import openvino_layout
from seg_core.runtime.backends.interface import building
from seg_core.runtime.cache import LruCache, PlanKey, keep_newest, load_or_build
from seg_core.runtime.check_frame import check_frame
from seg_core.support.errors import SegError

LOG = logging.getLogger("seg_core")
MOST_CACHED = 16
MOST_CACHED_BYTES = 2e9
MOST_REWRITE_ERROR = 0.02
# A size gets a model of its own once it has had this share of the frames.
USUAL_SHARE = 0.25


@cache
def _core() -> openvino.Core:
    return openvino.Core()


def _settings(half: bool) -> dict[str, object]:
    inner = "f16" if half else "f32"
    return {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": inner, "ENABLE_CPU_PINNING": False}


def _cause(error: RuntimeError) -> str:
    """OpenVINO's messages start with the source lines that they passed through."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Exception from")]
    return (lines[-1] if lines else "no reason given")[:200]


def _compiled(model: Model, size: Size | None, onnx: bytes, half: bool, rewritten: bool) -> openvino.CompiledModel:
    try:
        graph = _core().read_model(onnx)
    except RuntimeError:
        raise SegError(f"the ONNX of {model.folder} is corrupt, or uses operators that OpenVINO lacks") from None
    width, height = size or (-1, -1)
    try:
        graph.reshape([1, 3, height, width])
        if rewritten and size:
            graph = openvino_layout.with_uint8_input(graph, model.normalisation, size)
        with suppress(RuntimeError):
            return _core().compile_model(graph, "CPU", _settings(half))
        # OpenVINO's fusing of operators fails on some graphs, among them Mask2Former's.
        return _core().compile_model(graph, "CPU", {**_settings(half), "SNIPPETS_MODE": "DISABLE"})
    except RuntimeError as error:
        raise SegError(f"OpenVINO cannot run {model.folder} at {size or 'a free size'}: {_cause(error)}") from None


def _logits(request: openvino.InferRequest, model: Model, rgb: np.ndarray) -> np.ndarray:
    try:
        tensor = request.get_input_tensor()
        batch = rgb[None] if tensor.element_type == openvino.Type.u8 else model.normalisation.batch(rgb)
        if tuple(tensor.shape) != batch.shape:
            tensor.shape = batch.shape
        np.copyto(tensor.data, batch)
        request.infer(share_outputs=True)
    except RuntimeError as error:
        raise SegError(f"OpenVINO failed: {_cause(error)}") from None
    return request.get_output_tensor().data[0].astype(np.float32).transpose(1, 2, 0)


def _agrees(logits: np.ndarray, expected: np.ndarray) -> bool:
    size = np.linalg.norm(expected - expected.mean(2, keepdims=True))
    return bool(np.linalg.norm(logits - expected) <= MOST_REWRITE_ERROR * size)


def _compile_checked(model: Model, size: Size, onnx: bytes, half: bool) -> openvino.CompiledModel:
    """Our rewrite, if it gives what the plain graph gives. OpenVINO has been seen to miscompile a rewritten one."""
    frame = check_frame(size)
    expected = _logits(_compiled(model, size, onnx, half, rewritten=False).create_infer_request(), model, frame)
    rewritten = _compiled(model, size, onnx, half, rewritten=True)
    if _agrees(_logits(rewritten.create_infer_request(), model, frame), expected):
        return rewritten
    LOG.info("OpenVINO gives other scores with our faster input, so %s runs as it was exported", model.folder)
    return _compiled(model, size, onnx, half, rewritten=False)


def _through_cache(model: Model, size: Size, onnx: bytes, half: bool) -> openvino.CompiledModel:
    """OpenVINO's own cache checks no file for damage, and grows without end."""

    def build() -> bytes:
        return _compile_checked(model, size, onnx, half).export_model().getvalue()

    def load(plan: bytes) -> openvino.CompiledModel:
        try:
            return _core().import_model(plan, "CPU", _settings(half))
        except RuntimeError as error:
            raise SegError(_cause(error)) from None

    content = hashlib.sha256(onnx)
    # That file is part of the key because it adds steps to the graph.
    content.update(Path(openvino_layout.__file__).read_bytes() + repr((model.normalisation, _settings(half))).encode())
    processor = repr([_core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")])
    key = PlanKey(content.hexdigest(), size, "cpu", "openvino", openvino.get_version(), processor)
    try:
        compiled = load_or_build(key, build, load)
        keep_newest(key.precision, MOST_CACHED, MOST_CACHED_BYTES)
    except (SegError, OSError, RuntimeError):
        # Compiling takes only seconds, so a vehicle with a read-only home must still start.
        return _compile_checked(model, size, onnx, half)
    return compiled


class OpenVinoEngine:
    """One compiled model."""

    def __init__(self, model: Model, size: Size | None, onnx: bytes, cached: bool = False, half: bool = False) -> None:
        """Without a `size` it is the plain graph, which takes any, more slowly. With `half` it computes in FP16."""
        if size:
            compiled = (_through_cache if cached else _compile_checked)(model, size, onnx, half)
        else:
            compiled = _compiled(model, None, onnx, half, rewritten=False)
        self._model = model
        self._request = compiled.create_infer_request()

    def logits(self, rgb: np.ndarray) -> np.ndarray:
        return _logits(self._request, self._model, rgb)


class OpenVinoScorer:
    """Compiles for a camera's size. Rare sizes, as in a folder of odd pictures, share the model of free size."""

    def __init__(self, model: Model, onnx: bytes, half: bool = False) -> None:
        self._is_fixed = model.info.fixed_size
        self._engines = LruCache(lambda size: OpenVinoEngine(model, size, onnx, cached=True, half=half))
        self._frames: Counter[Size] = Counter()

    def prepare(self, size: Size) -> None:
        self._engine(size)

    def logits(self, rgb: np.ndarray) -> np.ndarray:
        size = size_of(rgb)
        self._frames[size] += 1
        is_usual = self._is_fixed or size in self._engines or self._frames[size] >= USUAL_SHARE * self._frames.total()
        return self._engine(size if is_usual or not self._is_right_at_a_free_size else None).logits(rgb)

    @cached_property
    def _is_right_at_a_free_size(self) -> bool:
        """OpenVINO has been seen to miscompute EDPNet's INT8 at a free size, and not at a fixed one."""
        ((usual, _),) = self._frames.most_common(1)
        frame = check_frame(usual)
        with building():
            return _agrees(self._engines[None].logits(frame), self._engines[usual].logits(frame))

    def _engine(self, size: Size | None) -> OpenVinoEngine:
        with building():
            return self._engines[size]
