"""The rviz2 layout for what a launch has started. Its Map display ignores -f, so the frames must stand in the file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from seg_ros.launching.plan import NodePlan, Plans
from seg_ros.launching.qt_window_state import Column, window_state
from seg_ros.process.camera_names import prefix_of

Display = dict[str, Any]

IMAGE_CLASS = "rviz_default_plugins/Image"
# Beside a 3D view, the pictures and the list of displays have this share of the window's width.
COLUMN_SHARE = 0.45


def layout_for(template: Path, plans: Plans) -> dict[str, Any]:
    """The template has one of each display; the layout has those that will get messages."""
    layout = yaml.safe_load(template.read_text())
    manager, window = layout["Visualization Manager"], layout["Window Geometry"]
    displays = _choose_displays({display["Name"]: display for display in manager["Displays"]}, plans)
    fixed_frame, vehicle_frame = _frames(plans)
    for display in displays:
        if "Reference Frame" in display:
            display["Reference Frame"] = vehicle_frame
    manager["Displays"] = displays
    manager["Global Options"]["Fixed Frame"] = fixed_frame
    manager["Views"]["Current"]["Target Frame"] = vehicle_frame

    pictures = [display["Name"] for display in displays if display["Class"] == IMAGE_CLASS]
    width, height = window["Width"], window["Height"]
    if "cloud" in plans or "grid" in plans:
        columns = [Column(round(width * COLUMN_SHARE), [*pictures, "Displays"])]
    else:
        # rviz2 cannot close its 3D view, so the pictures squeeze it out.
        layout["Panels"] = []
        sides = [names for names in (pictures[::2], pictures[1::2]) if names]
        columns = [Column(width // len(sides), names) for names in sides]
    window["QMainWindow State"] = window_state(columns, height).hex()
    return layout


def warnings_about_frames(plans: Plans) -> list[str]:
    grid = plans.get("grid")
    if not (grid and "cloud" in plans and grid.get("camera_height", grid.cameras[0])) or grid.get("fixed_frame"):
        return []
    frame, _ = _frames(plans)
    return [f"rviz2 cannot draw the points with the grid unless {frame} is in TF; add it, or leave out camera_height"]


def _choose_displays(available: dict[str, Display], plans: Plans) -> list[Display]:
    displays = [_for_camera(available["Overlay"], camera) for camera in plans["segmentation"].cameras]
    if "cloud" in plans or "grid" in plans:
        displays += [available["Vehicle"], available["Squares of 5 m"]]
    if "cloud" in plans:
        displays += [available["Labelled points"], available["Objects"]]
    if grid := plans.get("grid"):
        has_map = bool(grid.get("fixed_frame"))
        if has_map:
            displays += [available["Map"], available["Map in class colours"]]
        for camera in _cameras_in_one_tree(grid):
            if not has_map:
                displays.append(_for_camera(available["Free space"], camera))
            displays.append(_for_camera(available["Edge of the free space"], camera))
    return displays


def _for_camera(display: Display, camera: str) -> Display:
    node, _, output = display["Topic"]["Value"].partition("/")
    topic = {**display["Topic"], "Value": f"{node}/{prefix_of(camera)}{output}"}
    return {**display, "Name": f"{display['Name']}: {camera}" if camera else display["Name"], "Topic": topic}


def _cameras_in_one_tree(grid: NodePlan) -> list[str]:
    """The first camera, and those whose grids TF connects to its own.

    A camera with a camera_height has a frame that is not in TF, unless the user has added it for the map.
    """
    if grid.get("fixed_frame"):
        return grid.cameras
    if grid.get("camera_height", grid.cameras[0]):
        return grid.cameras[:1]
    return [camera for camera in grid.cameras if not grid.get("camera_height", camera)]


def _frames(plans: Plans) -> tuple[str, str]:
    """The fixed frame, and the vehicle's, which the view follows."""
    grid, cloud = plans.get("grid"), plans.get("cloud")
    fixed = cloud.get("fixed_frame") if cloud else None
    vehicle = "base_link"
    if grid:
        first_camera = grid.cameras[0]
        if grid.get("camera_height", first_camera):
            # The grid's own frame is the only one in which it is sure to be drawn.
            fixed = vehicle = grid.get("scan_frame", first_camera) or f"{grid.full_name}_ground"
        else:
            vehicle = grid.get("ground_frame") or vehicle
        fixed = grid.get("fixed_frame") or fixed
    return str(fixed or vehicle).lstrip("/"), str(vehicle).lstrip("/")
