"""One camera of grid_node: from its masks to its grid and scan, and into the map."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import Image, LaserScan

from seg_core.geometry.class_roles import OWN_VEHICLE, ids_if_there, ids_named
from seg_core.geometry.free_space import FreeSpace
from seg_core.geometry.ground_view import GroundView
from seg_core.model.published import PublishedClasses
from seg_core.support.errors import SegError
from seg_ros.diagnostics.health import ERROR, is_silent, values_of
from seg_ros.grid.freshness import FROZEN, Freshness
from seg_ros.grid.mapping import Mapping
from seg_ros.grid.messages import Foot, scan_message, view_message
from seg_ros.grid.mounting import Mounting
from seg_ros.masks.backlog import Backlog
from seg_ros.masks.node import Mask, MaskInput, MaskNode
from seg_ros.middleware.events import PublisherEventCallbacks
from seg_ros.process.parameters import Parameters

# Rounding noise in TF must not cost new tables.
POSE_DECIMALS = 6
BLIND = "the camera is blind: none of the ground in view is labelled"


def free_ids(classes: PublishedClasses, settings: Parameters) -> list[int]:
    if not settings["free_classes"]:
        raise SegError("free_classes is empty, so no ground would be free")
    return ids_named(classes, settings["free_classes"], "free_classes")


@dataclass
class Arrival:
    image: Image
    is_repeat: bool
    is_frozen: bool
    is_published: bool = False


class GridCamera:
    """It publishes below each of `prefixes`, and calls `on_arrival` with its name and each mask."""

    def __init__(
        self,
        node: MaskNode,
        name: str,
        prefixes: list[str],
        scan_frame: str,
        mounting: Mounting,
        mapping: Mapping | None,
        on_arrival: Callable[[Image, str], None],
    ) -> None:
        self._node = node
        self._name = name
        self._scan_frame = scan_frame
        self._mounting = mounting
        self._mapping = mapping
        self._on_arrival = on_arrival
        # The executor would go through each publisher's warning handlers for every message.
        publisher = partial(node.create_publisher, event_callbacks=PublisherEventCallbacks(use_default_callbacks=False))
        self._grids = [publisher(OccupancyGrid, f"~/{prefix}grid", 2) for prefix in prefixes]
        self._scans = [publisher(LaserScan, f"~/{prefix}scan", 5) for prefix in prefixes]
        self._freshness = Freshness(node, node.resolve_topic_name(f"{prefixes[0]}labels"))
        self._input = MaskInput(node, self._on_mask, name)
        self._backlog = Backlog(node, node.reporter, "mask", self._work)
        self._view: GroundView | None = None
        self._view_made_for: tuple[object, ...] = ()
        self._nearest_ever: np.ndarray | None = None
        self._ranges: dict[str, str] = {}

    def status(self, now: float) -> DiagnosticStatus:
        subscription = self._input.subscription
        snapshot = self._backlog.statistics.snapshot(now)
        problems = self._backlog.problems(snapshot) + self._mounting.remarks
        if is_silent(snapshot):
            silence = subscription.explain_silence()
            self._node.reporter.warn(f"{self._name} silence", silence)
            problems.insert(0, (ERROR, silence))
        values = {"topic": subscription.topic, **values_of(snapshot), "waiting": len(self._backlog), **self._ranges}
        return self._node.reporter.status(self._name or "ground", problems, values)

    def _on_mask(self, image: Image) -> None:
        now = time.monotonic()
        self._backlog.statistics.received(now)
        self._on_arrival(image, self._name)
        is_repeat = self._freshness.is_repeat(image, now) and self._node.settings["frozen_check"]
        self._backlog.add(Arrival(image, is_repeat, is_repeat and self._freshness.is_frozen(now)))

    def _work(self, arrival: Arrival) -> None:
        mask = self._input.read(arrival.image)
        view = self._view_for(mask)
        foot = self._mounting.place(view)
        own_vehicle = ids_if_there(mask.classes, OWN_VEHICLE)
        space = FreeSpace(view, mask.ids, free_ids(mask.classes, self._node.settings), own_vehicle, self._nearest_ever)
        self._nearest_ever = space.nearest_ever
        if arrival.is_frozen:
            raise SegError(FROZEN)
        # A scan tells the map's readers that the map is fresh. Nobody else need wait for the odometry.
        if not (self._mapping and self._mapping.has_readers()):
            self._publish(arrival, view, space, foot)
        if self._mapping and not (arrival.is_repeat or space.is_blind):
            self._mapping.add(self._name, mask, view, foot)
        self._publish(arrival, view, space, foot)
        if space.is_blind:
            raise SegError(BLIND)

    def _view_for(self, mask: Mask) -> GroundView:
        camera, to_camera = self._mounting.locate(mask)
        extent = (self._node.settings["max_range"], self._node.settings["resolution"])
        wanted = (camera, to_camera.round(POSE_DECIMALS).tolist(), extent)
        if self._view is None or wanted != self._view_made_for:
            self._view = GroundView(camera, to_camera, *extent)
            self._view_made_for = wanted
            self._nearest_ever = None
        return self._view

    def _publish(self, arrival: Arrival, view: GroundView, space: FreeSpace, foot: Foot) -> None:
        if arrival.is_published:
            return
        arrival.is_published = True
        taken = arrival.image.header
        for publisher in self._scans:
            # Nav2 would take a scan of nothing but NaN as a fresh one.
            if publisher.get_subscription_count() and not np.isnan(space.ranges).all():
                publisher.publish(scan_message(view, space, self._scan_frame, taken))
        for publisher in self._grids:
            if publisher.get_subscription_count():
                publisher.publish(view_message(view, space, foot, taken))
        metres = {"camera_height": view.height, "range_min": space.range_min, "range_max": view.ranges[view.scan_steps]}
        self._ranges = {name: f"{value:.2f}" for name, value in metres.items()}
