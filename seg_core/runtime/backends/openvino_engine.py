"""The network on the CPU, in OpenVINO."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path

import numpy as np
import openvino

from seg_core.media.sizes import Size
from seg_core.model.folder import Model
from seg_core.runtime.backends import openvino_layout
from seg_core.runtime.cache import PlanKey, keep_newest, load_or_build
from seg_core.support.errors import SegError

MOST_CACHED = 16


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


def _compiled(model: Model, size: Size | None, onnx: bytes, half: bool) -> openvino.CompiledModel:
    try:
        graph = _core().read_model(onnx)
    except RuntimeError:
        raise SegError(f"the ONNX of {model.folder} is corrupt, or uses operators that OpenVINO lacks") from None
    try:
        return _core().compile_model(
            openvino_layout.channels_last(graph, model.normalisation, size), "CPU", _settings(half)
        )
    except RuntimeError as error:
        raise SegError(f"OpenVINO cannot run {model.folder} at {size or 'a free size'}: {_cause(error)}") from None


def _through_cache(model: Model, size: Size, onnx: bytes, half: bool) -> openvino.CompiledModel:
    """OpenVINO's own cache checks no file for damage, and grows without end."""

    def build() -> bytes:
        return _compiled(model, size, onnx, half).export_model().getvalue()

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
        keep_newest(key.precision, MOST_CACHED)
    except (SegError, OSError, RuntimeError):
        # Compiling takes only a second, so a vehicle with a read-only home must still start.
        return _compiled(model, size, onnx, half)
    return compiled


class OpenVinoEngine:
    def __init__(self, model: Model, size: Size | None, onnx: bytes, cached: bool = False, half: bool = False) -> None:
        """Without a `size` it takes any, a little more slowly. With `half` it computes in FP16."""
        compiled = _through_cache(model, size, onnx, half) if cached and size else _compiled(model, size, onnx, half)
        self._request = compiled.create_infer_request()

    def logits(self, rgb: np.ndarray) -> np.ndarray:
        try:
            tensor = self._request.get_input_tensor()
            if tuple(tensor.shape) != (1, *rgb.shape):
                tensor.shape = (1, *rgb.shape)
            np.copyto(tensor.data[0], rgb)
            self._request.infer(share_outputs=True)
        except RuntimeError as error:
            raise SegError(f"OpenVINO failed: {_cause(error)}") from None
        return self._request.get_output_tensor().data[0]
