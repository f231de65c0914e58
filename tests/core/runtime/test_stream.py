"""One camera's settings: mounting, groups, the legend, and frames that show nothing."""

import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.blindness import in_headlights
from helpers import SHARED_DATA, needs_shared_data, street, stripes
from seg_core import SegError, Segmenter
from seg_core.media.encodings import decode_compressed, reducible_size
from seg_core.media.images import encode_image, list_images, read_rgb, write_image
from seg_core.media.sizes import Size
from seg_core.model.drawn_street import draw_street
from seg_core.runtime.blindness import blindness, sample_of
from seg_core.runtime.camera_settings import CameraSettings

RGB, LABELS = stripes()


@pytest.fixture(scope="module")
def segmenter(tiny_model):
    return Segmenter(tiny_model)


@pytest.mark.parametrize(
    ("camera", "settings", "outputs", "reduction"),
    [
        (Size(1280, 720), {}, ["labels", "color", "confidence"], 2),
        (Size(2160, 3840), {"rotate": 90}, ["labels"], 4),
        (Size(1280, 720), {}, ["labels", "overlay"], 1),
        (Size(1281, 720), {}, ["labels"], 1),
        (Size(960, 540), {}, ["labels"], 1),
        (Size(3840, 2160), {"crop": "0,0,3840,2000"}, ["labels"], 1),
    ],
)
def test_a_frame_is_reduced_only_where_nothing_is_lost(camera, settings, outputs, reduction):
    assert Segmenter(backend="openvino").stream(**settings).reduction_for(camera, outputs) == reduction


