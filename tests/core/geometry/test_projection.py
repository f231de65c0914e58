from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import SHARED_DATA, needs_shared_data
from seg_core import SegError
from seg_core.geometry.camera_frames import (
    baseline_of,
    is_body_frame,
    is_own_frame,
    with_optical_axes,
    without_baseline,
)
from seg_core.geometry.camera_model import CameraModel
from seg_core.geometry.cloud_labels import label_points
from seg_core.geometry.poses import rigid_transform
from seg_core.media.sizes import Size

SIZE, K = Size(640, 480), (500.0, 0, 319.5, 0, 510.0, 239.5, 0, 0, 1)
PINHOLE, ONES = CameraModel(SIZE, K), np.ones((480, 640), np.uint8)
small = st.floats(-0.05, 0.05)


def labels_of(points, camera=PINHOLE, mask=ONES, occlusion=1.5):
    return label_points(np.array(points, np.float32).reshape(-1, 3).T, np.eye(4), camera, mask, occlusion)


def pixels_of(points, camera):
    projection = camera.project(np.array(points, float).T, np.eye(4))
    return np.column_stack([projection.u, projection.v]) - 0.5


def pixel_of(point, camera):
    """Read back through masks that hold their own coordinates."""
    rows, columns = np.indices(camera.size[::-1])
    parts = [
        int(labels_of([point], camera, part.astype(np.uint8))[0])
        for axis in (columns, rows)
        for part in divmod(axis, 100)
    ]
    return 100 * parts[0] + parts[1], 100 * parts[2] + parts[3]


@given(
    st.sampled_from([("plumb_bob", 5), ("rational_polynomial", 8), ("rational_polynomial", 14), ("equidistant", 4)]),
    st.lists(small, min_size=14, max_size=14),
)
def test_projection_is_opencvs(kind, coefficients):
    points = np.random.default_rng(0).uniform((-3, -2, 5), (3, 2, 9), (50, 3))
    d, zero = np.array(coefficients[: kind[1]]), np.zeros(3)
    project = cv2.fisheye.projectPoints if kind[0] == "equidistant" else cv2.projectPoints
    expected = project(points[None], zero, zero, np.reshape(K, (3, 3)), d)[0].reshape(-1, 2)
    camera = CameraModel(SIZE, K, tuple(d), distortion_model=kind[0])
    np.testing.assert_allclose(pixels_of(points, camera), expected, atol=1e-3)


def test_rectified_images_use_r_and_p_as_opencv_rectifies():
    d, r = (-0.2, 0.05, 0, 0, 0), cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0]
    p = np.array([[450.0, 0, 300, 0], [0, 450, 250, 0], [0, 0, 1, 0]])
    point, k = np.array([1.0, -0.5, 6]), np.reshape(K, (3, 3))
    raw = cv2.projectPoints(point[None], np.zeros(3), np.zeros(3), k, np.array(d))[0]
    expected = cv2.undistortPoints(raw, k, np.array(d), R=r, P=p).ravel()
    camera = CameraModel(SIZE, K, d, tuple(r.ravel()), tuple(p.ravel()), rectified=True)
    assert pixel_of(point, camera) == pytest.approx(expected, abs=0.51)


def test_binning_and_region_of_interest():
    camera = CameraModel(SIZE, K, binning=(2, 4), roi=(100, 40, 400, 400))
    assert pixel_of((1.015, 0.6, 10), PINHOLE) == (370, 270)
    assert (camera.size, pixel_of((1.015, 0.6, 10), camera)) == ((200, 100), (135, 57))


def test_points_that_the_camera_cannot_see():
    points = [(0, 0, 5), (0, 0, -5), (0, 0, 0), (9, 0, 5), (np.nan, 0, 5), (0, 0, np.inf), (np.inf, np.inf, np.inf)]
    assert labels_of(points).tolist() == [1] + [255] * 6
    assert labels_of([]).shape == (0,)


