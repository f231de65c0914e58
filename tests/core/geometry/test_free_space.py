import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grounds import ROAD, WALL, World, draw_ground, optical_axes, ring, wall_ahead
from seg_core import SegError
from seg_core.geometry.camera_model import CameraModel
from seg_core.geometry.free_space import FreeSpace
from seg_core.geometry.ground_view import GroundView
from seg_core.geometry.poses import ground_to_camera
from seg_core.media.sizes import Size

HD, HD_K = Size(1280, 720), (700.0, 0, 639.5, 0, 700.0, 359.5, 0, 0, 1)
SMALL = CameraModel(Size(480, 360), (400.0, 0, 239.5, 0, 400.0, 179.5, 0, 0, 1))


def level_view(camera=SMALL, height=1.5, pitch=5.0, max_range=30.0):
    return GroundView(camera, ground_to_camera(height, pitch), max_range, 0.1)


def look(class_at, pitch=5.0, free=(ROAD,)):
    view = level_view(pitch=pitch)
    return view, FreeSpace(view, draw_ground(SMALL, optical_axes(pitch), 1.5, class_at), free)


def centres(view, cells):
    rows, columns = np.indices(cells.shape)
    return view.corner[0] + (columns + 0.5) * view.resolution, view.corner[1] + (rows + 0.5) * view.resolution


def cell(view, space, x, y):
    return space.cells[int((y - view.corner[1]) / view.resolution), int((x - view.corner[0]) / view.resolution)]


def beam(view, space, degrees=0):
    return space.ranges[np.abs(view.angles - np.radians(degrees)).argmin()]


@pytest.mark.parametrize(
    "camera",
    [
        CameraModel(HD, HD_K),
        CameraModel(HD, HD_K, (-0.12, 0.02, 0.001, -0.002, 0)),
        CameraModel(HD, HD_K, (-0.03, 0.004, 0, 0), distortion_model="equidistant"),
    ],
    ids=["pinhole", "plumb_bob", "fisheye"],
)
def test_the_scan_is_within_three_percent_out_to_twenty_metres(camera):
    view = level_view(camera)
    edge = lambda angle: 12 + 8 * np.cos(3 * angle)  # noqa: E731
    mask = draw_ground(camera, optical_axes(5), 1.5, lambda x, y: ring(edge(np.arctan2(y, x) - 0.1))(x, y))
    middle = np.abs(view.angles) < np.radians(40)
    ranges = FreeSpace(view, mask, [ROAD]).ranges[middle]
    np.testing.assert_allclose(ranges, edge(view.angles[middle] - 0.1), rtol=0.03)
    assert ranges.max() > 19.5 and ranges.min() < 8


@pytest.mark.parametrize("pitch", [5, 90])
@pytest.mark.parametrize("yaw", [0, 100, 180])
def test_each_cell_has_its_own_pixel_and_its_nearest_beam(pitch, yaw):
    to_camera = World(SMALL, 1.5, pitch, yaw).to_camera
    view = GroundView(SMALL, to_camera, 10, 0.1)
    x, y = centres(view, view.cell_distances)
    right, down, ahead = np.tensordot(to_camera[:3], [x, y, 0 * x, 0 * x + 1], 1)
    pixels = np.dstack([right, down]) / ahead[..., None] * 400 + (240, 180)
    is_inside = (ahead > 0) & ((pixels > 5) & (pixels < (475, 355))).all(2) & (np.hypot(x, y) < 9.9)
    has_pixel = view.cell_pixels[..., 0] >= 0
    assert is_inside.any() and has_pixel[is_inside].all() and np.hypot(x, y)[has_pixel].max() < 10.01
    np.testing.assert_allclose(view.cell_pixels[has_pixel] + 0.5, pixels[has_pixel], rtol=0, atol=0.501)
    off_beam = np.angle((x + 1j * y) / np.exp(1j * view.angles[view.cell_beams]))
    assert np.abs(off_beam[has_pixel]).max() < 0.501 * view.angle_step


@settings(max_examples=12)
@given(st.floats(0.3, 3), st.floats(0, 20), st.floats(-180, 180), st.floats(3, 7))
def test_any_pose_finds_a_ring_and_frees_nothing_beyond_it(height, pitch, yaw, heights_away):
    axes, radius = optical_axes(pitch, yaw), height * heights_away
    to_camera = np.eye(4)
    to_camera[:3] = np.column_stack([axes, axes @ (-2.0, 0.5, -height)])
    view = GroundView(SMALL, to_camera, 25, 0.1)
    space = FreeSpace(view, draw_ground(SMALL, axes, height, ring(radius)), [ROAD])
    assert view.foot == pytest.approx((2.0, -0.5)) and view.height == pytest.approx(height)
    ahead = np.cos(view.angles - np.radians(yaw)) > np.cos(np.radians(25))
    np.testing.assert_allclose(space.ranges[ahead], radius, rtol=0.03)
    distances = np.hypot(*centres(view, space.cells))
    assert 0.9 * radius < distances[space.cells == 0].max() < 1.03 * radius


