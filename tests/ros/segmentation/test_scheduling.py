from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from seg_ros.segmentation.scheduler import NewestFrames


@given(st.lists(st.sampled_from(["a", "b", "c", "take"]), max_size=60), st.integers(1, 3))
def test_every_frame_is_taken_as_the_newest_or_counted_as_dropped(events, most):
    frames, newest, accounted = NewestFrames("abc"), {}, 0
    for number, event in enumerate([*events, *["take"] * 3]):
        if event != "take":
            accounted += frames.put(event, number)
            newest[event] = number
        else:
            turns = frames.take(0, most)
            assert len(turns) <= most and all(frame == newest[camera] for camera, frame in turns)
            accounted += len(turns)
    assert accounted == len(events) - events.count("take")


def test_a_fast_camera_does_not_crowd_out_the_others():
    frames, turns = NewestFrames("abc"), Counter()
    for _ in range(30):
        for camera in "aaaabc":
            frames.put(camera, None)
        turns[frames.take(0)[0][0]] += 1
    assert turns == {"a": 10, "b": 10, "c": 10}


def test_a_batch_is_what_waits_and_waits_for_no_more():
    frames = NewestFrames("abc")
    frames.put("c", 1)
    frames.put("a", 2)
    assert frames.take(3600, most=3) == [("a", 2), ("c", 1)]
