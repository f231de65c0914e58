"""Frames that are really lost in DDS, and cameras that only look like it."""

import itertools
import signal
import sys

import numpy as np
import pytest
from graph import image_message, stamped
from rclpy.qos import qos_profile_sensor_data
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import CameraInfo, Image

from helpers import stripes
from seg_core.support.socket_buffers import kernel_limit
from seg_ros.diagnostics.frame_loss import BY_CAMERA_INFO, BY_KERNEL, BY_MIDDLEWARE, BY_STAMPS

IS_CYCLONE = "cyclonedds" in get_rmw_implementation_identifier()
PERIOD_NS = 10**9 // 30
RGB = stripes()[0]
# A publisher's depth. With a short one, a busy machine really loses frames before they can be resent.
KEEP_EVERY_FRAME = 300
# A driver in a process of its own, which has only the DDS settings that its environment gives it.
DRIVER = """
import itertools, sys, time, numpy, rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from seg_ros.messages import cdr

rclpy.init()
node = rclpy.create_node("driver")
images = node.create_publisher(Image, "image", qos_profile_sensor_data)
rgb = numpy.zeros((720, 1280, 3), numpy.uint8)
for index in itertools.count(1):
    images.publish(cdr.write_image(cdr.Header(index * 50_000_000, b"eye"), rgb))
    time.sleep(0.05)
"""


@pytest.fixture
def start(start):
    return lambda *arguments: start(*arguments, blind_check=False, steady=False, target_fps=0)


def need_a_large_socket_buffer():
    if IS_CYCLONE and kernel_limit() < 2**22:
        pytest.skip("Cyclone needs a larger net.core.rmem_max")


def loss_status(ros, meanwhile=lambda: None):
    return ros.status(lambda status, _: "are lost" in status.message, meanwhile)


def reported(ros, key):
    return [pair.value for array in ros.diagnostics for pair in array.status[0].values if pair.key == key]


def assert_no_loss(ros, node):
    ros.spin(1.2)
    assert set(reported(ros, "lost_percent")) == {"0.0"} and "are lost" not in node.log


def test_real_loss_is_a_warning_whose_cure_works(ros, start):
    """Fast DDS loses frames in the driver's default segment, and Cyclone in a stock kernel's socket buffer."""
    ros.environment["CYCLONEDDS_URI"] = '<Internal><SocketReceiveBufferSize max="212992B"/></Internal>'
    node, driver = start(), ros.run(sys.executable, "-c", DRIVER)
    status, _ = ros.status(lambda status, _: (BY_KERNEL if IS_CYCLONE else BY_MIDDLEWARE) in status.message)
    assert status.level >= status.WARN and "are lost" in node.log
    if IS_CYCLONE:
        assert "SocketReceiveBufferSize from your CYCLONEDDS_URI" in status.message
        need_a_large_socket_buffer()
        node.send_signal(signal.SIGINT)
        node.wait(30)
        del ros.environment["CYCLONEDDS_URI"]
        start()
    else:
        driver.send_signal(signal.SIGINT)
        export = status.message.partition("restart the publisher after: ")[2]
        ros.run("sh", "-c", f'{export} && exec "$@"', "sh", sys.executable, "-c", DRIVER)
    ros.status(lambda status, values: int(values.get("received", 0)) > 100 and "are lost" not in status.message)


def test_large_frames_all_arrive_from_a_driver_that_was_there_first(ros, start):
    need_a_large_socket_buffer()
    ros.run(sys.executable, "-m", "seg_ros.large_frames", sys.executable, "-c", DRIVER)
    ros.until(lambda: ros.node.count_publishers("image"))
    node = start()
    ros.until(lambda: "best_effort" in node.log)
    ros.until(lambda: any(int(count) > 60 for count in reported(ros, "received")))
    assert_no_loss(ros, node)


def lossy_camera(ros, share_lost, infos=None, topic="image"):
    """Frames that were lost before the last step, such as between a driver and a rectifier."""
    images, indices, random = ros.camera(topic), itertools.count(1), np.random.default_rng(0)

    def send():
        stamp_ns = next(indices) * PERIOD_NS
        if infos:
            infos.publish(stamped(CameraInfo(), stamp_ns))
        if random.random() >= share_lost:
            images.publish(image_message(RGB, stamp_ns=stamp_ns))

    return send


def test_gaps_in_the_stamps_are_noticed(ros, start):
    start()
    status, values = loss_status(ros, lossy_camera(ros, 0.3))
    assert BY_STAMPS in status.message and 10 < float(values["lost_percent"]) < 50


@pytest.mark.parametrize("share_lost", [0.3, 1])
def test_camera_info_without_its_image_is_noticed(ros, start, share_lost):
    start("-r", "image:=/front/image_raw")
    infos = ros.node.create_publisher(CameraInfo, "/front/camera_info", qos_profile_sensor_data)
    status, values = loss_status(ros, lossy_camera(ros, share_lost, infos, "/front/image_raw"))
    assert BY_CAMERA_INFO in status.message and float(values["lost_percent"]) == pytest.approx(100 * share_lost, abs=25)


def test_an_irregular_camera_that_pauses_and_loops_raises_no_alarm(ros, start):
    node = start()
    images, infos = ros.camera(qos=KEEP_EVERY_FRAME), ros.node.create_publisher(CameraInfo, "camera_info", 10)
    stamps_ns = np.cumsum(np.random.default_rng(0).integers(1, 4, 120)) * PERIOD_NS
    for pause in (3.5, 0):
        for stamp_ns in stamps_ns.tolist():
            infos.publish(stamped(CameraInfo(), stamp_ns))
            images.publish(image_message(RGB, stamp_ns=stamp_ns))
            ros.spin(0.02)
        ros.spin(pause)
    assert infos.get_subscription_count() == 1
    assert_no_loss(ros, node)


def test_two_publishers_on_one_topic_raise_no_alarm(ros, start):
    node = start()
    first, second = ros.camera(qos=KEEP_EVERY_FRAME), ros.camera(qos=KEEP_EVERY_FRAME)
    for index in range(1, 60):
        (first if index % 4 else second).publish(image_message(RGB, stamp_ns=index * PERIOD_NS))
        ros.spin(0.02)
    assert_no_loss(ros, node)


def test_frames_that_the_node_was_too_slow_for_are_no_loss(ros, start):
    node = start()
    images, masks, indices = ros.camera(qos=100), ros.collect(Image, "segmentation/labels"), itertools.count(2)
    ros.answer(images, image_message(RGB, stamp_ns=PERIOD_NS), masks)
    bursts = [[image_message(RGB, stamp_ns=next(indices) * PERIOD_NS) for _ in range(15)] for _ in range(8)]
    for burst in bursts:
        node.send_signal(signal.SIGSTOP)
        for frame in burst:
            images.publish(frame)
        node.send_signal(signal.SIGCONT)
        ros.spin(0.3)
    assert_no_loss(ros, node)
    assert int(ros.status()[1]["dropped"]) > 0
