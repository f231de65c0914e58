import contextlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from helpers import SHARED_DATA, needs_shared_data, onnx_model, street, stripes, write_tiny_model
from seg_core import SegError, Segmenter
from seg_core.media.sizes import Size
from seg_core.model.folder import BUNDLED_MODEL, load_model
from seg_core.model.label_sets import CAMVID
from seg_core.runtime.backends import registry as backends
from seg_core.runtime.backends.gpus import gpu_names, has_nvidia_hardware
from seg_core.runtime.backends.openvino_engine import OpenVinoEngine
from seg_core.runtime.model_files import ModelFiles


@pytest.fixture
def model_copy(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model")


@pytest.fixture
def int8_first(monkeypatch):
    """The order of x86-64, also on Arm."""
    entry = replace(backends.ON_CPU["openvino"], precisions=backends.openvino_precisions("x86_64"))
    monkeypatch.setitem(backends.ON_CPU, "openvino", entry)


@pytest.mark.parametrize("size", [(96, 64), (641, 363), (9, 400)])
def test_outputs_have_the_frames_size(tiny_model, size):
    rgb, labels = stripes(*size)
    segmenter = Segmenter(tiny_model)
    result = segmenter(rgb, opacity=0.25)
    assert (result.labels == labels).mean() > 0.97
    assert np.median(result.confidence) > 250
    assert np.abs(result.overlay - (0.75 * rgb + 0.25 * segmenter.model.palette[result.labels])).max() <= 0.51


def test_unsure_pixels_are_unlabelled(tiny_model):
    rgb = stripes()[0].copy()
    rgb[:32] = 100
    result = Segmenter(tiny_model)(rgb, threshold=0.6)
    assert (result.confidence[:28] == 85).all()
    assert (result.labels[:28] == 255).all() and (result.labels[40:, :20] == 0).all()


@pytest.mark.parametrize(
    "frame", [np.zeros((4, 4), np.uint8), np.zeros((4, 4, 3)), np.zeros((0, 4, 3), np.uint8), None]
)
def test_what_is_not_an_rgb_frame_is_refused(tiny_model, frame):
    with pytest.raises(SegError, match=r"uint8 shaped \(4, 4\)|float64 shaped|empty|is NoneType"):
        Segmenter(tiny_model)(frame)


def test_input_keeps_the_cameras_shape_at_the_models_pixel_count():
    model = load_model()
    size = model.input_size_for(Size(2048, 1024))
    assert size.width / size.height == pytest.approx(2, rel=0.06)
    assert size.pixels == pytest.approx(model.info.input_size.pixels, rel=0.06)
    assert size.width % 32 == size.height % 32 == 0
    assert Segmenter(size="480x360").input_size_for(size) == (480, 352)


@pytest.mark.parametrize("step", [("Neg", ["_"], {}), ("Sqrt", ["step0"], {})], ids=["wrong", "nan"])
@pytest.mark.usefixtures("int8_first")
def test_an_engine_that_fails_its_self_check_is_not_used(model_copy, step):
    pool = ("AveragePool", ["_"], {"kernel_shape": [4, 4], "strides": [4, 4]})
    steps = [pool, step] if step[0] == "Neg" else [("Neg", ["_"], {}), step, pool]
    (model_copy / "int8.onnx").write_bytes(onnx_model(steps).SerializeToString())
    segmenter = Segmenter(model_copy, gpu=0)
    assert segmenter.backend.precision != "int8"
    if segmenter.backend.gpu is None:
        assert "self-check failed" in segmenter.passed_over["openvino int8 on the CPU"]
    with pytest.raises(SegError, match="self-check failed"):
        Segmenter(model_copy, "openvino")


def test_nan_on_a_later_frame_is_an_error_rather_than_a_mask(tmp_path):
    # A black patch gives 0 / 0. The logarithm of 0 would not do: on Arm it can be finite.
    segmenter = Segmenter(write_tiny_model(tmp_path, [("Mul", ["_", "_"], {}), ("Div", ["_", "step1"], {})]))
    with pytest.raises(SegError, match="NaN"):
        segmenter(stripes()[0] - 10)


@pytest.mark.usefixtures("int8_first")
def test_order_of_backends_with_a_gpu(monkeypatch):
    monkeypatch.setattr(backends, "gpu_names", lambda: ["one"])
    order, _ = backends.candidates(load_model(), "auto", "auto", 0)
    assert order[:2] == [("tensorrt", "fp16", 0), ("torch", "fp16", 0)]
    assert order[-3:] == [("openvino", "int8", None), ("openvino", "fp32", None), ("torch", "fp32", None)]
    assert backends.candidates(load_model(), "tensorrt", "int8", 0)[0] == [("tensorrt", "int8", 0)]
    with pytest.raises(SegError, match="no GPU 1; this machine has 1"):
        backends.candidates(load_model(), "auto", "auto", 1)


def test_without_a_driver_tensorrt_fails_and_auto_says_why():
    with contextlib.suppress(SegError):
        pytest.skip(f"this machine has {gpu_names()}")
    with pytest.raises(SegError, match="tensorrt needs a GPU.*NVIDIA driver"):
        Segmenter(backend="tensorrt")
    assert "NVIDIA driver" in Segmenter().passed_over[backends.NO_GPU]


def test_a_gpu_without_a_driver_is_noticed(tmp_path):
    card = tmp_path / "sys/bus/pci/devices/0000:01:00.0"
    card.mkdir(parents=True)
    (card / "vendor").write_text("0x10de\n")
    (card / "class").write_text("0x020000\n")
    assert not has_nvidia_hardware(tmp_path)
    (card / "class").write_text("0x030200\n")
    assert has_nvidia_hardware(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.json", b"{", "not valid JSON"),
        ("model.json", b'{"format_version": 99, "novel": 1}', "newer than this release"),
        ("model.json", b'{"format_version": 1}', "network"),
        ("fp32.onnx", b"<html>", "ONNX .* is corrupt"),
        ("fp32.onnx", b"", "ONNX .* is corrupt"),
        ("self_check.npz", b"junk", "self_check.npz is corrupt"),
    ],
)
def test_a_damaged_model_folder_is_refused(model_copy, name, content, cause):
    (model_copy / name).write_bytes(content)
    with pytest.raises(SegError, match=cause):
        Segmenter(model_copy)


def test_corrupt_weights_are_refused(tmp_path):
    folder = shutil.copytree(BUNDLED_MODEL, tmp_path / "model")
    (folder / "weights.safetensors").write_bytes(b"junk")
    with pytest.raises(SegError, match="weights.safetensors is corrupt"):
        Segmenter(folder, "torch")


def test_odd_shapes_share_an_engine_and_a_usual_one_gets_its_own(tiny_model, monkeypatch):
    segmenter, built = Segmenter(tiny_model), []
    create = OpenVinoEngine.__init__
    monkeypatch.setattr(
        OpenVinoEngine, "__init__", lambda *given, **more: (built.append(given[2]), create(*given, **more))[1]
    )
    for width in [*range(60, 1080, 60)] * 3 + [1500] * 30:
        rgb, labels = stripes(width, 120)
        assert (segmenter(rgb, "labels").labels == labels).mean() > 0.93
    assert built[-2:] == [None, segmenter.input_size_for(Size(1500, 120))] and len(built) <= 6


@pytest.mark.parametrize("fate", ["deleted", "replaced", "overwritten"])
def test_a_loaded_model_outlives_its_folder(model_copy, tmp_path, fate):
    segmenter = Segmenter(model_copy)
    other = write_tiny_model(tmp_path / "other", [("Neg", ["_"], {})])
    if fate != "overwritten":
        shutil.rmtree(model_copy)
    if fate != "deleted":
        shutil.copytree(other, model_copy, dirs_exist_ok=True)
    rgb, labels = stripes(300, 100)
    assert (segmenter(rgb).labels == labels).mean() > 0.97


def test_a_fallback_gets_the_files_that_were_loaded(model_copy):
    files, path = ModelFiles(load_model(model_copy)), model_copy / "fp32.onnx"
    content = path.read_bytes()
    with path.open("ab") as file:
        late = ModelFiles(load_model(model_copy))
        shutil.rmtree(model_copy)
        assert files.read(path) == content
        file.write(b"more")
    with pytest.raises(SegError, match="overwritten after the model was loaded"):
        late.read(path)


def test_a_letterbox_keeps_the_frames_shape(model_copy):
    info = json.loads((model_copy / "model.json").read_text())
    (model_copy / "model.json").write_text(json.dumps({**info, "fixed_size": True, "letterbox": True}))
    segmenter, (rgb, labels) = Segmenter(model_copy), stripes(120, 160)
    view = segmenter.stream().view_of(Size(120, 160))
    assert view.content == (24, 0, 48, 64) and (view.network_input(rgb)[:, :24] == 114).all()
    assert np.array_equal(segmenter(rgb).labels, labels)


def test_on_arm_int8_comes_last(tiny_model):
    assert backends.openvino_precisions("aarch64")[0] == "fp16" and backends.openvino_precisions("x86_64")[0] == "int8"
    engine = OpenVinoEngine(load_model(tiny_model), Size(96, 64), (tiny_model / "fp32.onnx").read_bytes(), half=True)
    assert np.array_equal(engine.logits(stripes()[0]).argmax(2), stripes(24, 16)[1])


@pytest.mark.usefixtures("int8_first")
def test_auto_moves_on_from_gpu_backends_that_cannot_start(monkeypatch):
    with contextlib.suppress(SegError):
        pytest.skip(f"this machine has {gpu_names()}")
    monkeypatch.setattr(backends, "gpu_names", lambda: ["one that is not there"])
    segmenter = Segmenter()
    assert segmenter.backend == ("openvino", "int8", None)
    assert len(segmenter.passed_over) == 5 and not any("\n" in reason for reason in segmenter.passed_over.values())
    assert "cannot use the GPU" in segmenter.passed_over["torch fp16 on GPU 0"]


def test_the_bundled_model_finds_the_drawn_road_sky_and_cars():
    rgb, truth = street(640, 360, seconds=1)
    result = Segmenter()(rgb)
    for name in ("road", "sky", "car"):
        found, real = result.mask(name) > 0, truth == CAMVID.names.index(name)
        assert (found & real).sum() / (found | real).sum() > 0.8
    assert sum(path.stat().st_size for path in BUNDLED_MODEL.iterdir()) < 30e6


@needs_shared_data
def test_the_bundled_model_scores_what_it_claims(seg):
    int8, fp32 = (
        json.loads(seg("eval", "--data", SHARED_DATA / "camvid", "--split", "test", "--json", *engine))["miou"]
        for engine in (("--backend", "openvino"), ("--backend", "torch", "--precision", "fp32"))
    )
    assert int8 >= 64
    assert fp32 - int8 <= 0.5
    assert int8 == pytest.approx(load_model().info.scores["camvid_test_miou_int8"], abs=0.3)
