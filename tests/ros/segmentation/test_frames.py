"""Frames in, masks out."""

import array
import signal
import sys
import time

import numpy as np
from graph import image_message, pixels, stamp_of, stamped
from hypothesis import given
from hypothesis import strategies as st
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Float32

from cameras import ENCODINGS, GREY
from cv_bridge_judge import judge
from helpers import TINY_CLASSES, street, stripes
from seg_core.media.encodings import decode_compressed
from seg_core.media.images import encode_image
from seg_ros.messages import cdr

RGB, LABELS = stripes()


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=9), st.integers(0, 2**60), st.integers(1, 9)
)
def test_our_serialisation_is_rclpys(frame_id, stamp_ns, width):
    rgb, header = stripes(width, 3)[0], cdr.Header(stamp_ns, frame_id.encode())
    for encoding, image in (("rgb8", rgb), ("mono8", rgb[..., 1])):
        assert deserialize_message(cdr.write_image(header, image), Image) == image_message(
            rgb, encoding, stamp_ns, frame_id
        )
    read_header, read_rgb = cdr.read_image(serialize_message(image_message(rgb, "bgra16", stamp_ns, frame_id)))
    assert read_header == header and np.array_equal(read_rgb, rgb)


def test_every_output_has_the_cameras_size_and_header(ros, start):
    start()
    outputs = {
        name: ros.collect(Image, f"segmentation/{name}") for name in ("labels", "color", "overlay", "confidence")
    }
    jpegs = ros.collect(CompressedImage, "segmentation/overlay/compressed")
    numbers = [ros.collect(Float32, f"segmentation/{name}") for name in ("latency_ms", "processing_ms", "fps")]
    camera, (rgb, labels) = ros.camera(), stripes(99, 51)
    frame = image_message(rgb, stamp_ns=time.time_ns())
    answers = {name: ros.answer(camera, frame, messages) for name, messages in outputs.items()}
    assert all(answer.header == frame.header for answer in answers.values())
    assert [(answer.encoding, answer.step) for answer in answers.values()] == [
        ("mono8", 99),
        *[("rgb8", 297)] * 2,
        ("mono8", 99),
    ]
    color = np.array(list(TINY_CLASSES.values()))[labels]
    assert np.array_equal(pixels(answers["labels"]), labels) and np.array_equal(pixels(answers["color"]), color)
    assert np.abs(pixels(answers["overlay"]) - (color + rgb) / 2).max() <= 0.5
    jpeg = ros.answer(camera, frame, jpegs)
    assert np.abs(decode_compressed(jpeg.format, bytes(jpeg.data)) - (color + rgb) / 2).mean() < 5
    ros.until(
        lambda: all(n and n[-1].data > 0 for n in numbers), lambda: camera.publish(stamped(frame, time.time_ns()))
    )

    names = ("encoding", "width", "height", "step", "is_bigendian")
    fields = [
        {**{name: getattr(answer, name) for name in names}, "data": bytes(answer.data)} for answer in answers.values()
    ]
    judged = judge([(each, "bgr8" if each["encoding"] == "rgb8" else "mono8") for each in fields])
    assert np.array_equal(judged[0], labels) and np.array_equal(judged[1][..., ::-1], color)


def test_any_encoding_at_changing_sizes(ros, start):
    start()
    masks, camera = ros.collect(Image, "segmentation/labels"), ros.camera()
    for index, encoding in enumerate(ENCODINGS):
        rgb, labels = stripes(120 + index, 77 + index % 3)
        mask = pixels(ros.answer(camera, image_message(rgb, encoding, index + 1), masks))
        assert mask.shape == labels.shape
        assert encoding in GREY or (mask == labels).mean() > 0.95, encoding


def test_compressed_frames_on_the_resolved_name(ros, start):
    node = start("-r", "image:=/front/image_raw", image_transport="compressed")
    masks, camera = (
        ros.collect(Image, "segmentation/labels"),
        ros.camera("/front/image_raw/compressed", CompressedImage),
    )
    corrupt = CompressedImage(format="jpeg", data=array.array("B", encode_image(RGB, ".jpg")[:700]))
    ros.until(lambda: "corrupt or truncated" in node.log, lambda: camera.publish(corrupt))
    for stamp, suffix in enumerate(("jpg", "png"), 1):
        frame = stamped(CompressedImage(format=suffix, data=array.array("B", encode_image(RGB, f".{suffix}"))), stamp)
        assert np.array_equal(pixels(ros.answer(camera, frame, masks)), LABELS)


