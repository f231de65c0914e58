"""Connecting to cameras, and saying why not."""

import sys
from pathlib import Path

import psutil
import pytest
from graph import image_message
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image

from helpers import stripes
from seg_ros.middleware import dds_profile
from seg_ros.middleware.dds_profile import use_large_frame_profile

RGB = stripes()[0]


def subscribed_as(ros):
    return [(info.qos_profile.reliability) for info in ros.node.get_subscriptions_info_by_topic("/image")]


def test_it_follows_a_camera_that_comes_late_and_restarts_with_other_qos(ros, start):
    start()
    masks = ros.collect(Image, "segmentation/labels")
    ros.until(lambda: subscribed_as(ros))
    for stamp, qos in enumerate((qos_profile_sensor_data, QoSProfile(depth=1), qos_profile_sensor_data), 1):
        camera = ros.camera(qos=qos)
        ros.until(lambda qos=qos: subscribed_as(ros) == [qos.reliability])
        assert ros.answer(camera, image_message(RGB, stamp_ns=stamp), masks).width == 96
        ros.node.destroy_publisher(camera)


def test_qos_overrides_win(ros, start):
    overrides = ("/image.subscription", "/segmentation/labels.publisher")
    start(**{f"qos_overrides.{entity}.reliability": "best_effort" for entity in overrides})
    ros.camera()
    ros.spin(0.6)
    assert subscribed_as(ros) == [ReliabilityPolicy.BEST_EFFORT]
    assert (
        ros.node.get_publishers_info_by_topic("/segmentation/labels")[0].qos_profile.reliability
        == subscribed_as(ros)[0]
    )


def test_silence_is_explained(ros, start):
    node = start("-r", "image:=/cam/image")
    for kind, topic in ((Image, "/cam/image"), (Image, "/other/image_raw"), (CompressedImage, "/cam/image/compressed")):
        ros.node.create_publisher(kind, topic, 1)
    status, _ = ros.status(lambda status, _: "/other/image_raw" in status.message)
    assert status.level == status.ERROR
    for clue in ("nothing arrives on /cam/image", "/tester", "image_transport:=compressed"):
        assert clue in status.message
    assert "/segmentation/labels" not in status.message and "nothing arrives on /cam/image" in node.log


@pytest.mark.parametrize("setting", [{"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, {"ROS_LOCALHOST_ONLY": "1"}])
def test_our_profile_opens_no_more_than_localhost_only_does(ros, start, setting):
    def multicast_and_addresses(process):
        links = psutil.Process(process.pid).net_connections("udp")
        return {link.laddr.ip for link in links}, len(links)

    ros.environment.update(setting)
    ours = start()
    plain = ros.run(
        sys.executable,
        "-c",
        "import rclpy; rclpy.init(); n = rclpy.create_node('plain'); print('up', flush=True); rclpy.spin(n)",
    )
    ros.until(lambda: "subscribed" in ours.log and "up" in plain.log)
    assert multicast_and_addresses(ours) == multicast_and_addresses(plain)


@pytest.mark.parametrize(
    "name", ["FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"]
)
def test_the_users_dds_settings_are_left_alone(name):
    environment = {name: "theirs"}
    use_large_frame_profile(environment)
    assert {name: value for name, value in environment.items() if name.startswith("FAST")} == {name: "theirs"}


@pytest.mark.parametrize(
    ("distribution", "localhost_only", "given_range", "profile", "final_range"),
    [
        ("humble", "1", None, "localhost", None),
        ("humble", "0", "LOCALHOST", "network", "LOCALHOST"),
        ("jazzy", "0", None, "network", None),
        ("jazzy", "0", "OFF", "localhost", "OFF"),
        ("jazzy", "1", "SUBNET", "localhost", "SUBNET"),
        ("kilted", "0", None, "network", None),
        ("kilted", "1", None, "localhost", "LOCALHOST"),
        ("kilted", "1", "SUBNET", "network", "SUBNET"),
    ],
)
def test_which_profile(monkeypatch, distribution, localhost_only, given_range, profile, final_range):
    monkeypatch.setattr(dds_profile, "_is_kilted_or_newer", lambda: distribution == "kilted")
    environment = {"ROS_DISTRO": distribution, "ROS_LOCALHOST_ONLY": localhost_only, dds_profile.RANGE: given_range}
    use_large_frame_profile(environment)
    assert [Path(value).stem for name, value in environment.items() if name.endswith("PROFILES_FILE")] == [profile]
    assert environment[dds_profile.RANGE] == final_range


def test_a_node_hears_others_with_only_ros_localhost_only_set(ros):
    del ros.environment[dds_profile.RANGE]
    ros.environment["ROS_LOCALHOST_ONLY"] = "1"
    ros.start("grid_node", camera_height=1.0)
    masks = ros.camera("labels")
    _, values = ros.status(lambda _, values: values["received"] != "0", lambda: masks.publish(image_message(RGB)))
    assert values["topic"] == "/labels"


def test_label_info_is_latched(ros, start):
    messages = pytest.importorskip("vision_msgs.msg", reason="vision_msgs comes only with a ROS distribution")
    start()
    ros.camera()
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    infos = ros.collect(messages.LabelInfo, "segmentation/label_info", latched)
    classes = ros.until(lambda: infos)[0].class_map
    assert [(entry.class_id, entry.class_name) for entry in classes] == [(0, "red"), (1, "green"), (2, "blue")]
