from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seg_ros.diagnostics.statistics import StampAge, Statistics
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


def test_the_summary_is_of_the_whole_run():
    statistics = Statistics(0)
    assert statistics.summary() is None
    for index in range(10_000):
        statistics.received(index)
        statistics.labelled(index, {"processing": 480 if index == 0 else 20 if index < 300 else 7.04})
    assert statistics.summary() == (
        "10000 received, 10000 labelled, 0 dropped, 0 rejected; processing in ms: p50 7, p95 7, p99 20, max 480"
    )


def test_rates_and_percentiles_are_of_the_last_seconds():
    statistics = Statistics(0)
    for index in range(200):
        statistics.received(index / 10)
        statistics.labelled(index / 10, {"network": 1000 if index < 100 else 10})
    now = statistics.snapshot(19.95)
    assert (now.input_rate, now.output_rate, now.percentiles["network"]["max"]) == pytest.approx((10, 10, 10))
    later = statistics.snapshot(40)
    assert (later.output_rate, later.percentiles, later.counts["labelled"]) == (0, {}, 200)


def test_only_believable_stamps_have_an_age():
    age, second = StampAge(), 10**9
    stamps = [0, 5, 9940, 9999, 9999, 9998, 10001]
    ages = [age.seconds(stamp * second, 10000 * second) for stamp in stamps]
    assert ages == [None, None, 60, 1, None, None, None]


def test_a_lag_that_has_grown_is_believed_at_any_length():
    age, second = StampAge(), 10**9
    assert [age.seconds((step + 1) * second, (step * 101 + 1) * second) for step in range(50)][-1] == 4900
