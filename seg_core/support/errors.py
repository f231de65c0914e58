"""The one exception whose message is meant for the user."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class SegError(Exception):
    """Bad input or a missing part. The message is one line that names the cause."""


@contextmanager
def error_prefix(origin: object) -> Iterator[None]:
    """Starts the message of any SegError from the block with the file or frame that it is about."""
    try:
        yield
    except SegError as error:
        raise SegError(f"{origin}: {error}") from None


@contextmanager
def as_value_error() -> Iterator[None]:
    """For validators, whose callers expect a ValueError and add the key's name to it."""
    try:
        yield
    except SegError as error:
        raise ValueError(str(error)) from None


def first_line(error: BaseException) -> str:
    """Shortens another library's exception to fit in one of our messages."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return lines[0] if lines else type(error).__name__


def describe(error: BaseException) -> str:
    """One line for an error that reached the top of a command or node."""
    if isinstance(error, ModuleNotFoundError):
        package = (error.name or "").partition(".")[0]
        return f"{package} is not installed; {_REMEDIES.get(package, 'see the README for what to install')}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return first_line(error) if isinstance(error, SegError) else f"{type(error).__name__}: {first_line(error)}"


_REMEDIES = {
    **dict.fromkeys(
        ("torch", "torchvision", "lightning", "timm", "nncf", "safetensors"),
        'in the seg_ros checkout, run: pip install ".[train]"',
    ),
    **dict.fromkeys(("onnx", "onnxruntime", "sympy"), 'in the seg_ros checkout, run: pip install ".[onnx]"'),
    **dict.fromkeys(("jinja2", "matplotlib", "pandas"), 'in the seg_ros checkout, run: pip install ".[report]"'),
    **dict.fromkeys(("dask", "distributed"), 'in the seg_ros checkout, run: pip install ".[cluster]"'),
    "cuda": 'in the seg_ros checkout, run: pip install ".[tensorrt]"',
    "rclpy": 'source your ROS 2 setup.bash or, on a machine without ROS, run: pip install ".[ros]"',
    **{
        package: f"this node needs it from your ROS 2 distribution: apt install ros-$ROS_DISTRO-{debian}"
        for package, debian in (
            ("tf2_ros", "tf2-ros-py"),
            ("nav_msgs", "nav-msgs"),
            ("sensor_msgs_py", "sensor-msgs-py"),
        )
    },
}
