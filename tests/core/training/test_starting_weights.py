import torch
from safetensors.torch import load_file

from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import BUNDLED_MODEL
from seg_core.model.label_sets import CAMVID, STREET
from seg_core.networks import create_network
from seg_core.training.starting_weights import load_starting_weights, move_towards_start


def test_classes_that_stay_keep_their_outputs():
    network = create_network("sanet-lite", 2)
    load_starting_weights(network, "bundled", ClassTree(("mud", "car")))
    stored = load_file(BUNDLED_MODEL / "weights.safetensors")["score.bias"]
    assert network.score.bias[1] == stored[CAMVID.names.index("car")]


def test_a_new_child_starts_just_behind_its_parent():
    network = create_network("sanet-lite", 2)
    load_starting_weights(network, "lite", ClassTree(("road", "puddle"), {"puddle": "road"}))
    assert torch.equal(network.score.weight[1], network.score.weight[0])
    assert (
        network.score.bias[1]
        < network.score.bias[0]
        == load_file(BUNDLED_MODEL / "weights.safetensors")["score.bias"][STREET.names.index("road")]
    )


def test_final_weights_move_back_towards_the_start_except_those_of_new_classes():
    network = create_network("sanet-lite", 2)
    trained = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    move_towards_start(network, "bundled", ClassTree(("car", "cone")), 0.25)
    start, moved = load_file(BUNDLED_MODEL / "weights.safetensors"), network.state_dict()
    expected = 0.75 * trained["mix_8.0.weight"] + 0.25 * start["mix_8.0.weight"].float()
    torch.testing.assert_close(moved["mix_8.0.weight"], expected)
    car = 0.75 * trained["score.bias"][0] + 0.25 * start["score.bias"][CAMVID.names.index("car")]
    torch.testing.assert_close(moved["score.bias"], torch.stack([car, trained["score.bias"][1]]))
