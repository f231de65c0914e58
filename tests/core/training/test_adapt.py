"""From footage without labels to a deployable model."""

import itertools
import json
import shutil

import numpy as np
import pytest
import timm

from helpers import TINY_CLASSES, street, stripes
from seg_core import Segmenter
from seg_core.media.images import list_images, read_rgb, write_image
from seg_core.model.folder import BUNDLED_MODEL, TEACHER_FILE, load_model
from seg_core.training import adapting, agreement, inversion
from seg_core.training.checkpoints import AtomicCheckpoints
from seg_core.training.class_bias import inherited_class_bias
from seg_core.training.labelling import store
from seg_core.training.losses import Losses
from seg_core.training.recipe import TeacherChoice
from seg_core.training.teacher.teacher import SoftLabeller


def bias_of(folder):
    return inherited_class_bias(load_model(folder), load_model().class_tree)


class Killed(BaseException):
    pass


@pytest.fixture
def quick(monkeypatch):
    """Small crops, a short inversion and no INT8. Returns the overrides, for a test to add to."""
    recipe_of = adapting.load_recipe
    overrides = {"augment.crop": "96x64", "input_size": "160x96", "batch_size": 2, "rehearsal": "{images: 2}"}
    overrides.update({"export.int8": "false", "machine.workers": 0, "machine.precision": 32})

    def load_recipe(path, assignments):
        kept = [assignment for assignment in assignments if assignment.partition("=")[0] not in overrides]
        return recipe_of(path, kept + [f"{key}={value}" for key, value in overrides.items()])

    monkeypatch.setattr(adapting, "load_recipe", load_recipe)
    monkeypatch.setattr(inversion, "STEPS", 2)
    return overrides


@pytest.fixture
def footage(tmp_path):
    """From a camera that is upside down."""
    for number in range(10):
        write_image(tmp_path / f"drive/{number}.png", street(160, 96, number * 0.7)[0][::-1, ::-1])
    return tmp_path / "drive"


def write_stripes(folder):
    for number in range(10):
        write_image(folder / f"{number}.png", np.roll(stripes(160, 96)[0], 16 * number, 1))
    return folder


def kill_at_call(patches, owner, name, number):
    real, calls = getattr(owner, name), itertools.count(1)

    def dying(*arguments, **options):
        if next(calls) == number:
            raise Killed
        return real(*arguments, **options)

    patches.setattr(owner, name, dying)


def test_adapting_honours_the_mounting_and_resumes_after_a_kill_at_any_stage(
    seg, refused, quick, footage, tmp_path, monkeypatch
):
    quick["machine.checkpoint_every"] = 1
    write_image(tmp_path / "bonnet.png", np.repeat(np.uint8([0, 255]), (16 * 160, 80 * 160)).reshape(96, 160))
    mounting = ("--rotate", "180", "--crop", "0,0,128,96", "--mask", tmp_path / "bonnet.png")
    arguments = ("adapt", footage, *mounting, "--teacher", "lite", "--frames", "8", "--steps", "2", "--out")
    out, unbroken = tmp_path / "run", tmp_path / "unbroken"
    seg(*arguments, unbroken)

    labelled_frames = []
    probabilities = SoftLabeller.probabilities
    monkeypatch.setattr(
        SoftLabeller, "probabilities", lambda *given: labelled_frames.append(1) or probabilities(*given)
    )
    stages = {
        "between the files of the third frame": (store, "write_atomically", 10),
        "before the first checkpoint": (AtomicCheckpoints, "save_checkpoint", 1),
        "between checkpoints": (Losses, "forward", 2),
        "while exporting": (type(load_model()), "save_info", 1),
        "between the pictures": (agreement, "write_atomically", 2),
    }
    for stage in stages.values():
        with monkeypatch.context() as patches, pytest.raises(Killed):
            kill_at_call(patches, *stage)
            seg(*arguments, out)
    assert "on 2 held-out frame(s)" in seg(*arguments, out)
    assert len(labelled_frames) == 8 + 1
    assert (out / "weights.safetensors").read_bytes() == (unbroken / "weights.safetensors").read_bytes()

    (labelled,) = out.glob("model_labelled/drive-*")
    labels = read_rgb(list_images(labelled / "labels")[0])[..., 0]
    assert labels.shape == (96, 128) and (labels[80:] == 255).all()
    assert np.median(labels[:8, 40:56]) == 0 and np.median(labels[70:80, 30:66]) == 3
    assert load_model(out).info.classes == load_model().info.classes and (out / TEACHER_FILE).exists()
    assert bias_of(out) == bias_of(BUNDLED_MODEL) and bias_of(out)["pedestrian"] > 0
    assert len(list_images(out / "before_and_after")) == 2
    for file in filter(lambda path: path.is_file(), out.iterdir()):
        assert str(tmp_path).encode() not in file.read_bytes() and b"bonnet" not in file.read_bytes(), file
    assert "finished model" in refused(*arguments, out)


