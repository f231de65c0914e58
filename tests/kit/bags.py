"""Bags in each storage format, written and read back by the libraries rather than by our own code."""

from collections import defaultdict

import numpy as np
from mcap.writer import CompressionType, IndexType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from helpers import stripes
from seg_core.media.images import encode_image

RGB = stripes()[0]
STAMPS = [1_600_000_000_123_456_789 + index * 10**8 for index in range(4)]
TYPES = get_typestore(Stores.ROS2_JAZZY)
VIDEO_TYPES = {
    "foxglove_msgs/msg/CompressedVideo": "builtin_interfaces/Time timestamp\nstring frame_id\n"
    "uint8[] data\nstring format",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "std_msgs/Header header\nint32 width\nint32 height\n"
    "string encoding\nuint64 pts\nuint8 flags\nbool is_bigendian\nuint8[] data",
}
for kind, definition in VIDEO_TYPES.items():
    TYPES.register(get_types_from_msg(definition, kind))
MCAP_OPTIONS = {
    "mcap_plain": {"compression": CompressionType.NONE},
    "mcap_zstd": {"compression": CompressionType.ZSTD},
    "mcap_lz4": {"compression": CompressionType.LZ4},
    "mcap_unchunked": {"use_chunking": False},
    "mcap_unindexed": {"index_types": IndexType.NONE, "use_statistics": False, "repeat_channels": False},
    "mcap_ros1": {},
}
STORAGES = [*MCAP_OPTIONS, "mcap", "mcap_file", "db3", "db3_file", "db3_message", "ros1", "ros1_bz2", "ros1_lz4"]


def make(kind, *fields):
    return TYPES.types[kind.replace("/", "/msg/")](*fields)


def header(stamp, frame_id="eye"):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp, 10**9)), frame_id)


def stamp_ns(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def image(stamp, pixels=RGB, encoding="rgb8"):
    data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
    return make("sensor_msgs/Image", header(stamp), *pixels.shape[:2], encoding, 0, pixels[0].nbytes, data)


def packed(stamp, format_text, data, transport="compressed"):
    data = np.frombuffer(data, np.uint8)
    if transport == "foxglove":
        return make("foxglove_msgs/CompressedVideo", header(stamp).stamp, "eye", data, format_text)
    if transport == "ffmpeg":
        return make("ffmpeg_image_transport_msgs/FFMPEGPacket", header(stamp), 0, 0, format_text, 0, 0, False, data)
    return make("sensor_msgs/CompressedImage", header(stamp), format_text, data)


def camera_info(stamp):
    region = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    matrices = np.zeros(5), np.arange(9.0), np.eye(3).ravel(), np.arange(12.0)
    return make("sensor_msgs/CameraInfo", header(stamp), 64, 96, "plumb_bob", *matrices, 0, 0, region)


def cloud(stamp):
    return make("sensor_msgs/PointCloud2", header(stamp, "lidar"), 1, 0, [], False, 12, 0, np.zeros(0, np.uint8), True)


def transform(stamp, child):
    pose = make(
        "geometry_msgs/Transform", make("geometry_msgs/Vector3", 1, 2, 3), make("geometry_msgs/Quaternion", 0, 0, 0, 1)
    )
    return make("tf2_msgs/TFMessage", [make("geometry_msgs/TransformStamped", header(stamp, "base"), child, pose)])


def _serialised(message, as_ros1):
    cdr = TYPES.serialize_cdr(message, message.__msgtype__)
    return bytes(TYPES.cdr_to_ros1(cdr, message.__msgtype__) if as_ros1 else cdr)


def _write_mcap(path, storage, messages):
    is_ros1, channels = storage == "mcap_ros1", {}
    writer = McapWriter(str(path), chunk_size=5000, **MCAP_OPTIONS[storage])
    writer.start("ros1" if is_ros1 else "ros2")
    for topic, time, message in messages:
        if topic not in channels:
            kind = message.__msgtype__.replace("/msg/", "/") if is_ros1 else message.__msgtype__
            schema = writer.register_schema(kind, "unknown", b"")
            channels[topic] = writer.register_channel(topic, "ros1" if is_ros1 else "cdr", schema)
        writer.add_message(channels[topic], time, _serialised(message, is_ros1), time)
    writer.finish()


def write_messages(path, storage, messages):
    """From (topic, log time, message). rosbag2's storages make a folder, and the others a file."""
    family, _, compression = storage.partition("_")
    if storage in MCAP_OPTIONS:
        _write_mcap(path, storage, messages)
        return path
    if family == "ros1":
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 5000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin.MCAP if family == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        writer.set_compression(rosbag2.CompressionMode[compression.upper() or "NONE"], rosbag2.CompressionFormat.ZSTD)
    links = {}
    with writer:
        for topic, time, message in messages:
            if topic not in links:
                links[topic] = writer.add_connection(topic, message.__msgtype__, typestore=TYPES)
            writer.write(links[topic], time, _serialised(message, family == "ros1"))
    return path


def data_file(bag):
    return bag if bag.is_file() else next(path for path in bag.iterdir() if path.suffix != ".yaml")


def write_bag(path, storage, topics):
    """Four striped frames on each topic."""
    png = encode_image(RGB, ".png")
    messages = [
        (topic, stamp + 5, packed(stamp, "png", png) if topic.endswith("compressed") else image(stamp))
        for topic in topics
        for stamp in STAMPS
    ]
    return write_messages(path, storage, messages)


def write_drive(path, storage, count=4):
    """A camera at 10 Hz with its camera_info, clouds 20 ms after its frames, and TF. Frames are logged late."""
    messages = [("/tf_static", STAMPS[0] - 10**10, transform(0, child)) for child in ("eye", "lidar")]
    for stamp in range(STAMPS[0], STAMPS[0] + count * 10**8, 10**8):
        messages += [
            ("/front/camera_info", stamp + 10**6, camera_info(stamp)),
            ("/rear/camera_info", stamp + 10**6, camera_info(1)),
            ("/lidar", stamp + 3 * 10**7, cloud(stamp + 2 * 10**7)),
            ("/tf", stamp + 4 * 10**7, transform(stamp + 4 * 10**7, "wheel")),
            ("/front/image_raw", stamp + 15 * 10**7, image(stamp)),
        ]
    return write_messages(path, storage, sorted(messages, key=lambda each: each[1]))


def read_bag(path):
    """The messages of each topic."""
    topics = defaultdict(list)
    with AnyReader([path]) as reader:
        for link, _, data in reader.messages():
            topics[link.topic].append(reader.deserialize(data, link.msgtype))
    return dict(topics)
