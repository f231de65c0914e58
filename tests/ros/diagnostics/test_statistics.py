import pytest

from seg_ros.diagnostics.stamp_age import StampAge
from seg_ros.diagnostics.statistics import Statistics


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


def test_a_stamp_that_is_ahead_of_a_coarse_simulated_clock_is_fresh():
    age, ms = StampAge(), 10**6
    stamps_and_clock = [(500, 0), (1010, 1000), (1043, 1000), (1076, 1100), (5000, 1100)]
    ages = [age.seconds(stamp * ms, clock * ms, is_simulated=True) for stamp, clock in stamps_and_clock]
    assert ages == [None, 0, 0, 0.024, None]


def test_a_bag_that_loops_before_its_clock_does_is_no_lag():
    age, ms = StampAge(), 10**6
    stamps_and_clock = [(9000, 9000), (1000, 9000), (1033, 9000), (1066, 1100)]
    ages = [age.seconds(stamp * ms, clock * ms, is_simulated=True) for stamp, clock in stamps_and_clock]
    assert ages == [0, None, None, 0.034]