def test_a_large_jpeg_gives_full_size_labels_with_and_without_the_overlay(ros, start):
    start(model="", image_transport="compressed")
    masks, camera = ros.collect(Image, "segmentation/labels"), ros.camera("image/compressed", CompressedImage)
    rgb = street(2560, 1440)[0]

    def frame(rgb, stamp):
        return stamped(CompressedImage(format="jpeg", data=array.array("B", encode_image(rgb, ".jpg"))), stamp)

    alone = pixels(ros.answer(camera, frame(rgb, 1), masks))
    blind = pixels(ros.answer(camera, frame(0 * rgb, 2), masks))
    assert alone.shape == blind.shape == (1440, 2560) and (blind == 255).all()
    overlay = ros.answer(camera, frame(rgb, 3), ros.collect(Image, "segmentation/overlay"))
    assert (overlay.width, overlay.height) == (2560, 1440)
    assert (pixels(ros.answer(camera, frame(rgb, 4), masks)) == alone).mean() > 0.99


def test_bad_frames_are_counted_and_logged_sparingly(ros, start):
    node = start()
    masks, camera = ros.collect(Image, "segmentation/labels"), ros.camera()
    faults = [{"data": b""}, {"data": b"123"}, {"step": 5}, {"width": 9000}] * 3
    began = time.monotonic()
    for fault in faults:
        camera.publish(image_message(RGB, **fault))
        ros.spin(0.05)
    status, _ = ros.status(lambda _, values: int(values.get("rejected", 0)) >= 3)
    assert status.level != status.OK and "rejected" in status.message
    assert 1 <= node.log.count("rejected a frame") <= 1 + (time.monotonic() - began) / 5
    assert not masks
    assert np.array_equal(pixels(ros.answer(camera, image_message(RGB, stamp_ns=7), masks)), LABELS)


def test_a_burst_ends_on_its_newest_frame_and_the_counts_add_up(ros, start):
    start(model="")
    masks, camera = ros.collect(Image, "segmentation/labels"), ros.camera()
    ros.answer(camera, image_message(RGB, stamp_ns=1), masks)
    for frame in [image_message(RGB, stamp_ns=stamp) for stamp in range(2, 101)]:
        camera.publish(frame)
        time.sleep(0.001)
    ros.until(lambda: stamp_of(masks[-1]) == 100)
    ros.spin(0.2)
    _, values = ros.status()
    assert int(values["dropped"]) > 0
    assert int(values["received"]) == sum(int(values[name]) for name in ("labelled", "dropped", "rejected"))
    assert list(map(stamp_of, masks)) == sorted(map(stamp_of, masks))


def test_large_frames_reach_a_best_effort_subscriber(ros, start):
    start()
    overlays, camera = ros.collect(Image, "segmentation/overlay", qos_profile_sensor_data), ros.camera()
    frame = image_message(stripes(2048, 1024)[0])
    ros.answer(camera, frame, overlays)
    for stamp in range(2, 22):
        camera.publish(stamped(frame, stamp))
        ros.until(lambda stamp=stamp: stamp_of(overlays[-1]) == stamp)


def test_a_stalled_subscriber_does_not_stall_the_node(ros, start):
    start()
    script = """
import rclpy, sensor_msgs.msg
rclpy.init()
node = rclpy.create_node("stalled")
node.create_subscription(sensor_msgs.msg.Image, "segmentation/overlay", lambda _: print("seen", flush=True), 10)
rclpy.spin(node)
"""
    viewer, masks, camera = (
        ros.run(sys.executable, "-c", script),
        ros.collect(Image, "segmentation/labels"),
        ros.camera(),
    )
    frame = image_message(stripes(1280, 720)[0])
    ros.until(lambda: "seen" in viewer.log, lambda: camera.publish(frame))
    viewer.send_signal(signal.SIGSTOP)
    for stamp in range(2, 70):
        assert ros.answer(camera, stamped(frame, stamp), masks).width == 1280


def test_each_camera_has_its_own_topics_and_statistics(ros, start):
    names = ["front", "rear"]
    start(cameras=names)
    for name, width in zip(names, (96, 333), strict=True):
        masks, camera = ros.collect(Image, f"segmentation/{name}/labels"), ros.camera(f"{name}/image")
        assert ros.answer(camera, image_message(stripes(width)[0]), masks).width == width
        _, values = ros.status(
            lambda status, values, name=name: status.name.endswith(name) and values["labelled"] != "0"
        )
        assert values["topic"] == f"/{name}/image"
