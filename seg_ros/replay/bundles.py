"""Bundling each frame with the auxiliary messages that are published just before it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from seg_core.media.bags.definitions import CAMERA_INFO
from seg_core.media.bags.storage import Message
from seg_core.media.source import Frame
from seg_core.support.errors import SegError
from seg_ros.replay.auxiliary import AuxiliaryMessage, read_auxiliary, with_stamp

# A message logged further than this from every frame can pair with none, and is not played.
WINDOW_NS = 10**9


class SourceItem(NamedTuple):
    """A frame or another message from that camera's source."""

    camera: str
    item: Frame | Message


class Bundle(NamedTuple):
    """What is published together. After the camera's last frame, or in a pause, there is one without a frame."""

    frame: Frame | None
    auxiliaries: list[AuxiliaryMessage]
    camera: str = ""


class Bundler:
    """Holds a message back until its frame has been read, since that frame's new stamp decides the message's."""

    def __init__(self, period_ns: int, repeats_camera_info: Collection[str], warn: Callable[[str], None]) -> None:
        """`repeats_camera_info` names the cameras whose bag has it once, rather than with each frame."""
        self._period_ns = period_ns
        self._repeats_camera_info = repeats_camera_info
        self._warn = warn
        self._latched: list[AuxiliaryMessage] = []
        self._waiting: deque[AuxiliaryMessage] = deque()
        self._camera_infos: dict[str, AuxiliaryMessage] = {}

    def bundle(self, events: Iterable[SourceItem]) -> Iterator[Bundle]:
        last_frame_ns = None
        for camera, item in events:
            if isinstance(item, Frame):
                last_frame_ns = item.time_ns
                yield self._bundle(item, camera)
                continue
            if last_frame_ns is not None and item.time_ns - last_frame_ns > WINDOW_NS:
                last_frame_ns = None
                yield self._bundle(None)
            self._hold(camera, item)
        if last_frame_ns is not None:
            yield self._bundle(None)

    def _hold(self, camera: str, message: Message) -> None:
        try:
            auxiliary = read_auxiliary(camera, message)
        except SegError as error:
            self._warn(f"skipped a message on {message.topic.name}: {error}")
            return
        if message.topic.is_latched:
            self._latched.append(auxiliary)
        elif message.topic.kind == CAMERA_INFO and camera in self._repeats_camera_info:
            self._camera_infos[camera] = auxiliary
        else:
            self._waiting.append(auxiliary)
            self._forget_before(message.time_ns)

    def _forget_before(self, time_ns: int) -> None:
        while self._waiting and time_ns - self._waiting[0].time_ns > WINDOW_NS:
            self._waiting.popleft()

    def _bundle(self, frame: Frame | None, camera: str = "") -> Bundle:
        due, self._latched = self._latched, []
        if frame:
            self._forget_before(frame.time_ns)
        waiting, self._waiting = self._waiting, deque()
        for auxiliary in waiting:
            is_early = frame and self._period_ns / 2 < auxiliary.stamp_ns - frame.stamp_ns < WINDOW_NS
            (self._waiting if is_early else due).append(auxiliary)
        if frame and (info := self._camera_infos.get(camera)):
            due.append(info._replace(cdr=with_stamp(info.cdr, frame.stamp_ns)))
        return Bundle(frame, due, camera)
