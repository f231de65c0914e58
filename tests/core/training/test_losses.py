import numpy as np
import pytest
import torch
from torch.nn import functional

from seg_core.networks.blocks import TrainingOutputs
from seg_core.training.losses import DecodedTargets, Losses, label_edges, pixel_weights
from seg_core.training.optimisers import orthogonalise, rate_factor
from seg_core.training.recipe import Loss, Optimiser
from seg_core.training.targets import ClassSet, Codes

FULL = Loss(ohem=True, overlap=1, boundary=20, boundary_pixels=1, small_objects=0.5)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def outputs():
    return TrainingOutputs(*(torch.randn(2, channels, 4, 4).mul(3).requires_grad_() for channels in (3, 3, 1)))


def coded(labels, second=0, weight=0):
    return torch.stack([labels, torch.full_like(labels, second), torch.full_like(labels, weight)], -1).byte()


def terms_of(logits, targets, codes=None, weights=None, **settings):
    codes = codes or Codes(logits.shape[1])
    losses = Losses(Loss(auxiliary=0, **settings), codes, np.ones(logits.shape[1]) if weights is None else weights)
    return losses(TrainingOutputs(logits, logits), targets)


def test_weighted_cross_entropy_is_torchs():
    logits, labels, weights = torch.randn(2, 3, 8, 8), torch.randint(3, (2, 8, 8)), torch.tensor([1.0, 2, 5])
    labels[0, :3] = 255
    expected = functional.cross_entropy(logits, labels, weights, ignore_index=255)
    torch.testing.assert_close(terms_of(logits, coded(labels), weights=weights.numpy())["main"], expected)


def test_a_set_costs_minus_the_log_of_its_summed_probability():
    codes = Codes(3)
    code = codes.of(ClassSet((0, 2), 0))
    for probabilities in ([0.1, 0.2, 0.7], [0.7, 0.2, 0.1]):
        logits = torch.tensor(probabilities).log().view(1, 3, 1, 1).expand(1, 3, 4, 4)
        terms = terms_of(logits, coded(torch.full((1, 4, 4), code)), codes, overlap=1)
        assert (terms["main"].item(), terms["overlap"].item()) == pytest.approx((-np.log(0.8), 0.2))


@pytest.mark.parametrize("member", [0, 2])
def test_false_pixels_cost_the_same_overlap_whichever_class_of_a_set_is_predicted(member):
    codes = Codes(3)
    code = codes.of(ClassSet((0, 2), 0))
    labels = torch.tensor([[[code, 1, 1, 1]]])
    logits = 50.0 * functional.one_hot(torch.tensor([[[member, member, 1, 1]]]), 3).permute(0, 3, 1, 2)
    assert terms_of(logits, coded(labels), codes, overlap=1)["overlap"].item() == pytest.approx(1 - (1 / 2 + 2 / 3) / 2)


def test_soft_labels_cost_torchs_cross_entropy_with_probabilities():
    logits = torch.randn(1, 3, 4, 4)
    soft = torch.tensor([0.8, 0, 0.2]).view(1, 3, 1, 1).expand_as(logits)
    loss = terms_of(logits, coded(torch.zeros(1, 4, 4), second=2, weight=51))["main"]
    torch.testing.assert_close(loss, functional.cross_entropy(logits, soft))


@pytest.mark.parametrize(("minimum", "kept"), [(1, 2), (3, 3), (99, 4)])
def test_ohem_keeps_the_hard_pixels_and_at_least_a_minimum(minimum, kept):
    right = torch.tensor([0.2, 0.8, 0.95, 0.99])
    logits = torch.stack([right, 1 - right]).log().view(1, 2, 1, 4)
    loss = terms_of(logits, coded(torch.zeros(1, 1, 4)), ohem=True, ohem_min_pixels=minimum)["main"]
    torch.testing.assert_close(loss, -right[:kept].log().mean())


def test_overlap_of_sure_predictions_is_the_mean_iou_of_the_classes_present():
    labels, predicted = torch.tensor([[[0, 0, 0, 1, 255]]]), torch.tensor([[[0, 0, 1, 1, 2]]])
    logits = 50.0 * functional.one_hot(predicted, 3).permute(0, 3, 1, 2)
    assert terms_of(logits, coded(labels), overlap=1)["overlap"].item() == pytest.approx(1 - (2 / 3 + 1 / 2) / 2)


def test_a_small_object_weighs_by_its_share_of_the_labelled_neighbours():
    labels = torch.zeros(2, 80, 150).long()
    labels[1, 16:24, 16:24] = 1
    labels[1, :16, :48] = 255
    labels[1, :, 96:] = 1
    tables = Losses(Loss(), Codes(2), np.ones(2))
    targets = DecodedTargets.decode(coded(labels), tables.members, tables.counted_as)
    weights = pixel_weights(targets, Loss(small_objects=0.5))
    assert weights[1, 20, 20].item() == pytest.approx((32 * 48 / 64) ** 0.5)
    assert weights[1, 40, 149] == 1 and (weights[0] == 1).all() and (weights[1, :16, :48] == 0).all()
    assert (pixel_weights(targets, Loss()) == (labels != 255)).all()


def test_edges_are_four_pixels_wide():
    labels = (torch.arange(12) >= 6).expand(1, 3, 12)
    assert label_edges(labels)[0, 1].nonzero().flatten().tolist() == [4, 5, 6, 7]


def test_each_term_can_be_switched():
    labels = torch.randint(3, (2, 4, 4)).repeat_interleave(8, 1).repeat_interleave(8, 2)
    terms = Losses(FULL, Codes(3), np.ones(3))(outputs(), coded(labels))
    assert list(terms) == ["main", "overlap", "auxiliary", "boundary", "boundary_pixels"] and all(terms.values())
    assert list(terms_of(outputs().logits, coded(labels))) == ["main"]


def test_no_labelled_pixel_gives_zero_loss_and_gradient():
    predicted = outputs()
    loss = sum(Losses(FULL, Codes(3), np.ones(3))(predicted, coded(torch.full((2, 32, 32), 255))).values())
    loss.backward()
    assert loss == 0 and all((output.grad == 0).all() for output in predicted)


@pytest.mark.parametrize("shape", [(32, 288), (128, 64)])
def test_muon_updates_are_nearly_orthogonal(shape):
    singular_values = torch.linalg.svdvals(orthogonalise(torch.randn(shape)))
    assert singular_values.min() > 0.6 and singular_values.max() < 1.25
    assert (orthogonalise(torch.zeros(shape)) == 0).all()


def test_schedules():
    assert rate_factor(50, 100, Optimiser()) == pytest.approx(0.5**0.9)
    assert [rate_factor(step, 100, Optimiser(hold=0.5, power=1)) for step in (0, 50, 75, 100)] == [1, 1, 0.5, 0]
    assert [rate_factor(step, 100, Optimiser(schedule="step")) for step in (29, 30, 95)] == pytest.approx(
        [1, 0.1, 1e-3]
    )
