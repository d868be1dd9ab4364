"""The network localizer: map decoding, filtering and suppression."""

from contextlib import closing

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.cascade.pyramid import Pyramid
from spotter.cascade.scan import Band, Scan
from spotter.core.boxes import boxes_to_quads
from spotter.core.layout import group_lines, sort_reading_order
from spotter.core.onnx_model import space_to_depth
from spotter.core.resources import MODELS
from spotter.core.thread_pool import ThreadPool
from spotter.localize import maps
from spotter.localize.filtering import filter_boxes, is_covered, suppress_overlaps
from spotter.localize.network import NetworkLocalizer, _find_finest_regions

property_settings = settings(max_examples=25, derandomize=True, deadline=None)


def create_boxes(*row_count):
    return np.array(row_count, np.float32)


def create_ideal_maps(boxes, row_count=24, column_count=40):
    """Return the maps that an error-free network would output for `boxes`."""
    ideal_maps = np.full((maps.CHANNEL_COUNT, row_count, column_count), -9, np.float32)
    y, x = (np.mgrid[:row_count, :column_count] + 0.5) * maps.CELL_SIZE
    for x0, y0, length, height, angle, _ in boxes:
        position = (x - x0 + 1j * (y - y0)) * np.exp(-1j * angle)
        for quarter, step in enumerate(np.array([-1 - 1j, 1 - 1j, -1 + 1j, 1 + 1j])):
            u, v = (f(position + step * np.exp(-1j * angle)) for f in (np.real, np.imag))
            core = (abs(u) < length / 2 - height / 5) & (abs(v) < height / 4)
            ideal_maps[quarter, core] = 9
            sides = height / 2 + position.imag, height / 2 - position.imag
            ends = np.minimum(
                [length / 2 + position.real, length / 2 - position.real], maps.MAX_END_DISTANCE
            )
            ideal_maps[maps.TOP : maps.ANGLE_CHANNEL, core] = (
                np.array([*sides, *ends])[:, core] / maps.DISTANCE_UNIT
            )
            ideal_maps[maps.ANGLE_CHANNEL, core] = angle / maps.ANGLE_UNIT
    return ideal_maps


@property_settings
@given(st.floats(20, 90), st.floats(10, 20), st.floats(-0.5, 0.5))
def test_decoding_recovers_the_boxes(length, height, angle):
    boxes = create_boxes((80, 35, length, height, angle, 1), (140, 85, 24, 12, 0, 1))
    np.testing.assert_allclose(maps.decode_boxes(create_ideal_maps(boxes)), boxes, atol=0.3)


def test_training_targets_decode_to_their_boxes():
    pytest.importorskip("torch")
    from spotter.training.localizer import draw_targets

    boxes = create_boxes((50, 30, 60, 14, 0.2, 1), (110, 70, 30, 18, 0, 1))
    target, weight = np.zeros((2, maps.CHANNEL_COUNT, 24, 40), np.float32)
    draw_targets(boxes_to_quads(boxes), np.zeros(2, bool), target, weight)
    target[: maps.TOP] = np.where(target[: maps.TOP] > 0.5, 9, -9)
    np.testing.assert_allclose(maps.decode_boxes(target), boxes, atol=0.6)


def test_filter_converts_coordinates_and_extends_clipped_words():
    boxes = create_boxes(
        (40, 20, 40, 14, 0, 0.9), (85, 44, 30, 14, 0, 0.9), (40, 44, 20, 14, 0, 0.3)
    )
    kept, ranks, is_complete, extensions = filter_boxes(
        boxes, (80, 40, 180, 104), (-8, -8, 400, 400), 0.5, False
    )
    np.testing.assert_allclose(kept[:, :4], [(240, 120, 80, 28), (330, 168, 60, 28)])
    assert ranks[0] > ranks[1] and is_complete.tolist() == [True, False]
    assert extensions.tolist() == [[134, 71, 249, 97]]


def test_clipped_word_is_covered_only_by_a_similar_box():
    fragments = create_boxes(*[(40, y, 30, 14, 0, 0.9) for y in (20, 120, 220, 320)])
    others = create_boxes(
        (60, 20, 90, 15, 0, 0.9), (60, 120, 90, 40, 0, 0.9), (60, 220, 90, 15, 0, 0.6)
    )
    assert is_covered(fragments, others).tolist() == [True, False, False, False]


