"""Training's fast 3x3 convolution gives what torch's gives."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from helpers import real_or_drawn_street, relative_error
from seg_core.networks import create_network
from seg_core.networks.registry import NETWORKS
from seg_core.training import winograd

OPTIONS = {
    "sanet-lite": {"encoder": "resnet18"},
    "sanet-large": {"encoder": "test_vit"},
    "edpnet": {"backbone": "resnet50"},
}


@pytest.fixture
def calls(monkeypatch):
    made, real = [], winograd.winograd_convolution
    monkeypatch.setattr(winograd, "winograd_convolution", lambda *given: made.append(1) or real(*given))
    return made


@settings(max_examples=60)
@given(st.integers(1, 3), st.integers(1, 30), st.integers(1, 30), st.integers(1, 13), st.booleans())
def test_outputs_and_gradients_are_those_of_conv2d(images, height, width, dilation, channels_last):
    torch.manual_seed(0)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    x = torch.randn(images, 5, height, width).to(memory_format=layout).requires_grad_()
    weight = torch.randn(7, 5, 3, 3).to(memory_format=layout).requires_grad_()
    gradient = torch.randn(images, 7, height, width)
    fast = winograd.winograd_convolution(x, weight, dilation)
    plain = functional.conv2d(x, weight, padding=dilation, dilation=dilation)
    found, expected = ((y.detach(), *torch.autograd.grad(y, (x, weight), gradient)) for y in (fast, plain))
    assert max(map(relative_error, found, expected)) < 1e-4


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_learns_the_same_from_real_frames(name, calls):
    torch.manual_seed(0)
    plain = create_network(name, 11, **OPTIONS.get(name, {})).eval()
    for layer in plain.modules():
        if isinstance(layer, nn.Conv2d):
            layer.train()
        if isinstance(layer, nn.BatchNorm2d):
            # Residual branches start at zero, which would hide them.
            nn.init.uniform_(layer.weight, 0.5, 1)
    fast = copy.deepcopy(plain)
    winograd.train_with_winograd(fast)
    rgb = real_or_drawn_street(192, 128)
    batch = torch.from_numpy(np.stack([rgb, rgb[:, ::-1]])).permute(0, 3, 1, 2) / 64 - 2

    def logits_and_gradients(network):
        logits = network(batch)
        logits.square().mean().backward()
        layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3)]
        gradients = [layer.weight.grad.flatten() for layer in layers if layer.weight.grad is not None]
        return logits.detach(), torch.cat(gradients)

    found, expected = map(logits_and_gradients, (fast, plain))
    assert calls
    assert relative_error(found[0], expected[0]) < 1e-4
    assert relative_error(found[1], expected[1]) < 1e-2


def test_a_bias_is_added(calls):
    layer, x = nn.Conv2d(64, 64, 3, padding=1), torch.randn(2, 64, 16, 16)
    expected = layer(x).detach()
    winograd.train_with_winograd(layer)
    assert relative_error(layer(x).detach(), expected) < 1e-4 and calls


class Doubled(nn.Conv2d):
    def forward(self, x):
        return 2 * super().forward(x)


@pytest.mark.parametrize(
    "options",
    [
        {"stride": 2},
        {"groups": 2},
        {"padding": 0},
        {"padding_mode": "reflect"},
        {"padding": (1, 2), "dilation": (1, 2)},
    ],
)
def test_other_convolutions_are_left_to_torch(calls, options):
    layers = nn.Sequential(nn.Conv2d(64, 64, 3, **{"padding": 1, **options}), Doubled(64, 64, 3, padding=1))
    winograd.train_with_winograd(layers)
    layers(torch.randn(2, 64, 32, 32))
    assert not calls


def test_evaluation_and_mixed_precision_are_left_to_torch(calls):
    layer, x = nn.Conv2d(64, 64, 3, padding=1), torch.randn(2, 64, 16, 16)
    winograd.train_with_winograd(layer)
    with torch.autocast("cpu", torch.bfloat16):
        assert layer(x).dtype == torch.bfloat16
    layer.eval()(x)
    assert not calls
