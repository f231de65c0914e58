"""Times each backend on this machine, and a baseline of plain torch."""

from __future__ import annotations

import importlib.util
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from seg_core.media.sizes import Size, size_of
from seg_core.model.folder import Model
from seg_core.model.published import published_classes
from seg_core.runtime.backends.interface import Backend
from seg_core.runtime.backends.registry import exact_scorer
from seg_core.runtime.engines.host import draw_images
from seg_core.runtime.engines.job import Job
from seg_core.runtime.request import Request, Result
from seg_core.runtime.segmenter import Segmenter
from seg_core.runtime.view import View

WARM_UP_FRAMES = 3


class Timing(NamedTuple):
    p50_ms: float
    p99_ms: float
    stage_ms: dict[str, float]
    labels: np.ndarray


def time_frames(run: Callable[[], Result], frames: int) -> Timing:
    for _ in range(WARM_UP_FRAMES):
        result = run()
    totals, stages = [], []
    for _ in range(frames):
        began = time.perf_counter()
        result = run()
        totals.append((time.perf_counter() - began) * 1000)
        stages.append(result.stage_ms)
    medians = {name: float(np.median([stage[name] for stage in stages])) for name in stages[0]}
    return Timing(float(np.median(totals)), float(np.percentile(totals, 99)), medians, result.labels.copy())


def time_segmenter(segmenter: Segmenter, rgb: np.ndarray, frames: int) -> Timing:
    return time_frames(lambda: segmenter(rgb, ("labels", "overlay")), frames)


def exact_labels(model: Model, view: View, rgb: np.ndarray) -> np.ndarray:
    """The labels of the FP32 model on the CPU."""
    job = Job(rgb, view, Request(frozenset({"labels"})), published_classes(model))
    return draw_images(job, exact_scorer(model).logits(view.network_input(rgb)))["labels"]


def plain_masks(model: Model, rgb: np.ndarray, size: Size, network: Callable[[np.ndarray], np.ndarray]) -> Result:
    """What people usually write around a network: NumPy before it, and enlargement and argmax after it."""
    logits = network(model.normalisation.batch(cv2.resize(rgb, size)))[0]
    labels = np.stack([cv2.resize(plane, size) for plane in logits]).argmax(0).astype(np.uint8)
    labels = cv2.resize(labels, size_of(rgb), interpolation=cv2.INTER_NEAREST)
    return Result({"labels": labels, "overlay": cv2.addWeighted(rgb, 0.5, model.palette[labels], 0.5, 0)})


def time_baseline(model: Model, rgb: np.ndarray, size: Size, gpu: int | None, frames: int) -> Timing:
    """Eager FP32 torch, with NumPy before and after."""
    import torch

    from seg_core.networks.weights import load_network
    from seg_core.runtime.backends.torch_engine import device_errors, torch_device

    with device_errors(), torch.no_grad():
        device = torch_device(gpu)
        network = load_network(model).to(device)

        def logits(batch: np.ndarray) -> np.ndarray:
            return network(torch.from_numpy(batch).to(device)).cpu().numpy()

        return time_frames(lambda: plain_masks(model, rgb, size, logits), frames)


def gpu_megabytes_in_use(backend: Backend) -> float:
    """It counts all processes, so take differences on an otherwise idle GPU."""
    if backend.gpu is None:
        return 0.0
    if not importlib.util.find_spec("cuda"):
        return math.nan
    from seg_core.runtime.backends.cuda import open_device

    return open_device(backend.gpu).megabytes_in_use()
