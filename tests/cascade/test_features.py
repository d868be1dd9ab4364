"""The inputs of a window, looked up in the feature planes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.cascade.features import (
    FEATURE_OF_INPUT,
    KIND_OF_FEATURE,
    MEAN_WEIGHTS,
    compute_feature_planes,
    compute_input_offsets,
)
from tests.cascade import naive

IMAGE_GENERATORS = {
    "noise": lambda rng, shape: rng.integers(0, 256, shape),
    "extremes": lambda rng, shape: rng.integers(0, 2, shape) * 255,  # the largest 16-bit sums
    "low_contrast": lambda rng, shape: rng.integers(245, 256, shape),  # many ties between bins
}


def get_window_inputs(crop, row=0, column=0):
    planes = compute_feature_planes(np.ascontiguousarray(crop, np.uint8))
    return planes.reshape(-1)[compute_input_offsets(planes) + row * planes.shape[2] + column]


@settings(max_examples=40)
@given(
    row_count=st.integers(1, 5),
    column_count=st.sampled_from(
        [1, 2, 28, 29, 30, 61, 70]
    ),  # near multiples of the 32-block chunk
    generator_name=st.sampled_from(list(IMAGE_GENERATORS)),
    seed=st.integers(0, 999),
)
def test_inputs_match_the_naive_reference(row_count, column_count, generator_name, seed):
    rng = np.random.default_rng(seed)
    crop = IMAGE_GENERATORS[generator_name](rng, (4 * row_count + 14, 8 * column_count + 26))
    for row, column in (
        (0, 0),
        (row_count - 1, column_count - 1),
        rng.integers((row_count, column_count)),
    ):
        expected = naive.compute_window_inputs(crop[4 * row :, 8 * column :][:18, :34])
        np.testing.assert_allclose(get_window_inputs(crop, row, column), expected, 1e-4, 2e-3)


def test_window_has_39_features_with_151_inputs():
    assert np.bincount(KIND_OF_FEATURE).tolist() == [7, 16, 16]
    assert np.bincount(FEATURE_OF_INPUT).tolist() == [1] * 23 + [8] * 16
    assert np.linalg.matrix_rank(MEAN_WEIGHTS.reshape(7, 16)) == 7


@pytest.mark.parametrize("intensity", [0, 77, 255])
def test_uniform_window_has_zero_inputs(intensity):
    assert not get_window_inputs(np.full((18, 34), intensity)).any()


def test_inputs_are_invariant_to_polarity():
    crop = np.random.default_rng(0).integers(0, 256, (18, 34))
    np.testing.assert_allclose(get_window_inputs(255 - crop), get_window_inputs(crop), atol=2e-3)


@pytest.mark.parametrize(
    ("dx", "dy", "direction"),
    [(4, 0, 0), (5, 2, 1), (3, 3, 2), (2, 5, 3), (0, 4, 4), (-2, 5, 5), (-3, 3, 6), (-5, 2, 7)],
)
def test_ramp_fills_the_bin_of_its_orientation(dx, dy, direction):
    y, x = np.mgrid[:18, :34]
    ramp = dx * x + dy * y
    histograms = get_window_inputs(ramp - ramp.min())[23:].reshape(16, 8)
    assert (histograms[:, direction] > 0.8).all()
    assert not np.delete(histograms, direction, 1).any()
