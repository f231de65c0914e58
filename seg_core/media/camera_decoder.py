"""Turns one camera's messages into images. Its state is the camera's bit depth and video decoder."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Generic, NamedTuple, NoReturn, TypeVar

import numpy as np

from seg_core.media.bit_depth import BitDepth
from seg_core.media.encodings import decode_compressed, reducible_size
from seg_core.media.messages import COMPRESSED_IMAGE, IMAGE, read_compressed, read_pixels, video_codec
from seg_core.media.sizes import Size
from seg_core.support.errors import SegError

if TYPE_CHECKING:
    from seg_core.media.video.packets import PacketDecoder, PacketResult

Tag = TypeVar("Tag")


class ReducibleJpeg(NamedTuple):
    """A JPEG of this size, which `read` decodes with its sides divided by 1, 2, 4 or 8."""

    size: Size
    read: Callable[[int], np.ndarray]


@dataclass(frozen=True)
class LazyImage(Generic[Tag]):
    """An image whose conversion to RGB waits for `read`, so that dropping it is free. With a `problem`, that raises."""

    tag: Tag
    read: Callable[[], np.ndarray]
    problem: str = ""
    is_before_first_key_frame: bool = False
    reducible: ReducibleJpeg | None = None


def _raise(problem: str) -> NoReturn:
    raise SegError(problem)


def _failed(tag: Tag, problem: str, is_before_first_key_frame: bool = False) -> LazyImage[Tag]:
    return LazyImage(tag, partial(_raise, problem), problem, is_before_first_key_frame)


class CameraDecoder(Generic[Tag]):
    """The caller's tag for a message is returned with its image, which in a video stream may come some calls later."""

    def __init__(self, depth: BitDepth) -> None:
        self._depth = depth
        self._packets: PacketDecoder[Tag] | None = None

    @property
    def has_seen_video(self) -> bool:
        return self._packets is not None

    def decode(self, kind: str, message: bytes, tag: Tag) -> list[LazyImage[Tag]]:
        if kind == IMAGE:
            return [LazyImage(tag, partial(read_pixels, message, self._depth))]
        try:
            format_text, data = read_compressed(kind, message)
        except SegError as error:
            return self.lose(tag, str(error))
        if codec := video_codec(format_text):
            return self._decode_packet(codec, bytes(data), tag)
        if kind == COMPRESSED_IMAGE:
            read = partial(decode_compressed, format_text, data, self._depth)
            size = reducible_size(format_text, data)
            return [LazyImage(tag, read, reducible=ReducibleJpeg(size, read) if size else None)]
        return self.lose(tag, f"unknown video format {format_text[:40]!r}; known are H.264 and H.265")

    def lose(self, tag: Tag, problem: str) -> list[LazyImage[Tag]]:
        """Reports a message that cannot be read. A video stream then waits for its next key frame."""
        return [*self.finish(), _failed(tag, problem)]

    def finish(self) -> list[LazyImage[Tag]]:
        """The images that the video decoder has buffered."""
        return self._from_results(self._packets.flush()) if self._packets else []

    def _decode_packet(self, codec: str, data: bytes, tag: Tag) -> list[LazyImage[Tag]]:
        # FFmpeg is loaded only for a camera that needs it.
        from seg_core.media.video.packets import PacketDecoder

        earlier = []
        if not self._packets or self._packets.codec != codec:
            earlier = self.finish()
            self._packets = PacketDecoder(codec)
        return earlier + self._from_results(self._packets.decode(data, tag))

    def _from_results(self, results: list[PacketResult]) -> list[LazyImage[Tag]]:
        from seg_core.media.video.display import to_rgb
        from seg_core.media.video.packets import JOINED_MID_STREAM

        return [
            LazyImage(tag, partial(to_rgb, picture)) if picture else _failed(tag, reason, reason == JOINED_MID_STREAM)
            for tag, picture, reason in results
        ]
