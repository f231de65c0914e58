import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from typing import get_args, get_origin

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file

import data_sets
from boxes import write_boxes
from helpers import ROOT, relative_error, street, stripes
from seg_core import SegError
from seg_core.media.images import write_image
from seg_core.model.folder import BUNDLED_MODEL, load_model
from seg_core.model.label_sets import CAMVID, CAMVID_32, CITYSCAPES, STREET
from seg_core.networks import create_network
from seg_core.support.settings import Settings
from seg_core.training.checkpoints import read_checkpoint
from seg_core.training.hardware import avoid_bad_bf16_kernels
from seg_core.training.losses import Losses
from seg_core.training.recipe import Recipe, load_recipe
from seg_core.training.segmentation import Segmentation
from seg_core.training.starting_weights import load_starting_weights

RECIPES = ROOT / "config/recipes"
SMALL = ["batch_size=2", "augment.crop=64x64", "input_size=96x64", "machine.workers=0", "machine.accelerator=cpu"]
SMALL += ["machine.precision=32"]


def street_sets(root):
    """What the recipes of our two models read."""
    data_sets.camvid(root / "camvid")
    rgb, labels = stripes()
    palettes = {"camvid_32": CAMVID_32.colors, "kitti_semantic": CITYSCAPES.colors}
    for number in range(5):
        for name, colors in palettes.items():
            write_image(root / f"{name}/images/{number}.png", rgb)
            write_image(root / f"{name}/labels/{number}.png", np.uint8(colors)[labels])
    write_image(root / "bdd/train/a.png", rgb)
    write_image(root / "bdd/hints/a.png", np.minimum(labels, 1))
    # So small that they need no outlines.
    write_boxes(root / "bdd/train.json", [(name, [9, 9, 1, 1]) for name in ("bike", "motor", "train", "car")])
    return root


DATA_OF_RECIPE = {
    "lite": street_sets,
    "large": street_sets,
    "camvid": data_sets.camvid,
    "sanet_ablation": data_sets.camvid,
    "large_ablation": data_sets.camvid,
    "finetune": data_sets.own_folder,
    "sanet_cityscapes": data_sets.cityscapes,
    "sanet_camvid": data_sets.camvid_color,
    "sanet_imagenet": data_sets.imagenet,
    "edpnet_etrims": data_sets.etrims,
    "edpnet_cityscapes": data_sets.cityscapes,
    "edpnet_voc": data_sets.voc,
    "edpnet_camvid": data_sets.camvid_color,
    "edpnet_resnet50": data_sets.camvid,
}


def command(recipe, data, out, *overrides):
    last_of_each = {override.partition("=")[0]: override for override in (*SMALL, *overrides)}
    return ["train", recipe, "--data", data, "--out", out, *last_of_each.values()]


def in_a_process(arguments):
    return subprocess.Popen([sys.executable, "-m", "seg_core", *map(str, arguments)], cwd=ROOT, start_new_session=True)


@pytest.fixture
def no_export(monkeypatch):
    monkeypatch.setattr(Segmentation, "save", lambda self, folder: None)


@pytest.mark.parametrize("recipe", sorted(path.stem for path in RECIPES.iterdir()))
def test_every_recipe_takes_steps_on_its_layout(seg, no_export, tiny_teacher, tmp_path, recipe):
    data, out = DATA_OF_RECIPE[recipe](tmp_path / "data"), tmp_path / "run"
    ours = {"lite": ("start_from=lite", "teacher.model=lite"), "large": ("guide.model=lite",)}
    printed = seg(*command(recipe, data, out, "steps=2", "network.pretrained=false", *ours.get(recipe, ())))
    assert "step 2: val_" in printed and (recipe == "sanet_imagenet" or ", by class: " in printed)
    assert read_checkpoint(out / "checkpoint.ckpt")["global_step"] == 2
    assert any((out / "tensorboard").glob("events*"))
    (out / "checkpoint.ckpt").unlink()


