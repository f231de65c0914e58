"""The thread that runs the engine, and the one that meanwhile draws and publishes the frame before."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from time import monotonic

from seg_core.runtime.stream import FrameInFlight, submit_together
from seg_core.support.errors import SegError
from seg_core.support.tuning import return_free_memory
from seg_ros.process.main import Process
from seg_ros.process.parameters import Parameters
from seg_ros.segmentation.camera import Arrival, Camera, DecodedFrame
from seg_ros.segmentation.scheduler import NewestFrames


class Worker:
    def __init__(self, process: Process, cameras: list[Camera], settings: Parameters, batch: Callable[[], int]) -> None:
        """`batch` says how many frames the present engine takes at once."""
        self._batch = batch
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
                turns = self.frames.take(timeout=0.1, most=self._batch())
                frames = {camera: frame for camera, arrival in turns if (frame := camera.decode(arrival))}
                if not frames:
                    continue
                in_flight = self._submit(frames)
                if publishing:
                    publishing.result()
                publishing = publisher.submit(self._process.guarded, partial(_publish, frames, in_flight))
                self._busy_since = None
                self.building = None

    def _submit(self, frames: dict[Camera, DecodedFrame]) -> list[FrameInFlight]:
        opacity, threshold = self._settings["overlay_opacity"], self._settings["confidence_threshold"]
        try:
            for camera, frame in frames.items():
                if frame.size != camera.size:
                    self.building = f"preparing the engine for {frame.size}"
                    frame.stream.prepare(frame.size)
                    camera.size = frame.size
                    return_free_memory()
                    self.building = None
            self._busy_since = monotonic()
            return submit_together([frame.queue(opacity, threshold) for frame in frames.values()])
        except SegError as error:
            raise SegError(f"the engine failed: {error}") from None


def _publish(frames: dict[Camera, DecodedFrame], in_flight: list[FrameInFlight]) -> None:
    for (camera, frame), labelled in zip(frames.items(), in_flight, strict=True):
        camera.publish(frame, labelled.result(), batch=len(frames))
