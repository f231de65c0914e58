"""16-bit cameras that misbehave, or that use little of their range."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import real_or_drawn_street
from seg_core.media.bit_depth import BitDepth
from seg_core.runtime.blindness import blindness, sample_of

RGB = real_or_drawn_street(320, 200)


def garbled(samples, rows, seed=0):
    samples = samples.copy()
    samples[rows] = np.random.default_rng(seed).integers(0, 1 << 16, samples[rows].shape)
    return samples


@settings(max_examples=30)
@given(st.sampled_from([10, 12, 14]), st.lists(st.integers(0, 199), min_size=1, max_size=8))
def test_garbled_rows_spoil_only_themselves_even_in_every_frame(bits, rows):
    depth, frame = BitDepth(), garbled(RGB.astype(np.uint16) << (bits - 8), rows)
    for _ in range(3):
        assert np.array_equal(np.delete(depth.to_8_bits(frame), rows, 0), np.delete(RGB, rows, 0))


@pytest.mark.parametrize("rows", [slice(None), slice(90, None)])
@pytest.mark.parametrize("fault", ["random", "ones"])
def test_garbled_frames_leave_no_trace_even_as_the_first(rows, fault):
    depth, good = BitDepth(), RGB.astype(np.uint16) << 4
    bad = garbled(good, rows)
    if fault == "ones":
        bad[rows] = 0xFFFF
    for _ in range(10):
        depth.to_8_bits(bad)
    assert np.array_equal(depth.to_8_bits(good), RGB)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_test_pattern_of_noise_is_still_scaled(bits):
    noise = np.random.default_rng(0).integers(0, 256, (40, 60), np.uint16)
    assert np.array_equal(BitDepth().to_8_bits(noise << (bits - 8)), noise)


def test_a_long_tunnel_stays_dark():
    depth, day = BitDepth(), RGB.astype(np.uint16) << 4
    for frame in [day // 4] * 10 + [day] + [day // 4] * 50:
        dark = depth.to_8_bits(frame)
    assert np.array_equal(dark, RGB // 4)


@settings(max_examples=40)
@given(st.integers(0, 60000), st.sampled_from([1, 2, 8]))
def test_a_picture_of_low_contrast_is_seen(pedestal, counts_a_level):
    grey = RGB[..., 1].astype(np.uint16)
    shown = BitDepth().to_8_bits(pedestal + grey * counts_a_level)
    assert np.corrcoef(shown.ravel(), grey.ravel())[0, 1] > 0.99
    assert blindness(sample_of(np.dstack([shown] * 3))) is None


@pytest.mark.parametrize("level", [40, 30000, 65000])
def test_a_covered_lens_is_not_stretched_into_a_picture(level):
    samples = np.random.default_rng(0).normal(level, 8, (200, 320)).astype(np.uint16)
    assert blindness(sample_of(np.dstack([BitDepth().to_8_bits(samples)] * 3)))