def test_a_class_bias_shifts_the_logits_of_that_class_and_its_children(seg, monkeypatch, tmp_path):
    biases = []
    monkeypatch.setattr(Segmentation, "save", lambda self, folder: biases.append(self.network.score.bias.detach()))
    data = data_sets.camvid(tmp_path / "data")
    run = command("camvid", data, tmp_path / "run", "steps=1", "network.name=sanet-lite", "classes=street")
    seg(*run)
    seg(*run, "export.class_bias={car: 0.5, bus: -1}")
    expected = [{"car": 0.5, "truck": 0.5, "bus": -1}.get(name, 0) for name in STREET.names]
    assert (biases[1] - biases[0]).tolist() == pytest.approx(expected, abs=1e-6)


def test_a_starting_models_bias_is_hidden_from_the_loss_and_not_added_twice(seg, monkeypatch, tmp_path):
    biases, seen, forward = [], [], Losses.forward
    monkeypatch.setattr(Segmentation, "save", lambda self, folder: biases.append(self.network.score.bias.detach()))
    monkeypatch.setattr(Losses, "forward", lambda *given: seen.append(given[1].logits.detach()) or forward(*given))
    data, settings = data_sets.camvid(tmp_path / "data"), ("classes=street", "optimiser.learning_rate=1e-9")
    for name, bias in (("plain", "{}"), ("biased", "{pedestrian: 0.5, bicyclist: 0.2}")):
        seg(*command("finetune", data, tmp_path / name, "steps=1", *settings, f"export.class_bias={bias}"))
    of_lite = load_recipe(RECIPES / "lite.yaml", ["start_from=lite"]).export.class_bias
    start = np.array([STREET.tree.inherited(name, of_lite, 0) for name in STREET.names])
    wanted = 0.2 * np.isin(STREET.names, ["bicyclist", "bicycle", "motorcycle"])
    wanted[STREET.names.index("pedestrian")] = 0.5
    assert start.any() and (seen[0] - seen[1]).mean((0, 2, 3)).tolist() == pytest.approx(start, abs=1e-4)
    assert (biases[1] - biases[0]).tolist() == pytest.approx(wanted - start, abs=1e-4)


def test_mixed_precision_takes_steps_with_the_full_loss(seg, no_export, tmp_path):
    overrides = ("steps=2", "machine.precision=bf16-mixed", "optimiser.name=muon")
    assert "step 2: val_" in seg(
        *command("sanet_cityscapes", data_sets.cityscapes(tmp_path), tmp_path / "run", *overrides)
    )


def test_fine_tuning_to_new_classes_leaves_a_deployable_model(seg, refused, tmp_path):
    data, out = tmp_path / "data", tmp_path / "run"
    for index in range(6):
        rgb, labels = street(96, 64, index)
        write_image(data / f"images/{index}.png", rgb)
        write_image(data / f"labels/{index}.png", np.minimum(labels, 2) + (labels == 3))
    (data / "classes.yaml").write_text("[above, walls, things, below]")
    settings = ("batch_size=8", "input_size=192x128", "augment.crop=192x128", "augment.scale=[1, 1.2]")
    arguments = command("finetune", data, out, "steps=50", "optimiser.warmup_steps=0", *settings)
    printed = seg(*arguments)
    assert "above starts from sky (" in printed and "below starts from road (" in printed
    assert "non-commercial use only" in printed and str(tmp_path) not in (out / "model.json").read_text()
    scores = json.loads(seg("eval", "--model", out, "--data", data, "--json", "--backend", "openvino"))
    assert scores["pa"] > 75 and "int8" in scores["backend"]
    assert load_model(out).class_names == ["above", "walls", "things", "below"]
    assert "finished model" in refused(*arguments)
    before, after = (load_file(folder / "weights.safetensors") for folder in (BUNDLED_MODEL, out))
    statistics = [name for name in before if ".running_" in name]
    assert statistics and all(torch.equal(before[name].float(), after[name]) for name in statistics)


