"""A calibration as ROS's camera_calibration writes it, for footage that has none of its own."""

from __future__ import annotations

import os
from pathlib import Path

from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from pydantic import ConfigDict, Field, field_validator
from sensor_msgs.msg import CameraInfo

from seg_core.support.errors import SegError
from seg_core.support.settings import Settings, read_yaml, validate


class _Calibration(Settings):
    model_config = ConfigDict(extra="ignore")

    image_width: int = Field(gt=0, lt=2**16)
    image_height: int = Field(gt=0, lt=2**16)
    camera_matrix: list[float] = Field(min_length=9, max_length=9)
    distortion_model: str = "plumb_bob"
    distortion_coefficients: list[float]
    rectification_matrix: list[float] = Field([0.0] * 9, min_length=9, max_length=9)
    projection_matrix: list[float] = Field([0.0] * 12, min_length=12, max_length=12)

    @field_validator("*", mode="before")
    @classmethod
    def _matrix_data(cls, value: object) -> object:
        return value.get("data") if isinstance(value, dict) else value


def _path_of(url: str, camera: str) -> Path:
    url = url.replace("${NAME}", camera or "camera").replace("${ROS_HOME}", os.environ.get("ROS_HOME", "~/.ros"))
    scheme, separator, rest = url.partition("://")
    if not separator or scheme.lower() == "file":
        return Path(rest or url).expanduser()
    if scheme.lower() != "package":
        raise SegError(f"camera_info_url {url} is neither a path, nor a file:// or package:// URL")
    package, _, path = rest.partition("/")
    try:
        return Path(get_package_share_directory(package), path)
    except (PackageNotFoundError, ValueError, OSError):
        raise SegError(f"camera_info_url {url}: there is no package '{package}'") from None


def read_camera_info(url: str, camera: str) -> CameraInfo:
    path = _path_of(url, camera)
    found = validate(_Calibration, read_yaml(path) or {}, path)
    return CameraInfo(
        width=found.image_width,
        height=found.image_height,
        distortion_model=found.distortion_model,
        d=found.distortion_coefficients,
        k=found.camera_matrix,
        r=found.rectification_matrix,
        p=found.projection_matrix,
    )
