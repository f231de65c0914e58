"""Turns one camera's messages into pictures, without holding up the executor."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from seg_core.media.bit_depth import BitDepth
from seg_core.media.camera_decoder import CameraDecoder, LazyImage
from seg_core.media.messages import Header

MOST_WAITING_PACKETS = 30


class MessageInfo(NamedTuple):
    header: Header
    arrival_time: float


class DecodeQueue:
    """A still image is passed on undecoded, so dropping it costs nothing.

    A video's packets depend on each other, so all are decoded, on a thread of the camera's own.
    """

    def __init__(self, kind: str, depth: BitDepth, on_picture: Callable[[LazyImage[MessageInfo]], None]) -> None:
        self._kind = kind
        self._decoder: CameraDecoder[MessageInfo] = CameraDecoder(depth)
        self._on_picture = on_picture
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()

    def put(self, message: bytes, header: Header) -> bool:
        """False if the decoder is too far behind. It then finds the gap, and waits for a key frame."""
        info = MessageInfo(header, time.monotonic())
        while self._waiting and self._waiting[0].done():
            self._waiting.popleft().result()
        if len(self._waiting) >= MOST_WAITING_PACKETS:
            return False
        if self._decoder.has_seen_video:
            self._waiting.append(self._thread.submit(self._decode, message, info))
        else:
            self._decode(message, info)
        return True

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _decode(self, message: bytes, info: MessageInfo) -> None:
        for picture in self._decoder.decode(self._kind, message, info):
            self._on_picture(picture)
