import os

import numpy as np
import pytest
import torch
from torch.nn import functional

from helpers import authors_tensors, street
from seg_core import Segmenter
from seg_core.importing.sanet_checkpoint import AUTHORS_CAMVID
from seg_core.importing.sanet_names import authors_name
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import load_model
from seg_core.model.label_sets import CAMVID
from seg_core.model.normalisation import Normalisation
from seg_core.networks import create_network
from seg_core.training.starting_weights import load_starting_weights


def prefixed(tensors):
    return {f"model.{name}": tensor for name, tensor in tensors.items()}


@pytest.mark.parametrize("size", ["s", "m"])
def test_a_checkpoint_labels_pixels_as_its_authors_do(seg, refused, tmp_path, size):
    tensors = authors_tensors(size)
    flat = {**prefixed(tensors), "sem_loss.criterion.weight": torch.ones(19)}
    nested = {"state_dict": flat, "best_mIoU": np.float64(0.78), "optimizer": {"state": {}}, "epoch": 484}
    torch.save(flat if size == "m" else nested, tmp_path / "best.pt")
    seg("import", tmp_path / "best.pt", "--out", tmp_path / "model")
    info = load_model(tmp_path / "model").info
    assert (info.network, info.input_size, info.classes[13].name) == (f"sanet-{size}", (2048, 1024), "car")

    network, rgb = create_network(info.network, 19).eval(), street(264, 136)[0]
    network.load_state_dict({name: tensors[authors_name(name)] for name in network.state_dict()})
    batch = torch.tensor((rgb / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float().permute(2, 0, 1)[None]
    with torch.no_grad():
        expected = functional.interpolate(network(batch), (136, 264), mode="bilinear", align_corners=True)[0].argmax(0)
    assert len(expected.unique()) > 1
    assert (Segmenter(tmp_path / "model", "openvino", size="264x136")(rgb).labels == expected.numpy()).mean() > 0.9995
    assert "already exists" in refused("import", tmp_path / "best.pt", "--out", tmp_path / "model")


def test_a_camvid_checkpoint_with_19_outputs_is_recognised(seg, tmp_path):
    tensors, network, features = authors_tensors(), create_network("sanet-s", 19).eval(), []
    network.load_state_dict({name: tensors[authors_name(name)] for name in network.state_dict()})
    network.head.score[2].register_forward_pre_hook(lambda _, given: features.append(given[0][0].flatten(1).T))
    rgb, truth = street(480, 360)
    with torch.no_grad():
        network(torch.from_numpy(Normalisation().batch(rgb)))
    # Its last layer, fitted so that it calls the drawn street what a network trained on CamVid would.
    theirs = np.array([AUTHORS_CAMVID.names.index(name) for name in CAMVID.names])[truth[4::8, 4::8].ravel()]
    fitted = np.linalg.lstsq(features[0].numpy(), np.eye(19)[theirs], rcond=1e-4)[0]
    tensors["final_layer.conv2.weight"] = torch.from_numpy(fitted.T).float()[..., None, None]
    tensors["final_layer.conv2.bias"] = torch.zeros(19)
    torch.save(prefixed(tensors), tmp_path / "best.pt")
    assert "Assumed: it was trained on CamVid" in seg("import", tmp_path / "best.pt", "--out", tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert (tuple(model.class_names), model.info.input_size) == (AUTHORS_CAMVID.names, (960, 720))


def test_an_imagenet_checkpoint_starts_training(seg, tmp_path):
    tensors = authors_tensors("l")
    torch.save({"state_dict": tensors}, tmp_path / "imagenet.pth")
    assert "start_from" in seg("import", tmp_path / "imagenet.pth", "--out", tmp_path / "weights")
    network = create_network("sanet-l", 3)
    load_starting_weights(network, str(tmp_path / "weights"), ClassTree(("a", "b", "c")))
    assert torch.equal(network.stage4[26].body[1][0].weight, tensors["layer4.26.conv2.weight"])


def test_code_is_never_unpickled_and_junk_leaves_nothing(refused, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": MakesAFolder()}, tmp_path / "code.pt")
    torch.save({"conv.weight": torch.ones(1)}, tmp_path / "other.pt")
    for name in ("junk.pt", "junk.onnx"):
        (tmp_path / name).write_text("<html>")
    causes = {"code.pt": "would run code", "other.pt": "SANet-S", "junk.pt": "corrupt", "junk.onnx": "not an ONNX"}
    for name, cause in causes.items():
        assert cause in refused("import", tmp_path / name, "--out", tmp_path / "model", "--classes", "voc")
    assert {path.name for path in tmp_path.iterdir()} == set(causes)
