"""A network on a GPU, with its pixels done by our kernels or, where those fail, on the CPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from seg_core.media.sizes import Size
from seg_core.model.folder import Model
from seg_core.runtime.backends.interface import Backend, DeviceNetwork, NetworkFactory, Report, Scorer, building
from seg_core.runtime.cache import LruCache
from seg_core.runtime.check_frame import check_frame
from seg_core.runtime.engines.host import score_from_host
from seg_core.runtime.engines.job import Job, PendingImages
from seg_core.runtime.self_check import Tolerance, check_scores
from seg_core.runtime.view import View
from seg_core.support.errors import SegError, describe

if TYPE_CHECKING:
    from seg_core.runtime.engines.kernel_path import KernelPath


def score_on_device(model: Model, network: DeviceNetwork, inputs: list[np.ndarray]) -> list[np.ndarray]:
    network.write(np.concatenate([model.normalisation.batch(rgb) for rgb in inputs]))
    network.enqueue(len(inputs))
    return list(network.read(len(inputs)).transpose(0, 2, 3, 1))


@dataclass(frozen=True, kw_only=True)
class NetworkBuilder:
    model: Model
    backend: Backend
    networks: NetworkFactory
    batch: int
    exact: Callable[[], Scorer]
    tolerance: Tolerance
    report: Report

    def checked_network(self, size: Size) -> DeviceNetwork:
        self.report(f"preparing {self.backend} for an input of {size}")
        frame = check_frame(size)
        frames = [frame, np.ascontiguousarray(frame[:, ::-1])][: self.batch]
        expected = list(map(self.exact().logits, frames))
        if self.batch > 1:
            try:
                return self._checked(self.networks(size, self.batch), frames, expected)
            except SegError as error:
                self.report(f"frames go through the network one by one, since a batch failed: {error}")
        return self._checked(self.networks(size, 1), frames, expected)

    def _checked(self, network: DeviceNetwork, frames: list[np.ndarray], expected: list[np.ndarray]) -> DeviceNetwork:
        """Each size of batch, with frames that differ from slot to slot and from the run before."""
        for count in range(1, len(network.inputs) + 1):
            chosen = [(count - 1 + slot) % len(frames) for slot in range(count)]
            scores = score_on_device(self.model, network, [frames[index] for index in chosen])
            for logits, index in zip(scores, chosen, strict=True):
                check_scores(logits, expected[index], self.tolerance, self.model.score_names)
        return network


class DeviceEngine:
    """There is one network for each input size. Cameras and mountings that share the size share it."""

    def __init__(self, builder: NetworkBuilder) -> None:
        self._model = builder.model
        self._gpu = builder.backend.gpu or 0
        self._report = builder.report
        self._networks = LruCache(builder.checked_network)
        self._kernels: KernelPath | None = None
        self._kernels_failed = False

    def prepare(self, view: View) -> None:
        with building():
            network = self._networks[view.input_size]
        if self._kernels_failed:
            return
        try:
            from seg_core.runtime.engines.kernel_path import KernelPath

            self._kernels = self._kernels or KernelPath(self._model, self._gpu)
            self._kernels.check(network, view)
        except Exception as error:  # Numba and CUDA's libraries raise many kinds.
            self._kernels = None
            self._kernels_failed = True
            self._report(f"the GPU scores and the CPU draws, since the CUDA kernels failed: {describe(error)}")

    def submit(self, jobs: Sequence[Job]) -> list[PendingImages]:
        places_by_size = defaultdict(list)
        for place, job in enumerate(jobs):
            self.prepare(job.view)
            places_by_size[job.view.input_size].append(place)
        done: dict[int, PendingImages] = {}
        for size, places in places_by_size.items():
            network = self._networks[size]
            for start in range(0, len(places), len(network.inputs)):
                batch = places[start : start + len(network.inputs)]
                done.update(zip(batch, self._run(network, [jobs[place] for place in batch]), strict=True))
        return [done[place] for place in range(len(jobs))]

    def _run(self, network: DeviceNetwork, jobs: list[Job]) -> Sequence[PendingImages]:
        if self._kernels:
            return self._kernels.run(network, jobs)
        return score_from_host(jobs, partial(score_on_device, self._model, network))