def test_a_killed_run_resumes_to_the_same_weights(seg, refused, no_export, tmp_path):
    data, overrides = data_sets.camvid(tmp_path / "data"), ("steps=12", "machine.checkpoint_every=3")
    killed, whole = (command("camvid", data, tmp_path / name, *overrides) for name in ("killed", "whole"))
    process, checkpoint = in_a_process(killed), tmp_path / "killed/checkpoint.ckpt"
    while not checkpoint.exists() and process.poll() is None:
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert 0 < read_checkpoint(checkpoint)["global_step"] < 12
    assert "differs in seed" in refused(*killed, "seed=1")
    seg(*killed)
    seg(*whole)
    resumed, straight = (read_checkpoint(tmp_path / name / "checkpoint.ckpt") for name in ("killed", "whole"))
    assert resumed["lr_schedulers"] == straight["lr_schedulers"]
    torch.testing.assert_close(resumed["state_dict"], straight["state_dict"])
    seg(*whole)
    assert read_checkpoint(tmp_path / "whole/checkpoint.ckpt")["global_step"] == 12


def test_a_run_is_finished_from_its_checkpoint_alone_when_its_recipe_has_changed(seg, refused, no_export, tmp_path):
    data, out = data_sets.own_folder(tmp_path / "data"), tmp_path / "run"
    seg(*command("finetune", data, out, "steps=2", "loss.overlap=0.1"))
    checkpoint = out / "checkpoint.ckpt"
    assert f"seg train {checkpoint}" in refused(*command("finetune", data, out, "steps=2"))
    assert "step 2: val_miou" in seg("train", checkpoint, "--data", data, "--out", out)


def test_frozen_layers_keep_their_weights_and_statistics(seg, no_export, tmp_path):
    data = data_sets.own_folder(tmp_path / "data")
    frozen = "freeze_layers=[encoder.blocks.0]", "freeze_batch_norm=false"
    seg(*command("finetune", data, tmp_path / "run", "steps=2", *frozen))
    trained = read_checkpoint(tmp_path / "run/checkpoint.ckpt")["state_dict"]
    start = load_file(BUNDLED_MODEL / "weights.safetensors")
    encoder = [name for name in start if name.startswith("encoder.")]
    unchanged = [name for name in encoder if (trained[f"network.{name}"] == start[name]).all()]
    assert unchanged == [name for name in encoder if name.startswith("encoder.blocks.0.")] != []


def test_two_processes_train_and_score_as_one(seg, no_export, tmp_path):
    data = data_sets.own_folder(tmp_path / "data", count=15)
    # Three validation frames that differ, so that counting one twice would show.
    data_sets.write_mask(data / "labels/14.png", (2, 2, 1))
    overrides = ("steps=1", "batch_size=4", "optimiser={name: sgd, learning_rate: 0.01}", "loss.class_weights=false")
    overrides += ("augment.scale=[1, 1]", "export.int8=false", "freeze_batch_norm=false")
    assert in_a_process(command("finetune", data, tmp_path / "two", *overrides, "machine.devices=2")).wait(300) == 0
    seg(*command("finetune", data, tmp_path / "one", *overrides))
    one, two = (read_checkpoint(tmp_path / name / "checkpoint.ckpt")["state_dict"] for name in ("one", "two"))
    start = load_file(BUNDLED_MODEL / "weights.safetensors")
    for name in ("mix_16.1.running_var", "mix_8.0.weight"):
        assert relative_error(two[f"network.{name}"] - start[name], one[f"network.{name}"] - start[name]) < 0.05
    scored = json.loads(seg("eval", "--model", tmp_path / "two", "--data", data, "--json"))["miou"]
    assert load_model(tmp_path / "two").info.scores["val_miou"] == pytest.approx(scored, abs=0.05)


