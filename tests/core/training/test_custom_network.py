"""A torch module of the user's own, and what a model folder records of its making."""

import json
import shutil
import sys

import numpy as np
import pytest
from test_training import command

import data_sets
from helpers import ROOT, stripes
from seg_core import Segmenter
from seg_core.model.folder import BUNDLED_MODEL
from seg_core.networks import create_network
from seg_core.training.provenance import inherited_terms, provenance_of
from seg_core.training.recipe import load_recipe

FACTORIES = """
from torch import nn
def small(num_classes, width): return nn.Sequential(nn.Conv2d(3, width, 1), nn.ReLU(), nn.Conv2d(width, num_classes, 1))
def flat(num_classes): return nn.Flatten()
"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    (tmp_path / "my_networks.py").write_text(FACTORIES)
    monkeypatch.chdir(tmp_path)
    data = data_sets.own_folder(tmp_path / "data")
    yield lambda *overrides: command("finetune", data, tmp_path / "run", "start_from=null", *overrides)
    sys.modules.pop("my_networks", None)


def test_a_factory_in_the_working_directory_trains_and_runs_without_its_code(seg, refused, train, tmp_path):
    network = "network={name: 'my_networks:small', options: {width: 8}}"
    seg(*train(network, "steps=40", "optimiser={name: adamw, learning_rate: 0.05}", "export.int8=false"))
    (tmp_path / "my_networks.py").unlink()
    del sys.modules["my_networks"]
    rgb, labels = stripes()
    assert np.array_equal(Segmenter(tmp_path / "run", "openvino")(rgb).labels, labels)
    again = ("--data", tmp_path / "data", "--out", tmp_path / "again")
    assert "names the code 'my_networks:small'" in refused("train", tmp_path / "run/checkpoint.ckpt", *again)


def test_a_network_of_segmentation_models_pytorch_deploys(seg, train, tmp_path):
    pytest.importorskip("segmentation_models_pytorch")
    options = "{encoder_name: tu-test_resnet, encoder_weights: null}"
    seg(
        *train(
            f"network={{name: 'segmentation_models_pytorch:FPN', options: {options}}}", "steps=2", "export.int8=false"
        )
    )
    assert Segmenter(tmp_path / "run", "openvino")(stripes(200, 90)[0]).labels.shape == (90, 200)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nowhere:net", "ModuleNotFoundError"),
        ("my_networks:small", "missing 1 required positional argument: 'width'"),
        ("my_networks:flat", "must give logits of shape (N, 3, H, W)"),
    ],
)
def test_a_bad_factory_is_one_line(refused, train, name, cause):
    assert cause in refused(*train(f"network.name={name}"))


def test_a_folder_that_names_a_module_imports_nothing(refused, train, tmp_path):
    folder = shutil.copytree(BUNDLED_MODEL, tmp_path / "theirs")
    info = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps({**info, "network": "my_networks:flat"}))
    assert "unknown network" in refused(*train(f"start_from={folder}"))
    assert "unknown network" in refused("export", folder, "--overwrite")
    assert "my_networks" not in sys.modules


def test_the_terms_are_inherited_and_no_path_is_recorded(tmp_path):
    overrides = [f"start_from={BUNDLED_MODEL}", f"data.0.root={tmp_path}/ours", "data.0.layout=camvid-color"]
    recipe = load_recipe(ROOT / "config/recipes/finetune.yaml", [*overrides, "unlabelled=[{source: secret.mp4}]"])
    recorded = json.dumps(provenance_of(recipe, inherited_terms(recipe, create_network("sanet-s", 2))))
    assert '"of": "CamVid"' in recorded and recorded.count('"non_commercial": true') > 1
    assert "/" not in recorded and "secret" not in recorded

    fresh = load_recipe(ROOT / "config/recipes/finetune.yaml", ["start_from=null", "network.pretrained=true"])
    terms = inherited_terms(fresh, create_network("sanet-lite", 2))
    assert [(one.terms, one.non_commercial) for one in terms] == [
        ("apache-2.0", False),
        ("non-commercial research", True),
    ]
