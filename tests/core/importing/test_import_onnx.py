import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import openvino
import pytest
from PIL import Image

from data_sets import CASES, masked_folder, write_text
from helpers import onnx_model, street, stripes
from seg_core import SegError, Segmenter
from seg_core.cli import main
from seg_core.export.half import half_precision
from seg_core.importing.metadata import OnnxMetadata
from seg_core.importing.preprocessing import stated_normalisation
from seg_core.media.images import read_rgb, write_image
from seg_core.media.sizes import Size
from seg_core.model.folder import load_model
from seg_core.model.label_sets import CITYSCAPES
from seg_core.runtime.backends.tensorrt_api import load_tensorrt
from whole_frames import graph_of

IMAGENET = ("--normalise", "imagenet")
IMAGENET_IN_BYTES = ("--mean", 123.675, 116.28, 103.53, "--std", 58.395, 57.12, 57.375)
CONSTANTS = {
    "three": np.float32(3),
    "white": np.float32(255),
    "half": np.float32(0.5),
    "reverse": np.array([2, 1, 0]),
    "first": np.array([0]),
    "first_two": np.array([0, 1]),
    "identity": np.eye(3, dtype=np.float32)[..., None, None],
    "fourfold": np.float32([1, 1, 4, 4]),
    "rows_of_pixels": np.array([1, -1, 3]),
    "pixels_alone": np.array([-1, 3]),
    "planes": np.array([1, 3, -1]),
    "one_row": np.array([1, -1]),
    "square": np.array([1, 3, 48, 48]),
    "as_exported": np.array([1, 3, 64, 96]),
}
SCALE = ("Mul", ["_", "three"], {})
POOL = ("AveragePool", ["_"], {"kernel_shape": [4, 4], "strides": [4, 4]})
ENLARGE = ("Resize", ["_", "", "fourfold"], {"mode": "linear"})
ARGMAX = ("ArgMax", ["_"], {"axis": 1, "keepdims": 0})
SOFTMAX = ("Softmax", ["_"], {"axis": 1})
SIGMOID = ("Sigmoid", ["_"], {})
TO_FLOAT = ("Cast", ["_"], {"to": onnx.TensorProto.FLOAT})
TO_BYTES = ("Cast", ["_"], {"to": onnx.TensorProto.UINT8})
# An operator that the import does not look behind.
OPAQUE = ("Abs", ["_"], {})
TO_255 = ("Mul", ["_", "white"], {})
RED = ("Gather", ["_", "first"], {"axis": 1})
RED_AND_GREEN = ("Gather", ["_", "first_two"], {"axis": 1})
FIXED = {"shape": (1, 3, 64, 96)}
BYTE_IDS = {"gives": np.uint8, "rank": 3}
CAFFE = {"mean": "[103.53, 116.28, 123.675]", "std": "[57.375, 57.12, 58.395]"}
ULTRALYTICS = {"task": "semantic", "imgsz": "[64, 96]", "names": "{0: 'red', 1: 'green', 2: 'blue'}", "license": "AGPL"}


@pytest.fixture
def arguments(tmp_path):
    """Writes a network, and gives the command that imports it."""

    def write(nodes, form=(), classes="[red, green, blue]", metadata=()):
        graph = onnx_model(nodes, CONSTANTS, **dict(form))
        onnx.helper.set_model_props(graph, dict(metadata))
        (tmp_path / "net.onnx").write_bytes(graph.SerializeToString())
        command = ("import", tmp_path / "net.onnx", "--out", tmp_path / "model")
        if not classes:
            return command
        (tmp_path / "classes.yaml").write_text(classes)
        return (*command, "--classes", tmp_path / "classes.yaml", "--size", "96x64")

    return write


@pytest.fixture
def imported(seg, arguments, tmp_path):
    def run(nodes, form=(), options=IMAGENET, **more):
        seg(*arguments(nodes, form, **more), *options)
        return Segmenter(tmp_path / "model", "openvino")

    return run


TO_NHWC = ("Transpose", ["_"], {"perm": [0, 2, 3, 1]})
NO_BATCH = ("Squeeze", ["_", "first"], {})
COPY = ("Neg", ["_"], {}), ("Neg", ["_"], {})


