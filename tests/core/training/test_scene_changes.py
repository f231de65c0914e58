"""The obstacles, covers and light that are drawn into crops."""

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import street
from seg_core.media.sizes import Size
from seg_core.model.label_sets import STREET
from seg_core.training.augmenting.obstacles import Place, row_behind
from seg_core.training.augmenting.scene_changes import SceneChanges
from seg_core.training.augmenting.transforms import Augmentation
from seg_core.training.targets import Codes, hard_targets

ROAD, OBSTACLE = STREET.tree.ids(["road"])[0], STREET.names.index("obstacle")
RGB, LABELS = street(320, 224)
seeded = settings(derandomize=True, max_examples=60, deadline=None)


def changed(seed, rgb=RGB, labels=LABELS, **shares):
    codes, targets = Codes(21), hard_targets(labels)
    changes = SceneChanges(Augmentation(**shares), STREET.tree, codes)
    return changes.apply(rgb.copy(), targets, labels, np.random.default_rng(seed)), codes.counted_as[targets[..., 0]]


@seeded
@given(st.integers(0, 1 << 30))
def test_obstacles_are_labelled_where_they_are_drawn_and_stand_on_the_road(seed):
    image, labels = changed(seed, obstacles=1)
    pasted = labels == OBSTACLE
    assert np.array_equal(labels[~pasted], LABELS[~pasted])
    assert (image != RGB).any(2)[pasted].mean() > 0.95
    assert cv2.dilate(pasted.astype(np.uint8), np.ones((5, 5)))[LABELS == ROAD].any()


@seeded
@given(st.integers(0, 1 << 30), st.integers(1, 90), st.integers(1, 90))
def test_any_crop_takes_every_change(seed, width, height):
    window = np.s_[-height:, :width]
    rgb = np.ascontiguousarray(RGB[window])
    image, labels = changed(seed, rgb, LABELS[window], obstacles=1, covers=1, road_light=1, night=1)
    assert image.shape == rgb.shape and image.dtype == np.uint8 and labels.shape == (height, width)


def test_a_cover_is_large_and_never_as_dark_as_a_road_at_night():
    darkest = {}
    for name, rgb in (("day", RGB), ("night", RGB // 8)):
        covers = [changed(seed, rgb, covers=1) for seed in range(30)]
        assert np.median([(labels == OBSTACLE).mean() for _, labels in covers]) > 0.3
        darkest[name] = min(image[labels == OBSTACLE].mean() for image, labels in covers)
    assert darkest["day"] < 30 and darkest["night"] > 50


def test_light_changes_no_label_and_night_darkens_the_sky():
    image, labels = changed(0, road_light=1)
    assert np.array_equal(labels, LABELS) and (image != RGB).any() and np.array_equal(image[:80], RGB[:80])
    image, labels = changed(0, night=1)
    assert np.array_equal(labels, LABELS) and image[LABELS == 0].mean() < 40


def test_a_row_of_obstacles_shrinks_towards_the_far_end_of_the_road():
    road = np.zeros((224, 320), bool)
    road[100:] = True
    nearest = Place((300, 220), Size(40, 60))
    row = [*row_behind(nearest, road, np.random.default_rng(0)), nearest]
    columns, rows = np.array([place.foot for place in row]).T
    heights = [place.size.height for place in row]
    assert len(row) > 2 and heights == sorted(set(heights))
    assert np.allclose(heights, (rows - 100) / 2, atol=1) and np.allclose(columns - 160, (rows - 100) * 7 / 6, atol=2)
