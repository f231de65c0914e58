"""2D poses in the fixed frame, and telling a jump in the odometry from driving."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

JUMP_METRES = 1.0
JUMP_RADIANS = 0.3
# No vehicle exceeds these, in metres, radians and seconds.
TOP_SPEED = 70.0
TOP_ACCELERATION = 15.0
TOP_TURN_RATE = 3.0
# Stamps jitter, so a step may be this many times as long as the last speed says.
STEP_SLACK = 2.5


class Pose2D(NamedTuple):
    x: float
    y: float
    yaw: float

    @property
    def xy(self) -> np.ndarray:
        """As a column."""
        return np.array([[self.x], [self.y]])

    @property
    def rotation(self) -> np.ndarray:
        return np.array([[math.cos(self.yaw), -math.sin(self.yaw)], [math.sin(self.yaw), math.cos(self.yaw)]])

    def place(self, xy: np.ndarray) -> np.ndarray:
        """Transforms (2, N) points from the pose's own frame into the fixed frame."""
        return self.rotation @ xy + self.xy


class JumpDetector:
    def __init__(self) -> None:
        self._last: tuple[Pose2D, float] | None = None
        self._last_step: tuple[np.ndarray, float] | None = None

    def jump_to(self, pose: Pose2D, seconds: float) -> str | None:
        """Describes the jump, if this pose is one."""
        last, self._last = self._last, (pose, seconds)
        if last is None:
            return None
        before, seconds_before = last
        elapsed = abs(seconds - seconds_before)
        step = np.array([pose.x - before.x, pose.y - before.y])
        turn = abs(math.remainder(pose.yaw - before.yaw, math.tau))
        is_too_far = self._distance_out_of_reach(step, elapsed) > JUMP_METRES
        is_jump = is_too_far or turn > JUMP_RADIANS + TOP_TURN_RATE * elapsed
        self._last_step = None if is_jump or not elapsed else (step, elapsed)
        if not is_jump:
            return None
        return f"{np.linalg.norm(step):.1f} m and {math.degrees(turn):.0f} degrees in {elapsed:.2f} s"

    def _distance_out_of_reach(self, step: np.ndarray, elapsed: float) -> float:
        """How far the step ends from anywhere that the vehicle could have reached."""
        if self._last_step is None:
            return float(np.linalg.norm(step)) - TOP_SPEED * elapsed
        last_step, last_elapsed = self._last_step
        longest = last_step * STEP_SLACK * max(elapsed / last_elapsed, 1)
        nearest = longest * np.clip(step @ longest / max(longest @ longest, 1e-12), 0, 1)
        return float(np.linalg.norm(step - nearest)) - TOP_ACCELERATION * elapsed**2 / 2
