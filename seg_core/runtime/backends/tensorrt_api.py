"""One wrapper for TensorRT 10.3 to 11 and TensorRT-RTX. Their calls fail by returning None or False."""

from __future__ import annotations

import importlib
import importlib.util
from functools import cache
from typing import Any

from seg_core.support.errors import SegError, first_line

# Classic TensorRT comes first because RTX supports neither Jetson nor data-centre cards.
FLAVOURS = ("tensorrt", "tensorrt_rtx")
OLDEST_VERSION = (10, 3)
WORKSPACE_BYTES = 1 << 30


def installed_flavour() -> str:
    for flavour in FLAVOURS:
        if importlib.util.find_spec(flavour):
            return flavour
    raise SegError('TensorRT is not installed; in the seg_ros checkout, run: pip install ".[tensorrt]"')


class TensorRT:
    def __init__(self, flavour: str) -> None:
        try:
            self.api: Any = importlib.import_module(flavour)
        except (ImportError, OSError) as error:
            raise SegError(f"{flavour} does not load ({first_line(error)}); `seg doctor` names the cure") from None
        self.flavour, self.version = flavour, str(self.api.__version__)
        self.is_rtx = flavour == "tensorrt_rtx"
        if not self.is_rtx and tuple(map(int, self.version.split(".")[:2])) < OLDEST_VERSION:
            raise SegError(f"TensorRT {self.version} is too old; 10.3 or newer is needed")
        errors: list[str] = []
        api = self.api

        class Logger(api.ILogger):  # type: ignore[name-defined]
            def log(self, severity: Any, message: str) -> None:
                if int(severity) <= int(api.ILogger.Severity.ERROR) and not errors:
                    errors.append(" ".join(message.split()))

        self.logger, self._errors = Logger(), errors

    def call(self, doing: str, function: Any, *arguments: Any) -> Any:
        """Raises with TensorRT's first message, since the later ones are its consequences."""
        self._errors.clear()
        try:
            result = function(*arguments)
        except (TypeError, ValueError, RuntimeError) as error:  # Constructors and setters raise instead.
            self._errors.append(first_line(error))
            result = None
        if result is None or result is False:
            raise SegError(f"TensorRT failed {doing}: {self._errors[0] if self._errors else 'it gave no reason'}")
        return result

    def build(self, onnx: bytes, batch: int = 1, capability: str | None = None) -> bytes:
        """A plan for a graph whose sizes are fixed, but for a batch of 1 to `batch`. The ONNX sets the precision.

        TensorRT-RTX builds for Ampere and later, or else for a `capability` such as SM75 or CURRENT.
        """
        api = self.api
        builder = self.call("to start", api.Builder, self.logger)
        strongly_typed = 1 << int(api.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        network = self.call("to create a network", builder.create_network, strongly_typed)
        parser = self.call("to create a parser", api.OnnxParser, network, self.logger)
        self.call("to parse the ONNX", parser.parse, onnx)
        if not (network.num_inputs and network.num_outputs):
            raise SegError("the ONNX is empty, or no ONNX at all")
        config = self.call("to create a configuration", builder.create_builder_config)
        config.set_memory_pool_limit(api.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
        if batch > 1:
            image = network.get_input(0)
            single, full = ((count, *tuple(image.shape)[1:]) for count in (1, batch))
            profile = builder.create_optimization_profile()
            profile.set_shape(image.name, single, full, full)
            config.add_optimization_profile(profile)
        if self.is_rtx:
            config.set_flag(api.BuilderFlag.REQUIRE_USER_ALLOCATION)  # Or it cannot join a CUDA graph.
        if self.is_rtx and capability:
            config.num_compute_capabilities = 1
            self.call("to aim at the GPU", config.set_compute_capability, getattr(api.ComputeCapability, capability), 0)
        return bytes(self.call("to build the engine", builder.build_serialized_network, network, config))


@cache
def load_tensorrt(flavour: str) -> TensorRT:
    """Once a process, because TensorRT keeps the first logger that it is given."""
    return TensorRT(flavour)
