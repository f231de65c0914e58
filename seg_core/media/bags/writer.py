"""Writing a ROS 2 bag."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zstandard
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from seg_core.media.bags import METADATA_FILE
from seg_core.media.bags.definitions import LABEL_INFO, VISION_CLASS, message_types
from seg_core.media.messages import IMAGE
from seg_core.media.source import Frame

# On camera frames the default level takes three times as long, to save a tenth.
ZSTD_LEVEL = 1
NEVER = QosTime(0, 0)
LATCHED = Qos(
    history=QosHistory.KEEP_LAST,
    depth=100,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=NEVER,
    lifespan=NEVER,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=NEVER,
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    """MCAP with compressed chunks, which readers unpack by themselves."""

    def __init__(self, folder: Path) -> None:
        self._types = message_types()
        self._connections: dict[str, Any] = {}
        self._writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._writer.open()
        storage: Any = self._writer.storage
        storage.compressor = partial(zstandard.compress, level=ZSTD_LEVEL)

    @staticmethod
    def file_names(folder: Path) -> list[str]:
        return [f"{folder.name}.mcap", METADATA_FILE, f"{METADATA_FILE}.tmp"]

    def write(self, topic: str, kind: str, time_ns: int, cdr: bytes, latched: bool = False) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=self._types, offered_qos_profiles=[LATCHED] if latched else []
            )
        # Only damage gives a time outside what MCAP and ROS can both hold.
        self._writer.write(self._connections[topic], min(max(time_ns, 0), 2**63 - 1), cdr)

    def write_image(self, topic: str, image: np.ndarray, frame: Frame) -> None:
        message = self._types.types[IMAGE](
            header=self._header(frame),
            height=image.shape[0],
            width=image.shape[1],
            encoding="rgb8" if image.ndim == 3 else "mono8",
            is_bigendian=0,
            step=image[0].nbytes,
            data=image.ravel(),
        )
        self.write(topic, IMAGE, frame.time_ns, self._types.serialize_cdr(message, IMAGE))

    def write_classes(self, topic: str, names: Mapping[int, str], threshold: float, frame: Frame) -> None:
        classes = [self._types.types[VISION_CLASS](class_id, name) for class_id, name in names.items()]
        message = self._types.types[LABEL_INFO](self._header(frame), classes, threshold)
        self.write(topic, LABEL_INFO, frame.time_ns, self._types.serialize_cdr(message, LABEL_INFO), latched=True)

    def close(self) -> None:
        self._writer.close()

    def _header(self, frame: Frame) -> Any:
        seconds, nanoseconds = divmod(frame.stamp_ns, 10**9)
        stamp = self._types.types["builtin_interfaces/msg/Time"](min(seconds, 2**31 - 1), nanoseconds)
        return self._types.types["std_msgs/msg/Header"](stamp, frame.frame_id)
