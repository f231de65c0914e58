"""Scenes unlike those that the model was trained on."""

import shutil

import numpy as np
import pytest

from helpers import SHARED_DATA, needs_shared_data, street, stripes
from seg_core import SegError, Segmenter
from seg_core.media.images import list_images, read_rgb
from seg_core.media.opening import open_source
from seg_core.model.folder import load_model
from seg_core.runtime.stream import FRAMES_BETWEEN_SCENE_CHECKS
from seg_core.training.scenes import counts_by_share, record_scenes


def unfamiliar_share(frames, **mounting):
    segmenter = Segmenter()
    return np.mean([segmenter.stream(**mounting)(rgb, ()).unfamiliar for rgb in frames])


def test_an_upside_down_street_is_unfamiliar_until_it_is_turned():
    frames = [street(640, 360, second)[0][::-1, ::-1] for second in range(4)]
    assert (unfamiliar_share(frames), unfamiliar_share(frames, rotate=180)) == (1, 0)


def test_the_scene_is_judged_now_and_then_and_not_in_a_crop():
    segmenter, rgb = Segmenter(size="128x96"), street()[0]
    stream = segmenter.stream()
    judged = [stream(rgb, ()).unfamiliar is not None for _ in range(2 * FRAMES_BETWEEN_SCENE_CHECKS)]
    assert np.flatnonzero(judged).tolist() == [0, FRAMES_BETWEEN_SCENE_CHECKS]
    assert segmenter.stream(crop=(0, 144, 384, 144))(rgb).unfamiliar is None


def test_training_records_scenes_only_from_enough_frames(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    frames = [(np.roll(stripes(90 + number % 20)[0], number, 1), None) for number in range(150)]
    record_scenes(load_model(folder), [frames[:100]], [1])
    assert Segmenter(folder)(stripes()[0]).unfamiliar is None
    record_scenes(load_model(folder), [frames], [1])
    assert Segmenter(folder)(stripes()[0]).unfamiliar is False
    assert Segmenter(folder)(stripes()[0].transpose(1, 0, 2)).unfamiliar is True
    (folder / "scenes.npz").write_text("junk")
    with pytest.raises(SegError, match="scenes.npz is corrupt"):
        Segmenter(folder)


@needs_shared_data
def test_real_streets_are_familiar_and_upside_down_or_indoor_frames_are_not():
    streets = [read_rgb(path) for path in list_images(SHARED_DATA / "bdd/val")]
    assert unfamiliar_share(streets) <= 0.01
    assert unfamiliar_share([rgb[::-1, ::-1] for rgb in streets]) >= 0.9
    topics = [f"/spot/camera/{name}/image" for name in ("frontleft", "hand_color", "hand_mono")]
    indoors = [
        frame.read() for topic in topics for frame in open_source(SHARED_DATA / "bags/spot_raw.bag", topic).frames()
    ]
    assert unfamiliar_share(indoors) > 0.5


def test_large_sets_make_up_for_the_frames_that_small_ones_lack():
    sizes, shares = np.array([80, 3000, 3000]), np.array([0.4, 0.4, 0.2])
    assert counts_by_share(sizes, shares, 980).tolist() == [80, 600, 300]
    assert counts_by_share(sizes, shares, 9000).tolist() == sizes.tolist()
