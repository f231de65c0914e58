"""What only a GPU can show, for every backend that is installed. `make gpu-check` fails rather than skips."""

import importlib.util
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from helpers import street
from mountings import MOUNTINGS, mounted
from seg_core import SegError, Segmenter
from seg_core.evaluation.timing import exact_labels
from seg_core.media.sizes import Size, size_of
from seg_core.model.folder import load_model
from seg_core.runtime.backends.gpus import gpu_names
from seg_core.runtime.cache import cache_folder
from seg_core.runtime.request import OUTPUTS
from seg_core.runtime.stream import submit_together

INSTALLED = {
    "tensorrt": any(map(importlib.util.find_spec, ("tensorrt", "tensorrt_rtx"))),
    "torch": bool(importlib.util.find_spec("torch")),
}


@pytest.fixture(autouse=True)
def gpu():
    try:
        gpu_names()
    except SegError as error:
        (pytest.fail if os.environ.get("SEG_REQUIRE_GPU") else pytest.skip)(str(error))


def on_gpu(backend, **options):
    if not INSTALLED[backend]:
        pytest.skip(f"{backend} is not installed")
    segmenter = Segmenter(backend=backend, **options)
    assert segmenter.backend.gpu == 0
    return segmenter


def assert_agrees(result, stream, rgb, agreement=0.995, model=None):
    assert "device" in result.stage_ms, "the CPU drew it"
    assert (result.labels == exact_labels(load_model(model), stream.view_of(size_of(rgb)), rgb)).mean() >= agreement


def test_auto_takes_the_gpu():
    segmenter = Segmenter()
    segmenter(street()[0])
    assert segmenter.backend.gpu == 0, segmenter.passed_over


@pytest.mark.parametrize(
    ("backend", "precision", "agreement"),
    [
        ("torch", "fp32", 0.995),
        ("torch", "fp16", 0.995),
        ("tensorrt", "fp32", 0.995),
        ("tensorrt", "fp16", 0.995),
        ("tensorrt", "int8", 0.95),
    ],
)
def test_replayed_graphs_agree_with_the_cpu(backend, precision, agreement):
    stream = on_gpu(backend, precision=precision).stream(rotate=180, crop=(8, 8, 700, 500))
    for seconds, outputs in enumerate([OUTPUTS, ["labels"], OUTPUTS]):
        rgb = street(768, 576, seconds)[0][::-1, ::-1]
        # The node may build on one thread and run on another.
        with ThreadPoolExecutor(1) as worker:
            result = worker.submit(stream, rgb, outputs).result()
        assert_agrees(result, stream, rgb, agreement)


@pytest.mark.parametrize("case", MOUNTINGS)
@pytest.mark.parametrize("backend", INSTALLED)
def test_every_mounting(backend, case, tmp_path):
    folder, settings, rgb = mounted(case, tmp_path)
    stream = on_gpu(backend, model=folder, precision="fp32").stream(**settings)
    assert_agrees(stream(rgb), stream, rgb, model=folder)


@pytest.mark.parametrize("backend", INSTALLED)
def test_a_batch_of_steady_cameras(backend):
    reports = []
    segmenter = on_gpu(backend, batch=3, report=reports.append)
    cameras = [(segmenter.stream(steady=True), street(640, 360, second)[0]) for second in range(3)]
    for waiting in (cameras, cameras[1:], cameras[:1]):
        labelled = submit_together([stream.queue(rgb) for stream, rgb in waiting])
        for frame, (stream, rgb) in zip(labelled, waiting, strict=True):
            assert_agrees(frame.result(), stream, rgb)
    assert not [report for report in reports if "failed" in report]


@pytest.mark.parametrize("backend", INSTALLED)
def test_mapped_memory_as_on_a_jetson(backend, monkeypatch):
    monkeypatch.setattr("seg_core.runtime.kernels.camera_pixels.shares_memory_with_host", lambda: True)
    stream, rgb = on_gpu(backend).stream(), street()[0]
    assert_agrees(stream(rgb), stream, rgb)


@pytest.mark.parametrize("backend", INSTALLED)
def test_no_request_builds_anything(backend):
    reports, rgb = [], street()[0]
    segmenter = on_gpu(backend, report=reports.append)
    assert not reports
    segmenter(rgb, "labels")
    reports.clear()
    results = [segmenter(rgb, opacity=opacity) for opacity in (0, 1, 1, 1, 1)]
    assert np.array_equal(results[0].overlay, rgb) and not np.array_equal(results[1].overlay, rgb)
    assert (segmenter(rgb, threshold=0.3).labels == 255).sum() < (segmenter(rgb, threshold=0.9).labels == 255).sum()
    assert not reports


def test_plans_are_cached_and_a_damaged_one_is_rebuilt():
    def builds():
        reports = []
        on_gpu("tensorrt", report=reports.append).prepare(Size(384, 288))
        return sum("building" in report for report in reports)

    assert [builds(), builds()] == [1, 0]
    for plan in cache_folder().glob("*-fp16-*.plan"):
        plan.write_bytes(b"junk")
    assert builds() == 1


def test_a_bad_index_is_one_line():
    with pytest.raises(SegError, match="there is no GPU 63"):
        Segmenter(gpu=63)


def test_no_memory_is_one_line_in_cuda():
    on_gpu("tensorrt")
    from seg_core.runtime.backends.cuda import CudaStream, open_device

    with open_device(0).active(), pytest.raises(SegError, match="out of memory"):
        CudaStream(open_device(0)).allocate(1 << 42)


def test_no_memory_is_one_line_in_torch():
    segmenter = on_gpu("torch", size="2048x2048")
    import torch

    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-5)
    try:
        with pytest.raises(SegError, match="out of memory"):
            segmenter.prepare(Size(4096, 4096))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
