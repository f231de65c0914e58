"""Fitting the rviz2 layout to a launch. Its Map display ignores -f, so the frame must stand in the file."""

from __future__ import annotations

import json
from collections.abc import Mapping

from seg_ros.launching.plan import NodePlan
from seg_ros.process.camera_names import prefix_of


def layout_for(layout: str, plans: Mapping[str, NodePlan], namespace: str) -> str:
    grid, cloud = (plans[node].given if node in plans else {} for node in ("grid", "cloud"))
    vehicle = grid.get("ground_frame") or "base_link"
    if grid.get("camera_height") and "cloud" not in plans:
        # Without TF there is no base_link, and the grid's own frame is the only one.
        vehicle = grid.get("scan_frame") or f"{namespace}/grid_ground".lstrip("/")
    fixed = grid.get("fixed_frame") or cloud.get("fixed_frame") or vehicle
    first_camera = next(iter(plans["segmentation"].given.get("cameras", [])), "")
    changes = {
        "Fixed Frame: base_link": f"Fixed Frame: {json.dumps(fixed.lstrip('/'))}",
        "Target Frame: base_link": f"Target Frame: {json.dumps(vehicle.lstrip('/'))}",
        "Value: segmentation/": f"Value: segmentation/{prefix_of(first_camera)}",
    }
    if grid.get("fixed_frame"):
        for name, shown in (("Map", True), ("Map picture", True), ("Free space", False)):
            display = f"Name: {name}\n      Enabled: "
            changes[display + json.dumps(not shown)] = display + json.dumps(shown)
    for old, new in changes.items():
        layout = layout.replace(old, new)
    return layout
