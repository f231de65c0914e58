"""Starting a run from a model or from pre-trained weights."""

from __future__ import annotations

import copy

import torch

from seg_core.model.class_mapping import nearest_equivalent
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import INFO_FILE, WEIGHTS_FILE, load_model, model_folder
from seg_core.networks.blocks import Network
from seg_core.networks.custom import custom_network, is_factory_name
from seg_core.networks.registry import NETWORKS, create_network
from seg_core.networks.weights import read_weights
from seg_core.support.errors import SegError
from seg_core.training.recipe import Recipe

CHILD_BIAS_PENALTY = 2.0
REPLACEABLE_PARTS = (
    "context.", "attention.", "squeeze.", "head.", "auxiliary_head.", "boundary_head.",
    "pyramid.", "skip.", "decoder.", "score.", "detail.",
)  # fmt: skip


def load_starting_weights(network: Network, start_from: str, classes: ClassTree) -> None:
    """The encoder must fit whole. Later parts are taken where they fit, and each class starts as its twin or parent."""
    folder = model_folder(start_from)
    stored = read_weights(folder / WEIGHTS_FILE)
    stored_classes = load_model(folder).class_tree if (folder / INFO_FILE).exists() else ClassTree(())
    twins = [nearest_equivalent(name, classes, stored_classes) for name in classes.names]
    class_layers = tuple(f"{layer}." for layer in network.class_layers())
    own = network.state_dict()
    for key in sorted(stored.keys() | own.keys()):
        comparable = key in stored and key in own
        if comparable and key.startswith(class_layers) and stored[key].shape[1:] == own[key].shape[1:]:
            for index, twin in enumerate(twins):
                if twin:
                    own[key][index] = stored[key][stored_classes.names.index(twin)]
                # A child that starts as its parent would else tie with it everywhere.
                if twin in classes.lineage(classes.names[index])[1:] and key.endswith("bias"):
                    own[key][index] -= CHILD_BIAS_PENALTY
        elif comparable and stored[key].shape == own[key].shape:
            own[key].copy_(stored[key])
        elif not key.startswith(REPLACEABLE_PARTS):
            raise SegError(f"start_from: {folder} holds another network than the recipe's (they differ at {key})")


@torch.no_grad()
def move_towards_start(network: Network, start_from: str, classes: ClassTree, share: float) -> None:
    """Part of the way back keeps nearly all that fine-tuning gained, and restores much of what it forgot."""
    start = copy.deepcopy(network)
    load_starting_weights(start, start_from, classes)
    for own, earlier in zip(network.state_dict().values(), start.state_dict().values(), strict=True):
        if own.is_floating_point():
            own.lerp_(earlier, share)


def _check_same_network(recipe: Recipe) -> None:
    start = recipe.starting_model()
    if start and start.info.network != recipe.network.name:
        raise SegError(
            f"start_from: {recipe.start_from} is a {start.info.network}, and the recipe names {recipe.network.name}; "
            "remove network from the recipe, or start from another model"
        )


def starting_network(recipe: Recipe, classes: ClassTree, resuming: bool) -> Network:
    """A resumed run gets its weights from its checkpoint."""
    choice = recipe.network
    if is_factory_name(choice.name):
        if recipe.start_from or choice.pretrained or recipe.loss.boundary:
            raise SegError(f"{choice.name} takes no start_from, pretrained or loss.boundary; its factory loads weights")
        return custom_network(choice.name, len(classes.names), choice.options)
    download = False if resuming else choice.pretrained
    network = create_network(choice.name, len(classes.names), download, **choice.options)
    if recipe.loss.boundary and not NETWORKS[choice.name].has_boundary_head:
        raise SegError(f"{choice.name} has no boundary head; set loss.boundary to 0")
    if recipe.start_from and not resuming:
        _check_same_network(recipe)
        load_starting_weights(network, recipe.start_from, classes)
    return network
