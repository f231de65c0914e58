"""Parts of an installation that do not fit each other, each with the command that cures it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from seg_core.cli.installation import Installation

OLDEST_TENSORRT = "10.3"
CUDA_OF_DRIVER_535 = (12, 2)
TURING = (7, 5)
INSTALL_DRIVER = "sudo ubuntu-drivers install, for 535 or newer (in a container: docker run --gpus all)"
FIRST_FOR_NUMPY_2 = {"matplotlib": "3.9", "scipy": "1.13", "scikit-learn": "1.5", "pandas": "2.2.2"}
# The later releases on PyPI are CUDA 13 builds.
TORCH_FOR_CUDA_12 = '"torch>=2.6,<2.11"'
JETSON_TORCH = "pip uninstall -y torch torchvision, then install NVIDIA's builds of both for your JetPack"


class Mismatch(NamedTuple):
    fault: str
    cure: str


def _tensorrt(found: Installation, driver: int) -> Iterator[Mismatch]:
    for flavour in ("tensorrt", "tensorrt-rtx"):
        if found.has(f"{flavour}-cu13") and driver < 13:
            parts = " ".join(f"{flavour}{part}" for part in ("", "-cu13", "-cu13-libs", "-cu13-bindings"))
            yield Mismatch(
                f"{flavour} is built for CUDA 13, but the driver offers CUDA {driver}",
                f"pip uninstall -y {parts} && pip install {flavour}-cu12",
            )
    classic = found.version_of("tensorrt")
    if found.has("tensorrt", under=OLDEST_TENSORRT):
        upgrade = "upgrade to JetPack 6.1 or newer" if found.is_jetson else "pip install --upgrade tensorrt-cu12"
        yield Mismatch(f"TensorRT {classic} is older than {OLDEST_TENSORRT}", upgrade)
    if found.has("tensorrt", at_least="11") and (driver, found.driver_cuda_minor) < CUDA_OF_DRIVER_535:
        yield Mismatch(f"TensorRT {classic} needs driver 535 or newer", INSTALL_DRIVER)
    if found.has("tensorrt", at_least="11") and (found.oldest_capability or TURING) < TURING:
        yield Mismatch(f"TensorRT {classic} needs a Turing GPU or a later one", 'pip install ".[gpu]", for torch')
    has_tensorrt = classic or found.version_of("tensorrt-rtx")
    if found.is_jetson and not has_tensorrt:
        yield Mismatch(
            "JetPack's TensorRT is not visible to this Python",
            "sudo apt install python3-libnvinfer && python3 -m venv --system-site-packages $VIRTUAL_ENV",
        )
    elif not (has_tensorrt and found.has("cuda-bindings") and found.has("onnx")):
        yield Mismatch("there is a GPU, but TensorRT, cuda-bindings or onnx is missing", 'pip install ".[tensorrt]"')
    if found.has("cuda-bindings", at_least="13") and driver < 13:
        yield Mismatch(
            f"cuda-bindings is built for CUDA 13, but the driver offers CUDA {driver}",
            'pip install "cuda-bindings<13"',
        )


def _torch(found: Installation, driver: int) -> Iterator[Mismatch]:
    if not found.has("torch"):
        return
    wanted = TORCH_FOR_CUDA_12 if driver < 13 else "torch"
    cure = (
        JETSON_TORCH if found.is_jetson else f"pip uninstall -y torch torchvision && pip install {wanted} torchvision"
    )
    if found.torch_cuda is None:
        yield Mismatch("there is a GPU, but torch is built without CUDA", cure)
    elif found.torch_cuda > driver:
        yield Mismatch(f"torch is built for CUDA {found.torch_cuda}, but the driver offers CUDA {driver}", cure)


def _gpu(found: Installation) -> Iterator[Mismatch]:
    if not found.has_gpu:
        return
    if found.driver_cuda is None or found.driver_cuda < 12:
        cure = "install JetPack 6.1 or newer" if found.is_jetson else INSTALL_DRIVER
        yield Mismatch("there is a GPU, but no driver for CUDA 12 or newer", cure)
        return
    yield from _tensorrt(found, found.driver_cuda)
    if not found.has("numba-cuda"):
        extra = "cu13" if found.has("cuda-bindings", at_least="13") else "cu12"
        yield Mismatch(
            "numba-cuda is missing, so the CPU would draw what the GPU scores",
            f'pip install "numba-cuda[{extra}]"',
        )
    yield from _torch(found, found.driver_cuda)


def _libraries(found: Installation) -> Iterator[Mismatch]:
    for library, first in FIRST_FOR_NUMPY_2.items():
        if found.has("numpy", at_least="2") and found.has(library, under=first):
            yield Mismatch(
                f"{library} {found.version_of(library)} is built for NumPy 1, but NumPy is {found.version_of('numpy')}",
                f'pip install "{library}>={first}"',
            )
    if found.has("setuptools", at_least="77") and found.has("packaging", under="24.2"):
        yield Mismatch(
            f"colcon build fails with setuptools {found.version_of('setuptools')} "
            f"beside packaging {found.version_of('packaging')}",
            'pip install "packaging>=24.2"',
        )
    if found.has("colcon-core") and found.has("setuptools", at_least="80"):
        yield Mismatch("colcon needs a setuptools older than 80", 'pip install "setuptools<80"')


def _ros(found: Installation) -> Iterator[Mismatch]:
    if found.ros_distribution and found.has("ros-rclpy"):
        yield Mismatch(
            f"the extra `ros` is installed over ROS 2 {found.ros_distribution}",
            "deactivate && python3 -m venv --clear --system-site-packages .venv, then install without that extra",
        )


def find_mismatches(found: Installation) -> list[Mismatch]:
    return [*_gpu(found), *_libraries(found), *_ros(found)]
