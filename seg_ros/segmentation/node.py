"""The lifecycle node that labels the cameras' frames."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from seg_core.model.folder import BUNDLED_MODEL, Model
from seg_core.model.published import published_classes
from seg_core.runtime.segmenter import Segmenter
from seg_core.support.errors import SegError, describe
from seg_ros.diagnostics.health import ERROR, WARN, Problem, Reporter
from seg_ros.masks.label_info import HAS_VISION_MSGS, NO_LABEL_INFO, publish_label_info
from seg_ros.middleware.subscription import steady_timer
from seg_ros.process.camera_names import camera_names
from seg_ros.process.main import Process
from seg_ros.process.parameters import Parameters
from seg_ros.segmentation.camera import Camera
from seg_ros.segmentation.loading import ModelChange, ModelLoader, PreparedModel
from seg_ros.segmentation.settings import CAMERA_SETTINGS, SETTINGS
from seg_ros.segmentation.worker import Worker

CHANGE_POLL_SECONDS = 0.05
LARGE_IS_BETTER = "this GPU can run the more accurate model: make it with `seg get large`, and set model:=large"


class SegmentationNode(LifecycleNode):
    def __init__(self, process: Process) -> None:
        super().__init__("segmentation")
        self._process = process
        self._reporter = Reporter(self)
        self._segmenter: Segmenter | None = None
        self._cameras: list[Camera] = []
        self._worker: Worker | None = None
        self._label_info: Any = None
        self._failure: str | None = None
        self._change_timer: Any = None
        self._change: ModelChange | None = None
        self._failed_change: str | None = None
        self._settings = Parameters(self, SETTINGS, lambda: self._segmenter is not None, CAMERA_SETTINGS)
        self._settings.before_change("model", self._change_model)
        steady_timer(self, 1.0, self._every_second)
        if self._settings["autostart"]:
            for transition in (self.trigger_configure, self.trigger_activate):
                if transition() != TransitionCallbackReturn.SUCCESS:
                    raise SegError(self._failure)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._load, undo=self._unload)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._start, undo=self._stop)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._stop)

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._unload)

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._unload)

    def _transition(
        self, step: Callable[[], None], undo: Callable[[], None] = lambda: None
    ) -> TransitionCallbackReturn:
        """rclpy would swallow an exception without a word."""
        try:
            step()
        except Exception as error:
            self._failure = describe(error)
            if self.executor is not None:
                self.get_logger().error(self._failure)
            undo()
            return TransitionCallbackReturn.FAILURE
        self._failure = None
        return TransitionCallbackReturn.SUCCESS

    def _load(self) -> None:
        settings = self._settings
        names = camera_names(settings["cameras"])
        settings.declare_parts(names)
        self._loader = ModelLoader.from_parameters(settings, names, self._on_build_status)
        loaded = self._loader.load(settings["model"])
        transport = settings["image_transport"]
        for name, stream in zip(names, loaded.streams, strict=True):
            bit_depth = settings.of_part(name, "bit_depth")
            self._cameras.append(Camera(self, self._reporter, name, transport, bit_depth, stream))
        self._switch_to(loaded, settings["model"])

    def _switch_to(self, loaded: PreparedModel, model_setting: str) -> None:
        segmenter = self._segmenter = loaded.segmenter
        self._model_in_use = model_setting
        for camera, stream in zip(self._cameras, loaded.streams, strict=True):
            camera.stream = stream
        for backend, reason in segmenter.passed_over.items():
            self.get_logger().info(f"passed over {backend}: {reason}")
        model = segmenter.model
        self.get_logger().info(f"{model.info.network} from {model.folder}, with {segmenter.backend}")
        if model.folder == BUNDLED_MODEL and segmenter.backend.gpu is not None:
            self.get_logger().info(LARGE_IS_BETTER, once=True)
        self._publish_classes(model)

    def _publish_classes(self, model: Model) -> None:
        # A camera with a label_set of its own tells its classes beside its labels.
        classes = published_classes(model, self._settings["label_set"])
        names = dict(zip(classes.ids, classes.tree.names, strict=True))
        ids = range(max(names) + 1)
        colors = [f"#{bytes(classes.palette[index]).hex()}" for index in ids]
        self._settings.set_read_only(
            "class_names", [names.get(index, "") for index in ids], "The classes, by their ids."
        )
        self._settings.set_read_only("class_colors", colors, "Their colours.")
        if self._label_info:
            self.destroy_publisher(self._label_info)
        self._label_info = publish_label_info(self, classes.tree.names, classes.ids)

    def _change_model(self, model: str) -> None:
        """Raises to refuse it. The executor must not wait for it, or no frame would be taken meanwhile."""
        if self._segmenter is None:
            return
        self._loader.check(model)
        self._failed_change = None
        self._change = ModelChange(self._loader, model, [camera.size for camera in self._cameras])
        self._process.start_thread(self._change.run)
        self._change_timer = self._change_timer or steady_timer(self, CHANGE_POLL_SECONDS, self._poll_model_change)

    def _poll_model_change(self) -> None:
        change = self._change
        if change and change.loaded:
            self._switch_to(change.loaded, change.model)
        elif change and change.failure:
            self._failed_change = f"kept the earlier model, as {change.model or 'lite'} failed: {change.failure}"
            self.get_logger().error(self._failed_change)
            self._settings.put_back("model", self._model_in_use)
        elif change:
            return
        self.destroy_timer(self._change_timer)
        self._change = self._change_timer = None

    def _unload(self) -> None:
        self._stop()
        while self._cameras:
            self._cameras.pop().close()
        if self._label_info:
            self.destroy_publisher(self._label_info)
        self._segmenter = self._label_info = self._change = self._failed_change = None

    def _start(self) -> None:
        self._worker = Worker(self._process, self._cameras, self._settings, self._batch_size)
        for camera in self._cameras:
            camera.subscribe(self._worker.frames.put)

    def _stop(self) -> None:
        for camera in self._cameras:
            camera.unsubscribe()
        if self._worker:
            self._worker.stop()
            self._worker = None
            self._log_summaries()

    def destroy_node(self) -> None:
        if self._worker:
            self._log_summaries()
        super().destroy_node()

    def _log_summaries(self) -> None:
        for camera in self._cameras:
            if summary := camera.statistics.summary():
                self.get_logger().info(f"{camera.name}: {summary}")

    def _batch_size(self) -> int:
        segmenter = self._segmenter
        return segmenter.batch if segmenter else 1

    def _on_build_status(self, message: str) -> None:
        self.get_logger().info(message)
        if self._worker and self._worker.is_current_thread():
            self._worker.build_status = message

    def _every_second(self) -> None:
        self._publish_diagnostics()
        if self._worker:
            self._worker.end_if_hung()

    def _shared_problems(self, worker: Worker, segmenter: Segmenter) -> list[Problem]:
        warnings = [worker.build_status, self._failed_change, self._change and "preparing the new model"]
        if segmenter.wastes_gpu:
            reasons = "; ".join(f"{name}: {why}" for name, why in segmenter.passed_over.items())
            warnings.append(f"running on the CPU although this machine has a GPU ({reasons or 'as asked'})")
        return [(WARN, warning) for warning in warnings if warning]

    def _publish_diagnostics(self) -> None:
        reporter = self._reporter
        if not (self._worker and self._segmenter):
            problem = (ERROR, self._failure) if self._failure else (WARN, "not active")
            reporter.publish([reporter.status("node", [problem], {})])
            return
        shared = self._shared_problems(self._worker, self._segmenter)
        statuses = []
        for camera in self._cameras:
            problems, values = camera.health(self._settings["target_fps"], self._settings["latency_budget_ms"])
            values["backend"] = self._segmenter.backend
            statuses.append(reporter.status(camera.name, shared + problems, values))
        if not HAS_VISION_MSGS:
            statuses.append(reporter.status("label_info", [NO_LABEL_INFO], {}))
        reporter.publish(statuses)
