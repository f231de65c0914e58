"""The rviz2 layout that each kind of launch gets."""

import pytest

from helpers import ROOT
from seg_ros.launching.arguments import LAUNCH_ARGUMENTS
from seg_ros.launching.parameter_tables import import_tables
from seg_ros.launching.plan import plan_nodes
from seg_ros.launching.qt_window_state import Column, window_state
from seg_ros.launching.rviz_layout import layout_for, warnings_about_frames

TABLES = import_tables("segmentation", "cloud", "grid")
DEFAULTS = {name: info.default for name, info in LAUNCH_ARGUMENTS.items()}
OVERLAY = "segmentation/overlay"


def plan(command_line):
    given = dict(argument.split(":=") for argument in command_line.split())
    return plan_nodes({**DEFAULTS, "rviz": "true", **given}, TABLES)


def layout(command_line):
    return layout_for(ROOT / "config/segmentation.rviz", plan(command_line))


def displays(command_line):
    return layout(command_line)["Visualization Manager"]["Displays"]


def frames(command_line):
    """The fixed frame, and the one that the view, the vehicle and the scale share."""
    manager = layout(command_line)["Visualization Manager"]
    vehicle = manager["Views"]["Current"]["Target Frame"]
    assert [each["Reference Frame"] for each in manager["Displays"] if "Topic" not in each] == [vehicle, vehicle]
    return manager["Global Options"]["Fixed Frame"], vehicle


@pytest.mark.parametrize(
    ("command_line", "fixed", "vehicle"),
    [
        ("cloud:=true", "base_link", "base_link"),
        ("cloud:=true fixed_frame:=/odom", "odom", "base_link"),
        ("grid:=true ground_frame:=/floor", "floor", "floor"),
        ("grid:=true ground_frame:=floor fixed_frame:=map", "map", "floor"),
        ("grid:=true camera_height:=1.4", "grid_ground", "grid_ground"),
        ("grid:=true camera_height:=0", "base_link", "base_link"),
        ("grid:=true camera_height:=1.4 cloud:=true", "grid_ground", "grid_ground"),
        ("grid:=true camera_height:=1.4 scan_frame:=foot fixed_frame:=odom", "odom", "foot"),
        ("grid:=true camera_height:=1.4 ros_namespace:=/fleet namespace:=car/", *["fleet/car/grid_ground"] * 2),
        ("grid:=true cameras:=front,rear front.camera_height:=1 front.scan_frame:=nose", "nose", "nose"),
        ("grid:=true cameras:=front,rear rear.camera_height:=1", "base_link", "base_link"),
    ],
)
def test_frames(command_line, fixed, vehicle):
    assert frames(command_line) == (fixed, vehicle)


def test_frames_may_come_from_the_parameter_file_and_arguments_override_them(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("/**/grid: {ros__parameters: {ground_frame: floor, fixed_frame: odom}}")
    assert frames(f"grid:=true params_file:={path}") == ("odom", "floor")
    assert frames(f"grid:=true params_file:={path} fixed_frame:=map") == ("map", "floor")
    assert frames(f"grid:=true params_file:={ROOT / 'config/segmentation.yaml'}") == ("base_link", "base_link")


@pytest.mark.parametrize(
    ("command_line", "topics"),
    [
        ("", [OVERLAY]),
        ("cloud:=true", [OVERLAY, "cloud/points", "cloud/markers"]),
        ("grid:=true", [OVERLAY, "grid/grid", "grid/scan"]),
        ("grid:=true fixed_frame:=odom", [OVERLAY, "grid/map", "grid/map_image", "grid/scan"]),
        ("cameras:=a,b", ["segmentation/a/overlay", "segmentation/b/overlay"]),
    ],
)
def test_only_what_was_launched_is_shown(command_line, topics):
    assert [each["Topic"]["Value"] for each in displays(command_line) if "Topic" in each] == topics
    assert all(each["Enabled"] for each in displays(command_line))


@pytest.mark.parametrize(
    ("mounting", "cameras"),
    [("", "ab"), ("camera_height:=1", "a"), ("b.camera_height:=1", "a"), ("camera_height:=1 fixed_frame:=odom", "ab")],
)
def test_a_camera_whose_frame_is_not_in_tf_has_no_scan_display(mounting, cameras):
    scans = [each for each in displays(f"grid:=true cameras:=a,b {mounting}") if each["Class"].endswith("LaserScan")]
    assert [scan["Topic"]["Value"] for scan in scans] == [f"grid/{camera}/scan" for camera in cameras]


@pytest.mark.parametrize(
    ("command_line", "columns"),
    [
        ("", [Column(1400, ["Overlay"])]),
        ("cameras:=a,b,c", [Column(700, ["Overlay: a", "Overlay: c"]), Column(700, ["Overlay: b"])]),
        ("grid:=true fixed_frame:=odom", [Column(630, ["Overlay", "Map in class colours", "Displays"])]),
    ],
)
def test_the_pictures_fill_the_window_unless_there_is_something_in_3d(command_line, columns):
    window = layout(command_line)["Window Geometry"]
    assert bytes.fromhex(window["QMainWindow State"]) == window_state(columns, window["Height"])


def test_the_overlay_has_its_legend_with_rviz_unless_that_is_turned_off():
    legends = [plan(line)["segmentation"].get("legend") for line in ("", "legend:=false", "rviz:=false")]
    assert legends == [True, False, None]


def test_points_that_cannot_share_a_frame_with_the_grid_get_a_warning():
    [warning] = warnings_about_frames(plan("cloud:=true grid:=true camera_height:=1"))
    assert "unless grid_ground is in TF" in warning
    assert not warnings_about_frames(plan("cloud:=true grid:=true"))
    assert not warnings_about_frames(plan("grid:=true camera_height:=1"))
