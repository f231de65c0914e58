"""A subscription that connects to whoever publishes, and can say why nothing arrives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions

from seg_core.support.errors import SegError
from seg_ros.middleware.events import SubscriptionEventCallbacks

# Deep enough that frames are dropped by us, who count them, rather than by DDS.
DEPTH = 5
FOLLOW_EVERY_SECONDS = 0.25
RELIABILITIES = ("auto", "reliable", "best_effort", "system_default")
OTHER_POLICIES = (QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY)


def steady_timer(node: Node, period: float, callback: Callable[[], None]) -> Any:
    """Keeps ticking when simulated time stands still."""
    return node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def publishing_nodes(node: Node, topic: str) -> list[str]:
    return [f"{info.node_namespace.rstrip('/')}/{info.node_name}" for info in node.get_publishers_info_by_topic(topic)]


def is_published_as(node: Node, topic: str, kind: str) -> bool:
    return any(info.topic_type == kind for info in node.get_publishers_info_by_topic(topic))


class FollowingSubscription:
    """Reliable while every publisher is, since large messages need that, and otherwise best effort."""

    def __init__(
        self,
        node: Node,
        kind: Any,
        topic: str,
        callback: Callable[[Any], None],
        raw: bool = False,
        depth: int = DEPTH,
        fallback_topic: str = "",
    ) -> None:
        """The topics are already resolved. `fallback_topic` is used while only it is published with this type."""
        self._node = node
        self._kind = kind
        self._topics = [topic, fallback_topic] if fallback_topic not in ("", topic) else [topic]
        self._callback = callback
        self._raw = raw
        self._depth = depth
        self._subscription: Any = None
        self.topic = topic
        self.reliability: Any = None
        self._follow()
        self._timer = steady_timer(node, FOLLOW_EVERY_SECONDS, self._follow)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._subscription)

    def explain_silence(self) -> str:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offers = [
            f"{name} ({info.topic_type}, {info.qos_profile.reliability.name.lower()})"
            for name, info in zip(publishing_nodes(self._node, self.topic), publishers, strict=False)
        ]
        noun = self._kind.__name__.removeprefix("Compressed")
        own = f"{self._node.get_fully_qualified_name()}/"
        others = [
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if types[0].endswith(noun) and not topic.startswith(own) and self._node.count_publishers(topic)
        ]
        return (
            f"nothing arrives on {self.topic} ({self._kind.__name__}, {self.reliability.name.lower()}); "
            f"published there by: {', '.join(offers) or 'nobody'}; "
            f"{noun} topics: {', '.join(others) or 'none'}"
        )

    def _published_topic(self) -> str:
        if len(self._topics) == 1:
            return self.topic
        kind = f"{self._kind.__module__.partition('.')[0]}/msg/{self._kind.__name__}"
        return next((topic for topic in self._topics if is_published_as(self._node, topic, kind)), self.topic)

    def _reliability_override(self) -> str:
        name = f"qos_overrides.{self.topic}.subscription.reliability"
        if not self._node.has_parameter(name):
            description = "auto follows the publishers; or reliable, or best_effort."
            self._node.declare_parameter(name, "auto", ParameterDescriptor(description=description, read_only=True))
        override = self._node.get_parameter(name).value.lower()
        if override not in RELIABILITIES:
            raise SegError(f"parameter {name} must be one of {', '.join(RELIABILITIES)}")
        return override

    def _wanted_reliability(self) -> Any:
        if self._reliability_override() != "auto":
            return ReliabilityPolicy[self._reliability_override().upper()]
        offered = {info.qos_profile.reliability for info in self._node.get_publishers_info_by_topic(self.topic)}
        if ReliabilityPolicy.BEST_EFFORT in offered:
            return ReliabilityPolicy.BEST_EFFORT
        return ReliabilityPolicy.RELIABLE

    def _follow(self) -> None:
        before = (self.topic, self.reliability)
        self.topic = self._published_topic()
        wanted = self._wanted_reliability()
        if (self.topic, wanted) == before:
            return
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self.reliability = wanted
        try:
            self._subscription = self._subscribe()
        except RuntimeError as error:
            raise SegError(f"cannot subscribe to {self.topic}: {error}") from None
        self._node.get_logger().info(f"subscribed to {self.topic} ({wanted.name.lower()})")

    def _subscribe(self, **events: Any) -> Any:
        # rclpy would warn that nothing will be received, just before we mend that.
        callbacks = SubscriptionEventCallbacks(use_default_callbacks=self._reliability_override() != "auto", **events)
        return self._node.create_subscription(
            self._kind,
            self.topic,
            self._callback,
            QoSProfile(depth=self._depth, reliability=self.reliability),
            event_callbacks=callbacks,
            qos_overriding_options=QoSOverridingOptions(OTHER_POLICIES),
            raw=self._raw,
        )
