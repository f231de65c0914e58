"""The bundled model's scan against the LiDAR of KITTI's frame 000002: python -m benchmarks.grid_accuracy STEM [PICTURE]

Errors are negative where the scan ends short of the real edge, which is the safe side.
"""

from __future__ import annotations

import sys
from pathlib import Path

import cv2
import numpy as np

from benchmarks.kitti_scan import Box, Scan, read_boxes, read_scan
from seg_core.geometry.free_space import FreeSpace
from seg_core.geometry.ground_view import GroundView
from seg_core.media.images import write_image
from seg_core.runtime.segmenter import Segmenter

LIDAR_HEIGHT = 1.73
MAX_RANGE = 50
RESOLUTION = 0.05
# Metres ahead of the LiDAR and to its left: the stretch that is compared, open road, and a band with the left kerb.
AHEAD = (7, 20)
ROAD = (-2.0, 1.0)
KERB = (1.0, 2.2)
LOWEST_KERB = 0.03


def in_band(points: np.ndarray, left: tuple[float, float]) -> np.ndarray:
    x, y, z = points[:, :3].T
    return np.flatnonzero((x > AHEAD[0]) & (x < AHEAD[1]) & (y > left[0]) & (y < left[1]) & (z < -1.4))


def ground_to_lidar(slope_x: float, slope_y: float, z: float) -> np.ndarray:
    """Slopes are small, so a place keeps the LiDAR's x and y."""
    up = np.array([-slope_x, -slope_y, 1.0]) / np.linalg.norm([slope_x, slope_y, 1])
    ahead = np.array([1.0, 0, slope_x]) / np.hypot(1, slope_x)
    transform = np.eye(4)
    transform[:3] = np.column_stack([ahead, np.cross(up, ahead), up, (0, 0, z)])
    return transform


def fitted_ground(points: np.ndarray) -> np.ndarray:
    road = points[in_band(points, ROAD)]
    plane = np.linalg.lstsq(np.column_stack([road[:, :2], np.ones(len(road))]), road[:, 2], rcond=None)[0]
    return ground_to_lidar(*plane)


def kerb_points(points: np.ndarray) -> np.ndarray:
    """Where each of the LiDAR's rings climbs most steeply. The file holds one ring after another."""
    band = in_band(points, KERB)
    found = []
    for ring in np.split(band, np.flatnonzero(np.diff(band) > 100) + 1):
        rises = points[ring[4:], 2] - points[ring[:-4], 2]
        if len(rises) and rises.max() > LOWEST_KERB:
            found.append(points[ring[rises.argmax() + 2], :2])
    return np.array(found)


def kerb_errors(view: GroundView, space: FreeSpace, kerb: np.ndarray) -> np.ndarray:
    """Sideways, from the kerb to the end of the free cells that reach out from the middle of the road."""
    errors = []
    middle = int((-view.foot[1] - view.corner[1]) / RESOLUTION)
    for x, y in kerb - view.foot:
        leftwards = space.cells[middle:, int((x - view.corner[0]) / RESOLUTION)]
        errors.append(view.corner[1] + (middle + (leftwards != 0).argmax()) * RESOLUTION - y)
    return np.array(errors)


def compare_box(view: GroundView, space: FreeSpace, scan: Scan, box: Box) -> str:
    x, y = (scan.points[box.holds, :2] - view.foot).T
    right, left = np.percentile(np.arctan2(y, x), (10, 90))
    real = np.hypot(x, y).min()
    seen = np.nanmin(space.ranges[(view.angles >= right) & (view.angles <= left)])
    return f"{box.kind} at {real:.1f} m: scan {seen:.1f} m, {seen - real:+.1f} m ({seen / real - 1:+.0%})"


def picture_of(view: GroundView, space: FreeSpace, scan: Scan, kerb: np.ndarray) -> np.ndarray:
    """From above, 40 m by 12: free is white and occupied red; the LiDAR's points are blue and its kerb green."""
    colors = np.full((256, 3), 170, np.uint8)
    colors[[0, 100]] = (255, 255, 255), (255, 0, 0)
    pixels_a_metre = 40
    scale = RESOLUTION * pixels_a_metre
    x, y = np.add(view.foot, view.corner) + RESOLUTION / 2
    placing = np.array([[scale, 0, x * pixels_a_metre], [0, -scale, (6 - y) * pixels_a_metre]])
    size = (40 * pixels_a_metre, 12 * pixels_a_metre)
    picture = cv2.warpAffine(colors[space.cells.view(np.uint8)], placing, size, borderValue=(170, 170, 170))
    for points, color, radius in ((scan.points[scan.points[:, 2] < -0.5], (40, 60, 200), 0), (kerb, (0, 160, 0), 3)):
        for x, y in points[:, :2]:
            cv2.circle(picture, (int(x * pixels_a_metre), int((6 - y) * pixels_a_metre)), radius, color, -1)
    return picture


def main(stem: str, picture: str | None = None) -> None:
    scan = read_scan(Path(stem))
    segmenter = Segmenter()
    mask = segmenter(scan.rgb).labels
    kerb = kerb_points(scan.points)
    grounds = {
        f"level, {LIDAR_HEIGHT} m below the LiDAR": ground_to_lidar(0, 0, -LIDAR_HEIGHT),
        "fitted to the LiDAR's road": fitted_ground(scan.points),
    }
    pictures = []
    for name, ground in grounds.items():
        view = GroundView(scan.camera, scan.to_camera @ ground, MAX_RANGE, RESOLUTION)
        space = FreeSpace(view, mask, segmenter.model.class_tree.ids(["road"]))
        errors = kerb_errors(view, space, kerb)
        print(f"ground {name} (slope {np.degrees(ground[2, 0]):+.1f} degrees)")
        print(
            f"  kerb, {len(kerb)} places from {AHEAD[0]} to {AHEAD[1]} m ahead: "
            f"median {np.median(errors):+.2f} m, from {errors.min():+.2f} to {errors.max():+.2f} m"
        )
        for box in read_boxes(Path(stem), scan):
            print(f"  {compare_box(view, space, scan, box)}")
        pictures.append(picture_of(view, space, scan, kerb))
    if picture:
        write_image(Path(picture), np.vstack(pictures))


if __name__ == "__main__":
    main(*sys.argv[1:])
