"""rclpy's event callbacks, wherever this distribution keeps them, and a publisher that has none."""

from __future__ import annotations

from typing import Any

from rclpy.node import Node

try:
    from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks, UnsupportedEventTypeError
except ImportError:  # Its name on Humble.
    from rclpy.qos_event import PublisherEventCallbacks, SubscriptionEventCallbacks, UnsupportedEventTypeError

__all__ = ["SubscriptionEventCallbacks", "UnsupportedEventTypeError", "create_publisher"]


def create_publisher(node: Node, kind: Any, topic: str, qos: Any, **options: Any) -> Any:
    """Without rclpy's two warning handlers, which the executor would poll for every message that the node receives.

    A subscriber with incompatible QoS is still warned, by its own handler.
    """
    events = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(kind, topic, qos, event_callbacks=events, **options)
