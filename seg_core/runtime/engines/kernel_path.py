"""Runs a batch on a GPU: our resizing kernel, the network, and our drawing kernel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from numba import cuda

from seg_core.media.sizes import size_of
from seg_core.model.folder import Model
from seg_core.model.published import published_classes
from seg_core.runtime.backends.interface import OUT_OF_MEMORY, DeviceNetwork
from seg_core.runtime.cache import LruCache
from seg_core.runtime.check_frame import check_frame
from seg_core.runtime.engines.host import check_and_steady, draw_images
from seg_core.runtime.engines.job import FinishedImages, Job, Stopwatch
from seg_core.runtime.kernels.camera_pixels import CameraPixels
from seg_core.runtime.request import OUTPUTS, Request
from seg_core.runtime.view import View
from seg_core.support.errors import SegError, first_line

MOST_CAMERAS = 32
LEAST_SAME_PIXELS = 0.995
SLACK = {"network input": 1, "labels": 0, "color": 0, "overlay": 1, "confidence": 8}


def _for_numba(array: Any) -> Any:
    """Once, and not at every launch. Numba's simulator takes host arrays as they are."""
    return cuda.as_cuda_array(array) if hasattr(array, "__cuda_array_interface__") else array


class _Slots:
    """A network's stream and arrays as Numba's."""

    def __init__(self, network: DeviceNetwork) -> None:
        self.stream = cuda.external_stream(network.stream_handle) if network.stream_handle else cuda.stream()
        self.inputs = list(map(_for_numba, network.inputs))
        self.outputs = list(map(_for_numba, network.outputs))


class KernelPath:
    def __init__(self, model: Model, gpu: int) -> None:
        self._model = model
        self._gpu = gpu
        self._slots: WeakKeyDictionary[DeviceNetwork, _Slots] = WeakKeyDictionary()
        self._pixels = LruCache(lambda key: CameraPixels(model, *key[0]), MOST_CAMERAS)
        self._checked: WeakSet[DeviceNetwork] = WeakSet()

    def check(self, network: DeviceNetwork, view: View) -> None:
        """Compares the kernels' pixels with the CPU's, on the first view that each network gets."""
        if network in self._checked:
            return
        found = {}

        def note_input(logits: np.ndarray, network_input: np.ndarray) -> np.ndarray:
            found["network input"] = network_input.copy()
            return logits

        frame = check_frame(view.camera)
        job = Job(frame, view, Request(frozenset(OUTPUTS)), published_classes(self._model))
        self.run(network, [job._replace(steady=note_input)])
        found.update(self.run(network, [job])[0].images)
        network.write(self._model.normalisation.batch(found["network input"]))
        network.enqueue(1)
        expected = draw_images(job, network.read(1)[0].transpose(1, 2, 0))
        expected["network input"] = view.network_input(frame)
        for name, slack in SLACK.items():
            same = (np.abs(found[name].astype(np.int16) - expected[name]) <= slack).mean()
            if same < LEAST_SAME_PIXELS:
                raise SegError(f"self-check failed: only {same:.1%} of the {name} is as the CPU makes it")
        self._checked.add(network)

    def run(self, network: DeviceNetwork, jobs: Sequence[Job]) -> list[FinishedImages]:
        try:
            with cuda.gpus[self._gpu]:
                return self._run(network, jobs)
        except cuda.cudadrv.driver.CudaAPIError as error:
            cause = first_line(error)
            raise SegError(OUT_OF_MEMORY if "OUT_OF_MEMORY" in cause else f"CUDA failed: {cause}") from None

    def _run(self, network: DeviceNetwork, jobs: Sequence[Job]) -> list[FinishedImages]:
        watch = Stopwatch()
        if network not in self._slots:
            self._slots[network] = _Slots(network)
        slots = self._slots[network]
        cameras = self._cameras(network, jobs)
        for slot, (job, camera) in enumerate(zip(jobs, cameras, strict=True)):
            camera.feed(job.rgb, slots.inputs[slot], slots.stream, with_copy=bool(job.steady))
        watch.lap("staging")
        network.enqueue(len(jobs))
        on_device = slots.outputs[: len(jobs)]
        on_host: list[Any] = [None] * len(jobs)
        if any(job.steady or job.request.wants_logits for job in jobs):
            on_host = list(network.read(len(jobs)).transpose(0, 2, 3, 1))
        watch.lap("device")
        for slot, (job, camera) in enumerate(zip(jobs, cameras, strict=True)):
            if job.steady:
                on_host[slot] = check_and_steady(job, on_host[slot], camera.network_input)
                on_device[slot] = camera.upload_logits(on_host[slot], slots.stream)
                watch.lap("steady")
        for job, camera, logits in zip(jobs, cameras, on_device, strict=True):
            camera.draw(logits, job.request, job.classes, slots.stream)
        slots.stream.synchronize()
        watch.lap("device")
        return [
            FinishedImages(camera.collect(), watch.stage_ms, logits)
            for camera, logits in zip(cameras, on_host, strict=True)
        ]

    def _cameras(self, network: DeviceNetwork, jobs: Sequence[Job]) -> list[CameraPixels]:
        """Two like cameras in one batch each get buffers of their own."""
        seen: Counter[tuple[Any, ...]] = Counter()
        cameras = []
        for job in jobs:
            kind = (job.view, size_of(job.rgb), network.logits_size)
            seen[kind] += 1
            cameras.append(self._pixels[kind, seen[kind]])
        return cameras
