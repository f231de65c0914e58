import numpy as np
from graph import pixels, stamp_of
from sensor_msgs.msg import Image, LaserScan
from vehicle import Vehicle, cells_within

from grounds import Block
from seg_core.geometry.camera_model import CameraModel
from seg_core.geometry.odometry import Pose2D
from seg_core.media.sizes import Size
from streets import CLASSES, ID, open_road

FISHEYE = CameraModel(Size(320, 240), (92.0, 0, 159.5, 0, 92.0, 119.5, 0, 0, 1), distortion_model="equidistant")
ALL_ROUND = {"front": (2.0, 0.0, 0), "left": (1.0, 0.9, 90), "rear": (-1.0, 0.0, 180), "right": (1.0, -0.9, -90)}


def test_four_fisheyes_on_a_turning_vehicle_make_one_map(ros):
    vehicle = Vehicle(ros, ALL_ROUND, FISHEYE, pitch=25, class_costs=["sidewalk=60"], memory=100.0)
    pictures = ros.collect(Image, "grid/map_image", 1)
    vehicle.ground = lambda x, y: np.where(
        y < -3, ID["sidewalk"], np.where(np.abs(x - 2) < 0.3, ID["road_marking"], ID["road"])
    )
    vehicle.blocks = [Block((7, 7.6), (-1.3, -0.7), 0.8, ID["obstacle"])]
    vehicle.wake()
    for yaw in np.linspace(0, 1.5, 16):
        vehicle.pose = Pose2D(6 * np.sin(yaw), 6 * (1 - np.cos(yaw)), yaw)
        grid = vehicle.look()
    assert grid.header.frame_id == "odom" and "jumped" not in vehicle.process.log
    assert (cells_within(grid, (-3, 5), (-2.8, 6)) == 0).all() and (cells_within(grid, (-1, 5), (-5, -3.2)) == 60).all()
    assert (cells_within(grid, (6.8, 7.8), (-1.5, -0.5)) == 100).sum() >= 10
    ros.until(lambda: pictures and stamp_of(pictures[-1]) == stamp_of(grid))
    corner = grid.info.origin.position
    paint = pixels(pictures[-1])[::-1][int(-corner.y * 10), int((2 - corner.x) * 10)]
    assert (paint == CLASSES.palette[ID["road_marking"]]).all()

    vehicle.working.remove("rear")
    assert vehicle.complains("nothing arrives on /rear/labels").name == "grid: rear"


def test_each_fault_is_named_and_stale_ground_is_never_shown_as_fresh(ros):
    vehicle, scans = Vehicle(ros, memory=6.0), ros.collect(LaserScan, "grid/scan")
    vehicle.has_odometry = False
    vehicle.complains("the map has no odometry: no transform from 'base_link' to 'odom'")
    ros.until(lambda: ros.node.count_subscribers("/grid/map"))
    scans.clear()
    vehicle.complains("no odometry")
    assert not vehicle.maps and not scans, "a scan would tell Nav2 that the map is fresh"

    vehicle.has_odometry, vehicle.blocks = True, [Block((6, 6.5), (-0.5, 0.5), 0.5, ID["obstacle"])]
    vehicle.wake()
    assert (cells_within(vehicle.look(3), (3, 5), (-1, 1)) == 0).all()
    vehicle.has_odometry, vehicle.blocks, vehicle.ground = False, [], lambda x, y: np.where(x < 5, ID["road"], 255)
    for _ in range(2):
        vehicle.complains("no camera feeds the map")
    assert 100 in vehicle.maps[-1].data
    vehicle.has_odometry = True
    vehicle.wake()
    assert 100 not in vehicle.look(2).data, "the odometry may have started anew"
    vehicle.ground = open_road
    vehicle.pose = Pose2D(0.0, 0.0, np.pi)
    vehicle.complains("'odom' jumped by 0.0 m and 180 degrees")
    assert (cells_within(vehicle.look(), (3, 7), (-1, 1)) == -1).all() and vehicle.process.log.count("jumped") == 1

    assert ros.set("class_costs", ["pavement=5"], "/grid").successful
    vehicle.complains("class_costs names 'pavement', which is not one of")
    assert "write CLASS=COST" in ros.set("class_costs", ["sidewalk"], "/grid").reason
    assert ros.set("class_costs", [""], "/grid").successful

    vehicle.blocks = [Block((-6.5, -6), (-0.5, 0.5), 0.5, ID["obstacle"])]
    vehicle.wake()
    last = vehicle.look(3)
    ros.until(lambda: 0 not in vehicle.maps[-1].data)
    assert 100 in vehicle.maps[-1].data
    ros.until(lambda: set(vehicle.maps[-1].data) == {-1})
    assert stamp_of(vehicle.maps[-1]) == stamp_of(last) and "Traceback" not in vehicle.process.log
