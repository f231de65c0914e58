"""Publishing a bag's camera_info, clouds and TF."""

from __future__ import annotations

from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, PointCloud2

from seg_core.media.bags.camera import BagCamera
from seg_core.media.bags.definitions import TF, TF_STATIC
from seg_core.media.bags.storage import Topic
from seg_core.support.errors import SegError
from seg_ros.masks.label_info import LATCHED
from seg_ros.replay.auxiliary import AuxiliaryMessage, read_transforms, write_transforms
from seg_ros.replay.restamping import Restamper

# A frame's auxiliary messages go out together, so the histories hold a second's worth.
SENSOR_DEPTH = 30
TF_QOS = {TF: QoSProfile(depth=1000), TF_STATIC: LATCHED}


class AuxiliaryTopics:
    def __init__(self, node: Node, bag_camera: BagCamera | None) -> None:
        self._node = node
        self._bag_camera = bag_camera
        self.publishers: dict[Topic, Any] = {}
        self._static: dict[str, Any] = {}
        self.has_sparse_camera_info = False

    def add_camera_info(self, name: str) -> None:
        if bag_camera := self._bag_camera:
            infos = bag_camera.camera_info()
            self.has_sparse_camera_info = 2 * sum(bag_camera.bag.counts[topic] for topic in infos) <= bag_camera.length
            self._add(infos, CameraInfo, name, SENSOR_DEPTH)

    def add_clouds_and_transforms(self, points_topic: str) -> None:
        if bag_camera := self._bag_camera:
            self._add(self._chosen_clouds(bag_camera, points_topic), PointCloud2, "points", SENSOR_DEPTH)
            self._add_transforms(bag_camera.transforms())
        elif points_topic:
            raise SegError("points_topic is set, but the source is not a bag")

    def publish(self, auxiliary: AuxiliaryMessage, restamper: Restamper | None) -> None:
        cdr = auxiliary.cdr
        if auxiliary.topic.is_latched:
            # Only one message is latched, so it must hold the transforms of all the recorded publishers.
            self._static.update({each.child_frame_id: each for each in read_transforms(cdr)})
            cdr = write_transforms(self._static.values())
        elif restamper:
            cdr = restamper.restamp(auxiliary)
        self.publishers[auxiliary.topic].publish(cdr)

    def _add(self, topics: list[Topic], kind: Any, name: str, qos: Any) -> None:
        if topics:
            self.publishers.update(dict.fromkeys(topics, self._node.create_publisher(kind, name, qos)))

    def _chosen_clouds(self, bag_camera: BagCamera, wanted: str) -> list[Topic]:
        clouds = bag_camera.clouds()
        names = sorted({topic.name for topic in clouds})
        if wanted:
            chosen = [topic for topic in clouds if topic.name.strip("/") == wanted.strip("/")]
            if not chosen:
                raise SegError(f"the bag has no PointCloud2 topic {wanted}; it has {', '.join(names) or 'none'}")
            return chosen
        if len(names) > 1:
            self._node.get_logger().warning(f"playing no clouds; set points_topic to one of {', '.join(names)}")
            return []
        return clouds

    def _add_transforms(self, topics: list[Topic]) -> None:
        if not topics:
            return
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            self._node.get_logger().warning("the bag's TF is not played, as tf2_msgs is not installed")
            return
        for name, qos in TF_QOS.items():
            self._add([topic for topic in topics if topic.name == name], TFMessage, name, qos)
