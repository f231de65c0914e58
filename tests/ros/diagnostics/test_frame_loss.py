"""Telling loss from a camera's own habits. Frames are given as their stamps, in seconds."""

import numpy as np
import pytest

from seg_ros.diagnostics.frame_loss import BY_CAMERA_INFO, BY_KERNEL, BY_MIDDLEWARE, BY_STAMPS, FrameLoss, LossDetector

TEN_SECONDS = np.arange(300) / 30
SEEDS = range(20)


def loss_of(stamps, infos=(), queue_was_full=False):
    detector = LossDetector()
    for stamp in stamps:
        detector.add_frame(100 + stamp % 10, round((stamp + 1e9) * 1e9), queue_was_full)
    for stamp in infos:
        detector.add_camera_info(100 + stamp % 10, round((stamp + 1e9) * 1e9))
    return detector.loss(110)


def surviving(stamps, share_lost, seed):
    return stamps[np.random.default_rng(seed).random(len(stamps)) >= share_lost]


def jittered(stamps, seconds, seed):
    return stamps + np.random.default_rng(seed).uniform(0, seconds, len(stamps))


def after_intervals(intervals):
    stamps = np.cumsum(intervals)
    return stamps[stamps < 10]


@pytest.mark.parametrize("share", [0.05, 0.3, 0.6])
def test_gaps_in_the_stamps_give_the_share_that_is_lost(share):
    for seed in SEEDS:
        stamps = surviving(jittered(TEN_SECONDS, 0.003, seed + 100), share, seed)
        loss = loss_of(stamps)
        assert (loss.is_recurring, loss.evidence) == (True, BY_STAMPS)
        assert loss.share == pytest.approx(1 - len(stamps) / 300, rel=0.1)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_camera_info_shows_the_loss_of_an_irregular_camera(share):
    for seed in SEEDS:
        sent = after_intervals(np.random.default_rng(seed + 100).uniform(0.01, 0.06, 400))
        stamps = surviving(sent, share, seed)
        loss = loss_of(stamps, sent)
        assert (loss.is_recurring, loss.evidence) == (True, BY_CAMERA_INFO)
        assert loss.share == pytest.approx(1 - len(stamps) / len(sent), abs=0.03)


HABITS = {
    "slow": lambda random: np.arange(10.0),
    "irregular": lambda random: after_intervals(random.uniform(0.02, 0.2, 400)),
    "triggered at random": lambda random: after_intervals(random.exponential(0.1, 400)),
    "held up now and then": lambda random: after_intervals(
        1 / 30 + random.exponential(0.05, 300) * (random.random(300) < 0.1)
    ),
    "half as fast in the dark": lambda random: after_intervals([1 / 30] * 100 + [1 / 15] * 50 + [1 / 30] * 100),
    "in bursts": lambda random: after_intervals(([1 / 30] * 5 + [1.0]) * 10),
    "paused twice": lambda random: np.delete(TEN_SECONDS, np.r_[50:55, 100:200]),
    "looping": lambda random: np.tile(TEN_SECONDS[:40], 7),
    "without stamps": lambda random: np.zeros(300),
    "throttled": lambda random: TEN_SECONDS[np.cumsum(random.integers(2, 4, 90))],
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_cameras_habits_are_no_loss(habit):
    for seed in SEEDS:
        stamps = HABITS[habit](np.random.default_rng(seed))
        assert loss_of(stamps) == loss_of(stamps, infos=stamps) == FrameLoss()


def test_a_throttled_topic_is_no_loss_beside_the_cameras_own_camera_info():
    for stamps in (TEN_SECONDS[::6], HABITS["throttled"](np.random.default_rng(0))):
        assert loss_of(stamps, TEN_SECONDS) == FrameLoss()


def test_gaps_that_camera_info_has_too_are_the_sources_own():
    stamps = surviving(TEN_SECONDS, 0.3, 0)
    assert loss_of(stamps, infos=stamps) == FrameLoss()


def test_camera_info_with_stamps_of_its_own_says_nothing():
    assert loss_of(TEN_SECONDS[::3], infos=TEN_SECONDS + 0.001) == FrameLoss()
    assert loss_of(surviving(TEN_SECONDS, 0.3, 0), infos=TEN_SECONDS + 0.001).evidence == BY_STAMPS


def test_what_our_own_queue_overwrote_is_no_loss():
    stamps = surviving(TEN_SECONDS, 0.3, 0)
    assert loss_of(stamps, queue_was_full=True) == loss_of(stamps, TEN_SECONDS, queue_was_full=True) == FrameLoss()


@pytest.mark.parametrize("overflow_is_loss", [True, False])
def test_a_socket_that_keeps_overflowing_is_loss_unless_frames_also_come_another_way(overflow_is_loss):
    detector, evidence = LossDetector(overflow_is_loss), []
    for now in (100, 101, 102):
        detector.add_socket_overflow(now)
        evidence.append(detector.loss(now).evidence)
    assert evidence == ["", "", BY_KERNEL if overflow_is_loss else ""]
    assert detector.loss(102).socket_overflows and detector.loss(113) == FrameLoss()


def test_reported_loss_counts_at_once_warns_when_it_recurs_and_is_forgotten():
    detector = LossDetector()
    for _ in range(6):
        detector.add_frame(100, 0)
    detector.add_report(100, 2)
    assert detector.loss(101) == FrameLoss(0.25, False, BY_MIDDLEWARE)
    detector.add_report(101, 1)
    detector.add_report(102, 3)
    assert detector.loss(103) == FrameLoss(0.5, True, BY_MIDDLEWARE)
    assert detector.loss(113) == FrameLoss()