def test_sigterm_writes_a_checkpoint_from_which_the_run_resumes(seg, no_export, tmp_path, monkeypatch):
    arguments = command("finetune", data_sets.own_folder(tmp_path / "data"), tmp_path / "run", "steps=6")
    step, raised = Segmentation.training_step, []

    def interrupted(task, batch):
        if task.global_step == 2:
            os.kill(os.getpid(), signal.SIGTERM)
        return step(task, batch)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Segmentation, "training_step", interrupted)
        patch.setattr(signal, "raise_signal", lambda number: sys.exit(raised.append(number)))
        seg(*arguments)
    assert raised == [signal.SIGTERM] and read_checkpoint(tmp_path / "run/checkpoint.ckpt")["global_step"] == 3
    seg(*arguments)
    seg(*command("finetune", tmp_path / "data", tmp_path / "whole", "steps=6"))
    resumed, straight = (read_checkpoint(tmp_path / name / "checkpoint.ckpt") for name in ("run", "whole"))
    torch.testing.assert_close(resumed["state_dict"], straight["state_dict"])


def test_sigterm_ends_every_process_of_a_run(tmp_path):
    overrides = ("steps=100000", "machine.checkpoint_every=2", "machine.devices=2")
    process = in_a_process(command("finetune", data_sets.own_folder(tmp_path / "data"), tmp_path / "run", *overrides))
    while not (tmp_path / "run/checkpoint.ckpt").exists() and process.poll() is None:
        time.sleep(0.02)
    others = psutil.Process(process.pid).children()
    process.terminate()
    try:
        assert others and process.wait(60) == -signal.SIGTERM
        assert all(other.status() == psutil.STATUS_ZOMBIE for other in psutil.wait_procs(others, 60)[1])
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def test_a_weight_for_an_unknown_class_is_refused(refused, tmp_path):
    arguments = command("finetune", data_sets.own_folder(tmp_path / "data"), tmp_path / "run")
    assert "'lorry' is not one of the classes" in refused(*arguments, "loss.class_weights={lorry: 2}")


def test_pretraining_starts_segmentation(seg, tmp_path):
    seg(*command("sanet_imagenet", data_sets.imagenet(tmp_path / "data"), tmp_path / "run", "steps=2"))
    network = create_network("sanet-s", 11, context="ppm")
    load_starting_weights(network, str(tmp_path / "run"), CAMVID.tree)
    assert torch.equal(network.stem[0][0].weight, load_file(tmp_path / "run/weights.safetensors")["stem.0.0.weight"])
    with pytest.raises(SegError, match="another network"):
        load_starting_weights(create_network("sanet-m", 11), str(tmp_path / "run"), CAMVID.tree)


def test_a_dilated_depthwise_layer_has_its_fp32_gradient_under_bf16():
    layer, x = torch.nn.Conv2d(64, 64, 3, padding=5, dilation=5, groups=64), torch.randn(8, 64, 28, 40).bfloat16()
    (expected,) = torch.autograd.grad(layer(x.float()).sum(), layer.weight)
    avoid_bad_bf16_kernels(layer)
    with torch.autocast("cpu", torch.bfloat16):
        (gradient,) = torch.autograd.grad(layer(x).sum(), layer.weight)
    torch.testing.assert_close(gradient, expected)


def test_an_unknown_recipe_lists_the_names(refused, tmp_path):
    assert "finetune, large, " in refused("train", "fine", "--data", tmp_path, "--out", tmp_path / "run")


