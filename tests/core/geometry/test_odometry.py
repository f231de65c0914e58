import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seg_core.geometry.odometry import JumpDetector, Pose2D


@given(st.floats(0, 40), st.floats(-0.5, 0.5), st.sampled_from([0.033, 0.1, 0.5]), st.randoms(use_true_random=False))
def test_driving_is_no_jump_even_with_jittery_stamps(speed, turn_rate, period, random):
    detector, pose = JumpDetector(), Pose2D(0, 0, 0)
    turn_rate = np.clip(turn_rate, -6 / (speed + 1), 6 / (speed + 1))
    for index in range(20):
        assert not detector.jump_to(pose, (index + random.uniform(-0.2, 0.2)) * period)
        pose = Pose2D(*pose.place(np.array([[speed * period], [0]]))[:, 0], pose.yaw + turn_rate * period)


@pytest.mark.parametrize("jump", [(0, 1.5, 0), (-3, 0, 0), (5, 0, 0), (0, 0, 1)])
def test_a_jump_is_found_once(jump):
    detector = JumpDetector()
    poses = [np.add((index, 0, 0), jump if index >= 5 else 0) for index in range(10)]
    assert [index for index, pose in enumerate(poses) if detector.jump_to(Pose2D(*pose), index / 10)] == [5]