@pytest.mark.parametrize("reduction", [2, 4, 8])
def test_a_reduced_jpeg_keeps_its_colours_and_a_mosaic_is_not_reduced(reduction):
    rgb = street(320, 160)[0]
    jpeg = encode_image(rgb, ".jpg")
    small = cv2.resize(rgb, (320 // reduction, 160 // reduction), interpolation=cv2.INTER_AREA)
    assert np.abs(decode_compressed("jpeg", jpeg, reduction=reduction) - small.astype(int)).mean() < 5
    assert reducible_size("jpeg", jpeg) == (320, 160)
    assert reducible_size("bayer_rggb8; jpeg compressed", jpeg) is None
    assert reducible_size("png", encode_image(rgb, ".png")) is None


@pytest.mark.parametrize("rotate", [90, 180, 270])
def test_a_turned_camera_is_labelled_as_an_upright_one(rotate):
    bundled, upright = Segmenter(), street(640, 360)[0]
    result = bundled.stream(rotate=rotate)(np.rot90(upright, rotate // 90))
    assert (np.rot90(result.labels, -rotate // 90) == bundled(upright).labels).mean() > 0.995


@settings(max_examples=20)
@given(st.integers(0, 50), st.integers(0, 30), st.integers(2, 46), st.integers(2, 34), st.sampled_from([0, 90, 180]))
def test_only_the_crop_is_labelled(segmenter, x, y, width, height, rotate):
    result = segmenter.stream(crop=(x, y, width, height), rotate=rotate, blind_check=False)(RGB)
    inside = np.zeros_like(LABELS, bool)
    inside[y : y + height, x : x + width] = True
    assert np.array_equal(result.labels != 255, inside) and not result.confidence[~inside].any()
    assert (result.labels == LABELS)[inside].mean() > 0.8


def test_a_crop_gets_the_networks_whole_pixel_count(segmenter):
    size = segmenter.stream(crop="0, 0, 400, 100").view_of(Size(1920, 1080)).input_size
    assert size.pixels == pytest.approx(96 * 64, rel=0.1) and size.width / size.height == pytest.approx(4, rel=0.1)


def mask_pictures():
    shown = np.full((64, 96), 255, np.uint8)
    shown[48:] = 0
    grey, black, white = Image.fromarray(shown), np.zeros_like(shown), np.full_like(shown, 255)
    return {
        "grey.png": grey,
        "bits.png": grey.convert("1"),
        "palette.png": grey.convert("RGB").quantize(2),
        "soft.jpg": Image.fromarray(cv2.blur(shown, (5, 5))).convert("RGB"),
        "sixteen.png": Image.fromarray(shown.astype(np.uint16) * 257),
        "opaque.png": grey.convert("RGBA"),
        "black on clear.png": Image.fromarray(np.dstack([black, black, black, 255 - shown])),
        "white on clear.png": Image.fromarray(np.dstack([white, white, white, shown])),
        "larger.png": grey.resize((192, 128)),
    }


@pytest.mark.parametrize("name", mask_pictures())
def test_a_mask_means_what_it_looks_like(segmenter, tmp_path, name):
    mask_pictures()[name].save(tmp_path / name)
    labels = segmenter.stream(mask=tmp_path / name)(RGB).labels
    assert np.array_equal(labels[:48], LABELS[:48]) and (labels[48:] == 255).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rotate": 45}, "rotate must be 0, 90, 180 or 270"),
        ({"crop": (0, 0, 97, 10)}, "reaches outside the 96x64 frame"),
        ({"crop": (-1, 0, 9, 9)}, "four whole numbers"),
        ({"crop": "1,2,3"}, "four whole numbers"),
        ({"crop": (0, 0, 0, 5)}, "is empty"),
        ({"mask": "gone.png"}, "gone.png: no such file"),
        ({"mask": "square.png"}, "is 64x64, which is not the shape of the camera's 96x64"),
        ({"mask": "dark.png"}, "dark all over"),
        ({"mask": "junk.png"}, "junk.png"),
        ({"groups": ["warm=red+pink"]}, "'pink' is not one of the model's classes"),
        ({"label_set": "cityscape"}, "cityscapes"),
        ({"groups": ["../up=red"]}, "not NAME=CLASS"),
        ({"groups": ["a=red", "a=blue"]}, "two groups are named a"),
    ],
)
def test_bad_settings_name_their_cause(segmenter, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    write_image(tmp_path / "square.png", np.full((64, 64), 255, np.uint8))
    write_image(tmp_path / "dark.png", np.ones((64, 96), np.uint8))
    (tmp_path / "junk.png").write_text("junk")
    with pytest.raises(SegError, match=cause):
        segmenter.stream(**options)(RGB)


def test_masks_of_groups_and_classes(segmenter):
    result = segmenter.stream(groups=["edges = red + blue"])(RGB, "labels")
    assert np.array_equal(result.mask("edges"), (LABELS != 1) * 255)
    assert np.array_equal(result.mask("green"), (LABELS == 1) * 255)
    with pytest.raises(SegError, match="red, green, blue, edges"):
        result.mask("pink")


@pytest.fixture
def with_parents(tiny_model, tmp_path):
    """Green is a kind of red."""
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    info = json.loads((folder / "model.json").read_text())
    info["classes"][1]["parent"] = "red"
    (folder / "model.json").write_text(json.dumps(info))
    return Segmenter(folder)


def test_a_class_takes_its_children(with_parents):
    result = with_parents.stream(groups=["warm=red"])(RGB)
    assert np.array_equal(result.labels, LABELS) and np.array_equal(result.mask("green"), (LABELS == 1) * 255)
    assert np.array_equal(result.mask("warm"), (LABELS < 2) * 255) and (result.mask("red") == result.mask("warm")).all()


def test_a_label_set_gives_its_ids_and_colours(with_parents, tmp_path):
    (tmp_path / "ours.yaml").write_text("[grass, red]")
    stream = with_parents.stream(CameraSettings(label_set=tmp_path / "ours.yaml"), groups=["warm=red"])
    result = stream(RGB, ["labels", "color"])
    assert np.array_equal(result.labels, np.uint8([1, 1, 255])[LABELS])
    assert np.array_equal(result.color, stream.classes.palette[result.labels])
    assert np.array_equal(result.mask("warm"), (LABELS < 2) * 255)
    with pytest.raises(SegError, match="'green' is no class"):
        result.mask("green")


def test_groups_keep_the_models_names_under_a_label_set():
    bundled, rgb = Segmenter(), draw_street(Size(384, 288), seed=1)[0]
    streams = (bundled.stream(label_set=name, groups=["walking=pedestrian"]) for name in (None, "cityscapes"))
    own, cityscapes = (stream(rgb) for stream in streams)
    assert own.mask("walking").any() and np.array_equal(own.mask("walking"), cityscapes.mask("walking"))
    assert np.array_equal(cityscapes.labels == 11, own.mask("walking") > 0)


def test_the_legend_shows_each_colour_and_touches_only_the_overlays_top(segmenter):
    rgb = stripes(384, 256)[0]
    plain, with_legend = segmenter(rgb), segmenter.stream(legend=True)(rgb)
    changed = np.flatnonzero((plain.overlay != with_legend.overlay).any((1, 2)))
    assert changed[0] == 0 and changed[-1] < 30 and np.array_equal(plain.labels, with_legend.labels)
    assert all((with_legend.overlay[0] == color).all(1).any() for color in segmenter.model.palette[:3])


def test_a_frame_in_flight_can_be_collected_after_the_next(segmenter):
    stream = segmenter.stream()
    first, second = (stream.submit(frame, "labels") for frame in (RGB, RGB[:, ::-1]))
    assert np.array_equal(first.result().labels, LABELS) and np.array_equal(second.result().labels, LABELS[:, ::-1])


def blind_picture(kind, width, height, noise, seed):
    rng = np.random.default_rng(seed)
    down, across = np.mgrid[: 1 : height * 1j, : 1 : width * 1j] - rng.uniform(0.2, 0.8, (2, 1, 1))
    glow = np.exp(-(down**2 + across**2) / rng.uniform(0.05, 0.5))[..., None]
    picture = {
        "black": rng.uniform(0, 10),
        "white": rng.uniform(245, 270),
        "covered": glow * (rng.uniform(150, 400), 60, 30) + 25,
        "leak": glow**4 * rng.uniform(5, 60) + 2,
        "noise": rng.integers(0, 256, (height, width, 3)),
    }[kind]
    return np.clip(picture + rng.normal(0, noise, (height, width, 3)), 0, 255).astype(np.uint8)


@settings(max_examples=100)
@given(
    st.sampled_from(["black", "white", "covered", "leak", "noise"]),
    st.sampled_from([(320, 240), (240, 424), (160, 120)]),
    st.floats(0, 6),
    st.booleans(),
    st.integers(0, 999),
)
def test_what_shows_nothing_is_blind(kind, size, noise, as_jpeg, seed):
    rgb = blind_picture(kind, *size, noise, seed)
    if as_jpeg:
        rgb = cv2.imdecode(cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_COLOR)
    cause = blindness(sample_of(rgb))
    assert cause and (kind in cause or kind == "leak")


def test_a_line_of_text_on_black_is_blind():
    rgb = cv2.putText(np.zeros((360, 640, 3), np.uint8), "NO SIGNAL", (270, 185), 0, 0.6, (255, 255, 255), 1)
    assert "black" in blindness(sample_of(rgb))


@needs_shared_data
@pytest.mark.parametrize("turn", [0, 1, 2])
def test_roads_lit_only_by_headlights_are_seen(turn):
    rng = np.random.default_rng(0)
    frames = [in_headlights(read_rgb(path), rng) for path in list_images(SHARED_DATA / "bdd/val")[-40:]]
    blind = [blindness(sample_of(np.ascontiguousarray(np.rot90(rgb, turn)))) for rgb in frames]
    assert blind.count(None) >= 39


def test_a_blind_frame_is_unlabelled_unless_the_check_is_off(segmenter):
    rgb = blind_picture("covered", 96, 64, 1, 0)
    result = segmenter(rgb)
    assert (result.labels == 255).all() and not result.confidence.any() and "covered" in result.blind
    assert segmenter.stream(blind_check=False)(rgb).labels.max() < 3
    assert segmenter(RGB).blind is None


def test_a_repeated_picture_is_noticed(segmenter):
    stream = segmenter.stream()
    assert [stream(rgb).repeated for rgb in (RGB, RGB.copy(), RGB + 1)] == [False, True, False]


@needs_shared_data
def test_real_streets_are_not_blind_even_at_night():
    paths = list_images(SHARED_DATA / "bdd/val")
    assert len(paths) == 400 and not [path for path in paths if blindness(sample_of(read_rgb(path)))]
