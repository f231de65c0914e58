import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from seg_core.geometry.poses import quaternion_of, rigid_transform, rotation_from_vector


def test_a_transform_rotates_and_then_translates():
    quarter_turn = rigid_transform((1, 2, 3), (0, 0, 0.5**0.5, 0.5**0.5))
    np.testing.assert_allclose(quarter_turn @ (1, 0, 0, 1), (1, 3, 3, 1), atol=1e-9)
    np.testing.assert_allclose(rigid_transform((0, 0, 0), (0, 0, 0, -1)), np.eye(4), atol=1e-9)


@given(st.tuples(*[st.floats(-2, 2)] * 3))
def test_a_quaternion_gives_its_rotation_back(axis):
    turn = rotation_from_vector(*axis)
    np.testing.assert_allclose(rigid_transform((0, 0, 0), quaternion_of(turn))[:3, :3], turn, atol=1e-4)
