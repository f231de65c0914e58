"""Scores and times cloud_node's objects on a KITTI drive: python -m benchmarks.objects DRIVE [MODEL]"""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.kitti_drive import Drive, Tracklet
from seg_core.geometry.cloud_labels import label_points
from seg_core.geometry.objects import class_of, find_objects
from seg_core.geometry.tracking import Tracker
from seg_core.model.label_sets import UNLABELLED
from seg_core.model.published import PublishedClasses, published_classes
from seg_core.runtime.segmenter import Segmenter

SCORED_RANGE = 40.0
SCORED_POINTS = 10
MATCH_METRES = 2.0
NODE_RANGE = 50.0
OCCLUSION_DEGREES = 1.5
FULL_SCAN_POINTS = 125_000
# For each of KITTI's types, the class whose points it is clustered with, and its own.
CLASSES = {
    "Car": "car",
    "Van": "car",
    "Truck": "car",
    "Tram": "car",
    "Cyclist": "bicyclist",
    "Pedestrian": "pedestrian",
}


def _matches(distances: np.ndarray) -> dict[int, int]:
    rows, columns = linear_sum_assignment(np.where(distances <= MATCH_METRES, distances, 100 * MATCH_METRES))
    return {row: column for row, column in zip(rows, columns, strict=True) if distances[row, column] <= MATCH_METRES}


def _is_scored(tracklet: Tracklet, xyz: np.ndarray) -> bool:
    return np.hypot(*tracklet.centre[:2]) <= SCORED_RANGE and tracklet.holds(xyz).sum() >= SCORED_POINTS


def _all_round(xyz: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fills a scan that was cut to the camera's view up to a whole one's size, with unlabelled copies behind it."""
    copied = np.arange(max(FULL_SCAN_POINTS - len(labels), 0)) % len(labels)
    behind = xyz[:, copied] * np.array([[-1], [1], [1]], np.float32)
    return np.hstack([xyz, behind]), np.pad(labels, (0, len(copied)), constant_values=UNLABELLED)


def score_drive(
    drive: Drive, masks: Mapping[int, np.ndarray], classes: PublishedClasses, odometry: bool = True
) -> tuple[Counter[str], list[float]]:
    """Counts, and each scan's milliseconds. A detection of an object that is too far or sparse to score is ignored."""
    counts: Counter[str] = Counter()
    times = []
    tracker, tracklets = Tracker(), drive.tracklets()
    viewpoint = np.linalg.inv(drive.lidar_to_camera)[:3, 3]
    last_ids: dict[int, int] = {}
    for frame in drive.scanned_frames:
        xyz = drive.scan(frame)
        labels = label_points(xyz, drive.lidar_to_camera, drive.camera, masks[frame], OCCLUSION_DEGREES)
        full_scan = _all_round(xyz, labels)
        pose = drive.poses[frame] @ np.linalg.inv(drive.base_to_lidar) if odometry else np.eye(4)
        began = time.thread_time()
        found = find_objects(*full_scan, classes, pose[:3, :3], viewpoint, NODE_RANGE)
        tracks = tracker.update(
            found, pose[:3, :3] @ viewpoint + pose[:3, 3], (drive.stamps_ns[frame] - drive.stamps_ns[0]) / 1e9
        )
        names = [class_of(track.votes, classes) for track in tracks]
        times.append((time.thread_time() - began) * 1000)

        centres = np.reshape([detection.box.centre for detection in found], (-1, 3)) @ pose[:3, :3] + viewpoint
        distances = np.full((len(tracklets[frame]), len(found)), np.inf)
        for row, tracklet in enumerate(tracklets[frame]):
            is_vehicle = CLASSES.get(tracklet.kind) == "car"
            alike = [("car" in detection.kind.classes) == is_vehicle for detection in found]
            distances[row, alike] = np.linalg.norm(centres[alike, :2] - tracklet.centre[:2], axis=1)
        matches = _matches(distances)
        for row, tracklet in enumerate(tracklets[frame]):
            if not _is_scored(tracklet, xyz):
                continue
            counts[tracklet.kind] += 1
            if (column := matches.get(row)) is not None:
                counts[f"{tracklet.kind} found"] += 1
                counts[f"{tracklet.kind} named"] += CLASSES.get(tracklet.kind) in classes.tree.lineage(names[column])
                counts["id changes"] += last_ids.get(tracklet.number, tracks[column].id) != tracks[column].id
                last_ids[tracklet.number] = tracks[column].id
        for column in set(range(len(found))) - set(matches.values()):
            if np.hypot(*centres[column, :2]) <= SCORED_RANGE:
                counts["false"] += 1
                counts[f"false {names[column]}"] += 1
    return counts, times


def summary(counts: Counter[str], times: list[float]) -> str:
    lines = [
        f"{kind}: {counts[f'{kind} found']} of {counts[kind]} found ({counts[f'{kind} found'] / counts[kind]:.0%}), "
        f"{counts[f'{kind} named']} of them called {name}"
        for kind, name in CLASSES.items()
        if counts[kind]
    ]
    falses = ", ".join(f"{count} {name[6:]}" for name, count in counts.items() if name.startswith("false "))
    lines.append(f"false objects a scan: {counts['false'] / len(times):.2f} ({falses} in {len(times)} scans)")
    lines.append(f"changes of id: {counts['id changes']}")
    lines.append(f"ms a scan: median {np.median(times):.1f}, most {max(times):.1f}")
    return "\n  ".join(lines)


def steady_masks(drive: Drive, segmenter: Segmenter) -> dict[int, np.ndarray]:
    """As the segmentation node labels the frames by default."""
    stream = segmenter.stream(steady=True)
    times = (np.array(drive.stamps_ns) - drive.stamps_ns[0]) / 1e9
    return {
        frame: stream(drive.rgb(frame), "labels", time=seconds).labels.copy() for frame, seconds in enumerate(times)
    }


def main(folder: str, model: str | None = None) -> None:
    drive, segmenter = Drive(Path(folder)), Segmenter(model)
    masks = steady_masks(drive, segmenter)
    for odometry in (True, False):
        scores = score_drive(drive, masks, published_classes(segmenter.model), odometry)
        print(f"{'with' if odometry else 'without'} odometry\n  {summary(*scores)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
