"""H.264, H.265 and 16-bit cameras, live."""

import os

import numpy as np
import pytest
from graph import image_message, pixels, stamp_of
from mcap.reader import make_reader
from PIL import Image as Picture
from sensor_msgs.msg import CompressedImage, Image

from bags import TYPES, packed
from helpers import ROOT, stripes
from seg_ros.segmentation.transports import KINDS, message_class
from videos import FRAMES_BETWEEN_KEYS, number_shown, stream_packets


def serialised(message):
    return bytes(TYPES.serialize_cdr(message, message.__msgtype__))


def needs(transport):
    pytest.importorskip(KINDS[transport].partition("/")[0], reason="this message type comes with a ROS distribution")
    return message_class(transport)


@pytest.mark.parametrize(
    ("case", "transport"),
    [
        ("encoding_8uc4", "raw"),
        ("mono16_of_10_bits", "raw"),
        ("h264_compressed_image", "compressed"),
        ("h264_compressed_video", "foxglove"),
    ],
)
def test_the_camera_cases(ros, start, case, transport):
    kind, folder = needs(transport), ROOT / "tests/cases/footage" / case
    with (folder / "in.mcap").open("rb") as file:
        messages = [message.data for _, _, message in make_reader(file).iter_messages()]
    start(image_transport=transport, overlay_opacity=0.0)
    overlays, camera = ros.collect(Image, "segmentation/overlay"), ros.camera("image", kind, 30)
    ros.until(lambda: len(overlays) > 3, lambda: [camera.publish(message) for message in messages])
    expected = np.asarray(Picture.open(folder / "expected_frame.png").convert("RGB"), int)
    assert all(np.abs(pixels(overlay) - expected).mean() < 3 for overlay in overlays)


@pytest.mark.parametrize(
    ("transport", "codec", "format_text"),
    [("compressed", "libx264", "h264"), ("compressed", "libx265", "h265"), ("ffmpeg", "libx265", "hevc_nvenc")],
)
def test_joining_late_or_losing_a_packet_waits_for_a_key_frame(ros, start, transport, codec, format_text):
    kind, packets = needs(transport), stream_packets(codec, 40)
    node = start(image_transport=transport, overlay_opacity=0.0)
    overlays, camera = ros.collect(Image, "segmentation/overlay"), ros.camera(f"image/{transport}", kind, 40)

    def send(*numbers):
        for number in numbers:
            camera.publish(serialised(packed(number, format_text, packets[number][1], transport)))

    ros.status(lambda status, _: "joined in the middle" in status.message, lambda: send(5))
    assert not overlays and "waiting for a key frame" in node.log
    ros.until(lambda: overlays, lambda: send(FRAMES_BETWEEN_KEYS))
    send(*range(11, 23))
    ros.until(lambda: stamp_of(overlays[-1]) == 22)
    send(*range(24, 30))
    ros.status(lambda status, _: "a packet was lost" in status.message)
    assert stamp_of(overlays[-1]) == 22
    send(*range(30, 40))
    ros.until(lambda: stamp_of(overlays[-1]) == 39)
    assert all(number_shown(pixels(overlay)) == stamp_of(overlay) for overlay in overlays)
    outcomes = ("labelled", "dropped", "rejected")
    ros.status(lambda _, counts: counts and int(counts["received"]) == sum(int(counts[name]) for name in outcomes))


def test_each_camera_has_its_own_decoder(ros, start):
    start(image_transport="compressed", cameras=["a", "b"], overlay_opacity=0.0)
    packets, first = stream_packets(count=20), {"a": 0, "b": FRAMES_BETWEEN_KEYS}
    overlays = {name: ros.collect(Image, f"segmentation/{name}/overlay") for name in first}
    cameras = {name: ros.camera(f"{name}/image/compressed", CompressedImage, 30) for name in first}

    def send_in_turn():
        for step in range(5):
            for name, camera in cameras.items():
                camera.publish(serialised(packed(step, "h264", packets[first[name] + step][1])))

    ros.until(lambda: all(4 in map(stamp_of, seen) for seen in overlays.values()), send_in_turn)
    for name, seen in overlays.items():
        assert all(number_shown(pixels(overlay)) == first[name] + stamp_of(overlay) for overlay in seen)


def test_a_cameras_bit_depth_is_steady_or_given(ros, start):
    start(cameras=["found", "given"], overlay_opacity=0.0, **{"given.bit_depth": 14})
    grey = stripes()[0][..., 1]
    for name, divisor in (("found", 1), ("given", 4)):
        overlays, camera = ros.collect(Image, f"segmentation/{name}/overlay"), ros.camera(f"{name}/image")
        for stamp, shown in enumerate((grey, grey // 8), 1):
            frame = image_message(stripes()[0], "mono16", stamp, data=(shown.astype("<u2") << 4).tobytes())
            assert np.array_equal(pixels(ros.answer(camera, frame, overlays))[..., 0], shown // divisor)


def test_a_missing_message_package_is_named(ros, start, tmp_path):
    (tmp_path / "foxglove_msgs.py").touch()  # Hides one that is installed.
    ros.environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), ros.environment.get("PYTHONPATH", "")])
    node = start(image_transport="foxglove")
    assert node.wait(60) == 1 and "ros-$ROS_DISTRO-foxglove-msgs" in node.log.splitlines()[-1]
