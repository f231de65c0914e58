"""The stamps of messages that have a header."""

from __future__ import annotations

from typing import Any

from seg_core.media.messages import to_nanoseconds

JUMP_BACK_SECONDS = 0.5


def seconds_of(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def nanoseconds_of(message: Any) -> int:
    return to_nanoseconds(message.header.stamp)


def jumped_back(earlier: Any, later: Any) -> bool:
    """Whether time restarted between two messages of a topic, as it does when a bag loops."""
    return earlier is not None and seconds_of(later) < seconds_of(earlier) - JUMP_BACK_SECONDS
