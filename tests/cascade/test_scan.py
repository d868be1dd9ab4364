"""Scanning a pyramid."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from spotter.cascade import scan as scanning
from spotter.cascade.model import Cascade
from spotter.cascade.pyramid import Pyramid
from spotter.cascade.scan import Band, Scan, scan_pyramid
from spotter.core.thread_pool import ThreadPool
from spotter.engine.loading import CASCADE
from tests.cascade import naive
from tests.clips import create_background, draw_text

NOISE = np.random.default_rng(1).integers(0, 256, (130, 170), np.uint8)


def compute_input_table(image):
    """Return the (151, n) inputs of all windows of `image`, in row-major order."""
    padded = np.pad(image, ((9, 9), (17, 17)), "edge")
    corners = np.mgrid[: image.shape[0] + 1 : 4, : image.shape[1] + 1 : 8].reshape(2, -1).T
    return np.array(
        [naive.compute_window_inputs(padded[y : y + 18, x : x + 34]) for y, x in corners]
    ).T


SMALL_IMAGE = NOISE[:51, :77]
RANDOM_CASCADE = naive.create_random_cascade(
    compute_input_table(SMALL_IMAGE), 2, gaussian_fraction=0.3
)


def scan_image(image, cascade=RANDOM_CASCADE, area=None, threads=1):
    thread_pool = ThreadPool(threads)
    areas = [area or (0, 0, *image.shape[::-1])]
    result = scan_pyramid(cascade, Pyramid(image), areas, cascade.stage_count, thread_pool)
    thread_pool.close()
    return result


def get_passed_grid(result, level):
    return np.vstack([band.passed for band in result.bands if band.level == level])


def test_every_window_matches_the_naive_reference():
    result = scan_image(SMALL_IMAGE)
    assert len(result.pyramid.levels) == 3
    for level, image in enumerate(result.pyramid.levels):
        expected = naive.run_cascade(RANDOM_CASCADE, compute_input_table(image))[0]
        np.testing.assert_array_equal(get_passed_grid(result, level).ravel(), expected)
    assert set(get_passed_grid(result, 0).ravel()) == {0, 1, 2, 3}


@pytest.mark.parametrize(("row_count", "threads"), [(1, 1), (5, 3), (24, 2)])
def test_result_is_independent_of_bands_and_threads(monkeypatch, row_count, threads):
    full_scan = scan_image(NOISE)
    monkeypatch.setattr(scanning, "_MAX_BAND_WINDOWS", 1)
    monkeypatch.setattr(scanning, "_MIN_PARALLEL_WINDOWS", 1)
    monkeypatch.setattr(scanning, "_MIN_BAND_ROWS", row_count)
    banded = scan_image(NOISE, threads=threads)
    assert len(banded.bands) > len(full_scan.bands)
    assert banded.count_windows() == full_scan.count_windows()
    for level in range(len(full_scan.pyramid.levels)):
        np.testing.assert_array_equal(
            get_passed_grid(banded, level), get_passed_grid(full_scan, level)
        )
        np.testing.assert_array_equal(banded.find_survivors(level), full_scan.find_survivors(level))
    np.testing.assert_array_equal(banded.render_heat_map(), full_scan.render_heat_map())


@settings(max_examples=50)
@given(st.integers(1, 130), st.integers(1, 170))
@example(1, 1)
@example(1, 170)
@example(130, 1)
def test_counts_are_consistent_for_any_image_size(row_count, column_count):
    result = scan_image(NOISE[:row_count, :column_count])
    counts, levels = result.count_windows(), result.pyramid.levels
    assert counts[0] == sum((len(i) // 4 + 1) * (i.shape[1] // 8 + 1) for i in levels)
    passed = np.concatenate([band.passed.ravel() for band in result.bands])
    assert counts == [(passed >= stage).sum() for stage in range(4)]
    assert counts[-1] == sum(len(result.find_survivors(level)) for level in range(len(levels)))
    assert result.render_heat_map().shape == (row_count, column_count)


@settings(max_examples=30)
@given(st.integers(0, 169), st.integers(0, 129), st.integers(1, 170), st.integers(1, 130))
def test_area_scan_equals_its_part_of_the_full_scan(left, top, width, height):
    area = left, top, min(left + width, 170), min(top + height, 130)
    full_scan, area_scan = scan_image(NOISE), scan_image(NOISE, area=area)
    for band in area_scan.bands:
        row_count, column_count = band.passed.shape
        expected = get_passed_grid(full_scan, band.level)[band.row :, band.column :][
            :row_count, :column_count
        ]
        np.testing.assert_array_equal(band.passed, expected)
    centers = np.mgrid[:131:4, :171:8].reshape(2, -1).T[:, ::-1]
    expected_count = ((centers >= area[:2]) & (centers <= area[2:])).all(1).sum()
    assert sum(band.passed.size for band in area_scan.bands if band.level == 0) == expected_count


def test_survivors_and_heat_map_are_at_the_window_position():
    passed = np.zeros((6, 7), np.uint8)
    passed[2, 2], passed[4, 5] = 3, 1
    result = Scan(Pyramid(NOISE), [Band(1, 4, 1, passed)], 3)
    assert result.find_survivors(1).tolist() == [[8, 16, 40, 32]]
    assert result.find_survivors(0).shape == (0, 4)
    heat = result.render_heat_map()
    peak_pixels = np.argwhere(heat == 255)
    assert (*peak_pixels.min(0), *peak_pixels.max(0) + 1) == (36, 24, 60, 72)
    assert (heat[64, 96], heat[0, 0]) == (85, 0)


@pytest.mark.parametrize("height", [14, 30, 60])
def test_bundled_cascade_passes_text_and_rejects_background(height):
    cascade, image = Cascade.load(CASCADE), create_background()
    assert scan_image(image[..., 1].copy(), cascade).count_windows()[-1] == 0
    heat = scan_image(
        draw_text(image, "Platform", (20, 100), height)[..., 1].copy(), cascade
    ).render_heat_map()
    assert heat[100 - height // 3, 20 + 2 * height] == 255


@pytest.mark.parametrize(("clutter_count", "expected_depth"), [(0, 4), (5, 4), (30, 7)])
def test_depth_is_relaxed_only_while_clutter_is_scarce(clutter_count, expected_depth):
    passed = np.uint8([[10] * 20 + [7] + [6] * clutter_count + [0] * 50])
    scan = Scan(Pyramid(NOISE), [Band(0, 0, 0, passed)], 10).relax_depth(4)
    assert scan.depth == expected_depth
    assert len(scan.find_survivors(0)) == (passed >= expected_depth).sum()
