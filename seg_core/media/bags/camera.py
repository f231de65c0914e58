"""One camera of a bag, and the topics that go with it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np

from seg_core.media.bags.bag import Bag
from seg_core.media.bags.definitions import CAMERA_INFO, POINT_CLOUD, TF, TF_STATIC, TRANSFORMS
from seg_core.media.bags.storage import LOST, Message, Topic
from seg_core.media.bit_depth import BitDepth
from seg_core.media.camera_decoder import CameraDecoder, LazyImage
from seg_core.media.messages import CAMERA_MESSAGE_TYPES, Header, read_header
from seg_core.media.source import Frame, Source, numbered_name
from seg_core.media.timing import estimate_fps
from seg_core.support.errors import SegError, error_prefix

TRANSPORTS = ("compressed", "ffmpeg", "foxglove", "h264", "h265")
FPS_SAMPLE_MESSAGES = 31
BIT_DEPTH_SAMPLE_FRAMES = 300
OUR_IMAGES = re.compile(r"(?P<node>.*)/(labels|color|overlay|confidence|groups/\w+|map_image)")
OUR_NODES_TOPICS = ({"processing_ms"}, {"timing"}, {"label_info"}, {"labels", "overlay"}, {"map", "map_image"})

LogTimeAndHeader = tuple[int, Header]


def _without_transport(name: str) -> str:
    base, transport = posixpath.split(name)
    return base if transport in TRANSPORTS else name


class AbsentTopicError(SegError):
    """The bag has cameras, but not the one that was asked for."""


def _is_our_output(name: str, bag: Bag) -> bool:
    """Our nodes may have any name, so we recognise one by the other topics in its namespace."""
    output = OUR_IMAGES.fullmatch(_without_transport(name))
    if not output:
        return False
    beside = {topic.name.removeprefix(output["node"] + "/") for topic in bag.counts}
    return "segmentation" in output["node"] or any(beside.issuperset(names) for names in OUR_NODES_TOPICS)


def _choose_camera(bag: Bag, wanted: str | None) -> str:
    available = {topic.name for topic in bag.topics(*CAMERA_MESSAGE_TYPES)}
    name = "/" + (wanted or "").strip("/")
    if wanted:
        cameras = {each for each in available if name in (each, _without_transport(each))}
    else:
        cameras = {each for each in available if not _is_our_output(each, bag)} or available
        cameras = {each for each in cameras if "depth" not in each.lower()} or cameras
    if not cameras:
        if available:
            absence = f"{bag.path} has no image topic {wanted}; it has {', '.join(sorted(available))}"
            raise AbsentTopicError("; ".join(filter(None, [bag.findings.damage, absence])))
        bag.findings.raise_damage()
        raise SegError(f"{bag.path} has no Image, CompressedImage, CompressedVideo or FFMPEGPacket messages")
    if len(set(map(_without_transport, cameras))) > 1:
        listing = ", ".join(sorted(cameras))
        raise SegError(f"{bag.path} has several image topics; choose one as the topic: {listing}")
    # Of one camera's transports, the raw one has the shortest name.
    return min(cameras, key=lambda each: (len(each), each))


def _read_named(name: str, decoded: LazyImage[LogTimeAndHeader]) -> np.ndarray:
    with error_prefix(f"frame {name}"):
        return decoded.read()


class BagCamera:
    def __init__(self, bag: Bag, topic: str | None, bit_depth: int) -> None:
        self.bag = bag
        self.camera_name = _choose_camera(bag, topic)
        self._cameras = [each for each in bag.topics(*CAMERA_MESSAGE_TYPES) if each.name == self.camera_name]
        self._depth = BitDepth(bit_depth)
        self.length = sum(bag.counts[topic] for topic in self._cameras)

    def as_source(self) -> Source:
        self._detect_bit_depth()
        return Source(self.frames, self.length, self._estimate_fps(), self.bag.findings, self)

    def camera_info(self) -> list[Topic]:
        """The camera_info topic of this camera, if the bag has one."""
        name = posixpath.join(posixpath.dirname(_without_transport(self.camera_name)), "camera_info")
        topics = self.bag.topics(CAMERA_INFO)
        # A topic such as /front/compressed has no image in its name.
        below = posixpath.join(_without_transport(self.camera_name), "camera_info")
        return [each for each in topics if each.name == below] or [each for each in topics if each.name == name]

    def transforms(self) -> list[Topic]:
        return [topic for topic in self.bag.topics(TRANSFORMS) if topic.name in (TF, TF_STATIC)]

    def clouds(self) -> list[Topic]:
        return self.bag.topics(POINT_CLOUD)

    def frames(self) -> Iterator[Frame]:
        return (event for event in self.events(()) if isinstance(event, Frame))

    def events(self, others: Collection[Topic]) -> Iterator[Frame | Message]:
        """The frames, and between them the messages of other topics, as they were logged."""
        number = 0
        for event in self._decoded(others):
            if isinstance(event, Message):
                yield event
                continue
            name = numbered_name(number)
            time_ns, header = event.tag
            if event.is_before_first_key_frame:
                self.bag.findings.add_remark(
                    f"{self.camera_name} was recorded from the middle of a stream; "
                    "the frames before its first key frame cannot be decoded"
                )
            elif event.problem == LOST:
                self.bag.findings.add_damage(f"frame {number} is lost")
            else:
                frame_id = header.frame_id.decode(errors="replace")
                yield Frame(name, partial(_read_named, name, event), time_ns, header.stamp_ns, frame_id, number)
            number += 1
        self.bag.findings.raise_damage()

    def _decoded(self, others: Collection[Topic]) -> Iterator[LazyImage[LogTimeAndHeader] | Message]:
        decoder: CameraDecoder[LogTimeAndHeader] = CameraDecoder(self._depth)
        for message in self.bag.messages([*self._cameras, *others]):
            if message.topic not in self._cameras:
                yield message
                continue
            try:
                data = message.cdr()
            except SegError as error:
                yield from decoder.lose((message.time_ns, Header(0, b"")), str(error))
            else:
                yield from decoder.decode(message.topic.kind, data, (message.time_ns, read_header(data)))
        yield from decoder.finish()

    def _estimate_fps(self) -> float:
        stamps, times = [], []
        for message in islice(self.bag.messages(self._cameras), FPS_SAMPLE_MESSAGES):
            with suppress(SegError):
                stamps.append(read_header(message.cdr()).stamp_ns)
                times.append(message.time_ns)
        return estimate_fps(stamps, times)

    def _detect_bit_depth(self) -> None:
        """Reads ahead, so that a 16-bit camera that starts in the dark has one scale from its first frame."""
        with suppress(SegError):  # It is reported when the frames are read.
            for frame in islice(self.frames(), BIT_DEPTH_SAMPLE_FRAMES):
                frame.read()
                if not self._depth.may_rise:
                    return
