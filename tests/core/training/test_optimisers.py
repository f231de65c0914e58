import torch

from seg_core.networks import create_network
from seg_core.training import optimisers
from seg_core.training.optimisers import create_optimiser
from seg_core.training.recipe import Optimiser


def test_an_encoder_has_its_own_learning_rate():
    network = create_network("sanet-lite", 2)
    for name in ("muon", "adamw", "sgd"):
        settings = Optimiser(name=name, learning_rate=0.5, encoder_learning_rate=0.1)
        groups = create_optimiser(network, settings, network.encoder_parameters()).param_groups
        rates = {weight: group["lr"] for group in groups for weight in group["params"]}
        assert rates == {weight: 0.1 if "encoder." in key else 0.5 for key, weight in network.named_parameters()}


def test_muon_orthogonalises_on_one_thread(monkeypatch):
    threads, before = [], torch.get_num_threads()
    monkeypatch.setattr(
        optimisers, "orthogonalise", lambda matrix: (threads.append(torch.get_num_threads()), matrix)[1]
    )
    layer = torch.nn.Linear(32, 32)
    layer(torch.ones(32)).sum().backward()
    torch.set_num_threads(2)
    try:
        create_optimiser(layer, Optimiser()).step()
        assert threads == [1] and torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
