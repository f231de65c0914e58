import numpy as np
import pytest
from graph import image_message
from sensor_msgs.msg import CompressedImage, Image

from helpers import stripes
from seg_ros.segmentation.rate_limit import RateLimit


@pytest.mark.parametrize(("per_second", "expected"), [(0, 300), (0.5, 5), (5, 50), (20, 200), (30, 300), (100, 300)])
def test_a_jittering_camera_gets_the_rate_that_was_asked_for(per_second, expected):
    limit = RateLimit()
    times = np.arange(300) / 30 + np.random.default_rng(0).uniform(0, 0.01, 300)
    assert 0.98 * expected <= sum(limit.allows(time, per_second) for time in times) <= expected


def test_a_pause_saves_up_no_burst():
    limit = RateLimit()
    assert [limit.allows(time, 1) for time in (0, 100, 100.1, 100.2)] == [True, True, False, False]


def test_only_the_jpeg_is_limited_and_the_limit_changes_while_running(ros, start):
    start(max_jpeg_fps=0.001)
    jpegs = ros.collect(CompressedImage, "segmentation/overlay/compressed")
    camera, rgb = ros.camera(), stripes()[0]
    ros.answer(camera, image_message(rgb), jpegs)
    overlays = ros.collect(Image, "segmentation/overlay")
    for stamp in range(2, 8):
        ros.answer(camera, image_message(rgb, stamp_ns=stamp), overlays)
    assert len(jpegs) == 1
    assert ros.set("max_jpeg_fps", 0).successful
    for stamp in range(8, 12):
        ros.answer(camera, image_message(rgb, stamp_ns=stamp), jpegs)
