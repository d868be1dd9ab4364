"""Weak classifiers, the their selection rules, and cascade stages."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.cascade.features import FEATURE_OF_INPUT, KIND_OF_FEATURE
from spotter.cascade.model import TREE
from spotter.core.geometry import rectangle_to_quad
from spotter.errors import DataError
from spotter.training import boosting
from spotter.training import weak_classifiers as weak
from spotter.training.boosting import iter_boosting_rounds, measure_relative_cost
from spotter.training.cascade import (
    CascadeTargets,
    LabeledWindows,
    collect_windows,
    label_windows,
    train_stages,
)
from spotter.training.synthesis.scenes import Scene
from spotter.training.weak_classifiers import (
    WeakClassifier,
    Windows,
    assemble_cascade,
    compute_level_histograms,
    fit_gaussian_tests,
    fit_tree,
)
from tests.cascade import naive

WINDOW_COUNT = 4000
IS_TEXT = np.arange(WINDOW_COUNT) % 2 == 0
UNIFORM_WEIGHTS = np.full(WINDOW_COUNT, 1 / WINDOW_COUNT)


def create_noise(seed=0):
    return np.random.default_rng(seed).normal(size=(151, WINDOW_COUNT))


def compute_error(windows, classifier, weights=UNIFORM_WEIGHTS):
    votes = windows.compute_votes(
        classifier, np.sign(classifier.weights[1] - classifier.weights[0])
    )
    return weights[(votes > 0) != windows.is_text].sum()


@settings(max_examples=20)
@given(st.integers(0, 200), st.integers(0, 999))
def test_level_histograms_match_the_reference(count, seed):
    rng = np.random.default_rng(seed)
    quantized, groups = (
        rng.integers(0, 64, (5, count), np.uint8),
        rng.integers(0, 4, count, np.uint8),
    )
    weights, expected = rng.random(count), np.zeros((5, 4, 64))
    np.add.at(expected, (np.arange(5)[:, None], groups, quantized), weights)
    np.testing.assert_allclose(compute_level_histograms(quantized, groups, weights), expected)


def test_tree_recovers_a_rule_of_depth_two():
    table = create_noise()
    windows = Windows(table, np.where(table[9] > 0, table[140] > -1, table[30] > 1))
    tree = fit_tree(windows, UNIFORM_WEIGHTS)
    assert tree.inputs.tolist() == [9, 30, 140]
    np.testing.assert_allclose(tree.splits, [0, 1, -1], atol=0.1)
    assert tree.error < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_tree_leaf_weights_match_the_scanning_kernel(seed):
    windows = Windows(create_noise(seed).round(), IS_TEXT)  # many values fall exactly on a split
    weights = np.random.default_rng(seed).dirichlet(np.ones(WINDOW_COUNT))
    tree = fit_tree(windows, weights)
    leaves = windows.compute_votes(tree, np.arange(4)).astype(int)
    expected = [np.bincount(leaves, weights * (label == IS_TEXT), 4) for label in (False, True)]
    np.testing.assert_allclose(tree.weights, expected, atol=1e-12)


def test_gaussian_pool_has_780_single_and_paired_features():
    groups = {frozenset(FEATURE_OF_INPUT[inputs]) for inputs in weak.GAUSSIAN_INPUTS}
    assert len(weak.GAUSSIAN_INPUTS) == 780
    assert np.bincount([len(group) for group in groups]).tolist() == [0, 39, 741]
    assert {len(inputs) for inputs in weak.GAUSSIAN_INPUTS} == {1, 2, 8, 9, 16}


def test_quadratic_forms_match_gaussian_log_ratios():
    table = (
        create_noise() * np.where(IS_TEXT, 1.5, 1) + 0.5 * IS_TEXT * create_noise(1)[0] + IS_TEXT
    )
    forms = weak._fit_quadratic_forms(Windows(table, IS_TEXT))
    for inputs, form in list(zip(weak.GAUSSIAN_INPUTS, forms, strict=True))[::13]:
        expected = np.zeros(50)
        for label, sign in (True, -1), (False, 1):
            sample = table[inputs][:, label == IS_TEXT]
            offsets = table[inputs, :50] - sample.mean(1, keepdims=True)
            covariance = np.atleast_2d(np.cov(sample))
            expected += sign * (offsets * np.linalg.solve(covariance, offsets)).sum(0)
        assert np.ptp(
            naive.compute_log_ratios(table[:, :50], inputs, form) - expected
        ) < 0.02 * np.ptp(expected)


def test_gaussian_test_detects_variance_among_singular_features():
    table = abs(create_noise())
    table[23:31] /= table[23:31].sum(0)  # a histogram that sums to one
    table[3], table[12] = 7, create_noise()[12] * np.where(IS_TEXT, 8, 1)
    windows = Windows(table, IS_TEXT)
    tests = fit_gaussian_tests(windows, UNIFORM_WEIGHTS, np.random.default_rng(0))
    assert all(np.isfinite(test.form).all() for test in tests)
    best = min(tests, key=lambda test: test.error)
    assert 12 in best.inputs
    assert best.error == pytest.approx(compute_error(windows, best), abs=0.025)
    assert best.error < 0.15


def test_gaussian_errors_on_noise_are_near_chance():
    count = 20_000
    rng = np.random.default_rng(0)
    windows = Windows(rng.random((151, count), np.float32), np.arange(count) % 2 == 0)
    assert min(t.error for t in fit_gaussian_tests(windows, np.full(count, 1 / count), rng)) > 0.43


def create_candidate(features, error):
    inputs = np.flatnonzero(np.isin(FEATURE_OF_INPUT, features))
    weights = np.array([[1 - error, error, 0, 0], [error, 1 - error, 0, 0]]) / 2
    return WeakClassifier(inputs, np.zeros(3), weights, np.zeros((17, 17)))


@pytest.mark.parametrize(
    ("rule", "expected_name"),
    [
        ("adaboost", "two histograms"),
        ("cadaboost-1", "mean"),  # 0.44 x 0.1 is under 0.3 x 0.2
        ("cadaboost-2", "deviation"),
        ("cadaboost-3", "histogram"),  # 0.2 x 0.15 is under 0.3 x 0.12
        ("cost", "deviation"),
    ],
)
def test_each_rule_selects_its_expected_candidate(monkeypatch, rule, expected_name):
    monkeypatch.setattr(boosting, "measure_relative_cost", lambda inputs, gaussian: inputs)
    candidates = {
        "mean": create_candidate([0], 0.44),
        "deviation": create_candidate([7], 0.3),
        "histogram": create_candidate([23], 0.2),
        "two histograms": create_candidate([23, 24], 0.15),
    }
    assert KIND_OF_FEATURE[[0, 7, 23]].tolist() == [0, 1, 2]
    assert (
        min(candidates, key=lambda name: boosting._create_criterion(rule)(candidates[name]))
        == expected_name
    )


def test_error_times_cost_rejects_a_cheap_random_test():
    random_test, expensive_test = create_candidate([0], 0.5), create_candidate([23, 24], 0.4)
    assert (
        min(random_test, expensive_test, key=boosting._create_criterion("cadaboost-1"))
        is expensive_test
    )


def test_relative_costs_are_powers_of_two():
    assert measure_relative_cost(3, False) == 1
    assert np.log2(measure_relative_cost(16, True)).is_integer()


def test_adaboost_votes_alpha_and_reweights_errors_to_half():
    windows, scores = Windows(create_noise() + 0.5 * IS_TEXT, IS_TEXT), np.zeros(WINDOW_COUNT)
    classifier, votes = next(
        iter_boosting_rounds(windows, scores, "adaboost", "trees", np.random.default_rng(0))
    )
    alpha = np.log((1 - classifier.error) / classifier.error) / 2
    np.testing.assert_allclose(abs(votes), alpha, rtol=1e-2)
    weights = np.exp(-np.where(IS_TEXT, 1, -1) * scores)
    assert compute_error(windows, classifier, weights / weights.sum()) == pytest.approx(
        0.5, abs=1e-3
    )


@pytest.mark.parametrize(
    ("rule", "pool"), [("cost", "trees"), ("cost", "both"), ("cadaboost-3", "gaussian")]
)
def test_each_round_lowers_the_loss_and_scores_match_the_cascade(rule, pool):
    windows, scores = Windows(create_noise() + 0.7 * IS_TEXT, IS_TEXT), np.zeros(WINDOW_COUNT)
    rounds, losses = [], [1.0]
    for pair in islice(
        iter_boosting_rounds(windows, scores, rule, pool, np.random.default_rng(0)), 3
    ):
        rounds.append(pair)
        losses.append(np.exp(-np.where(IS_TEXT, 1, -1) * scores).mean())
    assert (np.diff(losses) < 0).all()
    cascade = assemble_cascade(*zip(*rounds, strict=True), [3], [0])
    np.testing.assert_allclose(windows.run_cascade(cascade)[1], scores, atol=1e-5)
    assert pool == "both" or ((cascade.form_of == TREE) == (pool == "trees")).all()


def create_striped_view(seed):
    """Label a noise image with two faint rows of vertical strokes as words."""
    rng = np.random.default_rng(seed)
    image = rng.integers(60, 160, (96, 160), np.uint8)
    for top in 18, 58:
        image[top : top + 12, 40:120:3] += np.uint8(20)
    quads = np.array([rectangle_to_quad(40, top, 120, top + 12) for top in (18, 58)])
    return label_windows(Scene(image, quads, np.zeros(2, bool)), rng)


@pytest.fixture(scope="module")
def views():
    return [create_striped_view(seed) for seed in range(40)], [
        create_striped_view(s) for s in range(40, 70)
    ]


def test_text_windows_overlap_words_and_background_windows_do_not(views):
    view = views[0][0]
    rows, columns = np.nonzero(view.text)
    assert rows.tolist() == [6, 6, 6, 16, 16, 16]
    assert ((columns * 8 >= 52) & (columns * 8 <= 108)).all()
    assert not view.background[3:10, 3:18].any()
    assert view.background[:, :3].all()


def test_each_stage_meets_its_targets(views):
    cascade = train_stages(views, CascadeTargets(2, 0.95, 0.6, 40, 400), "cost", "trees", 0)
    _, (detection, false_alarms) = collect_windows(views[1], cascade, 1, np.random.default_rng(0))
    assert cascade.is_valid()
    assert cascade.stage_count == 2
    assert detection >= 0.95**2
    assert false_alarms < 0.6**2 + 0.05  # the target is met on a sample of the windows


@pytest.mark.parametrize(("rule", "pool"), [("cost", "trees"), ("adaboost", "gaussian")])
def test_cascade_is_reproducible_from_its_seed(views, rule, pool):
    targets = CascadeTargets(1, 0.95, 0.1, 2, 200)
    first, repeated, other = (train_stages(views, targets, rule, pool, seed) for seed in (5, 5, 6))
    np.testing.assert_equal(vars(first), vars(repeated))
    assert not np.array_equal(first.splits, other.splits)


def test_views_without_text_are_rejected(views):
    empty = [
        LabeledWindows(view.image, view.text & False, view.background, view.short)
        for view in views[0][:3]
    ]
    with pytest.raises(DataError, match="too few windows of text"):
        train_stages((empty, empty), CascadeTargets(), "cost", "trees", 0)