@property_settings
@given(st.integers(0, 999), st.integers(1, 20), st.integers(1, 40))
def test_space_to_depth_matches_the_naive_reference(seed, row_count, column_count):
    fragment = np.random.default_rng(seed).integers(
        0, 256, (2 * row_count, 2 * column_count), np.uint8
    )
    padded = np.pad(fragment / 64 - 2, 1)
    expected = [padded[y::2, x::2] for y in (0, 1) for x in (0, 1)]
    np.testing.assert_allclose(space_to_depth(fragment, 128.0, 64.0), expected)


def test_suppression_removes_duplicates_fragments_and_paragraphs():
    word, duplicate = (100, 50, 80, 20, 0, 0.95), (102, 51, 84, 22, 0, 0.9)
    fragment, is_complete = (280, 50, 30, 20, 0, 0.93), (300, 50, 90, 20, 0, 0.92)
    assert suppress_overlaps(create_boxes(word, duplicate, fragment, is_complete)).tolist() == [
        True,
        False,
        False,
        True,
    ]
    row_count = [(100, y, 180, 16, 0, 0.9) for y in (20, 45, 70)]
    assert suppress_overlaps(create_boxes((100, 45, 190, 75, 0, 0.97), *row_count)).tolist() == [
        False,
        *[True] * 3,
    ]


@property_settings
@given(st.integers(0, 999), st.floats(-0.4, 0.4))
def test_shuffled_words_of_a_rotated_page_are_sorted(seed, angle):
    grid = np.array([(60 * column, 30 * row) for row in range(4) for column in range(5)], float)
    positions = cv2.transform(grid[None], cv2.getRotationMatrix2D((0, 0), -np.degrees(angle), 1))[0]
    boxes = np.column_stack([positions, np.tile([50, 16, angle], (20, 1)), range(20)])
    lines = group_lines(np.random.default_rng(seed).permutation(boxes).astype(np.float32))
    order = sort_reading_order(np.array([line[2] for line in lines]))
    assert np.concatenate([lines[index][:, -1] for index in order]).tolist() == list(range(20))


def test_windows_on_known_text_do_not_survive():
    pyramid, passed = Pyramid(np.zeros((64, 128), np.uint8)), np.ones((16, 16), np.uint8)
    known = create_boxes((60, 30, 50, 12, 0, 1))
    survivors = Scan(pyramid, [Band(0, 0, 0, passed)], 1, known).find_survivors(0)
    centers = [(8 * column, 4 * row) for row in range(16) for column in range(16)]
    expected = [[x, y] for x, y in centers if abs(x - 60) >= 27 or abs(y - 30) >= 8]
    assert ((survivors[:, :2] + survivors[:, 2:]) // 2).tolist() == expected


def test_level_0_skips_only_tall_high_score_words_of_coarser_levels():
    passed = np.zeros((100, 16), np.uint8)
    passed[[10, 40, 70], 8] = 1
    scan = Scan(Pyramid(np.zeros((400, 128), np.uint8)), [Band(0, 0, 0, passed)], 1)
    coarse_boxes = create_boxes(
        (64, 40, 90, 40, 0, 0.95), (64, 160, 90, 18, 0, 0.95), (64, 280, 90, 40, 0, 0.7)
    )
    regions = _find_finest_regions(scan, coarse_boxes)
    assert regions == [(0, (32, 144, 96, 176)), (0, (32, 264, 96, 296))]


def test_boxes_are_independent_of_bands_and_threads(monkeypatch):
    image = np.full((420, 400), 230, np.uint8)
    for row in range(12):
        origin = 20, 40 + 32 * row
        cv2.putText(image, "Harbour market", origin, (20,), cv2.FontFace("sans"), 14 + row, 400)
    scan = Scan(Pyramid(image), [Band(level, 0, 0, np.zeros(1)) for level in range(5)], 0)
    localizer = NetworkLocalizer(MODELS / "localizer.onnx")
    unsplit_boxes = localizer.locate(scan, ThreadPool())
    monkeypatch.setattr("spotter.localize.network._MAX_BAND_AREA", 1)
    with closing(ThreadPool(3)) as thread_pool:
        boxes = localizer.locate(scan, thread_pool)
    np.testing.assert_array_equal(boxes, localizer.locate(scan, ThreadPool()))
    assert len(boxes) == 24
    np.testing.assert_allclose(np.sort(boxes, 0), np.sort(unsplit_boxes, 0), atol=2)
