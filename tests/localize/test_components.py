"""The components localizer, per step and end to end."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spotter
from spotter.cascade.pyramid import Pyramid
from spotter.cascade.scan import Band, Scan
from spotter.core.geometry import compute_bounds
from spotter.engine.loading import CASCADE, LOCALIZERS
from spotter.errors import ModelError
from spotter.localize.components import ComponentsLocalizer, grouping
from spotter.localize.components.edges import find_components
from spotter.localize.components.features import (
    GRAY_LEVEL_COUNT,
    PAIR_DISTANCE,
    compute_component_features,
)
from spotter.localize.components.grouping import group_words, label_lines
from spotter.localize.components.perceptron import Perceptron
from spotter.localize.components.regions import find_regions
from tests.evaluation.datasets import create_labeled_image

ICDAR_DIRECTORY = Path(__file__).parents[3] / "shared/data/eval/icdar2003"


def compute_naive_features(gray, gradient, labels, label):
    mask, (height, width) = labels == label, gray.shape
    area = sum(np.ptp(np.flatnonzero(row)) + 1 for row in mask if row.any())
    sizes = [mask.sum(), (labels > 0).sum(), area, mask.sum(0).mean(), width, height]
    levels = (gray.astype(int) - gray.min()) * GRAY_LEVEL_COUNT // (int(np.ptp(gray)) + 1)
    pairs = np.zeros((GRAY_LEVEL_COUNT, GRAY_LEVEL_COUNT))
    for oriented in levels, levels.T:
        np.add.at(pairs, (oriented[PAIR_DISTANCE:], oriented[:-PAIR_DISTANCE]), 1)
    p, (i, j) = (pairs + pairs.T) / max(2 * pairs.sum(), 1), np.indices(pairs.shape)
    mean = (p * i).sum()
    variance = (p * (i - mean) ** 2).sum()
    return [
        *np.log1p([*sizes, gradient.mean(), gradient.std(), gradient.max()]),
        (p * (i - j) ** 2).sum(),
        (p / (1 + (i - j) ** 2)).sum(),
        (p * abs(i - j)).sum(),
        (p**2).sum(),
        -(p[p > 0] * np.log(p[p > 0])).sum(),
        (p * (i - mean) * (j - mean)).sum() / variance if variance else 1,
    ]


@settings(max_examples=40)
@given(st.integers(1, 25), st.integers(1, 25), st.sampled_from([1, 5, 256]), st.integers(0, 999))
def test_features_match_the_naive_reference(width, height, gray_range, seed):
    rng = np.random.default_rng(seed)
    source = rng.integers(256 - gray_range, 256, (30, 30), np.uint8)
    gradient = rng.integers(0, 2041, (30, 30), np.int16)
    labels = rng.integers(0, 4, (30, 30), np.int32)
    rectangles = np.array([[5, 3, 5 + width, 3 + height], [0, 0, 30, 30]])
    features = compute_component_features(source, gradient, labels, np.array([1, 2]), rectangles)
    for label, (left, top, right, bottom) in enumerate(rectangles, 1):
        parts = (image[top:bottom, left:right] for image in (source, gradient, labels))
        np.testing.assert_allclose(
            features[label - 1], compute_naive_features(*parts, label), 1e-4, 1e-5
        )


def label_lines_naively(rectangles):
    left, top, right, bottom = rectangles.T[..., None]
    height = bottom - top
    max_height = np.maximum(height, height.T)
    near = np.maximum(left - right.T, left.T - right) < grouping.MAX_GAP * max_height
    is_aligned = (
        np.minimum(abs(top - top.T), abs(bottom - bottom.T))
        < grouping.MAX_MISALIGNMENT * max_height
    )
    is_similar = np.minimum(height, height.T) > grouping.MIN_HEIGHT_RATIO * max_height
    return np.linalg.matrix_power(near & is_aligned & is_similar, len(rectangles)).argmax(1)


@settings(max_examples=60)
@given(st.integers(1, 60), st.integers(0, 999))
def test_lines_match_the_naive_reference_and_contain_their_words(rectangle_count, seed):
    rng = np.random.default_rng(seed)
    near = np.column_stack(
        [np.sort(rng.integers(0, 300, rectangle_count)), rng.integers(0, 70, rectangle_count)]
    )
    rectangles = np.hstack([near, near + rng.integers((1, 9), (30, 40), (rectangle_count, 2))])
    lines = label_lines_naively(rectangles)
    np.testing.assert_array_equal(label_lines(rectangles), lines)
    order, starts = group_words(rectangles)
    assert sorted(order) == list(range(rectangle_count))
    assert all(len(set(word)) == 1 for word in np.split(lines[order], starts[1:]))


@pytest.mark.parametrize(
    ("other", "is_joined"),
    [
        ((29, 0, 39, 20), True), ((30, 0, 40, 20), False),  # near
        ((12, 7, 22, 27), True), ((12, 8, 22, 28), False),  # aligned
        ((12, 9, 22, 20), True), ((12, 10, 22, 20), False),  # similar height
    ],
)  # fmt: skip
def test_vicinity_rules_apply_at_their_limits(other, is_joined):
    assert (label_lines(np.array([(0, 0, 10, 20), other]))[1] == 0) == is_joined


@pytest.mark.parametrize(
    ("gaps", "starts"), [([1, 1, 7, 1], [0, 3]), ([7, 7, 7, 7], [0]), ([7, 16, 7, 7], [0, 2])]
)
def test_space_threshold_adapts_to_the_line_gaps(gaps, starts):
    lefts = np.cumsum([0, *gaps]) + 12 * np.arange(5)
    order, actual = group_words(np.array([(left, 0, left + 12, 20) for left in lefts[::-1]]))
    assert (order.tolist(), actual.tolist()) == ([4, 3, 2, 1, 0], starts)


def test_adjacent_windows_form_one_region():
    image, passed = np.zeros((400, 800), np.uint8), np.zeros((51, 51), np.uint8)
    image[70:90, 150:170] = 255
    passed[10, 10] = passed[11, 14] = passed[50, 50] = 2
    passed[30, 30] = 1
    pyramid = Pyramid(image)
    pair, corner = find_regions(Scan(pyramid, [Band(1, 0, 0, passed)], 2))
    assert (pair.rectangle, corner.rectangle) == ((32, 24, 160, 60), (352, 184, 400, 200))
    x, y, width, height = cv2.boundingRect(pair.crop_image(pyramid))
    square = np.array([[x, y, x + width, y + height]])
    assert pair.to_image_coordinates(square, pyramid).tolist() == [[150, 70, 170, 90]]
    assert pair.count_windows(square).tolist() == [1]


@pytest.mark.parametrize(
    ("foreground", "is_underlined"), [(255, False), (0, False), (150, False), (0, True)]
)
def test_strokes_are_components_at_any_contrast_and_with_underline(foreground, is_underlined):
    source = np.full((60, 300), 128, np.uint8)
    for left in range(20, 280, 60):
        source[15:40, left : left + 8] = foreground
    if is_underlined:
        source[40:43, 20:268] = foreground
    rectangles, features = find_components(source)
    assert features.shape == (len(rectangles), 15)
    expected = [(left, 15, left + 8, 40) for left in range(20, 280, 60)]
    np.testing.assert_allclose(sorted(rectangles.tolist()), expected, atol=2)


@pytest.fixture(scope="module")
def engine():
    with spotter.Spotter("components", None, threads=1) as engine:
        yield engine


@pytest.mark.parametrize("scale", [0.5, 1, 4])
@pytest.mark.parametrize("is_inverted", [False, True])
def test_words_are_located_at_any_scale_and_polarity(engine, scale, is_inverted):
    image, rectangles = create_labeled_image("Platform NINE")
    image = cv2.resize(255 - image if is_inverted else image, None, fx=scale, fy=scale)
    actual = compute_bounds(np.array([word.polygon for word in engine.read(image)]))
    with_margin = np.add(rectangles, (-2, -2, 2, 2))
    np.testing.assert_allclose(actual / scale, with_margin, atol=3)


def test_result_is_independent_of_thread_count(engine):
    image = np.vstack(
        [create_labeled_image("Way out", 20)[0], create_labeled_image("Museum", 60)[0]]
    )
    with spotter.Spotter("components", None, threads=3) as threaded_engine:
        assert threaded_engine.read(image) == engine.read(image) != []


def test_located_words_are_readable():
    with spotter.Spotter("components") as engine:
        assert (
            spotter.text_of(engine.read(create_labeled_image("Platform nine")[0]))
            == "Platform nine"
        )


@settings(max_examples=40)
@given(st.integers(1, 50), st.integers(1, 200), st.integers(60, 99))
def test_box_centers_are_inside_any_crop(engine, height, width, top):
    for word in engine.read(
        create_labeled_image("Platform nine", 20)[0][top : top + height, 22 : 22 + width]
    ):
        x, y = np.mean(word.polygon, 0)
        assert 0 < x < width
        assert 0 < y < height
        assert ComponentsLocalizer.min_score <= word.score <= 1


def test_image_without_text_gives_no_words(engine):
    assert engine.read(create_labeled_image("")[0]) == []


def test_invalid_model_is_rejected(tmp_path):
    with pytest.raises(ModelError, match="a cascade model, where a components model is needed"):
        ComponentsLocalizer(CASCADE)
    model = Perceptron.load(LOCALIZERS["components"])
    for change in (
        {"hidden": model.hidden[1:]},
        {"output": model.output * np.nan},
        {"spread": model.spread * 0},
        {"centre": model.centre.astype(str)},
    ):
        replace(model, **change).save(tmp_path / "model.npz")
        with pytest.raises(ModelError, match="damaged"):
            ComponentsLocalizer(tmp_path / "model.npz")


@pytest.mark.skipif(not ICDAR_DIRECTORY.is_dir(), reason="needs the ICDAR 2003 test set")
def test_accuracy_exceeds_the_paper_on_a_tenth_of_icdar2003(engine):
    metrics = spotter.evaluate(
        ICDAR_DIRECTORY, engine=engine, progress=lambda images: images[::10]
    ).metrics
    for name, (precision, recall) in {"icdar2003": (0.25, 0.35), "wolf": (0.30, 0.49)}.items():
        assert metrics[name].precision > precision
        assert metrics[name].recall > recall
