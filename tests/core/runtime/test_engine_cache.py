"""The CPU engine's use of the cache."""

import numpy as np
import openvino
import pytest

from helpers import stripes
from seg_core import Segmenter
from seg_core.media.sizes import Size
from seg_core.model.folder import Model, load_model
from seg_core.runtime.backends import openvino_engine
from seg_core.runtime.backends.openvino_engine import OpenVinoEngine
from seg_core.runtime.cache import PlanKey, cache_folder, load_or_build

RGB, LABELS = stripes()


def test_a_second_start_compiles_nothing(tiny_model, monkeypatch):
    Segmenter(tiny_model)(RGB)
    monkeypatch.setattr(openvino.Core, "compile_model", lambda *_: pytest.fail("compiled again"))
    assert np.array_equal(Segmenter(tiny_model)(RGB).labels, LABELS)


def test_another_normalisation_is_another_engine(tiny_model):
    model = load_model(tiny_model)
    halved = Model(tiny_model, model.info.model_copy(update={"std": (2, 2, 2)}))
    onnx = model.onnx_path("fp32").read_bytes()
    first, second = (OpenVinoEngine(each, Size(96, 64), onnx, cached=True) for each in (model, halved))
    np.testing.assert_allclose(first.logits(RGB), 2 * second.logits(RGB), rtol=1e-5)


def test_a_damaged_engine_is_replaced(tiny_model):
    Segmenter(tiny_model)
    (plan,) = cache_folder().glob("*.plan")
    plan.write_bytes(plan.read_bytes()[:-50])
    damaged = plan.read_bytes()
    assert np.array_equal(Segmenter(tiny_model)(RGB).labels, LABELS)
    assert plan.read_bytes() != damaged


def test_a_cache_that_cannot_be_written_still_gives_its_plans():
    stored, other = (PlanKey(content, Size(96, 64), "fp16", "", "", "") for content in "ab")
    load_or_build(stored, lambda: b"stored", bytes)
    for key in (stored, other):
        # Not even root can write to these.
        lock = (cache_folder() / key.file_name).with_suffix(".lock")
        lock.unlink(missing_ok=True)
        lock.mkdir()
    lines = []
    assert [load_or_build(key, lambda: b"new", bytes, lines.append) for key in (stored, other)] == [b"stored", b"new"]
    assert len(lines) == 1 and "is not kept" in lines[0]


def test_it_runs_without_a_usable_cache(tiny_model, tmp_path, monkeypatch):
    cache_folder().mkdir(parents=True)
    cache_folder().chmod(0o777)
    assert np.array_equal(Segmenter(tiny_model)(RGB).labels, LABELS)
    assert not any(cache_folder().iterdir())
    (tmp_path / "a file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a file"))
    assert np.array_equal(Segmenter(tiny_model)(RGB).labels, LABELS)


def test_only_the_newest_cpu_engines_stay(tiny_model, monkeypatch):
    monkeypatch.setattr(openvino_engine, "MOST_CACHED", 2)
    segmenter, slow_to_build = Segmenter(tiny_model), cache_folder() / "96x64-fp16-0.plan"
    slow_to_build.touch()
    for width in (32, 48, 64):
        segmenter.logits(RGB, Size(width, 32))
    assert sorted(path.name.partition("-")[0] for path in cache_folder().glob("*.plan")) == ["48x32", "64x32", "96x64"]
    assert slow_to_build.exists()