@pytest.mark.parametrize("rotate", [90, 180, 270])
def test_a_turned_camera_gives_the_upright_ones_scan(rotate):
    upright = draw_ground(SMALL, optical_axes(5), 1.5, lambda x, y: np.where(y > 0, 7, 12) > x)
    mask = np.ascontiguousarray(np.rot90(upright, rotate // 90))
    height, width = mask.shape
    camera = CameraModel(Size(width, height), (400.0, 0, (width - 1) / 2, 0, 400.0, (height - 1) / 2, 0, 0, 1))
    view = GroundView(camera, ground_to_camera(1.5, 5, rotate), 30, 0.1)
    space = FreeSpace(view, mask, [ROAD])
    assert (beam(view, space, 3), beam(view, space, -3)) == pytest.approx((7, 12), rel=0.03)


def test_what_is_behind_an_obstacle_or_out_of_view_is_unknown():
    view, space = look(lambda x, y: np.where((x > 8) & (x < 9) & (y > 0.5) & (y < 2), WALL, ROAD))
    assert set(np.unique(space.cells)) == {-1, 0, 100}
    assert [cell(view, space, *at) for at in ((7, 1), (16, 2), (16, -2), (5, 4), (29, 12))] == [0, -1, 0, -1, -1]
    x, y = (axis[space.cells == 100] for axis in centres(view, space.cells))
    assert x.min() > 7.8 and x.max() < 9.2 and y.min() > 0.4 and y.max() < 2.1 and len(x) >= 15
    assert beam(view, space, 8) == pytest.approx(8.08, rel=0.03) and beam(view, space, -8) == np.inf


def test_unlabelled_ground_is_never_free_in_grid_or_scan():
    def patch(x, y):
        return np.where((x > 6) & (x < 8), 255, np.where((x > 15) & (y > 0), WALL, ROAD))

    view, space = look(patch)
    assert [cell(view, space, x, 0.5) for x in (5, 7, 10, 17)] == [0, -1, 0, -1]
    assert beam(view, space, 3) == pytest.approx(6, rel=0.03), "the wall may begin anywhere in the patch"
    assert np.isnan(beam(view, space, -3))


def test_a_masked_bonnet_hides_nothing_beyond_it():
    view, space = look(lambda x, y: np.where(x < 5, 255, wall_ahead(10)(x, y)))
    assert beam(view, space) == pytest.approx(10, rel=0.03)
    assert (cell(view, space, 4, 0), cell(view, space, 6, 0)) == (-1, 0)


@pytest.mark.parametrize("earlier_pitch", [5, 6.5])
def test_ground_that_was_labelled_before_is_no_bonnet(earlier_pitch):
    view, _ = look(wall_ahead(100))
    _, clear = look(wall_ahead(100), pitch=earlier_pitch)
    for hidden_by, expected in ((255, np.nan), (7, np.inf)):
        mask = draw_ground(SMALL, optical_axes(5), 1.5, lambda x, y: np.where(x < 5, hidden_by, ROAD))  # noqa: B023
        space = FreeSpace(view, mask, [ROAD], own_vehicle_ids=[7], never_labelled=clear.never_labelled)
        np.testing.assert_equal(beam(view, space), expected)
        assert cell(view, space, 4, 0) == -1


def test_a_blind_camera_says_nothing():
    space = FreeSpace(level_view(), np.full((360, 480), 255, np.uint8), [ROAD])
    assert (space.cells == -1).all() and np.isnan(space.ranges).all() and space.is_blind


def test_a_camera_that_looks_down_vouches_only_as_far_as_it_sees():
    view, space = look(wall_ahead(100), pitch=40)
    top_row = 1.5 / np.tan(np.radians(40) - np.arctan(180 / 400))
    assert view.ranges[view.scan_steps] == pytest.approx(top_row, rel=0.02)
    assert beam(view, space) == np.inf and np.isnan(beam(view, space, 43))
    assert not np.isfinite(space.ranges).any()


def test_a_camera_that_looks_straight_down_sees_all_round():
    view, space = look(ring(0.5), pitch=90)
    assert len(view.angles) * view.angle_step == pytest.approx(2 * np.pi)
    np.testing.assert_allclose(space.ranges, 0.5, rtol=0.03)


def test_several_classes_may_be_free():
    view, space = look(lambda x, y: np.digitize(x, [6, 10]), free=(0, 1))
    assert beam(view, space) == pytest.approx(10, rel=0.03)


def test_a_stereo_cameras_rays_start_at_its_own_lens():
    p = (400.0, 0, 239.5, -200.0, 0, 400.0, 179.5, 0, 0, 0, 1, 0)
    assert level_view(CameraModel(SMALL.size, SMALL.k, p=p, rectified=True)).foot == pytest.approx((0, -0.5))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"height": 0}, "at or under the ground"),
        ({"height": -1}, "at or under the ground"),
        ({"pitch": -30}, "no ground is in view within 30 m"),
        ({"max_range": 2}, "no ground is in view within 2 m"),
        ({"max_range": 101}, "1000 times the resolution"),
    ],
)
def test_bad_mountings_are_named(changes, cause):
    with pytest.raises(SegError, match=cause):
        level_view(**changes)
