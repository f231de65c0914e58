"""A bag's auxiliary messages: the camera_info, clouds and TF that are played with its frames. They stay serialised."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

from seg_core.media.bags.definitions import TRANSFORMS, message_types
from seg_core.media.bags.storage import Message, Topic
from seg_core.media.messages import LITTLE_ENDIAN_CDR, byte_order, read_header, to_nanoseconds
from seg_core.support.errors import SegError, first_line


class AuxiliaryMessage(NamedTuple):
    camera: str
    topic: Topic
    cdr: bytes
    time_ns: int
    stamp_ns: int


def read_transforms(cdr: bytes) -> list[Any]:
    try:
        return message_types().deserialize_cdr(cdr, TRANSFORMS).transforms
    except Exception as error:  # Deserialising junk raises almost anything.
        raise SegError(f"the message is corrupt: {first_line(error)}") from None


def write_transforms(transforms: Iterable[Any]) -> bytes:
    types = message_types()
    return bytes(types.serialize_cdr(types.types[TRANSFORMS](list(transforms)), TRANSFORMS))


def read_auxiliary(camera: str, message: Message) -> AuxiliaryMessage:
    cdr = message.cdr()
    if message.topic.kind == TRANSFORMS:
        stamp_ns = min((to_nanoseconds(each.header.stamp) for each in read_transforms(cdr)), default=0)
    else:
        stamp_ns = read_header(cdr).stamp_ns
    return AuxiliaryMessage(camera, message.topic, cdr, message.time_ns, stamp_ns)


def with_stamp(cdr: bytes, stamp_ns: int) -> bytes:
    """For a message that starts with a header."""
    stamp = struct.pack(f"{byte_order(cdr)}iI", *divmod(stamp_ns, 10**9))
    start = len(LITTLE_ENDIAN_CDR)
    return b"".join([cdr[:start], stamp, memoryview(cdr)[start + len(stamp) :]])
