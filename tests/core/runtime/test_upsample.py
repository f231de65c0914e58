import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from helpers import street
from seg_core.media.sizes import Size
from seg_core.model.folder import load_model
from seg_core.runtime.masks.drawing import pictures_of
from seg_core.runtime.masks.upsample import upsampled_argmax, upsampled_logits
from seg_core.runtime.request import OUTPUTS
from seg_core.runtime.sampling import Sampling

cells, pixels = st.integers(1, 12), st.integers(1, 150)


@given(cells, cells, st.integers(2, 19), pixels, pixels, st.booleans(), st.booleans(), st.integers(0, 999))
def test_labels_are_the_argmax_of_enlarged_logits(rows, columns, classes, width, height, aligned, ties, seed):
    logits = np.random.default_rng(seed).normal(0, 3, (rows, columns, classes)).astype(np.float32)
    logits = logits.round() if ties else logits
    batch = torch.from_numpy(logits).permute(2, 0, 1)[None]
    exact = functional.interpolate(batch, (height, width), mode="bilinear", align_corners=aligned)[0].numpy()
    labels = upsampled_argmax(
        logits, Sampling.between(columns, width, aligned), Sampling.between(rows, height, aligned)
    )
    np.testing.assert_allclose(np.take_along_axis(exact, labels[None], 0)[0], exact.max(0), atol=1e-3)
    np.testing.assert_allclose(upsampled_logits(logits, Size(width, height), aligned), exact, atol=1e-3)


@pytest.mark.parametrize("opacity", [0.3, 0.5])
def test_the_overlay_is_the_same_with_and_without_the_colours(opacity):
    rgb, labels = street(1281, 721)
    palette = load_model().palette
    alone, both = (pictures_of(rgb, labels, palette, opacity, frozenset(names)) for names in (["overlay"], OUTPUTS))
    for pictures in (alone, both):
        assert np.abs(pictures["overlay"] - ((1 - opacity) * rgb + opacity * palette[labels])).max() <= 0.501
    assert np.array_equal(both["color"], palette[labels])
