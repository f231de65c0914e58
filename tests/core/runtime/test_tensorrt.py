"""What TensorRT does without a GPU: parsing and building. tests/gpu has the rest."""

import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from helpers import onnx_model
from seg_core import SegError
from seg_core.export.half import half_precision
from seg_core.media.sizes import Size
from seg_core.model.folder import Model, ModelClass, ModelInfo, load_model
from seg_core.runtime.backends.tensorrt_api import load_tensorrt
from seg_core.runtime.cache import PlanKey, cache_folder, load_or_build
from seg_core.runtime.view import View
from whole_frames import graph_of

SIZE = Size(96, 64)
KEY = PlanKey("content", SIZE, "fp16", "tensorrt", "10.3.0", "Orin")


@pytest.fixture
def tensorrt():
    pytest.importorskip("tensorrt_rtx")
    return load_tensorrt("tensorrt_rtx")


@pytest.mark.parametrize(("precision", "batch"), [("fp16", 1), ("fp16", 4), ("int8", 4)])
def test_a_plan_builds_for_each_batch_and_for_turing(tensorrt, precision, batch):
    model = load_model()
    graph = graph_of(model, precision, View.of(model, Size(1920, 1080)), batch)
    assert len(tensorrt.build(graph, batch, "SM75")) > 1e6


def test_150_classes_build_for_a_4k_camera(tensorrt, tmp_path):
    classes = [ModelClass(name=f"class{index}", color=(index, 0, 0)) for index in range(150)]
    model = Model(tmp_path, ModelInfo(network="onnx", classes=classes, input_size="1024x512"))
    head = onnx_model([("Conv", ["_", "w"], {"strides": [4, 4]})], {"w": np.ones((150, 3, 4, 4), np.float32)})
    model.onnx_path("fp16").write_bytes(half_precision(head).SerializeToString())
    assert tensorrt.build(graph_of(model, "fp16", View.of(model, Size(3840, 2160)), 2), 2)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("option", ["--size", "--camera"])
def test_exported_files_build_as_they_are(tensorrt, seg, tmp_path, precision, option):
    seg("export", "--out", tmp_path / "net.onnx", "--precision", precision, option, "2048x1024")
    assert len(tensorrt.build((tmp_path / "net.onnx").read_bytes())) > 1e6


@pytest.mark.parametrize("junk", [b"", b"<html>Not found</html>", b"\x08\x07\x12" * 40])
def test_junk_is_refused(tensorrt, junk):
    with pytest.raises(SegError, match="ONNX"):
        tensorrt.build(junk)


def test_errors_carry_tensorrts_own_message(tensorrt):
    with pytest.raises(SegError, match="to parse the ONNX: .*(NoSuchOperator|[Pp]lugin)"):
        tensorrt.build(onnx_model([("NoSuchOperator", ["_"], {})]).SerializeToString())


def test_a_plan_is_built_once_and_kept_private():
    assert load_or_build(KEY, lambda: b"first", bytes) == load_or_build(KEY, lambda: b"second", bytes) == b"first"
    assert stat.S_IMODE(cache_folder().stat().st_mode) == 0o700
    assert stat.S_IMODE((cache_folder() / KEY.file_name).stat().st_mode) == 0o600


@pytest.mark.parametrize("field", PlanKey._fields)
def test_every_part_of_the_key_counts(field):
    load_or_build(KEY, lambda: b"first", bytes)
    assert load_or_build(KEY._replace(**{field: "other"}), lambda: b"second", bytes) == b"second"


def test_damaged_and_stale_plans_are_rebuilt():
    load_or_build(KEY, lambda: b"first", bytes)
    path = cache_folder() / KEY.file_name
    path.write_bytes(path.read_bytes()[:-1])
    assert load_or_build(KEY, lambda: b"second", bytes) == b"second"

    def load_only_the_third(plan):
        if plan != b"third":
            raise SegError("stale")
        return plan

    assert load_or_build(KEY, lambda: b"third", load_only_the_third) == b"third"


def test_two_at_once_build_once():
    def build():
        time.sleep(0.2)
        return str(threading.get_ident()).encode()

    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(lambda _: load_or_build(KEY, build, bytes), range(2)))) == 1


def test_a_cache_that_others_can_write_is_refused():
    cache_folder().mkdir(parents=True)
    cache_folder().chmod(0o777)
    with pytest.raises(SegError, match="other users"):
        load_or_build(KEY, lambda: b"plan", bytes)
