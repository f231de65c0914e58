"""Which frames of a source are labelled."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from seg_core.media.source import Frame, Source
from seg_core.media.timing import CameraClock
from seg_core.support.errors import SegError

if TYPE_CHECKING:
    from seg_core.media.bags.storage import Message

# Stamps jitter, and a thirtieth of a second is no whole number of nanoseconds.
SLACK_SECONDS = 1e-3


class Position(NamedTuple):
    """A position in a source: a frame's number, or the seconds since its first frame."""

    value: float
    is_time: bool

    def frame_number(self, fps: float) -> float:
        return self.value * fps if self.is_time else self.value

    def is_reached(self, number: int, seconds: float) -> bool:
        return seconds + SLACK_SECONDS >= self.value if self.is_time else number >= self.value


def parse_position(text: str) -> Position:
    text = text.strip()
    if re.fullmatch(r"[0-9]{1,12}", text):
        return Position(int(text), is_time=False)
    if not re.fullmatch(r"([0-9]+:){0,2}[0-9]*\.?[0-9]+s?", text):
        raise SegError(f"{text!r} is neither a frame number nor a time such as 12.5s or 1:30")
    parts = reversed(text.removesuffix("s").split(":"))
    return Position(sum(float(part) * 60**power for power, part in enumerate(parts)), is_time=True)


class ChosenFrame(NamedTuple):
    """`seconds` are since the source's first frame."""

    frame: Frame
    seconds: float


class Selection(NamedTuple):
    """Every `every`th frame from `start` on. `end` itself is left out."""

    every: int = 1
    start: Position = Position(0, is_time=False)
    end: Position = Position(math.inf, is_time=False)

    def expected_count(self, source: Source) -> int:
        fps = CameraClock(source.fps).fps
        first = min(self.start.frame_number(fps), source.length)
        last = min(self.end.frame_number(fps), source.length)
        return max(math.ceil((last - first) / self.every), 0)

    def events(self, source: Source, with_calibration: bool) -> Iterator[ChosenFrame | Message | None]:
        """The chosen frames and a bag's camera_info and TF. A skipped frame gives None, so the caller can stop."""
        bag_camera = source.bag_camera
        events = source.frames()
        if bag_camera and with_calibration:
            events = bag_camera.events([*bag_camera.camera_info(), *bag_camera.transforms()])
        clock = CameraClock(source.fps, follows_pauses=True)
        first_number = None
        before_start: list[Message] = []
        for event in events:
            if not isinstance(event, Frame):
                if first_number is None:
                    before_start.append(event)
                else:
                    yield event
                continue
            seconds = clock.seconds_at(event)
            if self.end.is_reached(event.number, seconds):
                return
            if first_number is None and self.start.is_reached(event.number, seconds):
                first_number = event.number
                yield from before_start
            if first_number is None:
                before_start = _still_in_force(before_start, event.time_ns)
            is_chosen = first_number is not None and (event.number - first_number) % self.every == 0
            yield ChosenFrame(event, seconds) if is_chosen else None


def _still_in_force(messages: list[Message], time_ns: int) -> list[Message]:
    """Every static transform and the newest message of the other topics, as if logged at that time."""
    newest = {(message.topic, message.stored if message.topic.is_latched else None): message for message in messages}
    return [message._replace(time_ns=time_ns) for message in newest.values()]
