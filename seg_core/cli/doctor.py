from __future__ import annotations

import os
import platform
from importlib import util
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seg_core.cli import options
from seg_core.support.errors import SegError

if TYPE_CHECKING:
    from seg_core.cli.installation import Installation
    from seg_core.cli.middleware import Middleware

PACKAGES = {
    "openvino": "the CPU engine",
    "tensorrt": "the fastest GPU engine",
    "tensorrt-rtx": "the same for RTX cards",
    "cuda-bindings": "running either",
    "numba-cuda": "resizing and drawing on a GPU",
    "onnx": "export, import and TensorRT builds",
    "onnxruntime": "checking graphs",
    "torch": "training and the other GPU engine",
    "timm": "networks on a pretrained encoder, in torch",
    "nncf": "INT8 quantisation",
    "lightning": "training",
}
# ROS's packages often have no metadata for pip.
ROS_MODULES = {
    "rclpy": "the nodes",
    "launch_ros": "ros2 launch",
    "vision_msgs": "label_info",
    "nav_msgs": "grid_node",
    "tf2_ros": "cloud_node, and grid_node's pose from TF",
}
ROS_VARIABLES = (
    "ROS_DISTRO", "ROS_DOMAIN_ID", "RMW_IMPLEMENTATION", "ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY",
    "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS", "CYCLONEDDS_URI",
    "ZENOH_SESSION_CONFIG_URI",
)  # fmt: skip


def _line(topic: str, finding: object) -> None:
    click.echo(f"{topic:<14} {finding}")


def _report_machine(found: Installation) -> None:
    from seg_core.runtime.backends.gpus import gpu_names

    _line("machine", f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}")
    try:
        _line("GPU", f"{', '.join(gpu_names())}, with a driver for CUDA {found.driver_cuda}.{found.driver_cuda_minor}")
    except SegError as error:
        _line("GPU", f"{'present, but' if found.has_gpu else 'none:'} {error}")
    for package, purpose in PACKAGES.items():
        _line(package, found.version_of(package) or f"missing (for {purpose})")


def _report_ros(middleware: Middleware | None) -> None:
    for module, purpose in ROS_MODULES.items():
        _line(module, "installed" if util.find_spec(module) else f"missing (for {purpose})")
    settings = [f"{name}={os.environ[name]}" for name in ROS_VARIABLES if name in os.environ]
    _line("ROS settings", " ".join(settings) or "none")
    if (nodes := util.find_spec("seg_ros")) and nodes.origin:
        _line("DDS profiles", Path(nodes.origin).parent / "dds")
    if middleware:
        _line("middleware", middleware.name or "does not load")
        _line("/dev/shm", f"{middleware.free_shared_memory / 1e6:.0f} MB free")
        _line("socket buffer", f"at most {middleware.socket_buffer_limit / 1e6:.1f} MB (net.core.rmem_max)")


def _report_engine(engine: dict[str, Any]) -> None:
    from seg_core.runtime.cache import cache_folder
    from seg_core.runtime.segmenter import Segmenter

    _line("engine cache", cache_folder())
    segmenter = Segmenter(**engine, report=options.say)
    model = segmenter.model
    _line("model", f"{model.folder}: {model.info.network} at {model.info.input_size}, {len(model.class_names)} classes")
    for backend, reason in segmenter.passed_over.items():
        _line("passed over", f"{backend}: {reason}")
    checked = "which passed its self-check" if segmenter.backend.gpu is None else "to be built and checked by seg build"
    _line("will use", f"{segmenter.backend}, {checked}")


@click.command("doctor")
@options.engine_options
def command(**engine: Any) -> None:
    """Say what this machine has, what does not fit and how to cure it, and what will be used.

    \b
    Example:
      seg doctor --model my_model --backend tensorrt
    """
    from seg_core.cli.installation import inspect_installation
    from seg_core.cli.middleware import inspect_middleware, middleware_mismatches
    from seg_core.cli.mismatches import find_mismatches
    from seg_core.runtime.backends.gpus import has_nvidia_hardware

    found = inspect_installation(has_nvidia_hardware())
    middleware = inspect_middleware()
    _report_machine(found)
    _report_ros(middleware)
    for fault, cure in [*find_mismatches(found), *(middleware_mismatches(middleware) if middleware else ())]:
        _line("MISMATCH", fault)
        _line("  cure", cure)
    _report_engine(engine)
