"""One camera of grid_node: from its masks to its grid and scan, and into the map."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import Image, LaserScan

from seg_core.geometry.class_roles import OWN_VEHICLE, ids_if_present, ids_named
from seg_core.geometry.free_space import FreeSpace
from seg_core.geometry.ground_view import GroundView
from seg_core.model.published import PublishedClasses
from seg_core.support.errors import SegError
from seg_ros.diagnostics.health import ERROR, is_silent, values_of
from seg_ros.grid.camera_pose import CameraPoseSource
from seg_ros.grid.freeze_detector import FROZEN, FreezeDetector
from seg_ros.grid.map_builder import MapBuilder
from seg_ros.grid.messages import CameraFoot, scan_message, view_message
from seg_ros.masks.mask_input import Mask, MaskInput
from seg_ros.masks.node import MaskNode
from seg_ros.masks.retry_queue import RetryQueue
from seg_ros.middleware.events import create_publisher
from seg_ros.process.parameters import Parameters

# Rounding noise in TF must not cause the view's tables to be rebuilt.
POSE_DECIMALS = 6
BLIND = "the camera is blind: none of the ground in view is labelled"


def free_ids(classes: PublishedClasses, settings: Parameters) -> list[int]:
    if not settings["free_classes"]:
        raise SegError("free_classes is empty, so no ground would be free")
    return ids_named(classes, settings["free_classes"], "free_classes")


@dataclass
class QueuedMask:
    """It is worked on again while TF is missing, but its grid and scan are published only once."""

    image: Image
    is_repeat: bool
    is_frozen: bool
    is_published: bool = False


class GridCamera:
    """Publishes its topics under each of `prefixes`, and calls `on_arrival` with each mask and its own name."""

    def __init__(
        self,
        node: MaskNode,
        name: str,
        prefixes: list[str],
        scan_frame: str,
        pose_source: CameraPoseSource,
        map_builder: MapBuilder | None,
        on_arrival: Callable[[Image, str], None],
    ) -> None:
        self._node = node
        self._name = name
        self._scan_frame = scan_frame
        self._pose_source = pose_source
        self._map_builder = map_builder
        self._on_arrival = on_arrival
        self._grids = [create_publisher(node, OccupancyGrid, f"~/{prefix}grid", 2) for prefix in prefixes]
        self._scans = [create_publisher(node, LaserScan, f"~/{prefix}scan", 5) for prefix in prefixes]
        self._freeze_detector = FreezeDetector(node, node.resolve_topic_name(f"{prefixes[0]}labels"))
        self._input = MaskInput(node, self._on_mask, name)
        self._queue = RetryQueue(node, node.reporter, "mask", self._process)
        self._view: GroundView | None = None
        self._view_made_for: tuple[object, ...] = ()
        self._never_labelled: np.ndarray | None = None
        self._metres: dict[str, str] = {}

    def status(self, now: float) -> DiagnosticStatus:
        subscription = self._input.subscription
        snapshot = self._queue.statistics.snapshot(now)
        problems = self._queue.problems(snapshot) + self._pose_source.remarks
        if is_silent(snapshot):
            silence = subscription.explain_silence()
            self._node.reporter.warn(f"{self._name} silence", silence)
            problems.insert(0, (ERROR, silence))
        values = {"topic": subscription.topic, **values_of(snapshot), "waiting": len(self._queue), **self._metres}
        return self._node.reporter.status(self._name or "ground", problems, values)

    def _on_mask(self, image: Image) -> None:
        now = time.monotonic()
        self._queue.statistics.received(now)
        self._on_arrival(image, self._name)
        is_repeat = self._freeze_detector.is_repeat(image, now) and self._node.settings["frozen_check"]
        self._queue.add(QueuedMask(image, is_repeat, is_repeat and self._freeze_detector.is_frozen(now)))

    def _process(self, queued: QueuedMask) -> None:
        mask = self._input.read(queued.image)
        view = self._view_for(mask)
        foot = self._pose_source.announce_foot(view)
        own_vehicle = ids_if_present(mask.classes, OWN_VEHICLE)
        free = free_ids(mask.classes, self._node.settings)
        space = FreeSpace(view, mask.ids, free, own_vehicle, self._never_labelled)
        self._never_labelled = space.never_labelled
        if queued.is_frozen:
            raise SegError(FROZEN)
        # Nav2 takes a scan as a sign that the map is fresh. So only while the map has subscribers does the scan
        # wait for the map's update, which may wait for odometry.
        if not (self._map_builder and self._map_builder.has_subscribers()):
            self._publish(queued, view, space, foot)
        if self._map_builder and not (queued.is_repeat or space.is_blind):
            self._map_builder.add(self._name, mask, view, foot)
        self._publish(queued, view, space, foot)
        if space.is_blind:
            raise SegError(BLIND)

    def _view_for(self, mask: Mask) -> GroundView:
        camera, to_camera = self._pose_source.locate(mask)
        extent = (self._node.settings["max_range"], self._node.settings["resolution"])
        wanted = (camera, to_camera.round(POSE_DECIMALS).tolist(), extent)
        if self._view is None or wanted != self._view_made_for:
            self._view = GroundView(camera, to_camera, *extent)
            self._view_made_for = wanted
        return self._view

    def _publish(self, queued: QueuedMask, view: GroundView, space: FreeSpace, foot: CameraFoot) -> None:
        if queued.is_published:
            return
        queued.is_published = True
        mask_header = queued.image.header
        for publisher in self._scans:
            # Nav2 would take a scan of nothing but NaN as a fresh one.
            if publisher.get_subscription_count() and not np.isnan(space.ranges).all():
                publisher.publish(scan_message(view, space, self._scan_frame, mask_header))
        for publisher in self._grids:
            if publisher.get_subscription_count():
                publisher.publish(view_message(view, space, foot, mask_header))
        metres = {"camera_height": view.height, "range_min": space.range_min, "range_max": space.range_max}
        self._metres = {name: f"{value:.2f}" for name, value in metres.items()}
