import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import SHARED_DATA, needs_shared_data
from seg_core.geometry.camera_frames import levelling_from_camera, with_optical_axes
from seg_core.geometry.objects import class_of, find_objects
from seg_core.geometry.tracking import Tracker
from seg_core.model.published import published_classes
from seg_core.runtime.segmenter import Segmenter
from streets import CLASSES, GROUND_Z, ID, face, lidar_scene, person, vehicle


def found_in(*parts):
    return find_objects(*lidar_scene(*parts), CLASSES, np.eye(3), np.zeros(3), 50)


def names_in(*parts):
    return sorted(class_of(detection.votes, CLASSES) for detection in found_in(*parts))


@settings(max_examples=15, deadline=None)
@given(st.floats(8, 25), st.floats(3, 6), st.floats(-0.9, -0.1))
def test_a_cars_box_lies_along_its_two_visible_faces(x, y, yaw):
    (car,) = found_in(*vehicle(x, y, yaw))
    assert car.box.centre == pytest.approx((x, y, GROUND_Z + 0.75), abs=0.25)
    assert car.box.size == pytest.approx((4.4, 1.8, 1.5), abs=0.3)
    assert abs(np.sin(car.box.yaw - yaw)) < 0.06 and 0.9 < car.score <= 1


def test_a_car_seen_from_behind_reaches_away_from_the_sensor():
    (car,) = found_in(face((15, -0.9), (15, 0.9), 1.5, "car"))
    assert car.box.centre[:2] == pytest.approx((16.9, 0), abs=0.15) and abs(np.sin(car.box.yaw)) < 0.06


def test_a_car_that_is_half_out_of_the_image_gets_its_whole_box():
    xyz, labels = lidar_scene(*vehicle(9, 5, 0))
    labels[xyz[0] < 10] = 255
    (car,) = find_objects(xyz, labels, CLASSES, np.eye(3), np.zeros(3), 50)
    assert car.box.centre[:2] == pytest.approx((9, 5), abs=0.25)


def test_children_cluster_together_and_name_an_object_only_when_they_agree():
    rider, bike = face((10, 0), (10.5, 0), 1.7, "bicyclist"), face((9.4, 0.1), (11.1, 0.1), 1.0, "bicycle")
    assert names_in(rider, bike) == ["bicyclist"] and names_in(bike) == ["bicycle"]
    assert names_in(*vehicle(15, 4, 0, "truck")) == ["truck"]
    assert names_in(face((15, 3), (17, 3), 2, "truck"), face((17, 3), (19, 3), 2, "bus")) == ["car"]


def test_cargo_is_an_object_unless_it_is_part_of_another():
    cargo = face((12, -3), (12, -2.6), 0.3, "obstacle")
    assert names_in(cargo, person(10, 0)) == ["obstacle", "pedestrian"]
    assert names_in(face((15, 3.5), (15, 4), 1.2, "obstacle"), *vehicle(15, 4, 0)) == ["car"]


@pytest.mark.parametrize("behind", [1.0, 3.0, 10.0])
def test_the_wall_and_the_ground_that_borrow_a_persons_label_make_no_object(behind):
    xyz, labels = lidar_scene(person(10, 0), face((10 + behind, -4), (10 + behind, 4), 3, "wall"))
    x, y, z = xyz
    labels[(np.abs(y) < 0.04 * x) & (x > 9) & (z < GROUND_Z + 1.9)] = ID["pedestrian"]
    (found,) = find_objects(xyz, labels, CLASSES, np.eye(3), np.zeros(3), 50)
    assert found.box.centre[:2] == pytest.approx((10, 0), abs=0.3) and found.box.size[0] < 0.7


def test_a_person_behind_another_is_an_object_too():
    assert names_in(person(10, 0), person(13, 0.5)) == ["pedestrian"] * 2


@pytest.mark.parametrize("junk", [np.nan, np.inf, 0, 1e30])
def test_points_that_are_no_points(junk):
    assert names_in(person(10, 0), (np.full((3, 50), junk), ID["car"])) == ["pedestrian"]
    assert not find_objects(np.empty((3, 0), np.float32), np.empty(0, np.uint8), CLASSES, np.eye(3), np.zeros(3), 50)


def test_a_depth_cameras_cloud_is_levelled():
    xyz, labels = lidar_scene(person(10, 2))
    optical = with_optical_axes(np.eye(4))
    assert (levelling_from_camera(optical) == np.eye(4)).all()
    levelling = levelling_from_camera(np.eye(4))[:3, :3]
    (found,) = find_objects(optical[:3, :3].astype(np.float32) @ xyz, labels, CLASSES, levelling, np.zeros(3), 50)
    assert found.box.centre[:2] == pytest.approx((10, 2), abs=0.3)


@pytest.mark.parametrize("has_odometry", [True, False])
def test_ids_hold_past_parked_cars_and_through_a_missed_scan(has_odometry):
    tracker, ids = Tracker(), []
    for scan in range(8):
        driven = 1.5 * scan
        walker = [person(25 - driven, -4 + 0.15 * scan)] if scan != 4 else []
        found = found_in(*vehicle(18 - driven, 4, 0), *vehicle(23.5 - driven, 4, 0), *walker)
        found.sort(key=lambda detection: detection.box.centre[0])
        ids.append([track.id for track in tracker.update(found, np.array([driven * has_odometry, 0]), scan / 10)])
    assert len(set(ids[0])) == 3 and ids == [ids[0]] * 4 + [ids[0][:2]] + [ids[0]] * 3
    assert not {track.id for track in tracker.update(found, np.zeros(2), 0)} & set(ids[0]), "after a bag has looped"


@needs_shared_data
def test_the_kitti_drive():
    from benchmarks.kitti_drive import Drive
    from benchmarks.objects import score_drive, steady_masks

    drive, segmenter = Drive(SHARED_DATA / "kitti_drive"), Segmenter()
    counts, _ = score_drive(drive, steady_masks(drive, segmenter), published_classes(segmenter.model))
    # Under the benchmark's figures, since engines differ in a few pixels from one CPU to the next.
    assert counts["Car found"] > 0.85 * counts["Car"] and counts["Cyclist found"] > 0.8 * counts["Cyclist"]
    assert counts["false"] < 1.2 * len(drive.scanned_frames) and counts["id changes"] <= 3
