"""The base of cloud_node and grid_node: their common parameters, and their diagnostics timer."""

from __future__ import annotations

import time
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node

from seg_core.model.folder import load_model
from seg_core.model.published import PublishedClasses, published_classes
from seg_core.support.errors import SegError
from seg_ros.diagnostics.health import Reporter
from seg_ros.middleware.subscription import steady_timer
from seg_ros.process.parameters import Parameters, Setting

MASK_SETTINGS = {
    "rectified": Setting(False, "The masks are of rectified images rather than raw ones.", changes="live"),
    "model": Setting("", "The masks' model, for its classes; empty to learn them from the masks' publisher."),
    "label_set": Setting("", "With model: the label_set under which the masks were published."),
}


class MaskNode(Node):
    def __init__(
        self, name: str, table: Mapping[str, Setting], per_camera: Mapping[str, Setting] | None = None
    ) -> None:
        super().__init__(name)
        self.settings = Parameters(self, table, for_parts=per_camera)
        self.reporter = Reporter(self)
        self.given_classes: PublishedClasses | None = None
        if self.settings["model"]:
            self.given_classes = published_classes(load_model(self.settings["model"]), self.settings["label_set"])
        elif self.settings["label_set"]:
            raise SegError("label_set needs a model; without both, the masks' publisher gives their classes")
        steady_timer(self, 1.0, lambda: self.reporter.publish(self.statuses(time.monotonic())))

    def statuses(self, now: float) -> list[DiagnosticStatus]:
        raise NotImplementedError
