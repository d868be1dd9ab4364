"""The patch and registration kernels, against NumPy and OpenCV."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.appearance import patches, registration
from spotter.appearance.panels import find_panel
from spotter.appearance.surfaces import Surface
from tests.scenes import create_background, create_planes, draw_text

quick = settings(max_examples=12)
seeds = given(st.integers(0, 2**16))


def create_noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def create_box(x, y, length, height, angle=0):
    return np.array([x, y, length, height, angle, 1], np.float32)


def register_in(image, template, box):
    frame = create_planes(image)
    return registration.register(frame.luma, frame.half, box, *template, 9, True)[:3]


@quick
@seeds
def test_sampling_is_bilinear(seed):
    luma, angle = create_noise(seed, 80, 120), (seed % 100 - 50) / 100
    v, u = (np.mgrid[:20, :44] + 0.5 - np.array([10, 22])[:, None, None]) * 18 / 14
    position = 59.8 + 40.1j + (u + 1j * v) * np.exp(1j * angle)
    (dx, x), (dy, y) = np.modf(position.real), np.modf(position.imag)
    x, y = x.astype(int), y.astype(int)
    upper, lower = (luma[row, x] * (1 - dx) + luma[row, x + 1] * dx for row in (y, y + 1))
    actual = patches.sample_patch(luma, luma, create_box(60.3, 40.6, 50, 18, angle), 16, 40, 0)
    np.testing.assert_allclose(actual, upper * (1 - dy) + lower * dy, atol=0.05)


@quick
@seeds
def test_bandpass_matches_its_formula(seed):
    p = create_noise(seed, 20, 40).astype(np.float32)
    horizontal, vertical = p[2:-2, :-4] + p[2:-2, 4:], p[:-4, 2:-2] + p[4:, 2:-2]
    expected = 0.3 * horizontal + 0.2 * vertical - p[2:-2, 2:-2]
    np.testing.assert_allclose(patches.apply_bandpass(p, -1.0), expected, atol=1e-3)


@quick
@seeds
def test_correlation_finds_the_peak_of_opencv(seed):
    strokes, row, column = create_noise(seed, 20, 40) - np.float32(128), seed % 5, seed % 4
    template = strokes[row : row + 16, column : column + 36] * 2
    template += create_noise(seed + 1, 16, 36) / np.float32(4)
    planes = np.stack([template, np.ones_like(template), template])
    expected = column - 2, row - 2, cv2.matchTemplate(strokes, template, cv2.TM_CCORR_NORMED).max()
    assert registration.correlate(planes, strokes, 0, 36)[:3] == pytest.approx(expected, abs=1e-4)


def test_correlation_does_not_depend_on_array_addresses():
    rng, allocations, results = np.random.default_rng(0), [], set()
    planes, strokes = (rng.uniform(0, 9, s).astype(np.float32) for s in ((3, 16, 48), (20, 52)))
    for _ in range(2000):
        allocations = [*allocations[-30:], np.empty(rng.integers(1, 3000), np.float32)]
        results.add(registration.correlate(planes.copy(), strokes, 0, 48))
    assert len(results) == 1


@pytest.mark.parametrize(("fill", "background"), [(235, 30), (20, 220)])
def test_style_gives_the_polarity_of_the_strokes(fill, background):
    image = np.full((100, 300, 3), background, np.uint8)
    cv2.putText(image, "Harbour", (20, 60), (fill,) * 3, cv2.FontFace("sans"), 36, 700)
    template = patches.create_template(create_planes(image), create_box(95, 46, 150, 30))
    style = template.get_style(30)
    assert style.fill_luma == pytest.approx(fill, abs=30)
    assert style.contrast == pytest.approx(fill - background, abs=50)
    assert 3 < style.stroke_width < 9


@quick
@given(st.integers(-10, 10), st.integers(-8, 8))
def test_registration_recovers_a_shift(dx, dy):
    image, box = (
        draw_text(create_background(), "Harbour Road", 200, 180),
        create_box(285, 170, 170, 22),
    )
    template = patches.create_template(create_planes(image), box)
    found, _, _ = register_in(np.roll(image, (dy, dx), (0, 1)), template, box)
    assert found[:2] == pytest.approx((285 + dx, 170 + dy), abs=0.6)


@quick
@given(st.floats(0.96, 1.04), st.floats(-2, 2))
def test_registration_follows_a_long_line_through_a_fast_zoom(scale, degrees):
    image = draw_text(create_background(), "Harbour Road and Station Square", 60, 180)
    box, matrix = create_box(280, 170, 440, 22), cv2.getRotationMatrix2D((280, 170), degrees, scale)
    template = patches.create_template(create_planes(image), box)
    found, correlation, _ = register_in(cv2.warpAffine(image, matrix, (640, 360)), template, box)
    assert correlation > 0.6
    assert found[2] == pytest.approx(440 * scale, abs=5)


def test_registration_fails_where_the_text_is_gone():
    image, box = (
        draw_text(create_background(), "Harbour Road", 200, 180),
        create_box(285, 170, 170, 22),
    )
    template = patches.create_template(create_planes(image), box)
    assert register_in(create_background(1), template, box)[1] < registration.MIN_CORRELATION


def test_surface_speed_tells_moving_static_and_new_text_apart():
    frames = [draw_text(create_background(), "Moving", 100 + 2 * i, 100) for i in range(4)]
    frames = [draw_text(frame, "Static", 100, 200) for frame in frames]
    draw_text(frames[-1], "Sudden", 100, 300)
    history = [create_planes(frame) for frame in reversed(frames)]
    speeds = [
        Surface(create_box(145, y, 80, 22), history[0], history).speed for y in (91, 191, 291)
    ]
    assert speeds == [pytest.approx(2, abs=0.2), 0, None]


def test_panel_edges_are_found_and_a_full_height_wall_is_no_panel():
    luma, boxes = create_noise(0, 200, 640) // 2 + 60, create_box(320, 100, 500, 24)[None]
    luma[78:122, 200:440] = 0
    assert find_panel(luma, boxes, 0.7) == (200, 440)
    luma[:, 200:440] = 0
    assert find_panel(luma, boxes, 0.7) is None


def test_dense_glyphs_are_not_the_edge_of_a_panel():
    luma = np.full((200, 640), 40, np.uint8)
    luma[[72, 128]] = 120  # A frame around the text.
    luma[88:112, 200:260], luma[88:112, 270:440:6] = 230, 230
    assert find_panel(luma, create_box(320, 100, 240, 24)[None], 0.45) is None
