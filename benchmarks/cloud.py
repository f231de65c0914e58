"""Times the labelling of a KITTI scan at up to ten times its size: python -m benchmarks.cloud STEM [PICTURE]"""

from __future__ import annotations

import array
import importlib.util
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from benchmarks.kitti_scan import Scan, read_scan
from seg_core.geometry.cloud_labels import label_points
from seg_core.media.images import write_image
from seg_core.runtime.segmenter import Segmenter

OCCLUSION_DEGREES = 1.5


def median_ms(work: Callable[[], object]) -> float:
    return float(np.median(timeit.repeat(work, number=1, repeat=30))) * 1000


def time_copies(scan: Scan, copies: int, mask: np.ndarray, palette: np.ndarray) -> str:
    points = np.tile(scan.points, (copies, 1))
    points[len(scan.points) :] += np.random.default_rng(0).normal(0, 0.02, (len(points) - len(scan.points), 4))

    def label(xyz: np.ndarray) -> np.ndarray:
        return label_points(xyz, scan.to_camera, scan.camera, mask, OCCLUSION_DEGREES)

    xyz = np.ascontiguousarray(points[:, :3].T)
    row = f"{len(points):>8} points: geometry {median_ms(lambda: label(xyz)):.1f} ms"
    if not importlib.util.find_spec("sensor_msgs_py"):
        return row
    from sensor_msgs.msg import PointCloud2, PointField

    from seg_ros.cloud.point_cloud import read_xyz, with_labels

    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate("xyzi")
    ]
    cloud = PointCloud2(
        height=1, width=len(points), fields=fields, point_step=16, data=array.array("B", points.tobytes())
    )
    return (
        f"{row}, message to message {median_ms(lambda: with_labels(cloud, label(read_xyz(cloud)), palette, [])):.1f} ms"
    )


def draw(scan: Scan, mask: np.ndarray, palette: np.ndarray, path: Path) -> None:
    """The points over the image, hidden ones in cyan, and below that from above."""
    xyz = scan.points[:, :3].T
    labels, in_view = (label_points(xyz, scan.to_camera, scan.camera, mask, angle) for angle in (OCCLUSION_DEGREES, 0))
    x, _, z = (scan.camera.from_optical_frame @ scan.to_camera)[:3] @ np.vstack([xyz, np.ones(len(labels))])
    front, above = scan.rgb // 2, np.zeros((500, scan.rgb.shape[1], 3), np.uint8)
    seen = scan.camera.project(xyz, scan.to_camera)
    for index, u, v, _ in zip(*seen.only(in_view[seen.indices] != 255), strict=True):
        color = (0, 255, 255) if labels[index] == 255 else (palette[labels[index]] * 1.5).tolist()
        cv2.circle(front, (int(u), int(v)), 1, color, -1)
        cv2.circle(above, (int(z[index] * 22), int(250 + x[index] * 22)), 1, color, -1)
    write_image(path, np.vstack([front, above]))


def main(stem: str, picture: str | None = None) -> None:
    scan, segmenter = read_scan(Path(stem)), Segmenter()
    mask, palette = segmenter(scan.rgb).labels, segmenter.model.palette
    for copies in (1, 2, 5, 10):
        print(time_copies(scan, copies, mask, palette))
    if picture:
        draw(scan, mask, palette, Path(picture))


if __name__ == "__main__":
    main(*sys.argv[1:])
