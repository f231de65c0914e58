"""Moving a bag's stamps to the present time."""

from __future__ import annotations

from collections import deque

from seg_core.media.bags.definitions import TRANSFORMS
from seg_core.media.messages import read_header, to_nanoseconds
from seg_ros.replay.auxiliary import AuxiliaryMessage, read_transforms, with_stamp, write_transforms

REMEMBERED_FRAMES = 100
# Frames of different cameras that are this close were triggered together.
TOGETHER_NS = 10**8
# A stamp that is this far from every frame's is on another clock, and becomes the newest frame's.
ANOTHER_CLOCK_NS = 30 * 10**9


class Restamper:
    """Each message stays as far from its nearest frame as it was, so what paired in the bag still pairs."""

    def __init__(self, speed: float) -> None:
        # Played faster, the distances shrink too, or a message would pass the next frame.
        self._speed = max(speed, 1.0)
        # Each frame's old and new stamp, the newest first.
        self._frames: deque[tuple[int, int]] = deque(maxlen=REMEMBERED_FRAMES)
        self._cameras_in_trigger: set[str] = set()

    def stamp_for_frame(self, camera: str, old_ns: int, now_ns: int) -> int:
        """The present time, except that frames which were triggered together keep their distance."""
        is_close = self._frames and abs(old_ns - self._frames[0][0]) < TOGETHER_NS
        if is_close and camera not in self._cameras_in_trigger:
            self._cameras_in_trigger.add(camera)
            return self._new_ns(old_ns)
        self._cameras_in_trigger = {camera}
        self._frames.appendleft((old_ns, now_ns))
        return now_ns

    def restamp(self, auxiliary: AuxiliaryMessage) -> bytes:
        if auxiliary.topic.kind != TRANSFORMS:
            return with_stamp(auxiliary.cdr, self._new_ns(read_header(auxiliary.cdr).stamp_ns))
        transforms = read_transforms(auxiliary.cdr)
        for transform in transforms:
            stamp = transform.header.stamp
            stamp.sec, stamp.nanosec = divmod(self._new_ns(to_nanoseconds(stamp)), 10**9)
        return write_transforms(transforms)

    def _new_ns(self, stamp_ns: int) -> int:
        if not self._frames:
            return stamp_ns
        old_ns, new_ns = min(self._frames, key=lambda frame: abs(frame[0] - stamp_ns))
        if abs(stamp_ns - old_ns) > ANOTHER_CLOCK_NS:
            return self._frames[0][1]
        return max(new_ns + round((stamp_ns - old_ns) / self._speed), 0)
