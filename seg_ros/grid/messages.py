"""Free space as an OccupancyGrid and as a LaserScan."""

from __future__ import annotations

import array
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from seg_core.geometry.free_space import FreeSpace
from seg_core.geometry.ground_view import GroundView


class CameraFoot(NamedTuple):
    """The point on the ground below the camera, in the grid's frame."""

    frame: str
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


def grid_message(header: Header, cells: np.ndarray, resolution: float, corner: Point) -> OccupancyGrid:
    grid = OccupancyGrid(header=header)
    grid.info.map_load_time = header.stamp
    grid.info.resolution = resolution
    grid.info.height, grid.info.width = cells.shape
    grid.info.origin.position = corner
    grid.info.origin.orientation.w = 1.0
    grid.data = array.array("b", cells.tobytes())
    return grid


def view_message(view: GroundView, space: FreeSpace, foot: CameraFoot, mask_header: Header) -> OccupancyGrid:
    corner = Point(x=foot.x + view.corner[0], y=foot.y + view.corner[1], z=foot.z)
    return grid_message(Header(stamp=mask_header.stamp, frame_id=foot.frame), space.cells, view.resolution, corner)


def scan_message(view: GroundView, space: FreeSpace, frame: str, mask_header: Header) -> LaserScan:
    scan = LaserScan(
        header=Header(stamp=mask_header.stamp, frame_id=frame),
        angle_min=float(view.angles[0]),
        angle_max=float(view.angles[-1]),
        angle_increment=view.angle_step,
        range_min=space.range_min,
        range_max=space.range_max,
    )
    scan.ranges = array.array("f", space.ranges.astype(np.float32).tobytes())
    return scan
