"""One camera of a replay: its source, and its topics."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Float32

from seg_core.media.opening import open_source
from seg_core.media.sizes import Size, size_of
from seg_core.media.source import DamageError, Frame
from seg_core.support.errors import SegError
from seg_ros.launching.recorded_cameras import recorded_topic_of
from seg_ros.messages import cdr
from seg_ros.process.camera_names import prefix_of
from seg_ros.process.parameters import Parameters
from seg_ros.replay.auxiliary_topics import SENSOR_DEPTH, AuxiliaryTopics
from seg_ros.replay.bundles import SourceItem
from seg_ros.replay.calibration_file import read_camera_info


class ReplayCamera:
    """The first camera's source also gives the clouds and TF."""

    def __init__(self, node: Node, settings: Parameters, name: str, is_first: bool) -> None:
        self.name = name
        prefix = prefix_of(name)
        setting = partial(settings.of_part, name)
        if not setting("source"):
            raise SegError(f"nothing to play{name and f' for {name}'}; set the parameter source")
        path = Path(setting("source"))
        topic = setting("topic") or recorded_topic_of(path, name, node.resolve_topic_name(f"{prefix}image"))
        self.source = open_source(path, topic or None, bit_depth=setting("bit_depth"))
        self.origin = (path, self.source.bag_camera.camera_name if self.source.bag_camera else topic)
        if self.source.length == 1:
            for frame in islice(self.source.frames(), 1):
                frame.read()

        self._info = read_camera_info(setting("camera_info_url"), name) if setting("camera_info_url") else None
        self.auxiliary_topics = AuxiliaryTopics(node, self.source.bag_camera)
        if self._info:
            self._infos = node.create_publisher(CameraInfo, f"{prefix}camera_info", SENSOR_DEPTH)
        else:
            self.auxiliary_topics.add_camera_info(f"{prefix}camera_info")
        if is_first:
            self.auxiliary_topics.add_clouds_and_transforms(settings["points_topic"])
        self.images = node.create_publisher(Image, f"{prefix}image", 5)
        self.answered = threading.Event()
        self.answers = node.create_subscription(
            Float32, f"segmentation/{prefix}processing_ms", lambda _: self.answered.set(), qos_profile_sensor_data
        )
        self.published = 0

    def events(self, warn: Callable[[str], None]) -> Iterator[SourceItem]:
        bag_camera = self.source.bag_camera
        try:
            for item in bag_camera.events(self.auxiliary_topics.publishers) if bag_camera else self.source.frames():
                yield SourceItem(self.name, item)
        except DamageError as error:  # It stays in the source's findings.
            warn(str(error))

    def publish(self, frame: Frame, rgb: np.ndarray, stamp_ns: int) -> None:
        frame_id = self.name if self.name and not self.source.bag_camera else frame.frame_id
        if self._info:
            if (calibrated := Size(self._info.width, self._info.height)) != size_of(rgb):
                raise SegError(f"camera_info_url is for {calibrated}, but the frames are {size_of(rgb)}")
            self._info.header.frame_id = frame_id
            self._info.header.stamp.sec, self._info.header.stamp.nanosec = divmod(stamp_ns, 10**9)
            self._infos.publish(self._info)
        self.images.publish(cdr.write_image(cdr.Header(stamp_ns, frame_id.encode()), rgb))

    def wait_until_delivered(self) -> None:
        for publisher in (self.images, *self.auxiliary_topics.publishers.values()):
            publisher.wait_for_all_acked(Duration(seconds=1))