def test_overrides_and_numbers(tmp_path):
    (tmp_path / "recipe.yaml").write_text("steps: 5\noptimiser: {learning_rate: 1e-3}\n", "utf-16")
    recipe = load_recipe(tmp_path / "recipe.yaml", ["data.0.root=2024", "epochs=3", "augment.scale=[1, 2e0]"])
    assert (recipe.optimiser.learning_rate, recipe.data[0].root, recipe.augment.scale) == (1e-3, "2024", (1, 2))
    assert recipe.total_steps(frames=80) == 30
    with pytest.raises(SegError, match="steps is overridden twice"):
        load_recipe(tmp_path / "recipe.yaml", ["steps=1", "steps=2"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steps: 5\noptimiser: {learning_rat: 1}", "unknown key 'optimiser.learning_rat'"),
        ("stpes: 5", "unknown key 'stpes'"),
        ("steps: 5\nsteps: 6", "line 2: not valid YAML"),
        ("steps: [", "not valid YAML"),
        ("steps: -1", "steps: "),
        ("steps: 5\nunlabelled: [{source: a, share: 0.5}, {source: b, share: 0.5}]", "less than 1"),
        ("steps: 5\nunlabelled: [{source: gone.mp4}]", "gone.mp4: no such file"),
        ("steps: 5\nunlabelled: [{source: images}]\nteacher: {backbone: nothing}", "timm has no encoder 'nothing'"),
        ("steps: 5\nunlabelled: [{source: images}]\nteacher: null", "needs boxes or hints"),
        ("steps: 5\nunlabelled: [{source: images, hints: labels}]", "hints and hint_classes go together"),
        ("steps: 5\nexport: {class_bias: {moon: 1}}", "export.class_bias: 'moon' is not one of the classes"),
        ("steps: 5\naugment: {obstacles: 0.5}", "augment.obstacles needs the classes road, obstacle"),
        ("steps: 5\ndata: [{road_paint: true}]", "road_paint needs the classes"),
        ("steps: 5\nstart_from: lite\nfreeze_layers: [stem]", "freeze_layers: the network has no layer 'stem'"),
        ("steps: 5\nrehearsal: {}", "needs start_from"),
        ("steps: 5\nunlabelled: [{source: a, boxes: b, rotate: 90}]", "do not go with rotate or crop"),
        ("", "not a recipe"),
        ("steps: 5\nstart_from: bundled\nnetwork: {name: sanet-s}", "is a sanet-lite, and the recipe names sanet-s"),
        ("steps: 5\nnetwork: {name: sanet-lite}\nloss: {boundary: 1}", "no boundary head"),
        ("steps: 5\nnetwork: {name: unet}", "unknown network"),
    ],
)
def test_a_bad_recipe_is_one_line(refused, tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(text)
    data = data_sets.own_folder(tmp_path / "data")
    assert cause in refused("train", tmp_path / "recipe.yaml", "--data", data, "--out", tmp_path / "run")


def test_other_peoples_folders_are_left_alone(refused, tmp_path):
    data = data_sets.camvid(tmp_path / "data")
    assert "not empty" in refused(*command("camvid", data, data))
    (data / "checkpoint.ckpt").write_text("junk")
    assert "corrupt" in refused(*command("camvid", data, data))
    torch.save({"seg_ros": {"format_version": 99}}, data / "checkpoint.ckpt")
    assert "newer than this release" in refused(*command("camvid", data, data))


def test_a_bad_file_found_by_a_loader_process_is_named(refused, tmp_path):
    data = data_sets.imagenet(tmp_path / "data")
    (data / "train/n01/n01_1.JPEG").write_text("junk")
    assert "n01_1.JPEG" in refused(*command("sanet_imagenet", data, tmp_path / "run", "steps=2", "machine.workers=1"))


def test_the_manual_has_a_row_for_each_recipe_key():
    def keys(settings, prefix=""):
        for name, field in settings.model_fields.items():
            listed = get_origin(field.annotation) is list
            kind = (get_args(field.annotation) or [field.annotation])[0]
            if Settings in getattr(kind, "__mro__", ()):
                yield from keys(kind, f"{prefix}{name}{'[]' * listed}.")
            else:
                yield prefix + name

    rows = re.findall(r"^\| `([^`]+)` \|", (ROOT / "docs/training.md").read_text(), re.MULTILINE)
    assert sorted(rows) == sorted(keys(Recipe))
