"""Which of a bag's messages are played with which frame, and with what stamps."""

import pytest

from bags import STAMPS, camera_info, cloud, image, transform, write_drive, write_messages
from seg_core.media.messages import read_header
from seg_core.media.opening import open_source
from seg_ros.replay.companions import Beats, Event, NewStamps, transforms_in

PERIOD_NS = 10**8


def beats_of(bag, repeats_camera_info=False):
    recording = open_source(bag).recording
    events = recording.events([*recording.camera_info(), *recording.clouds(), *recording.transforms()])
    return list(Beats(PERIOD_NS, [""] * repeats_camera_info, pytest.fail).of(Event("", item) for item in events))


@pytest.mark.parametrize("speed", [0.25, 1, 4])
def test_stamps_keep_their_distance_from_their_frame_through_a_hold_up(tmp_path, speed):
    new_frames = [10**9, *(9 * 10**9 + round(index * PERIOD_NS / speed) for index in range(3))]
    stamps, played = NewStamps(speed), {"/front/camera_info": [], "/lidar": [], "/tf": []}
    for beat in beats_of(write_drive(tmp_path / "bag", "mcap")):
        if beat.frame:
            stamps.for_frame("", beat.frame.stamp_ns, new_frames[beat.frame.number])
        for companion in beat.companions:
            cdr = stamps.applied_to(companion)
            if companion.topic.name == "/tf":
                stamp = transforms_in(cdr)[0].header.stamp
                played["/tf"].append(stamp.sec * 10**9 + stamp.nanosec)
            elif not companion.topic.is_latched:
                played[companion.topic.name].append(read_header(cdr).stamp_ns)
    assert played["/front/camera_info"] == new_frames
    for topic, after_ns in (("/lidar", 2 * 10**7), ("/tf", 4 * 10**7)):
        assert played[topic] == [frame + after_ns // max(speed, 1) for frame in new_frames]


def test_only_static_transforms_and_a_single_camera_info_outlast_the_wait_for_the_camera(tmp_path):
    early = [("/tf_static", 1, transform(1, "eye")), ("/camera_info", 1, camera_info(1)), ("/lidar", 1, cloud(1))]
    frames = [("/image", stamp, image(stamp)) for stamp in STAMPS]
    messages = [*early, *frames, ("/lidar", 2 * STAMPS[0], cloud(1))]
    beats = beats_of(write_messages(tmp_path / "bag", "db3", messages), repeats_camera_info=True)
    names = [[companion.topic.name for companion in beat.companions] for beat in beats]
    assert names == [["/tf_static", "/camera_info"], *[["/camera_info"]] * 3, []]
    assert [read_header(beat.companions[-1].cdr).stamp_ns for beat in beats[:4]] == STAMPS