def test_points_folded_back_by_the_polynomial():
    camera = CameraModel(SIZE, K, (-0.3, 0, 0, 0, 0))
    assert 0 < camera.lens.distort(*np.array([[1.7], [0], [1]]))[0] < 0.5
    assert labels_of([(1.7, 0, 1), (0.5, 0, 1)], camera).tolist() == [255, 1]


@pytest.mark.parametrize("miss", [1e-7, 1e-4, -1e-4])
def test_a_pole_that_cancels_costs_no_corner(miss):
    """Numerator and denominator share a factor that is zero well inside the image."""
    numerator, denominator = np.convolve([1, -4 - miss], [1, -0.1]), np.convolve([1, -4], [1, 0.05])
    camera = CameraModel(
        SIZE, K, (*numerator[1:], 0, 0, 0, *denominator[1:], 0), distortion_model="rational_polynomial"
    )
    plain = CameraModel(SIZE, K, (-0.1, 0, 0, 0, 0, 0.05, 0, 0), distortion_model="rational_polynomial")
    diagonal = np.linspace((0, 0, 1), (0.72, 0.52, 1), 3000)
    assert pixels_of(diagonal, plain)[-1, 0] > 630
    np.testing.assert_allclose(pixels_of(diagonal, camera), pixels_of(diagonal, plain), atol=0.5)


def test_nothing_is_seen_beyond_a_real_pole():
    camera = CameraModel(SIZE, K, (0, 0, 0, 0, 0, -1.0, 0, 0), distortion_model="rational_polynomial")
    assert labels_of([(0.3, 0, 1), (3, 0, 1)], camera).tolist() == [1, 255]


def test_a_fisheye_sees_beside_and_behind_itself():
    camera = CameraModel(SIZE, (160.0, 0, 319.5, 0, 160.0, 239.5, 0, 0, 1), (0.0,) * 4, distortion_model="equidistant")
    angles = np.radians([0, 89.5, 90, 100, 110])
    points = 5 * np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)])
    np.testing.assert_allclose(pixels_of(points, camera)[:, 0], 319.5 + 160 * angles, atol=0.01)
    assert labels_of([*points, (0, 0, -5)], camera).tolist() == [1] * 5 + [255]


@pytest.mark.parametrize(
    "changes",
    [
        {"p": (*K[:3], 0, *K[3:6], 0, 0, 0, 0, 0), "rectified": True},
        {"k": (*K[:8], 0)},
        {"rectified": True},
    ],
    ids=["P without its 1", "K without its 1", "no P and no distortion"],
)
def test_what_a_driver_left_at_zero(changes):
    usual = CameraModel(SIZE, K, binning=(2, 2), roi=(100, 40, 400, 400))
    assert pixel_of((1.015, 0.6, 10), replace(usual, **changes)) == pixel_of((1.015, 0.6, 10), usual) == (135, 115)


