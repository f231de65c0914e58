"""From footage without labels to a deployable model."""

import shutil

import numpy as np
import pytest
import timm

from helpers import street
from seg_core import Segmenter
from seg_core.media.images import list_images, read_rgb, write_image
from seg_core.model.folder import BUNDLED_MODEL, TEACHER_FILE, load_model
from seg_core.training import adapting
from teachers import skip_without_dinov2


@pytest.fixture
def footage(tmp_path):
    """From a camera that is upside down."""
    for number in range(10):
        write_image(tmp_path / f"drive/{number}.png", street(160, 96, number * 0.7)[0][::-1, ::-1])
    return tmp_path / "drive"


@pytest.fixture
def without_teacher(tmp_path):
    folder = shutil.copytree(BUNDLED_MODEL, tmp_path / "start")
    (folder / TEACHER_FILE).unlink()
    # A class that `large` does not know.
    info = folder / "model.json"
    info.write_text(info.read_text().replace('"name": "fence"', '"name": "hedge"'))
    return folder


def test_adapting_honours_the_mounting_and_resumes(seg, refused, footage, tmp_path, monkeypatch):
    skip_without_dinov2()
    write_image(tmp_path / "bonnet.png", np.repeat(np.uint8([0, 255]), (16 * 160, 80 * 160)).reshape(96, 160))
    out = tmp_path / "run"
    mounting = ("--rotate", "180", "--crop", "0,0,128,96", "--mask", tmp_path / "bonnet.png")
    arguments = ("adapt", footage, "--out", out, *mounting, "--frames", "8", "--steps", "2")
    with monkeypatch.context() as killed:
        killed.setattr(adapting, "train", lambda *_: (_ for _ in ()).throw(OSError(5, "Killed")))
        refused(*arguments)
    (labelled,) = out.glob("model_labelled/footage-*")
    labels = read_rgb(list_images(labelled / "labels")[0])[..., 0]
    assert labels.shape == (96, 128) and (labels[80:] == 255).all()
    assert np.median(labels[:8, 40:56]) == 0 and np.median(labels[70:80, 30:66]) == 3
    monkeypatch.delattr(adapting, "load_teacher")
    seg(*arguments)
    assert Segmenter(out).backend.precision in ("int8", "fp16")
    assert load_model(out).info.classes == load_model().info.classes and (out / TEACHER_FILE).exists()
    assert len(list_images(out / "before_and_after")) == adapting.PICTURES
    assert "finished model" in refused(*arguments)


def test_a_model_without_a_teacher_gets_one(seg, tiny_teacher, footage, without_teacher, tmp_path, monkeypatch):
    choice = adapting.TeacherChoice(patches=60, steps=70, examples=12)
    monkeypatch.setattr(adapting, "TeacherChoice", lambda: choice)
    monkeypatch.setattr(adapting, "TEACHER_SURE", 0)
    monkeypatch.setattr(
        adapting, "train", lambda recipe, data, out: shutil.copytree(BUNDLED_MODEL, out, dirs_exist_ok=True)
    )
    seg("adapt", footage, "--out", tmp_path / "run", "--model", without_teacher, "--rotate", "180")
    assert (tmp_path / "run/model_labelled" / TEACHER_FILE).exists()
    (labelled,) = tmp_path.glob("run/model_labelled/footage-*")
    labels = read_rgb(list_images(labelled / "labels")[0])
    assert np.median(labels[84:, 60:100]) == 3


def test_a_street_model_without_a_teacher_is_taught_by_large(tmp_path):
    folder = shutil.copytree(BUNDLED_MODEL, tmp_path / "start")
    assert adapting._known_teacher(load_model(folder)) == folder / TEACHER_FILE
    (folder / TEACHER_FILE).unlink()
    assert adapting._known_teacher(load_model(folder)) == BUNDLED_MODEL / TEACHER_FILE


def test_bad_input_is_refused_before_any_long_work(refused, footage, tiny_model, tmp_path, monkeypatch):
    out = tmp_path / "run"
    assert "no weights to train" in refused("adapt", footage, "--out", out, "--model", tiny_model)
    assert "at least 8" in refused("adapt", footage / "0.png", "--out", out)
    assert "not empty" in refused("adapt", footage, "--out", footage)
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: (_ for _ in ()).throw(OSError("offline")))
    assert "huggingface.co" in refused("adapt", footage, "--out", out)
    assert not out.exists()
