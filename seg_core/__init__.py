"""Real-time semantic segmentation: networks, training and engines. Nothing here imports ROS."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

# These libraries report usage to their makers unless told otherwise before they are imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from seg_core.support.errors import SegError

if TYPE_CHECKING:
    from seg_core.runtime.camera_settings import CameraSettings
    from seg_core.runtime.request import Result
    from seg_core.runtime.segmenter import Segmenter
    from seg_core.runtime.stream import Stream, submit_together

__all__ = ["CameraSettings", "Result", "SegError", "Segmenter", "Stream", "submit_together"]
_RUNTIME_MODULES = {
    "CameraSettings": "camera_settings",
    "Result": "request",
    "Segmenter": "segmenter",
    "Stream": "stream",
    "submit_together": "stream",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that commands and nodes start, and handle signals, before NumPy and OpenCV load.
    if name not in _RUNTIME_MODULES:
        raise AttributeError(f"module 'seg_core' has no attribute '{name}'")
    return getattr(importlib.import_module(f"seg_core.runtime.{_RUNTIME_MODULES[name]}"), name)
