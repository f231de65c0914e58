"""The CUDA kernels and their host code, held to the CPU's pixels. tests/gpu runs them on a GPU."""

import gc
import os
import pickle
import re
import shutil
import subprocess
import sys
import weakref

import cv2
import numpy as np
import pytest

pytest.importorskip("numba_cuda")
if not os.environ.get("NUMBA_ENABLE_CUDASIM"):
    pytest.skip("this machine has a GPU, so Numba's simulator is off", allow_module_level=True)

from helpers import ROOT, real_or_drawn_street, street
from mountings import MOUNTINGS, mounted
from seg_core import SegError, Segmenter
from seg_core.media.sizes import Size
from seg_core.model.folder import BUNDLED_MODEL
from seg_core.runtime.backends.torch_engine import TorchNetwork
from seg_core.runtime.kernels import camera_pixels, kernels
from seg_core.runtime.kernels.buffers import BufferPool
from seg_core.runtime.request import OUTPUTS
from seg_core.runtime.stream import submit_together
from simulated_gpu import simulate_gpu

SMALL = "192x128"
RGB = real_or_drawn_street(400, 260)


@pytest.fixture
def gpu(monkeypatch):
    simulate_gpu(monkeypatch.setattr)


def on_gpu(model=None, size=SMALL, **options):
    segmenter = Segmenter(model, "torch", "fp32", size, **options)
    assert segmenter.backend.gpu == 0
    return segmenter


def on_cpu(model=None, size=SMALL):
    return Segmenter(model, "openvino", "fp32", size)


def assert_same_pixels(actual, expected, share=0.999):
    assert "device" in actual.stage_ms and actual.images.keys() == expected.images.keys()
    for name, image in expected.images.items():
        slack = {"overlay": 1, "confidence": 3}.get(name, 0)
        assert (np.abs(actual.images[name].astype(int) - image) <= slack).mean() >= share, name


@pytest.mark.parametrize("case", MOUNTINGS)
def test_every_mounting_gives_the_cpus_pixels(gpu, case, tmp_path):
    folder, settings, rgb = mounted(case, tmp_path)
    device, host = (each(folder, None).stream(**settings) for each in (on_gpu, on_cpu))
    for threshold in (0, 0.7):
        expected = host(rgb, OUTPUTS, 0.3, threshold)
        assert (expected.labels == 255).any() == bool(threshold or "mask" in settings)
        assert_same_pixels(device(rgb, OUTPUTS, 0.3, threshold), expected)


@pytest.mark.parametrize("mapped", [False, True])
def test_the_kernels_as_numbas_simulator_runs_them(monkeypatch, mapped):
    simulate_gpu(monkeypatch.setattr, compile_kernels=False)
    monkeypatch.setattr(camera_pixels, "shares_memory_with_host", lambda: mapped)
    rgb = street(24, 16)[0]
    device, host = (each(size="32x32").stream(rotate=180) for each in (on_gpu, on_cpu))
    assert_same_pixels(device(rgb, ["labels", "overlay"]), host(rgb, ["labels", "overlay"]), 0.98)


def test_steady_labels_under_a_label_set(gpu):
    device, host = (each().stream(steady=True, label_set="cityscapes") for each in (on_gpu, on_cpu))
    for frame in range(4):
        rgb = np.roll(RGB, 3 * frame, 1)
        expected = host(rgb, OUTPUTS)
        assert_same_pixels(device(rgb, OUTPUTS), expected, 0.998)
    assert (expected.labels != on_cpu().stream(label_set="cityscapes")(rgb).labels).mean() > 0.004


def test_a_reduced_frame(gpu):
    device, host = on_gpu().stream(), on_cpu().stream()
    assert device.reduction_for(Size(800, 520), ["labels"]) == 4
    small = cv2.resize(RGB, (200, 130))
    actual, expected = (stream.submit(small, "labels", reduction=4).result() for stream in (device, host))
    assert actual.labels.shape == (520, 800)
    assert_same_pixels(actual, expected)


def test_only_what_is_wanted_is_computed(gpu):
    stream = on_gpu().stream()
    stream(RGB)
    counts = []
    for outputs in ("labels", "confidence"):
        kernels.draw.launches.clear()
        assert stream(RGB, outputs).images.keys() == {outputs}
        counts.append(len(kernels.draw.launches))
    assert counts == [1, 2]


def test_cameras_share_one_network_and_one_batch(gpu, monkeypatch):
    reports, counts = [], []
    device, host = on_gpu(batch=3, report=reports.append), on_cpu()
    cameras = [({}, RGB), ({}, RGB[:, ::-1]), ({}, 0 * RGB), ({"rotate": 180, "steady": True}, street(320, 200)[0])] * 2
    streams = [device.stream(**settings) for settings, _ in cameras]
    for stream, (_, rgb) in zip(streams, cameras, strict=True):
        stream.prepare(Size(*rgb.shape[1::-1]))
    enqueue = TorchNetwork.enqueue
    monkeypatch.setattr(TorchNetwork, "enqueue", lambda self, count: (counts.append(count), enqueue(self, count)))
    labelled = submit_together([stream.queue(rgb) for stream, (_, rgb) in zip(streams, cameras, strict=True)])
    assert counts == [3, 3] and len(reports) == 1
    for frame, (settings, rgb) in zip(labelled, cameras, strict=True):
        assert (frame.result().labels == host.stream(**settings)(rgb).labels).mean() >= 0.999


