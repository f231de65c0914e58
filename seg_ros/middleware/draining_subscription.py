"""A subscription to a camera, which keeps its queue empty and passes on what the middleware knows of lost messages."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from rclpy.subscription import Subscription
from rclpy.utilities import get_rmw_implementation_identifier

from seg_ros.middleware.dds_profile import is_fast_dds
from seg_ros.middleware.events import UnsupportedEventTypeError
from seg_ros.middleware.subscription import FollowingSubscription

# Humble's callbacks get only the message.
HAS_MESSAGE_INFO = hasattr(Subscription, "CallbackType")


class DrainingSubscription(FollowingSubscription):
    """The executor would take one message each time round, and DDS would overwrite the others without a word."""

    def __init__(
        self,
        node: Node,
        kind: Any,
        topic: str,
        fallback_topic: str,
        depth: int,
        on_message: Callable[[bytes, bool], None],
        on_lost: Callable[[int], None],
    ) -> None:
        """`on_message` also learns whether the queue was full. `on_lost` gets a number of messages."""
        self._on_message = on_message
        self._on_lost = on_lost
        callback: Any = self._drain if HAS_MESSAGE_INFO else lambda message: self._drain(message, {})
        super().__init__(node, kind, topic, callback, raw=True, depth=depth, fallback_topic=fallback_topic)

    def _subscribe(self, **events: Any) -> Any:
        self._sequence_number: int | None = None
        # Fast DDS has an event for a lost message only on a best-effort connection.
        is_reliable = self.reliability == ReliabilityPolicy.RELIABLE
        self._counts_gaps = is_reliable and is_fast_dds(get_rmw_implementation_identifier())
        try:
            return super()._subscribe(message_lost=lambda event: self._on_lost(event.total_count_change))
        except UnsupportedEventTypeError:
            return super()._subscribe()

    def _drain(self, first: bytes, first_info: dict[str, Any]) -> None:
        taken = [(first, first_info)]
        depth, handle = self._subscription.qos_profile.depth, self._subscription.handle
        with handle:
            while len(taken) <= depth and (waiting := handle.take_message(self._kind, True)):
                taken.append(waiting)
        queue_was_full = len(taken) >= depth
        for message, info in taken:
            skipped = self._skipped_before(info.get("publication_sequence_number"))
            # Each publisher has numbers of its own.
            if skipped > 0 and not queue_was_full and self._node.count_publishers(self.topic) == 1:
                self._on_lost(skipped)
            self._on_message(message, queue_was_full)

    def _skipped_before(self, sequence_number: int | None) -> int:
        previous, self._sequence_number = self._sequence_number, sequence_number
        return sequence_number - previous - 1 if self._counts_gaps and previous and sequence_number else 0