def reshape(shape):
    return ("Reshape", ["_", shape], {})


FOREIGN = {
    "a row a pixel": ([SCALE, TO_NHWC, reshape("rows_of_pixels"), *COPY], {"rank": 3}),
    "a row a pixel, without a batch": ([SCALE, TO_NHWC, reshape("pixels_alone"), *COPY], {"rank": 2}),
    "a row a class, at a stride": ([POOL, SCALE, reshape("planes"), *COPY], {"rank": 3}),
    "a row of ids": ([ARGMAX, reshape("one_row"), OPAQUE], {"gives": np.int64, "rank": 2}),
    "no batch": ([SCALE, NO_BATCH, *COPY], {"rank": 3}),
    "no batch, channels last": ([SCALE, TO_NHWC, NO_BATCH, *COPY], {"rank": 3}),
    "five axes": ([SCALE, ("Unsqueeze", ["_", "first"], {}), *COPY], {"rank": 5}),
    "another aspect ratio": ([SCALE, ("Resize", ["_", "", "", "square"], {"mode": "nearest"})],),
    "logits": ([SCALE],),
    "fixed": ([SCALE], FIXED),
    "channels last": ([SCALE], {"shape": ("batch", 64, 96, 3)}),
    "symbolic channels last": ([SCALE], {"shape": ("batch", "height", "width", "channels")}),
    "probabilities": ([SCALE, SOFTMAX, OPAQUE],),
    "ids": ([ARGMAX, OPAQUE], {"gives": np.int64, "rank": 3}),
    "ids as floats": ([ARGMAX, TO_FLOAT, OPAQUE], {"rank": 3}),
    "bytes": ([TO_FLOAT], {"takes": np.uint8}, ()),
    "signed bytes": ([TO_FLOAT], {"takes": np.int8}, ("--mean", 128, 128, 128, "--std", 1, 1, 1)),
    "bgr": ([SCALE, ("Gather", ["_", "reverse"], {"axis": 1})], {}, (*IMAGENET, "--bgr")),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_anyones_onnx_runs(imported, kind):
    segmenter = imported(*FOREIGN[kind])
    rgb, labels = stripes(192, 128)
    result = segmenter(rgb)
    assert np.array_equal(result.labels, labels) and np.median(result.confidence) > 250
    pytest.importorskip("tensorrt_rtx")
    view = segmenter.stream().view_of(segmenter.model.info.input_size)
    assert load_tensorrt("tensorrt_rtx").build(graph_of(segmenter.model, "fp16", view))


NEAREST = ("Resize", ["_", "", "fourfold"], {"mode": "nearest"})
TAILS = {
    "resize, flatten, softmax": ([ENLARGE, TO_NHWC, reshape("rows_of_pixels"), ("Softmax", ["_"], {})], {"rank": 3}),
    "resize, flatten, permute": ([ENLARGE, reshape("planes"), ("Transpose", ["_"], {"perm": [0, 2, 1]})], {"rank": 3}),
    "resize": ([ENLARGE], {}),
    "resize, argmax": ([ENLARGE, ARGMAX, TO_BYTES], BYTE_IDS),
    "softmax, resize, argmax as floats": ([SOFTMAX, ENLARGE, ARGMAX, TO_FLOAT], {"rank": 3}),
    "argmax, resize": ([("ArgMax", ["_"], {"axis": 1}), TO_FLOAT, NEAREST], {}),
    "channels last": (
        [ENLARGE, ("Transpose", ["_"], {"perm": [0, 2, 3, 1]}), SIGMOID, ("ArgMax", ["_"], {"axis": 3})],
        {"gives": np.int64},
    ),
}


@pytest.mark.parametrize("kind", TAILS)
def test_a_baked_in_ending_is_cut_off(imported, kind):
    tail, form = TAILS[kind]
    segmenter = imported([POOL, SCALE, *tail], form, ("--normalise", "unit"))
    rgb, labels = stripes()
    assert segmenter.logits(rgb, Size(96, 64)).shape == (16, 24, 3)
    result = segmenter(rgb)
    assert np.array_equal(result.labels, labels)
    assert np.median(result.confidence) == pytest.approx(255 / (1 + 2 * np.exp(-3 * 220 / 255)), abs=2)


@pytest.mark.parametrize(("mode", "rows", "aligned"), [("align_corners", 16, True), ("asymmetric", 64, False)])
def test_a_resize_is_cut_off_only_where_ours_does_the_same(imported, mode, rows, aligned):
    segmenter = imported([POOL, (*ENLARGE[:2], {"mode": "linear", "coordinate_transformation_mode": mode})])
    assert len(segmenter.logits(stripes()[0], Size(96, 64))) == rows
    assert segmenter.model.info.align_corners == aligned


@pytest.mark.parametrize(
    ("nodes", "form", "classes", "ids"),
    [
        ([RED], {}, "[other, red]", [1, 0, 0]),
        ([RED, SIGMOID], {}, "[red, background]", [0, 1, 1]),
        ([RED, SIGMOID, OPAQUE], {}, "[other, red]", [1, 0, 0]),
        ([RED, SIGMOID, ("Greater", ["_", "half"], {}), TO_BYTES], {"gives": np.uint8}, "[other, red]", [1, 0, 0]),
        ([RED_AND_GREEN, SIGMOID], {}, "[red, background, green]", [0, 2, 1]),
        ([RED_AND_GREEN, SIGMOID], {}, "[red, green]", [0, 1, 255]),
    ],
)
def test_one_score_for_each_class(imported, nodes, form, classes, ids):
    assert np.array_equal(imported(nodes, form, classes=classes)(stripes()[0]).labels, np.array(ids)[stripes()[1]])


@pytest.mark.parametrize(
    ("nodes", "form", "options"),
    [
        ([RED, SIGMOID, TO_255], {}, (*IMAGENET, "--scores", "0-255")),
        ([RED, SIGMOID, TO_255, TO_BYTES, OPAQUE], {"gives": np.uint8}, (*IMAGENET, "--scores", "0-255")),
        ([RED], {}, ("--mean", 0.5, 0.5, 0.5, "--std", 9, 9, 9, "--scores", "logits")),
    ],
)
def test_the_kind_of_score_can_be_given(imported, nodes, form, options):
    rgb, thirds = stripes()
    assert np.array_equal(imported(nodes, form, options, classes="[other, red]")(rgb).labels, thirds == 0)


def test_a_bgr_networks_own_mean_is_in_bgr_order(imported):
    info = imported([SCALE], options=("--bgr",), metadata=CAFFE).model.info
    assert (*info.mean, *info.std) == pytest.approx((0.485, 0.456, 0.406, 0.229, 0.224, 0.225))


def test_as_many_classes_as_rows_and_columns_are_not_taken_for_rows(seg, tmp_path):
    weights = np.eye(16, 3, dtype=np.float32)[..., None, None]
    to_nchw = ("Transpose", ["_"], {"perm": [0, 3, 1, 2]})
    graph = onnx_model([to_nchw, POOL, ("Conv", ["_", "w"], {}), TO_NHWC, *COPY], {"w": weights}, (1, 64, 64, 3))
    onnx.save(graph, tmp_path / "net.onnx")
    write_text(tmp_path / "classes.yaml", str(list("abcdefghijklmnop")))
    seg("import", tmp_path / "net.onnx", "--classes", tmp_path / "classes.yaml", "--out", tmp_path / "m", *IMAGENET)
    assert Segmenter(tmp_path / "m", "openvino")(stripes(64, 64)[0]).labels[32, 10::22].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("nodes", "more", "options", "remedies"),
    [
        ([POOL], {"form": FIXED}, IMAGENET, ["--bgr", "--align-corners", "--letterbox"]),
        ([POOL], {"form": FIXED}, (*IMAGENET, "--bgr", "--align-corners", "--no-letterbox"), []),
        ([POOL, ENLARGE], {"form": FIXED, "classes": None, "metadata": ULTRALYTICS}, (), []),
        ([RED], {"classes": "[red, other]"}, (*IMAGENET, "--bgr"), ["list that class second", "--scores"]),
        ([SCALE], {}, ("--mean", *"000", "--std", *"111", "--bgr"), ["--normalise none"]),
        ([SCALE], {}, ("--mean", 104, 117, 123, "--std", *"111", "--bgr"), ["reverse both and give --bgr"]),
    ],
)
def test_each_assumption_is_printed_with_its_remedy(seg, arguments, nodes, more, options, remedies):
    lines = [line for line in seg(*arguments(nodes, **more), *options).splitlines() if line.startswith("Assumed: ")]
    assert len(lines) == len(remedies) and all(map(str.endswith, lines, remedies)), lines


