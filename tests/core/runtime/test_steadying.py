"""Steady labels flicker less, hide nothing new, and forget when the past no longer applies."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import steadiness
from helpers import SHARED_DATA, needs_shared_data, real_or_drawn_street, stripes
from seg_core import Segmenter
from seg_core.media.images import list_images, read_rgb
from seg_core.media.sizes import Size
from seg_core.model.class_tree import ClassTree
from seg_core.model.drawn_street import draw_street
from seg_core.runtime.steadying import Steadier

RGB = real_or_drawn_street(320, 192)
CLASSES = ClassTree(("road", "sidewalk", "person", "car", "van"), {"van": "car"})


def grainy(rgb, seed):
    return np.clip(rgb + np.random.default_rng(seed).normal(0, 4, rgb.shape), 0, 255).astype(np.uint8)


def favouring(name, by):
    logits = np.zeros((48, 80, len(CLASSES.names)), np.float32)
    logits[..., CLASSES.names.index(name)] = by
    return logits


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(size="320x192")


@needs_shared_data
def test_a_real_drive_flickers_far_less_and_scores_as_well():
    bundled, (frames, truths) = Segmenter(), steadiness.at_dusk(SHARED_DATA / "camvid")
    runs = [steadiness.label(bundled, frames, 15, steady=steady, label_set="camvid") for steady in (False, True)]
    alone, steady = steadiness.flickers(frames, runs)
    assert steady < 0.5 * alone
    assert steadiness.ious(runs[1], truths).mean() > steadiness.ious(runs[0], truths).mean() - 0.5


@needs_shared_data
@pytest.mark.parametrize("contrast", [1, 0.7])
def test_a_person_pasted_into_a_drive_is_whole_in_the_first_frame(contrast):
    bundled = Segmenter()
    *before, last = map(read_rgb, list_images(SHARED_DATA / "kitti_drive/images")[:5])
    picture, labels = draw_street(Size(*last.shape[1::-1]), seed=101)
    person = labels == 9
    last[person] = contrast * picture[person] + (1 - contrast) * last[person]
    stream = bundled.stream(steady=True)
    for index, rgb in enumerate(before):
        stream(rgb, time=index / 10)
    alone, steady = (result.mask("pedestrian") > 0 for result in (bundled(last), stream(last, time=0.4)))
    assert alone[person].sum() > 300 and steady[person & alone].mean() > 0.9


@pytest.mark.parametrize(
    ("past", "new", "lead", "expected"),
    [
        ("road", "sidewalk", 0.5, "road"),
        ("road", "sidewalk", 3.5, "sidewalk"),
        ("road", "person", 0.01, "person"),
        ("car", "person", 0.01, "person"),
        ("road", "van", 0.01, "van"),
        ("car", "van", 0.5, "car"),
    ],
)
def test_the_past_settles_near_ties_but_never_against_a_road_user(past, new, lead, expected):
    steadier = Steadier(CLASSES)
    steadier.steady(favouring(past, 20), RGB, 0)
    assert (steadier.steady(favouring(new, lead), RGB, 0.03).argmax(2) == CLASSES.names.index(expected)).all()


def test_the_past_fades_alike_at_10_and_60_hz():
    def seconds_until_overruled(hertz):
        steadier = Steadier(CLASSES)
        steadier.steady(favouring("road", 1), RGB, 0)
        times = np.arange(1, 2 * hertz) / hertz
        return next(time for time in times if steadier.steady(favouring("sidewalk", 1), RGB, time)[20, 40].argmax())

    slow, fast = seconds_until_overruled(10), seconds_until_overruled(60)
    assert 0.2 < fast <= slow <= fast + 0.1


@pytest.mark.parametrize("fineness", [1, 4])
def test_the_past_moves_with_the_picture(fineness):
    steadier, marked = Steadier(CLASSES), favouring("road", 1)
    marked[:, 30:40] = favouring("sidewalk", 1)[:, 30:40]
    marked = marked.repeat(fineness, 0).repeat(fineness, 1)
    textured = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, RGB.shape, np.uint8), (0, 0), 4)
    textured = cv2.normalize(textured, None, 0, 255, cv2.NORM_MINMAX)
    steadier.steady(marked, textured, 0)
    labels = steadier.steady(0 * marked, np.roll(textured, 8, 1), 0.03).argmax(2)[:, ::fineness]
    assert (labels[:, 32:42] == 1).mean() > 0.9 and (labels[:, 25:31] == 0).mean() > 0.9


INTERRUPTIONS = {
    "none": lambda stream: 0.2,
    "gap": lambda stream: 1.0,
    "jump back": lambda stream: 0.05,
    "same stamp": lambda stream: 0.1,
    "blind frame": lambda stream: stream(0 * RGB, time=0.15) and 0.2,
    "other size": lambda stream: stream(RGB[:-2], time=0.15) and 0.2,
    "cut": lambda stream: stream(RGB[::-1, ::-1], time=0.15) and 0.2,
}


@pytest.mark.parametrize("interruption", INTERRUPTIONS)
def test_it_forgets(segmenter, interruption):
    stream, rgb = segmenter.stream(steady=True), grainy(RGB, 2)
    stream(grainy(RGB, 1), time=0.1)
    result = stream(rgb, time=INTERRUPTIONS[interruption](stream))
    assert np.array_equal(result.confidence, segmenter(rgb).confidence) == (interruption != "none")


def test_streams_keep_their_own_past_and_python_has_none_unless_asked(segmenter):
    first, second = segmenter.stream(steady=True), segmenter.stream(steady=True)
    frames = [grainy(RGB, seed) for seed in range(2)]
    first(frames[0])
    alone = second(frames[1]).confidence
    assert not np.array_equal(first(frames[1]).confidence, alone)
    assert np.array_equal([segmenter(rgb) for rgb in frames][1].confidence, alone)


@settings(max_examples=25)
@given(st.integers(1, 2100), st.integers(1, 90), st.booleans())
def test_logits_of_any_shape(length, breadth, upright):
    shape = (length, breadth) if upright else (breadth, length)
    steadier, logits = Steadier(CLASSES), np.ones((*shape, 5), np.float32) * np.arange(5, dtype=np.float32)
    for time in (0, 0.1, 0.2):
        np.testing.assert_allclose(steadier.steady(logits, RGB, time), logits, atol=1e-4)


def test_a_still_picture_keeps_its_labels(tiny_model):
    stream, (rgb, labels) = Segmenter(tiny_model).stream(steady=True), stripes()
    assert all(np.array_equal(stream(rgb).labels, labels) for _ in range(5))
