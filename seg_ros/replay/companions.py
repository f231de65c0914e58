"""The camera_info, clouds and TF that are played with a bag's frames, and their new stamps."""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from seg_core.media.bags.definitions import CAMERA_INFO, TRANSFORMS, message_types
from seg_core.media.bags.records import Message, Topic
from seg_core.media.messages import LITTLE_ENDIAN_CDR, byte_order, read_header
from seg_core.media.source import Frame
from seg_core.support.errors import SegError, first_line

# A message logged further than this from every frame can pair with none, and is not played.
WINDOW_NS = 10**9
ANOTHER_CLOCK_NS = 30 * 10**9
REMEMBERED_FRAMES = 100
TOGETHER_NS = 10**8


class Event(NamedTuple):
    """What a camera's source gives."""

    camera: str
    item: Frame | Message


class Companion(NamedTuple):
    camera: str
    topic: Topic
    cdr: bytes
    time_ns: int
    stamp_ns: int


class Beat(NamedTuple):
    """What is published together. After the camera's last frame, or in a pause, there is one without a frame."""

    frame: Frame | None
    companions: list[Companion]
    camera: str = ""


def _stamp_ns(stamp: Any) -> int:
    return stamp.sec * 10**9 + stamp.nanosec


def transforms_in(cdr: bytes) -> list[Any]:
    try:
        return message_types().deserialize_cdr(cdr, TRANSFORMS).transforms
    except Exception as error:  # Deserialising junk raises almost anything.
        raise SegError(f"the message is corrupt: {first_line(error)}") from None


def transforms_message(transforms: Iterable[Any]) -> bytes:
    types = message_types()
    return bytes(types.serialize_cdr(types.types[TRANSFORMS](list(transforms)), TRANSFORMS))


def _companion(camera: str, message: Message) -> Companion:
    cdr = message.cdr()
    if message.topic.kind == TRANSFORMS:
        stamp_ns = min((_stamp_ns(each.header.stamp) for each in transforms_in(cdr)), default=0)
    else:
        stamp_ns = read_header(cdr).stamp_ns
    return Companion(camera, message.topic, cdr, message.time_ns, stamp_ns)


class Beats:
    """Holds a message back until its frame has come, since the frame decides its new stamp."""

    def __init__(self, period_ns: int, repeats_camera_info: Collection[str], warn: Callable[[str], None]) -> None:
        """`repeats_camera_info` names the cameras whose bag has it once, rather than with each frame."""
        self._period_ns = period_ns
        self._repeats_camera_info = repeats_camera_info
        self._warn = warn
        self._latched: list[Companion] = []
        self._waiting: deque[Companion] = deque()
        self._camera_infos: dict[str, Companion] = {}

    def of(self, events: Iterable[Event]) -> Iterator[Beat]:
        last_frame_ns = None
        for camera, item in events:
            if isinstance(item, Frame):
                last_frame_ns = item.time_ns
                yield self._beat(item, camera)
                continue
            if last_frame_ns is not None and item.time_ns - last_frame_ns > WINDOW_NS:
                last_frame_ns = None
                yield self._beat(None)
            self._hold(camera, item)
        if last_frame_ns is not None:
            yield self._beat(None)

    def _hold(self, camera: str, message: Message) -> None:
        try:
            companion = _companion(camera, message)
        except SegError as error:
            self._warn(f"skipped a message on {message.topic.name}: {error}")
            return
        if message.topic.is_latched:
            self._latched.append(companion)
        elif message.topic.kind == CAMERA_INFO and camera in self._repeats_camera_info:
            self._camera_infos[camera] = companion
        else:
            self._waiting.append(companion)
            self._forget_before(message.time_ns)

    def _forget_before(self, time_ns: int) -> None:
        while self._waiting and time_ns - self._waiting[0].time_ns > WINDOW_NS:
            self._waiting.popleft()

    def _beat(self, frame: Frame | None, camera: str = "") -> Beat:
        due, self._latched = self._latched, []
        if frame:
            self._forget_before(frame.time_ns)
        waiting, self._waiting = self._waiting, deque()
        for companion in waiting:
            is_early = frame and self._period_ns / 2 < companion.stamp_ns - frame.stamp_ns < WINDOW_NS
            (self._waiting if is_early else due).append(companion)
        if frame and (info := self._camera_infos.get(camera)):
            due.append(info._replace(cdr=_stamped(info.cdr, frame.stamp_ns)))
        return Beat(frame, due, camera)


def _stamped(cdr: bytes, stamp_ns: int) -> bytes:
    """For a message that starts with a header."""
    stamp = struct.pack(f"{byte_order(cdr)}iI", *divmod(stamp_ns, 10**9))
    start = len(LITTLE_ENDIAN_CDR)
    return b"".join([cdr[:start], stamp, memoryview(cdr)[start + len(stamp) :]])


class NewStamps:
    """Each message stays as far from its nearest frame as it was, so what paired in the bag still pairs."""

    def __init__(self, speed: float) -> None:
        # Played faster, the distances shrink too, or a message would pass the next frame.
        self._speed = max(speed, 1.0)
        self._frames: deque[tuple[int, int]] = deque(maxlen=REMEMBERED_FRAMES)
        self._cameras_since: set[str] = set()

    def for_frame(self, camera: str, old_ns: int, now_ns: int) -> int:
        """The present time; but cameras that fired together stay together."""
        if self._frames and camera not in self._cameras_since and abs(old_ns - self._frames[0][0]) < TOGETHER_NS:
            self._cameras_since.add(camera)
            return self._new_ns(old_ns)
        self._cameras_since = {camera}
        self._frames.appendleft((old_ns, now_ns))
        return now_ns

    def applied_to(self, companion: Companion) -> bytes:
        if companion.topic.kind != TRANSFORMS:
            return _stamped(companion.cdr, self._new_ns(read_header(companion.cdr).stamp_ns))
        transforms = transforms_in(companion.cdr)
        for transform in transforms:
            stamp = transform.header.stamp
            stamp.sec, stamp.nanosec = divmod(self._new_ns(_stamp_ns(stamp)), 10**9)
        return transforms_message(transforms)

    def _new_ns(self, stamp_ns: int) -> int:
        if not self._frames:
            return stamp_ns
        old_ns, new_ns = min(self._frames, key=lambda frame: abs(frame[0] - stamp_ns))
        if abs(stamp_ns - old_ns) > ANOTHER_CLOCK_NS:
            return self._frames[0][1]
        return max(new_ns + round((stamp_ns - old_ns) / self._speed), 0)
