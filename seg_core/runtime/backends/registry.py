"""The backends. Each is one entry here, and loads its libraries only when it is tried."""

from __future__ import annotations

import importlib.util
import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from seg_core.media.sizes import Size
from seg_core.model.folder import FOREIGN_NETWORK, PRECISIONS, Model
from seg_core.runtime.backends.gpus import gpu_names
from seg_core.runtime.backends.interface import Backend, NetworkFactory, Report, Scorer
from seg_core.support.errors import SegError

NO_GPU = "the GPU backends"

Opened = TypeVar("Opened")


@dataclass(frozen=True)
class BackendSpec(Generic[Opened]):
    """`open` gets the content of `file`, and never reads the model's folder."""

    precisions: tuple[str, ...]
    file: Callable[[Model, str], Path]
    open: Callable[[Model, bytes, Backend, Report], Opened]


def _weights(model: Model, precision: str) -> Path:
    if model.info.network == FOREIGN_NETWORK:
        raise SegError(f"{model.folder} was imported from ONNX and has no torch weights")
    return model.weights_path


def _openvino_file(model: Model, precision: str) -> Path:
    """For FP16 it rounds the FP32 graph itself."""
    return model.onnx_path("int8" if precision == "int8" else "fp32")


def _open_openvino(model: Model, onnx: bytes, backend: Backend, report: Report) -> Scorer:
    from seg_core.runtime.backends.openvino_engine import OpenVinoScorer

    return OpenVinoScorer(model, onnx, half=backend.precision == "fp16")


def _open_torch_on_cpu(model: Model, weights: bytes, backend: Backend, report: Report) -> Scorer:
    from seg_core.runtime.backends.torch_engine import TorchScorer

    return TorchScorer(model, weights)


def _open_torch(model: Model, weights: bytes, backend: Backend, report: Report) -> NetworkFactory:
    from seg_core.runtime.backends.torch_engine import torch_networks

    return torch_networks(model, weights, backend)


def _open_tensorrt(model: Model, onnx: bytes, backend: Backend, report: Report) -> NetworkFactory:
    from seg_core.runtime.backends.tensorrt_api import installed_flavour

    installed_flavour()  # First, so that its absence is not reported as that of a library which it needs.
    from seg_core.runtime.backends.tensorrt_engine import tensorrt_networks

    return tensorrt_networks(model, onnx, backend, report)


def openvino_precisions(machine: str) -> tuple[str, ...]:
    """On Arm, OpenVINO mostly simulates INT8 in floats, and FP16 is its fast path."""
    return ("fp16", "fp32", "int8") if machine in ("aarch64", "arm64") else ("int8", "fp32")


ON_GPU: dict[str, BackendSpec[NetworkFactory]] = {
    "tensorrt": BackendSpec(("fp16", "fp32", "int8"), Model.onnx_path, _open_tensorrt),
    "torch": BackendSpec(("fp16", "fp32"), _weights, _open_torch),
}
ON_CPU: dict[str, BackendSpec[Scorer]] = {
    "openvino": BackendSpec(openvino_precisions(platform.machine()), _openvino_file, _open_openvino),
    "torch": BackendSpec(("fp32",), _weights, _open_torch_on_cpu),
}
BACKENDS = ("auto", *dict.fromkeys([*ON_GPU, *ON_CPU]))


def exact_backend(model: Model, from_weights: bool = False) -> Backend:
    """FP32 on the CPU: OpenVINO on the folder's graph where there are both, and otherwise torch."""
    has_weights = model.info.network != FOREIGN_NETWORK
    can_run_graph = model.onnx_path("fp32").is_file() and importlib.util.find_spec("openvino")
    return Backend("torch" if has_weights and (from_weights or not can_run_graph) else "openvino", "fp32", None)


def exact_scorer(model: Model, size: Size | None = None, from_weights: bool = False) -> Scorer:
    """For a folder that is being made or looked into; its files are read unchecked."""
    backend = exact_backend(model, from_weights)
    spec = ON_CPU[backend.name]
    path = spec.file(model, backend.precision)
    if not path.is_file():
        raise missing_file(model, path)
    scorer = spec.open(model, path.read_bytes(), backend, print)
    if size:
        scorer.prepare(size)
    return scorer


def missing_file(model: Model, path: Path) -> SegError:
    remedy = f"; {model.how_to_make(path.stem)}" if path.suffix == ".onnx" else ""
    return SegError(f"{model.folder} has no {path.name}{remedy}")


def _all_backends(gpu: int | None) -> list[Backend]:
    """Fastest first: a precision is tried in every GPU backend before the next one is."""
    ranked = [
        (rank, Backend(name, precision, gpu))
        for name, spec in ON_GPU.items()
        if gpu is not None
        for rank, precision in enumerate(spec.precisions)
    ]
    on_gpu = [backend for _, backend in sorted(ranked, key=lambda pair: pair[0])]
    on_cpu = [Backend(name, precision, None) for name, spec in ON_CPU.items() for precision in spec.precisions]
    return on_gpu + on_cpu


def candidates(
    model: Model, name: str, precision: str, gpu: int, int8_objection: str | None = None
) -> tuple[list[Backend], dict[str, str]]:
    """The backends to try in turn (one, if it is asked for by name), and why others are out of the question."""
    if name not in BACKENDS:
        raise SegError(f"unknown backend '{name}'; choose from {', '.join(BACKENDS)}")
    if precision not in ("auto", *PRECISIONS):
        raise SegError(f"unknown precision '{precision}'; choose from auto, {', '.join(PRECISIONS)}")
    gpus = []
    passed_over = {}
    if name == "auto" or name in ON_GPU:
        try:
            gpus = gpu_names()
        except SegError as error:
            if name == "auto":
                passed_over[NO_GPU] = str(error)
            elif name not in ON_CPU:
                raise SegError(f"{name} needs a GPU, and {error}") from None
        if not 0 <= gpu < max(len(gpus), 1):
            raise SegError(f"there is no GPU {gpu}; this machine has {len(gpus)}, counted from 0")
    found = _all_backends(gpu if gpus else None)
    if precision != "auto":
        found = [backend for backend in found if backend.precision == precision]
    elif int8_objection or not model.onnx_path("int8").exists():
        found = [backend for backend in found if backend.precision != "int8"]
        if int8_objection:
            passed_over["int8"] = int8_objection
    if name != "auto":
        found = [backend for backend in found if backend.name == name][:1]
    if not found:
        raise SegError(f"backend {name} has no {precision} engine on this machine")
    return found, passed_over
