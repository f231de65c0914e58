"""The segmentation node's parameters."""

from __future__ import annotations

from dataclasses import Field, fields
from typing import Any

from seg_core.model.folder import PRECISIONS
from seg_core.runtime.backends.registry import BACKENDS
from seg_core.runtime.camera_settings import CameraSettings
from seg_ros.process.parameters import Setting
from seg_ros.segmentation import transports

# ROS has no None and no empty list.
EMPTY_VALUES: dict[Any, Any] = {None: "", (): [""]}
ROS_SPECIFIC: dict[str, dict[str, Any]] = {
    "rotate": {"limits": (0, 270)},
    "crop": {"numbers": True},
    "steady": {"default": True},
}


def _parameter(field: Field[Any]) -> Setting:
    setting = Setting(
        EMPTY_VALUES.get(field.default, field.default), field.metadata["description"], changes="unconfigured"
    )
    return setting._replace(**ROS_SPECIFIC.get(field.name, {}))


STREAM_SETTINGS = {field.name: _parameter(field) for field in fields(CameraSettings)}
# One of several cameras may have its own, such as front.rotate.
CAMERA_SETTINGS = {
    **STREAM_SETTINGS,
    "bit_depth": Setting(
        0,
        "How many of a 16-bit frame's bits are used; 0 finds it from the frames.",
        limits=(0, 16),
        changes="unconfigured",
    ),
}
SETTINGS = {
    "model": Setting("", "lite, large or a model folder; empty for lite.", changes="live"),
    "backend": Setting(
        "auto", "auto takes the fastest that passes its self-check.", choices=BACKENDS, changes="unconfigured"
    ),
    "precision": Setting(
        "auto", "auto takes the backend's usual one.", choices=("auto", *PRECISIONS), changes="unconfigured"
    ),
    "size": Setting("", "The network's input as WxH; empty for the model's pixel count.", changes="unconfigured"),
    "gpu": Setting(0, "Which GPU, counted from 0.", limits=(0, 63), changes="unconfigured"),
    "cameras": Setting([""], "Names of several cameras; empty for one on `image`.", changes="unconfigured"),
    "image_transport": Setting(
        "raw", "The form that frames arrive in.", choices=tuple(transports.KINDS), changes="unconfigured"
    ),
    **CAMERA_SETTINGS,
    "autostart": Setting(True, "Configure and activate without a lifecycle manager."),
    "overlay_opacity": Setting(0.5, "How strongly the overlay shows the class colours.", limits=(0, 1), changes="live"),
    "max_jpeg_fps": Setting(
        0.0, "The most JPEG overlays a second; 0 for one with every frame.", limits=(0, 1000), changes="live"
    ),
    "confidence_threshold": Setting(0.0, "Less confident pixels get class 255.", limits=(0, 1), changes="live"),
    "target_fps": Setting(30.0, "Warn under this rate, or the camera's if lower.", limits=(0, 1000), changes="live"),
    "latency_budget_ms": Setting(100.0, "Warn when p95 latency is over this.", limits=(0.001, 60000), changes="live"),
    "engine_timeout": Setting(
        60.0, "Exit when one frame takes more seconds than this.", limits=(0.001, 3600), changes="live"
    ),
}
