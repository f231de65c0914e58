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
from seg_ros.segmentation.camera import Camera, DecodedFrame, ReceivedFrame
from seg_ros.segmentation.scheduler import NewestFrames


class Worker:
    def __init__(
        self, process: Process, cameras: list[Camera], settings: Parameters, batch_size: Callable[[], int]
    ) -> None:
        """`batch_size` says how many frames the present engine takes at once."""
        self._batch_size = batch_size
        self._process = process
        self._settings = settings
        self.frames: NewestFrames[Camera, ReceivedFrame] = NewestFrames(cameras)
        self.build_status: str | None = None
        self._busy_since: float | None = None
        self._stopping = False
        self._thread = process.start_thread(self._work)

    def is_current_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def end_if_hung(self) -> None:
        """Building an engine, or waiting for another node's, may take any time."""
        since = self._busy_since
        timeout = self._settings["engine_timeout"]
        if since is not None and not self.build_status and monotonic() - since > timeout:
            self._process.end(f"the engine has not returned for {timeout:g} s")

    def stop(self) -> None:
        self._stopping = True
        while self._thread.is_alive() and not self._process.ending:
            self._thread.join(0.1)
            self.end_if_hung()

    def _work(self) -> None:
        """The loop that every frame goes through."""
        with ThreadPoolExecutor(1) as publishing_thread:
            previous: Future[None] | None = None
            while not (self._stopping or self._process.ending):
                received = self.frames.take(timeout=0.1, most=self._batch_size())
                frames = self._decode(received)
                if not frames:
                    continue
                in_flight = self._run_engine(frames)
                if previous:
                    previous.result()
                previous = publishing_thread.submit(self._process.guarded, partial(_publish, frames, in_flight))
                self._busy_since = None
                self.build_status = None

    def _decode(self, received: list[tuple[Camera, ReceivedFrame]]) -> dict[Camera, DecodedFrame]:
        """Without the frames that are rejected."""
        decoded = {camera: camera.decode(frame, self._settings["max_jpeg_fps"]) for camera, frame in received}
        return {camera: frame for camera, frame in decoded.items() if frame}

    def _run_engine(self, frames: dict[Camera, DecodedFrame]) -> list[FrameInFlight]:
        opacity, threshold = self._settings["overlay_opacity"], self._settings["confidence_threshold"]
        try:
            for camera, frame in frames.items():
                if frame.size != camera.size:
                    self._prepare_engine(camera, frame)
            self._busy_since = monotonic()
            return submit_together([frame.queue(opacity, threshold) for frame in frames.values()])
        except SegError as error:
            raise SegError(f"the engine failed: {error}") from None

    def _prepare_engine(self, camera: Camera, frame: DecodedFrame) -> None:
        self.build_status = f"preparing the engine for {frame.size}"
        frame.stream.prepare(frame.size)
        camera.size = frame.size
        return_free_memory()
        self.build_status = None


def _publish(frames: dict[Camera, DecodedFrame], in_flight: list[FrameInFlight]) -> None:
    for (camera, frame), labelled in zip(frames.items(), in_flight, strict=True):
        camera.publish(frame, labelled.result(), batch=len(frames))