def test_unclaimed_pixels_are_unlabelled_in_the_whole_frame_graph_and_wrong_in_a_score(seg, imported, tmp_path):
    model = imported([RED_AND_GREEN, SIGMOID], classes="[red, green]").model
    rgb, labels = stripes()
    seg("export", model.folder, "--camera", "96x64", "--out", tmp_path / "frame.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "frame.onnx").run(["labels"], {"frame": rgb[None]})
    assert np.array_equal(found[0], np.array([0, 1, 255])[labels])
    masked_folder(tmp_path / "data", [(0, 1, 1)], "[red, green]")
    scores = json.loads(seg("eval", "--model", model.folder, "--data", tmp_path / "data", "--json"))
    assert scores["iou"] == {"red": 100, "green": 50}


def test_ultralytics_metadata_is_all_that_is_needed(imported):
    segmenter = imported(
        [POOL, SCALE, ENLARGE, ARGMAX, TO_BYTES], FIXED | BYTE_IDS, (), classes=None, metadata=ULTRALYTICS
    )
    info = segmenter.model.info
    assert segmenter.model.class_names == ["red", "green", "blue"]
    assert (info.mean, info.std, info.letterbox, info.provenance["licence"]) == ((0, 0, 0), (1, 1, 1), True, "AGPL")
    rgb, labels = stripes(192, 64)
    assert np.array_equal(segmenter(rgb).labels, labels)


def test_hugging_faces_files_are_all_that_is_needed(imported, tmp_path):
    preprocessor = {"image_mean": [0.5, 0.4, 0.3], "image_std": 0.25, "size": {"height": 64, "width": 96}}
    write_text(tmp_path / "preprocessor_config.json", json.dumps(preprocessor))
    write_text(tmp_path / "config.json", json.dumps({"id2label": {"1": "green", "2": "blue", "0": "red"}}))
    model = imported([SCALE], options=(), classes=None).model
    assert model.class_names == ["red", "green", "blue"]
    assert (model.info.mean, model.info.std, model.info.input_size) == ((0.5, 0.4, 0.3), (0.25,) * 3, (96, 64))


@pytest.mark.parametrize(
    ("config", "value_of_white"),
    [
        ({"do_normalize": True, "image_mean": 0.5, "image_std": 0.25}, 2),
        ({"do_normalize": False, "image_mean": 0.5, "image_std": 0.25}, 1),
        ({"do_rescale": False, "image_mean": 55, "image_std": 100}, 2),
        ({"rescale_factor": 1 / 127.5, "do_normalize": False}, 2),
        ({"do_flip_channel_order": True}, 1),
        ({"size": 512}, None),
    ],
)
def test_preprocessor_configs_as_the_hub_keeps_them(tmp_path, config, value_of_white):
    write_text(tmp_path / "preprocessor_config.json", json.dumps(config))
    normalisation = OnnxMetadata(tmp_path / "onnx/model.onnx", {}).normalisation()
    white = normalisation and normalisation.batch(np.full((1, 1, 3), 255, np.uint8))
    assert white == pytest.approx(value_of_white)


def test_known_classes_get_their_known_colours(tmp_path):
    names = str(dict(enumerate(CITYSCAPES.names)))
    assert OnnxMetadata(tmp_path, {"names": names}).label_set().colors == CITYSCAPES.colors


@pytest.mark.parametrize(
    ("mean", "std", "value_of_white"), [(0.5, 0.5, 1), (127.5, 127.5, 1), (0, 255, 1), (104, 1, 151), (0, 2, 0.5)]
)
def test_means_in_either_scale(mean, std, value_of_white):
    white = np.full((1, 1, 3), 255, np.uint8)
    assert stated_normalisation(mean, std).batch(white) == pytest.approx(value_of_white, rel=1e-5)


@pytest.mark.parametrize(("mean", "std"), [(123, 0.22), (0.48, 58)])
def test_mixed_scales_are_refused(mean, std):
    with pytest.raises(SegError, match="use one scale"):
        stated_normalisation(mean, std)


@pytest.mark.parametrize(
    ("nodes", "options", "size"),
    [
        ([SCALE], (), (160, 32)),
        ([SCALE], ("--letterbox",), (96, 64)),
        ([("Reshape", ["_", "as_exported"], {}), SCALE], (), (96, 64)),
    ],
    ids=["free", "letterboxed", "size built in"],
)
def test_a_model_follows_the_cameras_shape_if_it_can(imported, nodes, options, size):
    segmenter = imported(nodes, options=(*IMAGENET, *options))
    assert segmenter.input_size_for(Size(500, 100)) == size
    assert segmenter.model.info.letterbox == bool(options)


@pytest.mark.parametrize(
    ("nodes", "more", "options", "cause"),
    [
        ([SCALE], {}, (), "--normalise imagenet"),
        ([SCALE], {}, ("--mean", 0, 0, 0), "go together"),
        ([SCALE], {"classes": None}, IMAGENET, "--classes"),
        ([SCALE], {"classes": None}, (*IMAGENET, "--classes", "voc"), "--size"),
        ([SCALE], {"classes": "[a, b]"}, IMAGENET, "3 channels, but 2 classes"),
        ([ARGMAX], {"classes": "[a, b]", "form": {"gives": np.int64, "rank": 3}}, IMAGENET, "3 channels, but 2"),
        ([reshape("planes"), OPAQUE], {"classes": "[a, b]", "form": {"rank": 3}}, IMAGENET, "3 channels, but 2"),
        ([RED], {}, IMAGENET, "one score a pixel"),
        ([SCALE], {}, (*IMAGENET, "--output", "mask"), "choose from step0 (1x3x64x96)"),
        ([("GlobalAveragePool", ["_"], {})], {}, IMAGENET, "not a mask"),
        ([SCALE], {"metadata": ULTRALYTICS | {"task": "detect"}}, (), "'detect' model"),
        ([TO_FLOAT], {"form": {"takes": np.uint8}}, IMAGENET, "takes integers"),
        ([TO_FLOAT], {"form": {"takes": np.int32}}, ("--normalise", "unit"), "takes integers"),
        ([TO_FLOAT], {"form": {"takes": np.int8}}, ("--normalise", "none"), "for int8 --mean 128"),
        ([SCALE], {"metadata": {"mean": "0", "std": "[1, 1, 1]"}}, (), "0..1 or in 0..255); give --normalise"),
        ([SCALE], {"metadata": CAFFE}, (), "in BGR order; give --bgr"),
        ([SCALE], {"classes": "[{name: a, id: 2}, b, {name: c, id: 0}]"}, IMAGENET, "another order than their ids"),
        ([RED, SIGMOID, TO_255], {"classes": "[other, red]"}, IMAGENET, "--scores 0-255"),
        ([SCALE], {"form": {"shape": (8, 3, 64, 96)}}, IMAGENET, "a batch of one"),
    ],
)
def test_what_cannot_be_known_is_asked_for(refused, arguments, tmp_path, nodes, more, options, cause):
    assert cause in refused(*arguments(nodes, **more), *options)
    assert not (tmp_path / "model").exists()


def case_arguments(name, out):
    case = CASES / "onnx" / name
    return ("import", case / "net.onnx", "--classes", case / "classes.yaml", "--out", out)


def labels_as_expected(name, model):
    labels = Segmenter(model)(read_rgb(CASES / "onnx" / name / "picture.png")).labels
    # Enlarging masks of a quarter of the size rounds off the four corners of the picture's rectangle.
    most_wrong = 4 if name == "mask2former_queries" else 0
    return (labels != Image.open(CASES / "onnx" / name / "expected_labels.png")).sum() <= most_wrong


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("auxiliary_head_first", (*IMAGENET, "--output", "z")),
        ("mean_in_0_255", IMAGENET_IN_BYTES),
        ("sigmoid_without_background", IMAGENET),
        ("keras_flattened_pixels", ("--normalise", "unit")),
        ("mask2former_queries", ("--normalise", "unit")),
        ("segformer_symbolic_channels", (*IMAGENET, "--size", "96x64")),
    ],
)
def test_reported_cases(seg, tmp_path, name, options):
    seg(*case_arguments(name, tmp_path), *options)
    assert labels_as_expected(name, tmp_path)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("auxiliary_head_first", "aux (1x3x64x96), z (1x3x64x96), edge (1x1x64x96); name the one"),
        ("yolo_instance_model", "boxes (1x37x96), which is not a mask of a 96x64 image"),
    ],
)
def test_reported_cases_that_are_refused(refused, tmp_path, name, cause):
    assert cause in refused(*case_arguments(name, tmp_path), *IMAGENET)


