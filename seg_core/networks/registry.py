"""The networks, by name."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from seg_core.networks.blocks import Network
from seg_core.networks.edpnet import EDPNet, EDPNetOptions
from seg_core.networks.sanet import DEPTHS, SANet, SANetOptions
from seg_core.networks.sanet_large import SANetLarge, SANetLargeOptions
from seg_core.networks.sanet_lite import SANetLite, SANetLiteOptions
from seg_core.support.errors import SegError
from seg_core.support.settings import Settings, validate


class NetworkSpec(NamedTuple):
    build: Callable[[int, Any, bool | str], Network]
    options: type[Settings]
    has_boundary_head: bool = False


def _sanet(name: str, num_classes: int, options: SANetOptions, pretrained: bool | str) -> SANet:
    if pretrained:
        raise SegError(f"{name} has no ImageNet weights to download; pre-train or import some, then use start_from")
    return SANet(DEPTHS[name], num_classes, options)


NETWORKS = {
    **{name: NetworkSpec(partial(_sanet, name), SANetOptions, has_boundary_head=True) for name in DEPTHS},
    "edpnet": NetworkSpec(EDPNet, EDPNetOptions),
    "sanet-lite": NetworkSpec(SANetLite, SANetLiteOptions),
    "sanet-large": NetworkSpec(SANetLarge, SANetLargeOptions),
}


def network_options(name: str, options: dict[str, Any]) -> Settings:
    """Checked, and with the defaults filled in."""
    if name not in NETWORKS:
        raise SegError(f"unknown network '{name}'; choose from {', '.join(NETWORKS)}")
    return validate(NETWORKS[name].options, options, name)


def create_network(name: str, num_classes: int, pretrained: bool | str = False, **options: Any) -> Network:
    """`pretrained` starts the encoder from ImageNet weights: timm's default ones, or those of that tag."""
    checked = network_options(name, options)
    return NETWORKS[name].build(num_classes, checked, pretrained)
