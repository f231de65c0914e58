"""A drive of KITTI raw, and a bag of it: python -m benchmarks.kitti_drive DRIVE BAG

DRIVE holds KITTI's three calib_*.txt and tracklet_labels.xml, timestamps.txt and oxts.txt with a line a frame, the left
colour camera's rectified frames as images/NNN.jpg, and any frames' Velodyne x, y and z as scans/NNN.npy.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from seg_core.geometry.camera_model import CameraModel
from seg_core.media.images import read_rgb
from seg_core.media.sizes import Size

EARTH_RADIUS = 6378137.0
IMU_HEIGHT = 0.93


class Tracklet(NamedTuple):
    """One labelled object in one frame, in the LiDAR's frame."""

    number: int
    kind: str
    centre: np.ndarray
    size: np.ndarray
    yaw: float

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        inside = Rotation.from_euler("z", -self.yaw).apply(xyz.T - self.centre)
        return (np.abs(inside) <= self.size / 2).all(1)


def _calibration(path: Path) -> dict[str, np.ndarray]:
    lines = (line.split(": ") for line in path.read_text().splitlines()[1:])
    return {name: np.array(values.split(), float) for name, values in lines}


def _matrix(rotation: np.ndarray, translation: Any = (0, 0, 0)) -> np.ndarray:
    return np.vstack([np.column_stack([rotation.reshape(3, 3), translation]), (0, 0, 0, 1)])


class Drive:
    """The base is on the ground below the IMU. `poses` lead from there into a level frame at the first one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        cameras, lidar, imu = (
            _calibration(folder / f"calib_{name}.txt") for name in ("cam_to_cam", "velo_to_cam", "imu_to_velo")
        )
        p = cameras["P_rect_02"]
        size = Size(*map(int, cameras["S_rect_02"]))
        self.camera = CameraModel(size, tuple(p.reshape(3, 4)[:, :3].ravel()), p=tuple(p), rectified=True)
        self.lidar_to_camera = _matrix(cameras["R_rect_00"]) @ _matrix(lidar["R"], lidar["T"])
        self.base_to_lidar = _matrix(imu["R"], imu["T"]) @ _matrix(np.eye(3), (0, 0, -IMU_HEIGHT))
        times = (folder / "timestamps.txt").read_text().splitlines()
        self.stamps_ns = np.array(times, "datetime64[ns]").astype(np.int64).tolist()
        self.scanned_frames = sorted(int(path.stem) for path in folder.glob("scans/*.npy"))
        self.poses = self._read_poses()

    def image_path(self, frame: int) -> Path:
        return self._folder / f"images/{frame:03d}.jpg"

    def rgb(self, frame: int) -> np.ndarray:
        return read_rgb(self.image_path(frame))

    def scan(self, frame: int) -> np.ndarray:
        return np.ascontiguousarray(np.load(self._folder / f"scans/{frame:03d}.npy").T, np.float32)

    def tracklets(self) -> dict[int, list[Tracklet]]:
        frames: dict[int, list[Tracklet]] = {frame: [] for frame in range(len(self.poses))}
        for number, item in enumerate(ElementTree.parse(self._folder / "tracklet_labels.xml").findall("*/item")):
            size = np.array([item.findtext(side) for side in "lwh"], float)
            for frame, pose in enumerate(item.findall("poses/item"), int(item.findtext("first_frame", ""))):
                x, y, bottom, yaw = (float(pose.findtext(name, "")) for name in ("tx", "ty", "tz", "rz"))
                centre = np.array([x, y, bottom + size[2] / 2])
                frames[frame].append(Tracklet(number, item.findtext("objectType", ""), centre, size, yaw))
        return frames

    def _read_poses(self) -> list[np.ndarray]:
        oxts = np.loadtxt(self._folder / "oxts.txt")
        north, east = np.radians(oxts[:, :2] - oxts[0, :2]).T * EARTH_RADIUS
        places = np.column_stack([east * np.cos(np.radians(oxts[0, 0])), north, oxts[:, 2] - oxts[0, 2]])
        turns = Rotation.from_euler("xyz", oxts[:, 3:6]).as_matrix()
        from_start = _matrix(Rotation.from_euler("z", -oxts[0, 5]).as_matrix(), (0, 0, IMU_HEIGHT))
        to_imu = _matrix(np.eye(3), (0, 0, -IMU_HEIGHT))
        return [from_start @ _matrix(turn, place) @ to_imu for turn, place in zip(turns, places, strict=True)]


TYPES = get_typestore(Stores.ROS2_JAZZY)


def _make(kind: str, *fields: Any) -> Any:
    return TYPES.types[kind.replace("/", "/msg/")](*fields)


def _header(stamp_ns: int, frame: str) -> Any:
    return _make("std_msgs/Header", _make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), frame)


def _transform(stamp_ns: int, parent: str, child: str, to_parent: np.ndarray) -> Any:
    turn = _make("geometry_msgs/Quaternion", *Rotation.from_matrix(to_parent[:3, :3]).as_quat())
    pose = _make("geometry_msgs/Transform", _make("geometry_msgs/Vector3", *to_parent[:3, 3]), turn)
    return _make("geometry_msgs/TransformStamped", _header(stamp_ns, parent), child, pose)


def _messages(drive: Drive) -> Iterator[tuple[str, int, Any]]:
    start = drive.stamps_ns[0]
    mounts = [
        _transform(start, "base_link", "lidar", np.linalg.inv(drive.base_to_lidar)),
        _transform(start, "lidar", "camera_optical", np.linalg.inv(drive.lidar_to_camera)),
    ]
    yield "/tf_static", start, _make("tf2_msgs/TFMessage", mounts)
    camera = drive.camera
    matrices = np.zeros(5), np.array(camera.k), np.eye(3).ravel(), np.array(camera.p)
    whole = _make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    fields = [_make("sensor_msgs/PointField", name, 4 * index, 7, 1) for index, name in enumerate("xyz")]
    for frame, stamp in enumerate(drive.stamps_ns):
        yield "/tf", stamp, _make("tf2_msgs/TFMessage", [_transform(stamp, "odom", "base_link", drive.poses[frame])])
        optical = _header(stamp, "camera_optical")
        info = _make("sensor_msgs/CameraInfo", optical, *camera.size[::-1], "plumb_bob", *matrices, 0, 0, whole)
        yield "/camera/camera_info", stamp, info
        if frame in drive.scanned_frames:
            data = np.frombuffer(drive.scan(frame).T.tobytes(), np.uint8)
            layout = 1, len(data) // 12, fields, False, 12, len(data)
            yield "/points", stamp, _make("sensor_msgs/PointCloud2", _header(stamp, "lidar"), *layout, data, True)
        jpeg = np.fromfile(drive.image_path(frame), np.uint8)
        yield "/camera/image_rect/compressed", stamp, _make("sensor_msgs/CompressedImage", optical, "jpeg", jpeg)


def write_bag(drive: Drive, path: Path) -> None:
    connections = {}
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        for topic, stamp, message in _messages(drive):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=TYPES)
            writer.write(connections[topic], stamp, TYPES.serialize_cdr(message, message.__msgtype__))


if __name__ == "__main__":
    write_bag(Drive(Path(sys.argv[1])), Path(sys.argv[2]))
