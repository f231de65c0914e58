"""The launch files and the ros2 command, from a colcon build."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from graph import image_message, pixels
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import Image, LaserScan, PointCloud2

from bags import camera_info, cloud, header, image, make, write_messages
from helpers import ROOT, stripes
from seg_core.media.images import write_image

pytest.importorskip("launch_ros", reason="launch and the ros2 command come only with a ROS distribution")
pytest.importorskip("colcon_ros", reason="colcon is not installed")
needs_tf2 = pytest.mark.skipif(
    not (find_spec("tf2_ros") and find_spec("sensor_msgs_py")),
    reason="tf2 and sensor_msgs_py come only with a ROS distribution",
)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    shutil.copytree(
        ROOT, folder / "src/seg_ros", symlinks=True, ignore=shutil.ignore_patterns(".*", "runs", "*.egg-info")
    )
    subprocess.run([sys.executable, "-m", "colcon", "build"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder


@pytest.fixture
def ros2(ros, workspace):
    script = 'cd "$0" && . install/setup.bash && exec ros2 "$@"'
    return lambda *arguments: ros.run("bash", "-c", script, workspace, *arguments)


def write_vehicle_bag(path):
    """The striped frame from 1.5 m up, and a LiDAR point on each stripe."""

    def mount(child, height, *turn):
        shift = make("geometry_msgs/Vector3", 0, 0, height)
        pose = make("geometry_msgs/Transform", shift, make("geometry_msgs/Quaternion", *turn))
        return make("geometry_msgs/TransformStamped", header(0, "base_link"), child, pose)

    mounts = make("tf2_msgs/TFMessage", [mount("eye", 1.5, -0.5, 0.5, -0.5, 0.5), mount("lidar", 1.8, 0, 0, 0, 1)])
    fields = [make("sensor_msgs/PointField", name, 4 * index, 7, 1) for index, name in enumerate("xyz")]
    points = np.array([(10, 4, 0), (10, 0, 0), (10, -4, 0)], np.float32).view(np.uint8).ravel()
    messages = [("/tf_static", 10**9, mounts)]
    for stamp in range(10**9, 2 * 10**9, 10**8):
        info = replace(camera_info(stamp), k=np.array([80.0, 0, 47.5, 0, 80, 31.5, 0, 0, 1]))
        scan = replace(cloud(stamp + 10**7), width=3, fields=fields, data=points)
        messages += [("/cam/camera_info", stamp, info), ("/cam/image", stamp, image(stamp)), ("/lidar", stamp, scan)]
    return write_messages(path, "mcap", messages)


def output_of(command):
    assert command.wait(60) == 0
    return command.log


@needs_tf2
def test_on_a_vehicle(ros, ros2, tiny_model, tmp_path):
    parameters = tmp_path / "mine.yaml"
    example = (ROOT / "config/segmentation.yaml").read_text().replace("opacity: 0.5", "opacity: 0.25")
    parameters.write_text(
        example.replace("# rectified: false         # as", "rectified: false # as")
        + "/**:\n  ros__parameters: {use_sim_time: false}\n/car/segmentation:\n  ros__parameters: {target_fps: 5.0}\n"
    )
    arguments = ("image:=/cam/rect/image", f"model:={tiny_model}", "namespace:=car", f"params_file:={parameters}")
    overrides = ("target_fps:=12", "free_classes:=red,green", "camera_height:=1", "fixed_frame:=1e3")
    launch = ros2("launch", "seg_ros", "segmentation.launch.py", *arguments, *overrides, "cloud:=true", "grid:=true")
    masks, camera = ros.collect(Image, "/car/segmentation/labels"), ros.camera("/cam/rect/image")
    ros.answer(camera, image_message(stripes()[0]), masks)
    ros.until(lambda: ros.node.count_subscribers("/cam/rect/camera_info") == 2)
    assert ros.get("target_fps", "/car/segmentation") == 12
    assert (ros.get("rectified", "/car/cloud"), ros.get("rectified", "/car/grid")) == (True, False)
    assert (ros.get("fixed_frame", "/car/cloud"), ros.get("free_classes", "/car/grid")) == ("1e3", ["red", "green"])
    node, direct = "/car/segmentation", ("--no-daemon", "--spin-time", "2")
    assert "0.25" in output_of(ros2("param", "get", node, "overlay_opacity", *direct))
    assert "successful" in output_of(ros2("param", "set", node, "confidence_threshold", "0.4", *direct))
    assert "backend" in output_of(
        ros2("topic", "echo", "/diagnostics", "--once", "--filter", "'segmentation' in m.status[0].name", *direct)
    )
    assert "successful" in output_of(ros2("lifecycle", "set", node, "deactivate", *direct))
    assert "inactive" in output_of(ros2("lifecycle", "get", node, *direct))
    os.killpg(launch.pid, signal.SIGINT)
    assert output_of(launch).count("finished cleanly") == 3 and "Traceback" not in launch.log


def test_replay_ends_with_its_source(ros, ros2, tmp_path):
    for index in range(10):
        write_image(tmp_path / f"2024: a #1/{index}.png", stripes()[0])
    masks = ros.collect(Image, "segmentation/labels")
    launch = ros2("launch", "seg_ros", "replay.launch.py", f"source:={tmp_path / '2024: a #1'}", "rate:=0.1")
    ros.until(lambda: launch.poll() is not None)
    assert launch.returncode == 0 and len(masks) >= 9


@needs_tf2
def test_a_bag_with_camera_lidar_and_tf_gives_clouds_and_grids(ros, ros2, tiny_model, tmp_path):
    from sensor_msgs_py.point_cloud2 import read_points

    bag = write_vehicle_bag(tmp_path / "drive")
    clouds, scans = ros.collect(PointCloud2, "cloud/points"), ros.collect(LaserScan, "grid/scan")
    grids = ros.collect(OccupancyGrid, "grid/grid")
    arguments = (f"source:={bag}", f"model:={tiny_model}", "free_classes:=green", "loop:=true")
    ros2("launch", "seg_ros", "replay.launch.py", *arguments, "cloud:=true", "grid:=true")
    ros.until(lambda: min(len(clouds), len(scans), len(grids)) > 20)
    assert read_points(clouds[-1])["label"].tolist() == [0, 1, 2]
    ranges = np.array(scans[-1].ranges)
    assert ranges[len(ranges) // 2] == np.inf and np.isfinite(ranges[[20, -20]]).all()
    assert grids[-1].header.frame_id == "base_link" and set(grids[-1].data) == {-1, 0, 100}


def test_included_in_a_vehicles_own_launch_file(ros, ros2, tiny_model, tmp_path):
    (tmp_path / "car.launch.xml").write_text(
        """<launch>
          <arg name="map" default="yard"/>
          <include file="$(find-pkg-share seg_ros)/launch/segmentation.launch.py">
            <arg name="confidence_threshold" value="0.95"/>
            <arg name="overlay_opasity" value="0.1"/>
          </include>
          <arg name="autostart" default="its own default"/>
          <log message="autostart is $(var autostart)"/>
        </launch>"""
    )
    launch = ros2("launch", tmp_path / "car.launch.xml", f"model:={tiny_model}")
    ros.camera()
    assert ros.get("confidence_threshold") == 0.95
    assert "did you mean overlay_opacity?" in launch.log and "autostart is its own default" in launch.log


def test_colcon_installs_the_recipes(workspace):
    installed = {path.name for path in workspace.glob("install/**/seg_core/recipes/*.yaml")}
    assert installed == {path.name for path in (ROOT / "config/recipes").iterdir()}


def test_two_cameras(ros, ros2, tiny_model):
    mounting = ("rear.rotate:=180", "rear.crop:=[0, 0, 64, 64]", "groups:=warm=red+green,cold=blue")
    ros2("launch", "seg_ros", "two_cameras.launch.py", "rear:=/back", f"model:={tiny_model}", *mounting)
    masks = ros.collect(Image, "segmentation/rear/labels")
    labels = pixels(ros.answer(ros.camera("/back"), image_message(stripes()[0]), masks))
    assert labels[32, [10, 50, 80]].tolist() == [0, 1, 255]
    assert ros.get("rear.rotate") == 180 and ros.node.count_publishers("/segmentation/front/groups/cold")


def test_two_cameras_refuses_an_unknown_argument_as_the_file_that_it_includes_does(ros2):
    launch = ros2("launch", "seg_ros", "two_cameras.launch.py", "side:=/side")
    assert launch.wait(60) != 0 and "unknown launch argument side" in launch.log


@needs_tf2
def test_the_example_that_starts_the_nodes_by_hand(ros, ros2):
    ros2("launch", "seg_ros", "vehicle.launch.py")
    readers = {"/camera/image_raw": 1, "/points": 1, "/segmentation/labels": 2, "/segmentation/label_info": 2}
    ros.until(lambda: {topic: ros.node.count_subscribers(topic) for topic in readers} == readers)
    assert ros.node.count_subscribers("/camera/camera_info") >= 2 and ros.node.count_publishers("/grid/map") == 1


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("model:=/no/such", "not a model folder"),
        ("params_file:=no.yaml", "no.yaml"),
        ("confidence_treshold:=0.9", "did you mean confidence_threshold?"),
        ("keep_stamps:=true", "unknown launch argument keep_stamps"),
        ("gpu:=first", "gpu must be a whole number, not 'first'"),
    ],
)
def test_a_failure_fails_the_launch(ros2, argument, cause):
    launch = ros2("launch", "seg_ros", "segmentation.launch.py", argument)
    assert launch.wait(60) != 0 and cause in launch.log
