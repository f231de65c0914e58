"""A drawn vehicle that sends masks, calibrations and odometry, as its segmentation node and drivers would."""

import time

import numpy as np
import pytest
from graph import image_message, stamp_of, stamped, transform
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import CameraInfo

from grounds import World
from seg_core.geometry.camera_model import CameraModel
from seg_core.geometry.odometry import Pose2D
from seg_core.geometry.poses import quaternion_of, rotation_from_vector
from seg_core.media.sizes import Size
from seg_ros.masks.metadata import MaskMetadataPublisher
from seg_ros.process.camera_names import prefix_of
from streets import CLASSES, ID, open_road

tf2_ros = pytest.importorskip("tf2_ros", reason="tf2 comes only with a ROS distribution")
# From 1.5 m up, the nearest ground that it sees is 2.5 m ahead.
PINHOLE = CameraModel(Size(320, 192), (160.0, 0, 159.5, 0, 160.0, 95.5, 0, 0, 1))


def turned(message, rotation):
    turn = message.transform.rotation
    turn.x, turn.y, turn.z, turn.w = quaternion_of(rotation)
    return message


def cells_within(grid, x, y):
    """The cells of an OccupancyGrid between two x and two y."""
    info, corner = grid.info, grid.info.origin.position
    columns, rows = (
        np.round((np.array(ends) - at) / info.resolution).astype(int) for ends, at in ((x, corner.x), (y, corner.y))
    )
    return np.frombuffer(grid.data, np.int8).reshape(info.height, info.width)[slice(*rows), slice(*columns)]


class Vehicle:
    """`mounts` has each camera's metres ahead and to the left, and its yaw in degrees."""

    def __init__(self, ros, mounts=None, camera=PINHOLE, pitch=0.0, **parameters):
        self.ros, self.mounts = ros, mounts or {"": (0.0, 0.0, 0)}
        self.process = ros.start(
            "grid_node", fixed_frame="odom", cameras=list(self.mounts), max_range=15.0, **parameters
        )
        self.maps = ros.collect(OccupancyGrid, "grid/map", 2)
        self.pose, self.ground, self.blocks = Pose2D(0.0, 0.0, 0.0), open_road, []
        self.working, self.has_odometry, self.is_frozen = list(self.mounts), True, False
        self._odometry = tf2_ros.TransformBroadcaster(ros.node)
        self._info = CameraInfo(width=camera.size.width, height=camera.size.height, k=list(map(float, camera.k)))
        self._info.distortion_model = camera.distortion_model
        self._cameras, static = {}, []
        for name, (ahead, left, yaw) in self.mounts.items():
            world, prefix = World(camera, 1.5, pitch, yaw, ID["sky"]), prefix_of(name)
            static.append(turned(transform("base_link", f"{name}_eye", 0, ahead, left, 1.5), world.axes.T))
            metadata = MaskMetadataPublisher(ros.node, f"/{prefix}labels", CLASSES)
            self._cameras[name] = (
                world,
                metadata,
                ros.camera(f"{prefix}camera_info", CameraInfo),
                ros.camera(f"{prefix}labels"),
            )
        tf2_ros.StaticTransformBroadcaster(ros.node).sendTransform(static)

    def send(self):
        stamp, (x, y, yaw) = time.time_ns(), map(float, self.pose)
        if self.has_odometry:
            self._odometry.sendTransform(
                turned(transform("odom", "base_link", stamp, x, y), rotation_from_vector(0, 0, yaw))
            )
        for name in self.working:
            world, metadata, infos, masks = self._cameras[name]
            foot = self.pose.place(np.array(self.mounts[name][:2])[:, None])[:, 0]
            mask = world.mask((*foot, yaw), self.ground, self.blocks)
            infos.publish(stamped(self._info, stamp, f"{name}_eye"))
            metadata.announce(CLASSES, stamp, self.is_frozen)
            masks.publish(image_message(np.dstack([mask] * 3), "mono8", stamp))
        return stamp

    def look(self, frames=1):
        """The map after so many more frames."""
        for _ in range(frames):
            stamp = self.send()
            self.ros.until(lambda: self.maps and stamp_of(self.maps[-1]) >= stamp)  # noqa: B023
        return self.maps[-1]

    def wake(self):
        self.ros.status(lambda _, values: values.get("cameras") == str(len(self.working)), self.send)

    def complains(self, cause):
        return self.ros.status(lambda status, _: cause in status.message and status.level != status.OK, self.send)[0]