def test_a_network_that_mixes_up_a_batch_takes_frames_one_by_one(gpu, monkeypatch):
    forward, reports = TorchNetwork._forward, []
    monkeypatch.setattr(TorchNetwork, "_forward", lambda self, count: forward(self, 1))
    device = on_gpu(batch=2, report=reports.append)
    frames = [RGB, RGB[:, ::-1]]
    for frame, rgb in zip(submit_together([device.stream().queue(rgb) for rgb in frames]), frames, strict=True):
        assert_same_pixels(frame.result(), on_cpu()(rgb))
    assert "one by one" in reports[-1]


@pytest.mark.parametrize("fault", ["missing", "wrong"])
def test_without_its_kernels_the_gpu_scores_and_the_cpu_draws(gpu, monkeypatch, fault):
    if fault == "missing":
        monkeypatch.setitem(sys.modules, "seg_core.runtime.engines.kernel_path", None)
    else:
        monkeypatch.setattr(kernels, "draw", type("Idle", (), {"__getitem__": lambda *_: lambda *_: None})())
    reports = []
    segmenter = on_gpu(report=reports.append)
    result = segmenter(RGB)
    assert "masks" in result.stage_ms and segmenter.backend.gpu == 0 and "the CPU draws" in reports[-1]
    assert (result.labels == on_cpu()(RGB).labels).mean() >= 0.999


def test_auto_moves_on_from_a_network_that_is_wrong_even_with_the_folder_gone(gpu, monkeypatch, tmp_path):
    forward = TorchNetwork._forward
    monkeypatch.setattr(TorchNetwork, "_forward", lambda self, count: forward(self, count).flip(1))
    segmenter = Segmenter(shutil.copytree(BUNDLED_MODEL, tmp_path / "model"), precision="fp32", size=SMALL)
    assert segmenter.backend == ("torch", "fp32", 0)
    shutil.rmtree(tmp_path / "model")
    assert np.array_equal(segmenter(RGB).labels, on_cpu()(RGB).labels)
    assert segmenter.backend.name == "openvino" and "self-check failed" in segmenter.passed_over["torch fp32 on GPU 0"]


@pytest.mark.parametrize("steady", [False, True])
def test_nan_is_an_error_rather_than_a_mask(gpu, monkeypatch, steady):
    stream, forward = on_gpu().stream(steady=steady), TorchNetwork._forward
    stream(RGB)
    with monkeypatch.context() as patch, pytest.raises(SegError, match="NaN"):
        patch.setattr(TorchNetwork, "_forward", lambda self, count: forward(self, count).sqrt())
        stream(RGB)
    assert stream(RGB).labels.max() < 255


def test_results_are_the_callers_however_many_are_kept_and_outlive_the_engine(gpu):
    segmenter, frames = on_gpu(), [street(160, 120, second)[0] for second in range(5)]
    results = [segmenter(rgb, "overlay", opacity=0) for rgb in frames]
    engine = weakref.ref(segmenter._engine)
    gc.disable()
    try:
        del segmenter
        assert engine() is None
    finally:
        gc.enable()
    assert all(np.array_equal(result.overlay, rgb) for result, rgb in zip(results, frames, strict=True))


def test_a_lent_buffer_comes_back_with_its_last_view():
    lender = BufferPool(6, mapped=False)
    buffer = lender.take()
    row = lender.hand_over(buffer).reshape(2, 3)[1]
    assert np.shares_memory(row, buffer.host) and lender.take() is not buffer
    del row
    assert lender.take() is buffer


COMPILE = """
import pickle, sys
from numba import cuda
from seg_core.runtime.kernels import kernels
for name, signature in pickle.load(sys.stdin.buffer):
    for capability in (8, 7), (9, 0):
        print(cuda.compile_ptx(getattr(kernels, name).py_func, signature, cc=capability)[0])
"""


def test_what_is_launched_compiles_for_orin_and_hopper_without_float64(gpu):
    on_gpu()(RGB)
    launches = {(name, types) for name in ("resample", "draw") for types in getattr(kernels, name).launches}
    # So that no request compiles another in the middle of a drive: one writes bytes, and one floats.
    assert sorted(name for name, _ in launches) == ["draw", "resample", "resample"]
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": "0"}
    done = subprocess.run(
        [sys.executable, "-c", COMPILE], input=pickle.dumps(launches), env=environment, cwd=ROOT, capture_output=True
    )
    ptx = done.stdout.decode()
    assert re.findall(r"\.target (sm_\d+)", ptx) == ["sm_87", "sm_90"] * 3, done.stderr.decode()
    assert ".f32" in ptx and ".f64" not in ptx
