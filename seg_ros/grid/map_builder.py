"""grid_node's map: looking up each mask's pose, ageing the map, and publishing it."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from seg_core.geometry.ground_map import GroundMap, Memory
from seg_core.geometry.ground_view import GroundView
from seg_core.geometry.map_legend import IdLookup, Legend
from seg_core.geometry.odometry import JumpDetector, Pose2D
from seg_core.model.published import PublishedClasses
from seg_ros.diagnostics.health import ERROR, LOG_EVERY_SECONDS, WARN, Problem
from seg_ros.grid.messages import CameraFoot, grid_message
from seg_ros.masks.label_info import LATCHED
from seg_ros.masks.mask_input import Mask
from seg_ros.masks.node import MaskNode
from seg_ros.masks.retry_queue import NotReadyError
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
class _MapCamera:
    """A camera that feeds the map. `heard_at` is on the node's clock."""

    last_mask: Mask
    heard_at: float
    period: float = LONGEST_PERIOD_SECONDS
    jumps: JumpDetector = field(default_factory=JumpDetector)


class _CachedLookup(NamedTuple):
    classes: PublishedClasses
    costs: list[list[str]]
    lookup: IdLookup


class MapBuilder:
    def __init__(self, node: MaskNode, transforms: Transforms) -> None:
        self._node = node
        self._settings = node.settings
        self._transforms = transforms
        self._frame = node.settings["fixed_frame"].lstrip("/")
        self._legend = Legend()
        self._lookups: dict[str, _CachedLookup] = {}
        self._cameras: dict[str, _MapCamera] = {}
        self._map: GroundMap | None = None
        self._extent = (0.0, 0.0)
        self._newest: Mask | None = None
        self._ground_z = 0.0
        self._aged_at = 0.0
        self._aged_without_masks = 0.0
        self._has_changed = False
        self._no_odometry_since = math.inf
        self._last_jump = (-math.inf, "")
        self._maps = node.create_publisher(OccupancyGrid, "~/map", LATCHED)
        self._pictures = node.create_publisher(Image, "~/map_image", 2)
        steady_timer(node, 1 / node.settings["map_rate"], self._tick)

    def has_subscribers(self) -> bool:
        return bool(self._maps.get_subscription_count())

    def lookup_for(self, camera: str, classes: PublishedClasses) -> IdLookup:
        costs = [self._settings["free_classes"], self._settings["class_costs"]]
        known = self._lookups.get(camera)
        if not (known and known.classes is classes and known.costs == costs):
            known = self._lookups[camera] = _CachedLookup(classes, costs, self._legend.add(classes, *costs))
        return known.lookup

    def add(self, camera: str, mask: Mask, view: GroundView, foot: CameraFoot) -> None:
        lookup = self.lookup_for(camera, mask.classes)
        pose = self._pose_of(foot, mask)
        ground_map = self._current_map()
        self._reset_on_jump(camera, mask, pose, ground_map)
        self._note_mask(camera, mask, pose)
        self._age_until(mask, ground_map)
        ground_map.update(camera, view, mask.ids, lookup, pose, seconds_of(mask))
        self._has_changed = True

    def status(self, now: float) -> DiagnosticStatus:
        problems: list[Problem] = []
        if not self._cameras:
            problems.append((ERROR, "no camera feeds the map; their statuses say why"))
        jumped_at, jump = self._last_jump
        if now - jumped_at < LOG_EVERY_SECONDS:
            problems.append((WARN, jump))
        values = {"topic": self._maps.topic_name, "cameras": len(self._cameras)}
        return self._node.reporter.status("map", problems, values)

    def _now(self) -> float:
        return self._node.get_clock().now().nanoseconds / 1e9

    def _pose_of(self, foot: CameraFoot, mask: Mask) -> Pose2D:
        below_the_camera = Header(stamp=mask.header.stamp, frame_id=foot.frame)
        try:
            to_fixed = self._transforms.lookup(below_the_camera, Header(frame_id=self._frame))
        except NotReadyError as error:
            self._no_odometry_since = min(self._no_odometry_since, self._now())
            raise NotReadyError(f"the map has no odometry: {error}") from None
        # Odometry that comes back may have started anew, and after such a gap no jump can be told from driving.
        if self._map and self._now() - self._no_odometry_since > LOST_AFTER_SECONDS and not self._cameras:
            self._reset(self._map)
        self._no_odometry_since = math.inf
        x, y, self._ground_z, _ = (to_fixed @ np.array([foot.x, foot.y, foot.z, 1])).tolist()
        return Pose2D(x, y, math.atan2(to_fixed[1, 0], to_fixed[0, 0]))

    def _current_map(self) -> GroundMap:
        still = self._settings["memory"]
        moving = self._settings["moving_memory"] or MOVING_MEMORY_SHARE * still
        memory = Memory(still, min(moving, still))
        extent = (self._settings["max_range"], self._settings["resolution"])
        if self._map is None or extent != self._extent:
            self._map = GroundMap(*extent, self._legend, memory)
            self._extent = extent
        self._map.memory = memory
        return self._map

    def _reset_on_jump(self, camera: str, mask: Mask, pose: Pose2D, ground_map: GroundMap) -> None:
        """Clears the map if the stamps have jumped back, or the odometry has jumped."""
        known = self._cameras.get(camera)
        earlier = known.last_mask if known else None
        # A new camera's stamps are compared with the map's only if no other camera feeds it, as that may run ahead.
        if not self._cameras:
            earlier = self._newest
        if jumped_back(earlier, mask):
            self._reset(ground_map)
        elif known and (jump := known.jumps.jump_to(pose, seconds_of(mask))):
            warning = f"'{self._frame}' jumped by {jump}, so the map starts afresh"
            self._last_jump = (time.monotonic(), warning)
            self._node.reporter.warn("jump", warning)
            self._reset(ground_map)

    def _note_mask(self, camera: str, mask: Mask, pose: Pose2D) -> None:
        if camera not in self._cameras:
            self._cameras[camera] = _MapCamera(mask, self._now())
            self._cameras[camera].jumps.jump_to(pose, seconds_of(mask))
        else:
            known = self._cameras[camera]
            known.period = min(self._now() - known.heard_at, LONGEST_PERIOD_SECONDS)
            known.last_mask, known.heard_at = mask, self._now()

    def _age_until(self, mask: Mask, ground_map: GroundMap) -> None:
        """By the masks' stamps, less what the timer has aged the map while none came."""
        elapsed = seconds_of(mask) - seconds_of(self._newest or mask)
        if elapsed > 0 or not self._newest:
            ground_map.age_by(max(elapsed - self._aged_without_masks, 0))
            self._newest = mask
            self._aged_at = self._now()
            self._aged_without_masks = 0.0

    def _reset(self, ground_map: GroundMap) -> None:
        ground_map.clear()
        self._cameras.clear()
        self._newest = None

    def _tick(self) -> None:
        if not (self._map and self._newest):
            return
        now = self._now()
        for camera, known in list(self._cameras.items()):
            if now - known.heard_at > max(LOST_AFTER_SECONDS, LOST_AFTER_PERIODS * known.period):
                self._map.drop_camera(camera)
                del self._cameras[camera]
                self._has_changed = True
        if now - self._aged_at > IDLE_STEP_SECONDS:
            self._map.age_by(now - self._aged_at)
            self._aged_without_masks += now - self._aged_at
            self._aged_at = now
            self._has_changed = True
        if self._has_changed:
            self._has_changed = False
            self._publish(self._map, self._newest)

    def _publish(self, ground_map: GroundMap, newest: Mask) -> None:
        """The map is latched, so it is published even without subscribers; else the next would get an old one."""
        x, y = ground_map.origin
        header = Header(stamp=newest.header.stamp, frame_id=self._frame)
        self._maps.publish(grid_message(header, ground_map.costs(), self._extent[1], Point(x=x, y=y, z=self._ground_z)))
        if self._pictures.get_subscription_count():
            picture_header = cdr.Header(nanoseconds_of(newest), self._frame.encode())
            self._pictures.publish(cdr.write_image(picture_header, ground_map.picture()))