@pytest.mark.parametrize(("made_for", "used_on"), [((320, 240), (640, 480)), ((1920, 1080), (1280, 720))])
def test_intrinsics_for_another_image_size_are_named(made_for, used_on):
    k = (277.0, 0, made_for[0] / 2, 0, 277.0, made_for[1] / 2, 0, 0, 1)
    with pytest.raises(SegError, match=f"about {Size(*made_for)}, but these are {Size(*used_on)}"):
        CameraModel(Size(*used_on), k)
    assert CameraModel(Size(made_for[0], made_for[1] * 2 // 3), k).size.width == made_for[0], "a crop is no fault"


def test_a_beam_without_a_return_gets_no_class_and_hides_nothing():
    lidar_ahead_of_the_camera = rigid_transform((0, 0, 2), (0, 0, 0, 1))
    xyz = np.array([(0, 0, 0), (0, 0, 5)], np.float32).T
    assert label_points(xyz, lidar_ahead_of_the_camera, PINHOLE, ONES, 1.5).tolist() == [255, 1]


def test_a_frame_that_is_not_optical_is_told_from_one_that_is():
    ahead = np.random.default_rng(0).uniform((5, -3, -1), (9, 3, 1), (50, 3)).T
    optical = with_optical_axes(np.eye(4))
    assert is_body_frame(np.eye(4)) and is_body_frame(np.eye(4), ahead)
    assert not is_body_frame(optical) and not is_body_frame(optical, ahead)
    assert not is_body_frame(np.eye(4), optical[:3, :3] @ ahead), "a depth camera's cloud in its optical frame"
    assert (label_points(ahead, optical, PINHOLE, ONES, 0) == 1).all()


@pytest.mark.parametrize(
    ("frame", "others", "is_own"),
    [
        ("infra2_optical", [-0.5], True),
        ("infra1_optical", [0.5], False),
        ("right_side_optical", [0.5], False),
        ("zed_right_optical", [], True),
        ("right_pair/left_optical", [], False),
        ("stereo", [-0.25], False),
    ],
)
def test_whose_frame_a_right_camera_names(frame, others, is_own):
    right = CameraModel(SIZE, K, p=(*K[:3], -250.0, *K[3:6], 0, 0, 0, 1, 0), rectified=True)
    assert is_own_frame(frame, baseline_of(right), [np.array([x, 0, 0]) for x in others]) == is_own
    assert not baseline_of(without_baseline(right)).any()
    with pytest.raises(SegError, match="unclear whose frame"):
        is_own_frame("middle", baseline_of(right), [np.array([x, 0, 0]) for x in (-0.5, 0.5)])


def grid(xs, ys, zs):
    return np.stack(np.meshgrid(xs, ys, zs), -1).reshape(-1, 3)


def test_points_behind_a_nearer_object_are_hidden_through_its_gaps():
    board = grid(np.arange(-1, 1.01, 0.1), np.arange(-1, 1.01, 0.1), [5])
    wall = grid(np.arange(-8, 8, 0.23), np.arange(-6, 6, 0.23), [20])
    labels = labels_of(np.vstack([board, wall]))
    spread = np.abs(wall[:, :2]).max(1)
    assert (labels[: len(board)] == 1).all()
    assert (labels[len(board) :][spread < 3.7] == 255).all() and (labels[len(board) :][spread > 4.1] == 1).all()
    assert (labels_of(np.vstack([board, wall]), occlusion=0) == 1).all()


def test_the_road_and_walls_do_not_hide_themselves():
    road, wall = (
        grid(np.arange(-3, 3, 0.05), [1.6], np.arange(6, 90, 0.2)),
        grid([3], np.arange(-2, 1.6, 0.05), np.arange(6, 90, 0.2)),
    )
    assert (labels_of(road) == 1).all() and (labels_of(wall) == 1).all()


def test_bad_calibrations_are_named():
    with pytest.raises(SegError, match="matrix K is zero"):
        CameraModel(SIZE, (0.0,) * 9)
    with pytest.raises(SegError, match="unknown distortion model 'mei'"):
        CameraModel(SIZE, K, (0.1,), distortion_model="mei")
    with pytest.raises(SegError, match="R is not a rotation"):
        CameraModel(SIZE, K, r=(1, 0, 0, 0, 1, 0, 0, 0, 0), p=(*K[:3], 0, *K[3:6], 0, 0, 0, 1, 0), rectified=True)
    with pytest.raises(SegError, match="mask is 320x480, but the calibration is for 640x480"):
        labels_of([(0, 0, 1)], mask=ONES[:, :320])


@needs_shared_data
def test_a_real_cars_points_take_the_label_of_its_box():
    from benchmarks.kitti_scan import read_boxes, read_scan

    scan = read_scan(SHARED_DATA / "kitti_lidar/000002")
    _, (left, top, right, bottom), inside = read_boxes(SHARED_DATA / "kitti_lidar/000002", scan)[1]
    mask = np.zeros(scan.rgb.shape[:2], np.uint8)
    mask[top : bottom + 1, left : right + 1] = 8
    xyz = scan.points[:, :3].T
    assert inside.sum() > 50
    assert (label_points(xyz, scan.to_camera, scan.camera, mask, 0)[inside] == 8).all()
    assert (label_points(xyz, scan.to_camera, scan.camera, mask, 1.5)[inside] == 8).mean() > 0.9
