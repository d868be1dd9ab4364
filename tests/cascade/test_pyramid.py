"""Pyramid levels and crops."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotter.cascade.pyramid import (
    MIN_TEXT_HEIGHT,
    Pyramid,
    crop_with_padding,
    downsample_image,
    select_finest_scale,
)

NOISE = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
SIDES = st.integers(1, 200)


@given(st.integers(2, 40), st.integers(2, 40))
def test_downsampling_averages_four_pixels(row_count, column_count):
    even = NOISE[: row_count // 2 * 2, : column_count // 2 * 2]
    means = even.reshape(row_count // 2, 2, -1, 2).mean((1, 3))
    np.testing.assert_allclose(downsample_image(NOISE[:row_count, :column_count]), means, atol=0.5)


@given(SIDES, SIDES, st.sampled_from([0.01, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0]))
def test_level_sizes_match_scales(row_count, column_count, scale):
    pyramid = Pyramid(NOISE[:row_count, :column_count], scale)
    assert pyramid.scales == [scale / 2**level for level in range(len(pyramid.levels))]
    assert 1 <= min(pyramid.levels[-1].shape) < 24
    if min(row_count, column_count) * scale >= 2:
        for level, level_scale in zip(pyramid.levels, pyramid.scales, strict=True):
            np.testing.assert_allclose(
                level.shape, (row_count * level_scale, column_count * level_scale), atol=1.5
            )


@pytest.mark.parametrize("scale", [0.4, 0.5, 1.0, 1.5])
def test_precomputed_half_image_gives_identical_levels(scale):
    np.testing.assert_equal(
        Pyramid(NOISE, scale, downsample_image(NOISE)).levels, Pyramid(NOISE, scale).levels
    )


def test_small_images_are_upscaled_unless_min_height_is_set():
    sizes = (240, 320), (480, 640), (720, 1280)
    assert [select_finest_scale(*size, None) for size in sizes] == [2, 1.5, 1]
    assert {select_finest_scale(*size, 36) * 36 for size in sizes} == {MIN_TEXT_HEIGHT}


@given(st.integers(-9, 9), st.integers(-9, 6), st.integers(1, 20), st.integers(1, 20))
def test_crop_replicates_edge_pixels(left, top, width, height):
    image, right, bottom = NOISE[:7, :10], max(left, 0) + width, max(top, 0) + height
    expected = image[np.ix_(np.arange(top, bottom).clip(0, 6), np.arange(left, right).clip(0, 9))]
    crop = crop_with_padding(image, (left, top, right, bottom))
    np.testing.assert_array_equal(crop, expected)
    assert not np.shares_memory(crop, image)
