"""Box and rectangle kernels against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.core import boxes as b
from spotter.core.geometry import (
    compute_bounds,
    fit_quad,
    intersect_rectangles,
    join_rectangles,
    measure_quad,
    rectangle_to_quad,
    rectify_quad,
)

seeded = settings(max_examples=30, derandomize=True, deadline=None)
seeds = given(st.integers(0, 2**16))


def random_boxes(seed, count=6, tilt=0.5):
    low, high = (0, 0, 10, 8, -tilt, 0), (120, 60, 80, 20, tilt, 1)
    return np.random.default_rng(seed).uniform(low, high, (count, 6)).astype(np.float32)


def turn(angle):
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


@seeded
@seeds
def test_quads_are_turned_rectangles(seed):
    boxes = random_boxes(seed)
    for box, quad in zip(boxes, b.boxes_to_quads(boxes), strict=True):
        naive = (rectangle_to_quad(-0.5, -0.5, 0.5, 0.5) * box[2:4]) @ turn(box[b.ANGLE]) + box[:2]
        np.testing.assert_allclose(quad, naive, atol=1e-3)
        np.testing.assert_allclose(fit_quad(np.roll(quad, seed, 0)), quad, atol=1e-2)
        assert measure_quad(quad) == pytest.approx(box[2:4], abs=1e-3)


@seeded
@seeds
def test_overlaps_of_upright_boxes_are_those_of_their_rectangles(seed):
    first, second = random_boxes(seed, 6, 0), random_boxes(seed + 1, 4, 0)
    naive = intersect_rectangles(
        *(compute_bounds(b.boxes_to_quads(boxes)) for boxes in (first, second))
    )
    np.testing.assert_allclose(b.intersect_boxes(first, second), naive, atol=0.05)


@seeded
@seeds
def test_enclose_is_tight_round_a_tilted_line(seed):
    rng = np.random.default_rng(seed)
    angle, lengths = rng.uniform(-0.5, 0.5), rng.uniform(20, 60, 4)
    centres = np.cumsum(lengths + 8) - lengths / 2
    places = np.column_stack([centres, 0 * centres]) @ turn(angle)
    words = np.column_stack([places, lengths, np.tile([15, angle, 1], (4, 1))]).astype(np.float32)
    line = b.merge_boxes(words)
    assert line[2:5] == pytest.approx([lengths.sum() + 24, 15, angle], abs=0.01)


@seeded
@seeds
def test_carry_is_a_change_of_frame(seed):
    boxes, (before, after) = random_boxes(seed), random_boxes(seed + 1, 2)
    inside = (boxes[:, :2] - before[:2]) @ turn(before[b.ANGLE]).T
    np.testing.assert_allclose(
        [b.compute_local_offset(before, box) for box in boxes], inside, atol=1e-3
    )
    naive = (inside * after[2:4] / before[2:4]) @ turn(after[b.ANGLE]) + after[:2]
    np.testing.assert_allclose(b.transform_boxes(boxes, before, after)[:, :2], naive, atol=0.01)


@seeded
@given(st.integers(0, 2**16), st.sampled_from([0, 500, 50_000]))
def test_joined_rectangles_cover_their_parts_on_the_grid(seed, cost):
    parts = compute_bounds(b.boxes_to_quads(random_boxes(seed, 9))).astype(int)
    joined = join_rectangles(parts, (8, 4), (0, 0, 128, 64), cost)
    masks = np.zeros((2, 64, 128), bool)
    for mask, rectangles in zip(masks, (parts.clip(0), joined), strict=True):
        for left, top, right, bottom in rectangles:
            mask[top:bottom, left:right] = True
    assert masks[1][masks[0]].all() and not (np.array(joined) % (8, 4, 8, 4)).any()
    assert len(joined) == 1 or cost < 50_000


def test_rectify_of_an_upright_quad_is_a_crop():
    image = np.random.default_rng(0).integers(0, 256, (40, 60), np.uint8)
    np.testing.assert_array_equal(
        rectify_quad(image, rectangle_to_quad(5, 7, 37, 23), 32, 16), image[7:23, 5:37]
    )
