"""What the launch files make of their arguments. This needs the nodes' tables, but not launch itself."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bags import write_bag
from seg_core import SegError
from seg_ros.launching.arguments import (
    LAUNCH_ARGUMENTS,
    SEGMENTATION_ONLY,
    closest_name,
    targets_of,
    warnings_about_unused,
)
from seg_ros.launching.parameter_tables import MODULES, import_tables, read_tables
from seg_ros.launching.plan import plan_nodes
from seg_ros.launching.rectified import looks_rectified

ALL = import_tables(*MODULES)
LIVE = {node: table for node, table in ALL.items() if node != "replay"}
DEFAULTS = {name: default for name, (default, _) in LAUNCH_ARGUMENTS.items()}


def plan(tables=LIVE, **arguments):
    return plan_nodes({**DEFAULTS, "cloud": "true", "grid": "true", **arguments}, tables)


@pytest.fixture(autouse=True)
def active_environment(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def test_the_launch_files_import_no_library_that_the_systems_python_lacks():
    script = "import sys, seg_ros.launching.rviz_layout, seg_ros.middleware.dds_profile; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "cv2", "pydantic", "rclpy"} & set(imported.split())


def test_the_tables_come_from_the_python_on_the_path(monkeypatch, tmp_path):
    assert read_tables("grid") == {"grid": ALL["grid"]}
    (tmp_path / "pydantic.py").write_text("import a_missing_library")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{os.environ.get('PYTHONPATH', '')}")
    with pytest.raises(SegError, match="virtual environment active. a_missing_library is not installed"):
        read_tables("grid")


def test_every_parameter_reaches_its_node_with_its_type():
    examples = {bool: ("True", True), int: ("90", 90), float: ("2", 2.0), str: ("007", "007")}
    for node, table in ALL.items():
        assert not table.keys() & LAUNCH_ARGUMENTS.keys()
        for name, entry in table.items():
            if type(entry.default) in examples and name not in ("image_transport", "source"):
                text, value = examples[type(entry.default)]
                argument = f"{node}.{name}" if name in SEGMENTATION_ONLY else name
                given = plan(ALL, **{argument: text})[node].overrides[name]
                assert (given, type(given)) == (value, type(value)), name


@pytest.mark.parametrize("text", ["road,007", "[road, 007]", "['road', \"007\"]"])
def test_lists(text):
    assert plan(free_classes=text)["grid"].overrides == {"free_classes": ["road", "007"]}


def test_cloud_and_grid_are_left_to_follow_the_model():
    plans = plan(model="large", label_set="camvid", steady="false", **{"grid.rectified": "false", "rectified": "true"})
    assert [each.overrides for each in plans.values()] == [
        {"model": "large", "label_set": "camvid", "steady": False},
        {"rectified": True},
        {"rectified": False},
    ]


def test_several_cameras():
    arguments = {"front.rotate": "90", "rear.camera_height": "1", "rear.camera_info": "/info", "fixed_frame": "odom"}
    plans = plan(cameras="front,rear", front="/f/image_rect/compressed", **arguments)
    assert plans["segmentation"].remappings == {"front/image": "/f/image_rect", "rear/image": "rear/image"}
    both = {"cameras": ["front", "rear"], "front.rotate": 90}
    assert plans["segmentation"].overrides == {**both, "image_transport": "compressed"}
    grid, cloud = plans["grid"], plans["cloud"]
    assert grid.overrides == {**both, "rear.camera_height": 1.0, "fixed_frame": "odom"}
    assert grid.defaults == {"rectified": True, "rear.rectified": False}
    assert [grid.remappings[f"{name}/camera_info"] for name in both["cameras"]] == ["/f/camera_info", "/info"]
    assert grid.remappings["rear/labels"] == "segmentation/rear/labels"
    assert (cloud.remappings["labels"], cloud.remappings["camera_info"]) == (
        "segmentation/front/labels",
        "/f/camera_info",
    )


def test_a_replay_of_several_cameras(tmp_path):
    bag = write_bag(tmp_path / "bag", "mcap", ["/cam_front/image_raw", "/cam_rear/image_undistorted"])
    plans = plan(ALL, source=str(bag), cameras="front,rear", fixed_frame="odom", **{"front.camera_info_url": "a.yaml"})
    assert (
        plans["replay"].overrides["cameras"] == ["front", "rear"]
        and "front.camera_info_url" in plans["replay"].overrides
    )
    assert plans["replay"].remappings["rear/camera_info"] == plans["grid"].remappings["rear/camera_info"]
    assert plans["grid"].defaults == {"rectified": False, "rear.rectified": True}


def test_a_replay_publishes_where_the_others_listen():
    plans = plan(ALL, image="/cam/image/compressed", points="/lidar", topic="/left/image_rect", keep_stamps="true")
    assert plans["replay"].remappings == {"image": "/cam/image", "camera_info": "/cam/camera_info", "points": "/lidar"}
    assert plans["replay"].overrides["keep_stamps"] is True and plans["segmentation"].overrides == {
        "image_transport": "raw"
    }
    assert plans["cloud"].defaults == {"rectified": True} and not plans["cloud"].overrides


def test_a_bags_own_topic_says_whether_it_is_rectified(tmp_path):
    bag = write_bag(tmp_path / "bag", "mcap", ["/zed/rgb/rect/image"])
    assert plan(ALL, source=str(bag))["grid"].defaults == {"rectified": True, "frozen_check": False}


def test_which_topics_look_rectified():
    rectified = ["/zed/rgb/rect/image", "image_rect", "/cam/image_rect_color", "/infra1/image_rect_raw", "rectified/a"]
    rectified += ["/cam/image_undistorted", "/cam/imageRect", "/cam0/ImageRectColor", "/IMAGE_RECT", "/left/rect0"]
    raw = ["image_direct", "/cam/image_raw", "/zed/rgb/raw/image", "/corrected/image", "/unrectified/image"]
    raw += ["/cam/image_distorted", "/cam/unRectified", "/non_rectified/image", "/imageRectangle"]
    assert [topic for topic in rectified + raw if looks_rectified(topic)] == rectified


def test_no_argument_is_ignored_without_a_word():
    assert not targets_of("grid.max_skew", LIVE) and not targets_of("front.max_range", LIVE)
    assert closest_name("front.overlay_opasity", LIVE["segmentation"]) == "front.overlay_opacity"
    values = {**DEFAULTS, "max_range": "9", "target_fps": "9", "max_skew": ""}
    assert warnings_about_unused(values, LIVE) == ["max_range has no effect without grid:=true"]


@pytest.mark.parametrize(
    ("section", "applies"),
    [
        ("/**: {%s}", True),
        ("/**/grid: {%s}", True),
        ("/*/*/grid: {%s}", True),
        ("fleet: {car: {grid: {%s}}}", True),
        ("/fleet/car/grid: {%s}", True),
        ("grid: {%s}", False),
        ("/*/grid: {%s}", False),
        ("/**/cloud: {%s}", False),
    ],
)
def test_the_sections_of_a_parameter_file_match_nodes_as_in_ros(tmp_path, section, applies):
    path = tmp_path / "mine.yaml"
    path.write_text(section % "ros__parameters: {rear: {camera_height: 1.5}}")
    grid = plan(params_file=str(path), ros_namespace="/fleet", namespace="car")["grid"]
    assert grid.from_file == ({"rear.camera_height": 1.5} if applies else {})


def test_cameras_that_a_parameter_file_names_are_connected_too(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("segmentation: {ros__parameters: {cameras: [front, rear]}}")
    plans = plan(params_file=str(path), front="/f/image")
    assert plans["segmentation"].remappings == {"front/image": "/f/image", "rear/image": "rear/image"}
    assert plans["cloud"].remappings["labels"] == plans["grid"].remappings["labels"] == "segmentation/front/labels"


def test_a_parameter_file_that_is_not_yaml_is_refused_in_one_line(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("grid: [")
    with pytest.raises(SegError, match=r"^params_file .*mine.yaml is not YAML: .*line 1.*$"):
        plan(params_file=str(path))
