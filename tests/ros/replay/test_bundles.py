"""Which of a bag's messages are played with which frame, and with what stamps."""

import pytest

from bags import STAMPS, camera_info, cloud, image, transform, write_drive, write_messages
from seg_core.media.messages import read_header
from seg_core.media.opening import open_source
from seg_ros.replay.auxiliary import read_transforms
from seg_ros.replay.bundles import Bundler, SourceItem
from seg_ros.replay.restamping import Restamper

PERIOD_NS = 10**8


def bundles_of(bag, repeats_camera_info=False):
    recording = open_source(bag).bag_camera
    events = recording.events([*recording.camera_info(), *recording.clouds(), *recording.transforms()])
    return list(
        Bundler(PERIOD_NS, [""] * repeats_camera_info, pytest.fail).bundle(SourceItem("", item) for item in events)
    )


@pytest.mark.parametrize("speed", [0.25, 1, 4])
def test_stamps_keep_their_distance_from_their_frame_through_a_hold_up(tmp_path, speed):
    new_frames = [10**9, *(9 * 10**9 + round(index * PERIOD_NS / speed) for index in range(3))]
    stamps, played = Restamper(speed), {"/front/camera_info": [], "/lidar": [], "/tf": []}
    for bundle in bundles_of(write_drive(tmp_path / "bag", "mcap")):
        if bundle.frame:
            stamps.stamp_for_frame("", bundle.frame.stamp_ns, new_frames[bundle.frame.number])
        for auxiliary in bundle.auxiliaries:
            cdr = stamps.restamp(auxiliary)
            if auxiliary.topic.name == "/tf":
                stamp = read_transforms(cdr)[0].header.stamp
                played["/tf"].append(stamp.sec * 10**9 + stamp.nanosec)
            elif not auxiliary.topic.is_latched:
                played[auxiliary.topic.name].append(read_header(cdr).stamp_ns)
    assert played["/front/camera_info"] == new_frames
    for topic, after_ns in (("/lidar", 2 * 10**7), ("/tf", 4 * 10**7)):
        assert played[topic] == [frame + after_ns // max(speed, 1) for frame in new_frames]


def test_only_static_transforms_and_a_single_camera_info_outlast_the_wait_for_the_camera(tmp_path):
    early = [("/tf_static", 1, transform(1, "eye")), ("/camera_info", 1, camera_info(1)), ("/lidar", 1, cloud(1))]
    frames = [("/image", stamp, image(stamp)) for stamp in STAMPS]
    messages = [*early, *frames, ("/lidar", 2 * STAMPS[0], cloud(1))]
    bundles = bundles_of(write_messages(tmp_path / "bag", "db3", messages), repeats_camera_info=True)
    names = [[auxiliary.topic.name for auxiliary in bundle.auxiliaries] for bundle in bundles]
    assert names == [["/tf_static", "/camera_info"], *[["/camera_info"]] * 3, []]
    assert [read_header(bundle.auxiliaries[-1].cdr).stamp_ns for bundle in bundles[:4]] == STAMPS
