"""grid_node's map: its poses from TF, its time, and its topics."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from seg_core.geometry.ground_map import GroundMap, Memory
from seg_core.geometry.ground_view import GroundView
from seg_core.geometry.map_legend import Legend, Lookup
from seg_core.geometry.odometry import JumpDetector, Pose
from seg_core.model.published import PublishedClasses
from seg_ros.diagnostics.health import ERROR, LOG_EVERY_SECONDS, WARN, Problem
from seg_ros.grid.messages import Foot, grid_message
from seg_ros.masks.backlog import NotYet
from seg_ros.masks.label_info import LATCHED
from seg_ros.masks.node import Mask, MaskNode
from seg_ros.messages import cdr
from seg_ros.messages.stamps import jumped_back, nanoseconds_of, seconds_of
from seg_ros.middleware.subscription import steady_timer

if TYPE_CHECKING:
    from seg_ros.masks.transforms import Transforms

MOVING_MEMORY_SHARE = 0.2
# A camera is lost after this long without a usable mask, or after so many of its own periods if that is longer.
LOST_AFTER_SECONDS = 1.0
LOST_AFTER_PERIODS = 3
LONGEST_PERIOD_SECONDS = 2.0
# Without masks, the map ages by the node's clock and is published this often.
IDLE_STEP_SECONDS = 0.5


@dataclass
class _Source:
    """A camera that feeds the map. `heard_at` is on the node's clock."""

    last_mask: Mask
    heard_at: float
    period: float = LONGEST_PERIOD_SECONDS
    jumps: JumpDetector = field(default_factory=JumpDetector)


