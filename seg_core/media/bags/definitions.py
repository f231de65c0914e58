"""The message types that we read and write. A bag's own definitions are never used, so odd ones cannot matter."""

from __future__ import annotations

from functools import cache
from typing import Any

from seg_core.media.messages import COMPRESSED_VIDEO, FFMPEG_PACKET

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
LABEL_INFO = "vision_msgs/msg/LabelInfo"
VISION_CLASS = "vision_msgs/msg/VisionClass"
TF = "/tf"
TF_STATIC = "/tf_static"

EXTRA_DEFINITIONS = {
    COMPRESSED_VIDEO: ["builtin_interfaces/Time timestamp", "string frame_id", "uint8[] data", "string format"],
    FFMPEG_PACKET: [
        "std_msgs/Header header",
        "int32 width",
        "int32 height",
        "string encoding",
        "uint64 pts",
        "uint8 flags",
        "bool is_bigendian",
        "uint8[] data",
    ],
    VISION_CLASS: ["uint16 class_id", "string class_name"],
    LABEL_INFO: ["std_msgs/Header header", "vision_msgs/VisionClass[] class_map", "float32 threshold"],
}


@cache
def message_types() -> Any:
    """A rosbags type store. It is slow to load, and a ROS 2 bag's frames are read without it."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    for kind, fields in EXTRA_DEFINITIONS.items():
        store.register(get_types_from_msg("\n".join(fields), kind))
    return store
