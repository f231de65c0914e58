"""What earlier releases stored must open in this one. Never regenerate tests/stored; migrate instead."""

import hashlib
import json
import lzma
import subprocess
import sys

import numpy as np
import pytest

import data_sets
from helpers import ROOT, real_or_drawn_street, stripes
from seg_core import Segmenter
from seg_core.networks import create_network
from seg_core.support.settings import validate
from seg_core.training.checkpoints import read_checkpoint
from seg_core.training.recipe import Recipe

STORED = ROOT / "tests/stored"
CHECKPOINT = json.loads((STORED / "checkpoint_format_1.json").read_text())


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_folder_of_each_format_runs(version):
    rgb, labels = stripes()
    assert np.array_equal(Segmenter(STORED / f"model_format_{version}")(rgb).labels, labels)


WITHOUT_TORCH = """
import sys
sys.modules["torch"] = None
import numpy as np
from seg_core import Segmenter
from seg_core.media.sizes import size_of
from seg_core.runtime.backends.openvino_engine import OpenVinoEngine
segmenter, rgb = Segmenter(sys.argv[1], "openvino"), np.load(sys.argv[2])
plain = OpenVinoEngine(segmenter.model, None, segmenter.model.read_graph("int8")).logits(rgb)
print(segmenter.backend.precision, (segmenter.logits(rgb, size_of(rgb)).argmax(2) == plain.argmax(2)).mean())
"""


@pytest.mark.parametrize("version", [1, 2])
def test_the_bundled_folder_of_each_format_runs_as_int8_without_torch(version, tmp_path):
    """These are the released folders, less the files that INT8 does not read."""
    np.save(tmp_path / "frame.npy", real_or_drawn_street(544, 320))
    command = [sys.executable, "-c", WITHOUT_TORCH, STORED / f"bundled_format_{version}", tmp_path / "frame.npy"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.startswith("int8") and float(done.stdout.split()[1]) >= 0.995, done.stderr


def test_a_checkpoint_of_format_1_resumes(seg, tmp_path, monkeypatch):
    """Release 0.1 wrote it after two steps of four. Its convolutions started at zero, so that it packs small."""
    monkeypatch.setattr("seg_core.training.segmentation.Segmentation.save", lambda *_: None)
    path = tmp_path / "run/checkpoint.ckpt"
    path.parent.mkdir()
    path.write_bytes(lzma.decompress((STORED / "checkpoint_format_1.ckpt.xz").read_bytes()))
    before = read_checkpoint(path)
    seg("train", path, "--data", data_sets.camvid(tmp_path / "data"), "--out", path.parent)
    after = read_checkpoint(path)
    assert (before["global_step"], after["global_step"]) == (2, 4)
    changes = [
        float((after["state_dict"][name] - tensor).abs().max())
        for name, tensor in before["state_dict"].items()
        if name.endswith((".weight", ".bias"))
    ]
    assert 0 < max(changes) < 0.01


def test_the_recipe_in_a_checkpoint_of_format_1_loads():
    assert validate(Recipe, CHECKPOINT["seg_ros"]["recipe"], "checkpoint").loss.boundary == 20


@pytest.mark.parametrize(("network", "digest"), CHECKPOINT["tensor_digests"].items())
def test_tensors_keep_their_names_shapes_and_order(network, digest):
    tensors = [(name, tuple(tensor.shape)) for name, tensor in create_network(network, 11).state_dict().items()]
    assert hashlib.sha256(repr(tensors).encode()).hexdigest() == digest


def test_sanet_lite_keeps_the_tensors_of_format_2():
    tensors = [(name, tuple(tensor.shape)) for name, tensor in create_network("sanet-lite", 11).state_dict().items()]
    assert hashlib.sha256(repr(tensors).encode()).hexdigest()[:16] == "4f0aea3f4b3a61ac"
