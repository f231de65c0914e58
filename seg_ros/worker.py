"""The one thread that runs the engine."""

from __future__ import annotations

from time import monotonic

from seg_core.errors import SegError
from seg_core.segmenter import Segmenter
from seg_ros.camera import Arrival, Camera
from seg_ros.parameters import Parameters
from seg_ros.process import Process
from seg_ros.scheduler import NewestFrames


class Worker:
    def __init__(self, process: Process, segmenter: Segmenter, cameras: list[Camera], settings: Parameters) -> None:
        self._process, self._segmenter, self._settings = process, segmenter, settings
        self.frames: NewestFrames[Camera, Arrival] = NewestFrames(cameras)
        self.building: str | None = None
        self._busy_since: float | None = None
        self._stopping = False
        self._thread = process.start_thread(self._work)

    def check_progress(self) -> None:
        """Ends the process if the engine hangs. Building one may take any time."""
        since, timeout = self._busy_since, self._settings["engine_timeout"]
        if since is not None and not self.building and monotonic() - since > timeout:
            self._process.end(f"the engine has not returned for {timeout:g} s")

    def stop(self) -> None:
        self._stopping = True
        while self._thread.is_alive() and not self._process.ending:
            self._thread.join(0.1)
            self.check_progress()

    def _work(self) -> None:
        while not (self._stopping or self._process.ending):
            if turn := self.frames.take(timeout=0.1):
                camera, arrival = turn
                self._busy_since = monotonic()
                opacity, threshold = self._settings["overlay_opacity"], self._settings["confidence_threshold"]
                try:
                    camera.label(arrival, self._segmenter, opacity, threshold)
                except SegError as error:
                    raise SegError(f"the engine failed: {error}") from None
                self._busy_since = self.building = None
