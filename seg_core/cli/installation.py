"""What is installed on this machine, found without importing any of it: a broken library must not stop the search."""

from __future__ import annotations

import ctypes
import os
import runpy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

JETPACK_RELEASE = Path("/etc/nv_tegra_release")


@dataclass(frozen=True)
class Installation:
    """CUDA versions are the major ones, unless they say otherwise."""

    versions: Mapping[str, str]
    has_gpu: bool = False
    is_jetson: bool = False
    driver_cuda: int | None = None
    driver_cuda_minor: int = 0
    oldest_capability: tuple[int, int] | None = None
    torch_cuda: int | None = None
    ros_distribution: str = ""

    def version_of(self, package: str) -> str | None:
        """NVIDIA's packages may have their CUDA version in their names."""
        names = (package, f"{package}-cu12", f"{package}-cu13")
        return next((self.versions[name] for name in names if name in self.versions), None)

    def has(self, package: str, at_least: str = "0", under: str | None = None) -> bool:
        version = self.version_of(package)
        if version is None:
            return False
        release = Version(Version(version).base_version)
        return release >= Version(at_least) and (under is None or release < Version(under))


def _versions() -> dict[str, str]:
    """Of two copies, the one that an import finds: the virtual environment's before the system's."""
    versions: dict[str, str] = {}
    for package in metadata.distributions():
        fields = package.metadata
        if fields and "Name" in fields and "Version" in fields:
            versions.setdefault(canonicalize_name(fields["Name"]), fields["Version"])
    return versions


def _driver_version() -> int:
    """Such as 12020 for CUDA 12.2."""
    version = ctypes.c_int()
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value


def _capabilities() -> list[tuple[int, int]]:
    """Of each GPU that the driver offers."""
    found = []
    with suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")
        count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        driver.cuInit(0)
        driver.cuDeviceGetCount(ctypes.byref(count))
        for device in range(count.value):
            driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), device)
            found.append((major.value, minor.value))
    return found


def _torch_cuda() -> int | None:
    torch = util.find_spec("torch")
    if not (torch and torch.origin):
        return None
    cuda = runpy.run_path(str(Path(torch.origin).with_name("version.py"))).get("cuda")
    return Version(cuda).major if cuda else None


def inspect_installation(has_gpu: bool) -> Installation:
    driver = _driver_version()
    return Installation(
        versions=_versions(),
        has_gpu=has_gpu,
        is_jetson=JETPACK_RELEASE.exists(),
        driver_cuda=driver // 1000 or None,
        driver_cuda_minor=driver % 1000 // 10,
        oldest_capability=min(_capabilities(), default=None),
        torch_cuda=_torch_cuda(),
        ros_distribution=os.environ.get("ROS_DISTRO", ""),
    )