class Mapping:
    def __init__(self, node: MaskNode, transforms: Transforms) -> None:
        self._node = node
        self._settings = node.settings
        self._transforms = transforms
        self._frame = node.settings["fixed_frame"].lstrip("/")
        self._legend = Legend()
        self._lookups: dict[str, tuple[PublishedClasses, list[list[str]], Lookup]] = {}
        self._sources: dict[str, _Source] = {}
        self._map: GroundMap | None = None
        self._extent = (0.0, 0.0)
        self._newest: Mask | None = None
        self._ground_z = 0.0
        self._aged_at = 0.0
        self._aged_without_masks = 0.0
        self._has_changed = False
        self._no_odometry_since = math.inf
        self._jump = (-math.inf, "")
        self._maps = node.create_publisher(OccupancyGrid, "~/map", LATCHED)
        self._pictures = node.create_publisher(Image, "~/map_image", 2)
        steady_timer(node, 1 / node.settings["map_rate"], self._tick)

    def has_readers(self) -> bool:
        return bool(self._maps.get_subscription_count())

    def lookup_for(self, camera: str, classes: PublishedClasses) -> Lookup:
        costs = [self._settings["free_classes"], self._settings["class_costs"]]
        known = self._lookups.get(camera)
        if not (known and known[0] is classes and known[1] == costs):
            known = self._lookups[camera] = classes, costs, self._legend.add(classes, *costs)
        return known[2]

    def add(self, camera: str, mask: Mask, view: GroundView, foot: Foot) -> None:
        lookup = self.lookup_for(camera, mask.classes)
        pose = self._pose_of(foot, mask)
        ground_map = self._current_map()
        self._follow(camera, mask, pose, ground_map)
        ground_map.update(camera, view, mask.ids, lookup, pose, seconds_of(mask))
        self._has_changed = True

    def status(self, now: float) -> DiagnosticStatus:
        problems: list[Problem] = []
        if not self._sources:
            problems.append((ERROR, "no camera feeds the map; their statuses say why"))
        jumped_at, jump = self._jump
        if now - jumped_at < LOG_EVERY_SECONDS:
            problems.append((WARN, jump))
        values = {"topic": self._maps.topic_name, "cameras": len(self._sources)}
        return self._node.reporter.status("map", problems, values)

    def _now(self) -> float:
        return self._node.get_clock().now().nanoseconds / 1e9

    def _pose_of(self, foot: Foot, mask: Mask) -> Pose:
        below_the_camera = Header(stamp=mask.header.stamp, frame_id=foot.frame)
        try:
            to_fixed = self._transforms.between(below_the_camera, Header(frame_id=self._frame))
        except NotYet as error:
            self._no_odometry_since = min(self._no_odometry_since, self._now())
            raise NotYet(f"the map has no odometry: {error}") from None
        # Odometry that comes back may have started anew, and after such a gap no jump can be told from driving.
        if self._map and self._now() - self._no_odometry_since > LOST_AFTER_SECONDS and not self._sources:
            self._start_afresh(self._map)
        self._no_odometry_since = math.inf
        x, y, self._ground_z, _ = (to_fixed @ np.array([foot.x, foot.y, foot.z, 1])).tolist()
        return Pose(x, y, math.atan2(to_fixed[1, 0], to_fixed[0, 0]))

    def _current_map(self) -> GroundMap:
        still = self._settings["memory"]
        memory = Memory(still, min(self._settings["moving_memory"] or MOVING_MEMORY_SHARE * still, still))
        extent = (self._settings["max_range"], self._settings["resolution"])
        if self._map is None or extent != self._extent:
            self._map = GroundMap(*extent, self._legend, memory)
            self._extent = extent
        self._map.memory = memory
        return self._map

    def _follow(self, camera: str, mask: Mask, pose: Pose, ground_map: GroundMap) -> None:
        """Moves the map's time on to this mask's, or starts afresh where time or odometry has jumped."""
        source = self._sources.get(camera)
        if jumped_back(source.last_mask, mask) if source else not self._sources and jumped_back(self._newest, mask):
            self._start_afresh(ground_map)
        elif source and (jump := source.jumps.jump_to(pose, seconds_of(mask))):
            self._jump = (time.monotonic(), f"'{self._frame}' jumped by {jump}, so the map starts afresh")
            self._node.reporter.warn("jump", self._jump[1])
            self._start_afresh(ground_map)
        if camera not in self._sources:
            self._sources[camera] = _Source(mask, self._now())
            self._sources[camera].jumps.jump_to(pose, seconds_of(mask))
        else:
            source = self._sources[camera]
            source.period = min(self._now() - source.heard_at, LONGEST_PERIOD_SECONDS)
            source.last_mask, source.heard_at = mask, self._now()

        elapsed = seconds_of(mask) - seconds_of(self._newest or mask)
        if elapsed > 0 or not self._newest:
            ground_map.grow_older(max(elapsed - self._aged_without_masks, 0))
            self._newest, self._aged_at, self._aged_without_masks = mask, self._now(), 0.0

    def _start_afresh(self, ground_map: GroundMap) -> None:
        ground_map.clear()
        self._sources.clear()
        self._newest = None

    def _tick(self) -> None:
        if not (self._map and self._newest):
            return
        now = self._now()
        for camera, source in list(self._sources.items()):
            if now - source.heard_at > max(LOST_AFTER_SECONDS, LOST_AFTER_PERIODS * source.period):
                self._map.lose_camera(camera)
                del self._sources[camera]
                self._has_changed = True
        if now - self._aged_at > IDLE_STEP_SECONDS:
            self._map.grow_older(now - self._aged_at)
            self._aged_without_masks += now - self._aged_at
            self._aged_at = now
            self._has_changed = True
        if self._has_changed:
            self._has_changed = False
            self._publish(self._map, self._newest)

    def _publish(self, ground_map: GroundMap, newest: Mask) -> None:
        """Even to nobody, or whoever subscribes next would be handed an old one."""
        x, y = ground_map.origin
        header = Header(stamp=newest.header.stamp, frame_id=self._frame)
        self._maps.publish(grid_message(header, ground_map.costs(), self._extent[1], Point(x=x, y=y, z=self._ground_z)))
        if self._pictures.get_subscription_count():
            picture_header = cdr.Header(nanoseconds_of(newest), self._frame.encode())
            self._pictures.publish(cdr.write_image(picture_header, ground_map.picture()))
