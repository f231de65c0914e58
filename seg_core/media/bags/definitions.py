"""The message types that we read and write. A bag's own definitions are never used, so odd ones cannot matter."""

from __future__ import annotations

from functools import cache
from typing import Any

from seg_core.media.messages import COMPRESSED_VIDEO, DEFINITIONS, FFMPEG_PACKET, new_type_store

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
LABEL_INFO = "vision_msgs/msg/LabelInfo"
VISION_CLASS = "vision_msgs/msg/VisionClass"
TF = "/tf"
TF_STATIC = "/tf_static"

EXTRA_DEFINITIONS = {
    COMPRESSED_VIDEO: DEFINITIONS[COMPRESSED_VIDEO],
    FFMPEG_PACKET: DEFINITIONS[FFMPEG_PACKET],
    VISION_CLASS: "uint16 class_id, string class_name",
    LABEL_INFO: "std_msgs/Header header, vision_msgs/VisionClass[] class_map, float32 threshold",
}


@cache
def message_types() -> Any:
    """A rosbags type store. It is slow to load, and a ROS 2 bag's frames are read without it."""
    return new_type_store("ROS2_HUMBLE", EXTRA_DEFINITIONS)