def test_a_graph_is_refused_exactly_if_openvino_miscomputes_it(seg, refused, tmp_path):
    """Whether it does depends on its release, so OpenVINO is first run on the file without our code."""
    name = "int8_concat_of_two_scales"
    case = CASES / "onnx" / name
    batch = np.float32(read_rgb(case / "picture.png").transpose(2, 0, 1)[None] / 510)
    expected = np.asarray(Image.open(case / "expected_labels.png"))
    (reference,) = onnxruntime.InferenceSession(case / "net.onnx").run(None, {"x": batch})
    assert np.array_equal(reference[0].argmax(0), expected)
    scores = openvino.compile_model(case / "net.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(batch)[0]

    arguments = (*case_arguments(name, tmp_path / "model"), "--mean", *"000", "--std", *"222")
    if np.array_equal(scores[0].argmax(0), expected):
        seg(*arguments)
        assert labels_as_expected(name, tmp_path / "model")
    else:
        assert "differently from ONNX Runtime" in refused(*arguments)
        assert not (tmp_path / "model").exists()


def test_an_engine_that_disagrees_with_onnx_runtime_is_refused(refused, arguments, monkeypatch):
    right = Segmenter.logits
    monkeypatch.setattr(Segmenter, "logits", lambda *given: right(*given)[..., ::-1])
    assert "differently from ONNX Runtime" in refused(*arguments([SCALE]), *IMAGENET)


def test_a_graph_that_is_fp16_already(seg, tmp_path):
    graph = half_precision(onnx_model([SCALE], {"three": CONSTANTS["three"]}))
    onnx.save(graph, tmp_path / "net.onnx")
    write_text(tmp_path / "classes.yaml", "[red, green, blue]")
    options = ("--classes", tmp_path / "classes.yaml", "--size", "96x64", *IMAGENET)
    seg("import", tmp_path / "net.onnx", "--out", tmp_path / "model", *options)
    rgb, labels = stripes()
    assert np.array_equal(Segmenter(tmp_path / "model", "openvino")(rgb).labels, labels)


def test_importing_needs_no_torch(arguments):
    code = "import sys; sys.modules['torch'] = None; from seg_core.cli import main; sys.exit(main(sys.argv[1:]))"
    done = subprocess.run([sys.executable, "-c", code, *arguments([SCALE]), *IMAGENET], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_export_quantises_into_the_folder(seg, refused, imported, tmp_path):
    model = imported([SCALE]).model
    assert "--data" in refused("export", model.folder, "--precision", "int8")
    write_image(tmp_path / "frames/a.png", street()[0])
    seg("export", model.folder, "--precision", "int8", "--data", tmp_path / "frames")
    assert Segmenter(model.folder, "openvino").backend.precision == "int8"
    assert "--overwrite" in refused("export", model.folder, "--precision", "int8", "--data", tmp_path / "frames")


def test_an_int8_model_far_from_fp32_is_not_written(capfd, imported, tmp_path):
    imported([SCALE, ("Conv", ["_", "identity"], {})], options=("--mean", 0, 0, 0, "--std", 0.2, 0.2, 0.2))
    write_image(tmp_path / "night/a.png", street()[0] // 40)
    assert main(["export", str(tmp_path / "model"), "--precision", "int8", "--data", str(tmp_path / "night")]) == 1
    assert "loses too much as INT8" in capfd.readouterr().err
    assert not load_model(tmp_path / "model").onnx_path("int8").exists()
