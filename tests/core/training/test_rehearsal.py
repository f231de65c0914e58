"""Holding a network to its starting model on images made from that model's weights."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from helpers import street
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import load_model
from seg_core.model.label_sets import CAMVID, STREET, UNLABELLED
from seg_core.training import inversion
from seg_core.training.frozen_model import FrozenModel
from seg_core.training.recipe import Recipe
from seg_core.training.rehearsal import Rehearsal

RECIPE = Recipe(start_from="lite", rehearsal={"images": 1, "weight": 1}, steps=1, machine={"accelerator": "cpu"})
PEDESTRIAN = STREET.names.index("pedestrian")


def rehearsal_for(classes):
    """For training frames that lack people."""
    frequencies = np.array([name != "pedestrian" for name in classes.names]) / len(classes.names)
    return Rehearsal.of(RECIPE, SimpleNamespace(classes=classes, frequencies=frequencies))


def test_the_model_sees_a_person_where_one_was_asked_for(monkeypatch):
    labels = np.full(inversion.SIZE[::-1], UNLABELLED, np.uint8)
    labels[50:130, 100:128] = PEDESTRIAN
    monkeypatch.setattr(inversion, "_random_labels", lambda *_: labels)
    lite = FrozenModel(load_model())
    images = inversion.invert(lite, 1, 0, torch.device("cpu"))[:, 8:-8, 8:-8]
    is_person = lite.logits(torch.from_numpy(images))[0].argmax(0).numpy() == PEDESTRIAN
    assert is_person[labels[2::4, 2::4] == PEDESTRIAN].mean() > 0.7 and is_person.mean() < 0.3


def test_the_loss_is_zero_for_the_starting_model_and_notices_a_fading_class(monkeypatch):
    monkeypatch.setattr(inversion, "STEPS", 1)
    rehearsal = rehearsal_for(STREET.tree)
    crops = rehearsal.crops(0, 0)
    assert torch.equal(crops, rehearsal.crops(0, 0)) and not torch.equal(crops, rehearsal.crops(1, 0))
    logits = FrozenModel(load_model()).logits(crops)
    assert rehearsal.loss(crops, logits + 5) == pytest.approx(0, abs=1e-6)
    logits[:, PEDESTRIAN] -= 1
    assert rehearsal.loss(crops, logits) == pytest.approx(20 / 21**2, rel=1e-3)


def test_on_training_crops_a_lacking_class_is_held_except_where_it_is_labelled(monkeypatch):
    monkeypatch.setattr(inversion, "STEPS", 1)
    rehearsal = rehearsal_for(STREET.tree)
    crops = torch.from_numpy(street(96, 64)[0][None])
    logits = FrozenModel(load_model()).logits(crops)
    road, person = (torch.full((1, 64, 96), index) for index in (STREET.names.index("road"), PEDESTRIAN))
    before = logits.log_softmax(1)[:, PEDESTRIAN]
    logits[:, STREET.names.index("bus")] -= 1
    assert rehearsal.lacking_classes_loss(crops, logits, road) < 1e-4
    logits[:, PEDESTRIAN] -= 1
    drift = (logits.log_softmax(1)[:, PEDESTRIAN] - before).square().mean().item()
    assert drift > 0.5
    assert rehearsal.lacking_classes_loss(crops, logits, road) == pytest.approx(0.4 / 21 * drift, rel=0.02)
    assert rehearsal.lacking_classes_loss(crops, logits, person) == 0


def test_children_are_held_as_their_parent_and_new_classes_are_free(monkeypatch):
    monkeypatch.setattr(inversion, "STEPS", 1)
    rehearsal = rehearsal_for(ClassTree((*CAMVID.names, "mud")))
    crops = rehearsal.crops(0, 0)
    logits = FrozenModel(load_model()).logits(crops)
    merged = [logits[:, list(STREET.tree.ids([name]))].logsumexp(1) for name in CAMVID.names]
    with_mud = torch.stack([*merged, torch.randn_like(merged[0])], 1)
    assert rehearsal.loss(crops, with_mud) == pytest.approx(0, abs=1e-6)
    assert rehearsal_for(ClassTree(("mud", "road"))) is None
