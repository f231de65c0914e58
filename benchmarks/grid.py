"""Times a grid, a scan and a map update from a 1280x720 mask: python -m benchmarks.grid"""

from __future__ import annotations

import itertools
import math
import time

import numpy as np

from benchmarks.cloud import median_ms
from seg_core.geometry.camera_model import CameraModel
from seg_core.geometry.free_space import FreeSpace
from seg_core.geometry.ground_map import GroundMap, Memory
from seg_core.geometry.ground_view import GroundView
from seg_core.geometry.map_legend import Legend
from seg_core.geometry.odometry import Pose2D
from seg_core.geometry.poses import ground_to_camera
from seg_core.media.sizes import Size
from seg_core.model.drawn_street import draw_street
from seg_core.model.published import PublishedClasses, published_classes
from seg_core.runtime.segmenter import Segmenter

SIZE = Size(1280, 720)
PINHOLE = CameraModel(SIZE, (640.0, 0, 639.5, 0, 640.0, 359.5, 0, 0, 1), (-0.05, 0.01, 0, 0, 0))
FISHEYE = CameraModel(SIZE, (385.0, 0, 639.5, 0, 385.0, 359.5, 0, 0, 1), distortion_model="equidistant")
POSE = ground_to_camera(height=1.5, pitch_degrees=3)
CASES = (
    ("90 degrees", PINHOLE, 30, 0.1),
    ("190 degrees", FISHEYE, 30, 0.1),
    ("90 degrees", PINHOLE, 10, 0.05),
    ("90 degrees", PINHOLE, 50, 0.1),
)
FPS = 30
# One whole turn at 10 m/s, since the map's work depends on the heading.
TURN_FRAMES = 360
TURN_RADIUS = 19.0


def map_figures(view: GroundView, max_range: float, masks: list[np.ndarray], classes: PublishedClasses) -> str:
    legend = Legend()
    lookup = legend.add(classes, ["road"], [])
    ground_map = GroundMap(max_range, view.resolution, legend, Memory(10, 2))
    times = []
    for index, mask in zip(range(TURN_FRAMES), itertools.cycle(masks)):
        yaw = math.tau * index / TURN_FRAMES
        pose = Pose2D(TURN_RADIUS * math.sin(yaw), -TURN_RADIUS * math.cos(yaw), yaw)
        began = time.thread_time()
        ground_map.age_by(1 / FPS)
        ground_map.update("front", view, mask, lookup, pose, index / FPS)
        times.append((time.thread_time() - began) * 1000)
    return (
        f"map update {np.median(times):.2f} ms (p99 {np.percentile(times, 99):.2f}), "
        f"its costs {median_ms(ground_map.costs):.2f} ms, its picture {median_ms(ground_map.picture):.2f} ms"
    )


def time_case(
    camera: CameraModel, extent: tuple[float, float], masks: list[np.ndarray], classes: PublishedClasses
) -> str:
    view = GroundView(camera, POSE, *extent)
    free_ids = classes.ids_of(["road"])

    def grid_and_scan() -> object:
        space = FreeSpace(view, masks[0], free_ids)
        return space.cells, space.ranges

    return (
        f"grid and scan {median_ms(grid_and_scan):.2f} ms, {map_figures(view, extent[0], masks, classes)}, "
        f"tables for a new pose {median_ms(lambda: GroundView(camera, POSE, *extent)):.0f} ms"
    )


def main() -> None:
    segmenter = Segmenter()
    masks = [segmenter(draw_street(SIZE, index / FPS)[0]).labels.copy() for index in range(10)]
    classes = published_classes(segmenter.model)
    for name, camera, max_range, resolution in CASES:
        print(f"{name}, {max_range} m at {resolution} m: {time_case(camera, (max_range, resolution), masks, classes)}")


if __name__ == "__main__":
    main()
