"""The thread that runs the engine, and the one that meanwhile draws and publishes the frame before."""

from __future__ import annotations

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from time import monotonic

from seg_core.support.errors import SegError
from seg_core.support.tuning import return_free_memory
from seg_ros.segmentation.camera import Arrival, Camera, Decoded, Submitted
from seg_ros.segmentation.scheduler import NewestFrames
from seg_ros.support.parameters import Parameters
from seg_ros.support.process import Process


class Worker:
    def __init__(self, process: Process, cameras: list[Camera], settings: Parameters) -> None:
        self._process = process
        self._settings = settings
        self.frames: NewestFrames[Camera, Arrival] = NewestFrames(cameras)
        self.building: str | None = None
        self._busy_since: float | None = None
        self._stopping = False
        self._thread = process.start_thread(self._work)

    def is_this_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def check_progress(self) -> None:
        """Ends the process if the engine hangs. Building one, or waiting for another node's, may take any time."""
        since = self._busy_since
        timeout = self._settings["engine_timeout"]
        if since is not None and not self.building and monotonic() - since > timeout:
            self._process.end(f"the engine has not returned for {timeout:g} s")

    def stop(self) -> None:
        self._stopping = True
        while self._thread.is_alive() and not self._process.ending:
            self._thread.join(0.1)
            self.check_progress()

    def _work(self) -> None:
        with ThreadPoolExecutor(1) as publisher:
            publishing: Future[None] | None = None
            while not (self._stopping or self._process.ending):
                if not (turn := self.frames.take(timeout=0.1)):
                    continue
                camera, arrival = turn
                if not (frame := camera.decode(arrival)):
                    continue
                submitted = self._submit(camera, frame)
                if publishing:
                    publishing.result()
                publishing = publisher.submit(self._process.guarded, partial(camera.publish, submitted))
                self._busy_since = None
                self.building = None

    def _submit(self, camera: Camera, frame: Decoded) -> Submitted:
        size = frame.size
        try:
            if size != camera.size:
                self.building = f"preparing the engine for {size}"
                frame.stream.prepare(size)
                camera.size = size
                return_free_memory()
                self.building = None
            self._busy_since = monotonic()
            return camera.submit(frame, self._settings["overlay_opacity"], self._settings["confidence_threshold"])
        except SegError as error:
            raise SegError(f"the engine failed: {error}") from None
