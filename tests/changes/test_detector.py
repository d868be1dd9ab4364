"""Tile measurements, dirty tiles, abrupt changes and scene cuts."""

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.changes.detector import ChangeDetector, measure_tiles
from spotter.config import ChangeConfig


def create_texture(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (9, 16), np.uint8)
    return cv2.resize(noise, (320, 176), interpolation=cv2.INTER_CUBIC)


def create_detector(half):
    detector = ChangeDetector(ChangeConfig())
    assert detector.process_frame(half).dirty.all()
    detector.process_frame(half)
    return detector


@settings(max_examples=25)
@given(st.integers(1, 30), st.integers(1, 70), st.integers(0, 999))
def test_tile_sums_match_the_naive_reference(height, width, seed):
    images = np.random.default_rng(seed).integers(0, 256, (3, height, width), np.uint8)
    half, previous, reference = images.astype(int)
    edges = (abs(np.diff(half, append=half[:, -1:])) - 24).clip(0)
    planes = [abs(half - reference) > 14, abs(half - previous) > 40, edges, abs(half - previous)]
    padded = np.pad(planes, ((0, 0), (0, -height % 8), (0, -width % 16)))
    expected = padded.reshape(4, -1, 8, padded.shape[2] // 16, 16).sum((2, 4))
    np.testing.assert_array_equal(measure_tiles(*images), expected)


def test_new_text_is_abrupt_once_and_unscanned_until_marked():
    half = create_texture(0)
    detector, changed = create_detector(half), half.copy()
    changed[80:88, 160:176] = [0, 255] * 8
    changes = detector.process_frame(changed)
    assert np.argwhere(changes.dirty).tolist() == [[10, 10]]
    assert np.flatnonzero(changes.abrupt_rows).tolist() == [9, 10, 11]
    assert not changes.is_scene_cut
    changes = detector.process_frame(changed)
    assert changes.unscanned[10, 10] and not changes.abrupt_rows.any()
    detector.mark_scanned([(320, 160, 352, 176)])
    assert not detector.process_frame(changed).unscanned.any()


def test_noise_makes_no_tile_dirty():
    half = create_texture(0).clip(10, 245)
    noise = np.random.default_rng(0).integers(-8, 9, half.shape)
    assert not create_detector(half).process_frame((half + noise).astype(np.uint8)).dirty.any()


def test_other_scene_is_a_cut_but_a_camera_shift_is_not():
    half = create_texture(0)
    assert create_detector(half).process_frame(create_texture(1)).is_scene_cut
    changes = create_detector(half).process_frame(np.roll(half, 12, 1))
    assert not changes.is_scene_cut
    np.testing.assert_allclose(changes.get_camera_motion(), (24, 0), atol=3)