def test_a_run_that_began_without_a_class_bias_resumes(seg, quick, footage, tmp_path, monkeypatch):
    quick["machine.checkpoint_every"] = 1
    out = tmp_path / "run"
    arguments = ("adapt", footage, "--teacher", "lite", "--frames", "8", "--steps", "2", "--out", out)
    with monkeypatch.context() as patches, pytest.raises(Killed):
        patches.setattr(adapting, "inherited_class_bias", lambda *_: {})
        kill_at_call(patches, Losses, "forward", 2)
        seg(*arguments)
    assert (out / "checkpoint.ckpt").exists()
    assert "held-out frame(s)" in seg(*arguments)
    assert bias_of(out) == bias_of(BUNDLED_MODEL)


def test_an_imported_model_teaches_its_own_classes_on_several_sources(seg, quick, tiny_model, tmp_path):
    quick.update({"optimiser.learning_rate": 0.01, "augment.color": 0})
    sources = [write_stripes(tmp_path / name) for name in ("first", "second")]
    (sources[1] / "3.png").write_text("junk")
    out = tmp_path / "run"
    printed = seg("adapt", *sources, "--teacher", tiny_model, "--steps", "30", "--out", out)
    assert "Training on 8 frames" in printed and "Training on 7 frames" in printed
    assert "on 4 held-out frame(s)" in printed and f"model:={out}" in printed
    assert load_model(out).class_names == list(TINY_CLASSES) and not (out / TEACHER_FILE).exists()
    rgb, labels = stripes(160, 96)
    assert (Segmenter(out)(rgb).labels == labels).mean() > 0.8


def test_a_model_that_got_worse_is_not_recommended(seg, quick, footage, tmp_path):
    quick.update({"optimiser.learning_rate": 0.05, "rehearsal": "null"})
    printed = seg("adapt", footage, "--rotate", "180", "--teacher", "lite", "--steps", "1", "--out", tmp_path / "run")
    before, after = next(line.split()[1:] for line in printed.splitlines() if line.startswith("  mIoU"))
    assert float(after) < float(before) and "Keep the starting model" in printed and "model:=" not in printed


def test_a_model_without_a_teacher_gets_one(seg, quick, tiny_teacher, footage, tmp_path):
    start = shutil.copytree(BUNDLED_MODEL, tmp_path / "start")
    (start / TEACHER_FILE).unlink()
    # A class that `large` does not know.
    info = start / "model.json"
    info.write_text(info.read_text().replace('"name": "fence"', '"name": "hedge"'))
    small = TeacherChoice(patches=60, steps=70, examples=12, confidence=0).model_dump(exclude_defaults=True)
    quick.update({f"teacher.{key}": json.dumps(value) for key, value in small.items()})
    seg("adapt", footage, "--out", tmp_path / "run", "--model", start, "--rotate", "180", "--steps", "1")
    assert (tmp_path / "run" / TEACHER_FILE).exists()
    (labelled,) = tmp_path.glob("run/model_labelled/drive-*")
    labels = read_rgb(list_images(labelled / "labels")[0])
    assert np.median(labels[84:, 60:100]) == 3


def test_a_street_model_without_a_teacher_is_taught_by_large(tmp_path):
    folder = shutil.copytree(BUNDLED_MODEL, tmp_path / "start")
    assert adapting._default_teacher(load_model(folder)) == folder / TEACHER_FILE
    (folder / TEACHER_FILE).unlink()
    assert adapting._default_teacher(load_model(folder)) == BUNDLED_MODEL / TEACHER_FILE


def test_bad_input_is_refused_before_any_long_work(refused, footage, tiny_model, tmp_path, monkeypatch):
    out = tmp_path / "run"
    assert "no weights to train" in refused("adapt", footage, "--out", out, "--model", tiny_model)
    assert "at least 8" in refused("adapt", footage / "0.png", "--out", out)
    assert "not empty" in refused("adapt", footage, "--out", footage)
    assert "given twice" in refused("adapt", footage, footage, "--out", out)
    assert "nowhere" in refused("adapt", footage, tmp_path / "nowhere", "--out", out)
    assert "not a model folder" in refused("adapt", footage, "--out", out, "--teacher", footage)
    assert "no such file" in refused("adapt", footage, "--out", out, "--mask", tmp_path / "nowhere.png")
    assert "reaches outside" in refused("adapt", footage, "--out", out, "--crop", "0,0,999,9", "--teacher", "lite")
    monkeypatch.setattr(timm, "create_model", failing_to_download(timm.create_model))
    assert "huggingface.co" in refused("adapt", footage, "--out", out)
    assert not out.exists()


def failing_to_download(create_model):
    def create(name, pretrained, **options):
        if pretrained:
            raise OSError("offline")
        return create_model(name, pretrained, **options)

    return create


def test_footage_of_one_view_is_refused(refused, tmp_path):
    for number in range(8):
        write_image(tmp_path / f"parked/{number}.png", street(160, 96)[0])
    assert "too few frames that differ" in refused(
        "adapt", tmp_path / "parked", "--out", tmp_path / "run", "--teacher=lite"
    )
