"""Boosting, and the rules that select each round's weak classifier."""

import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal

import numpy as np

from spotter.cascade.features import FEATURE_OF_INPUT, INPUT_LOCATIONS, KIND_OF_FEATURE
from spotter.cascade.model import MAX_INPUT_COUNT
from spotter.core.geometry import Array
from spotter.training.weak_classifiers import (
    WeakClassifier,
    Windows,
    assemble_cascade,
    fit_gaussian_tests,
    fit_tree,
)

Rule = Literal["cost", "adaboost", "cadaboost-1", "cadaboost-2", "cadaboost-3"]
Pool = Literal["both", "gaussian", "trees"]

# The paper's complexity factors of a mean difference, a deviation and a histogram.
_COMPLEXITY_FACTORS = {
    "cadaboost-1": np.array([0.1, 0.2, 0.5]),
    "cadaboost-2": np.array([0.1, 0.12, 0.25]),
    "cadaboost-3": np.array([0.1, 0.12, 0.15]),
}
_MAX_ERROR = 0.46  # Without this limit, error x cost always selects the cheapest test.
_SHRINKAGE = 0.5  # Of real-valued votes.
_MAX_RELATIVE_WEIGHT = 30  # Times the mean weight; limits the effect of mislabeled windows.


@cache
def measure_relative_cost(input_count: int, is_gaussian: bool) -> float:
    """Return the scanning kernel's time for a classifier, relative to that of a tree.

    Features are computed once for all classifiers, so they add nothing. The ratio is rounded to a
    power of two, which keeps timing noise from changing a seeded run.
    """
    return float(
        2
        ** np.round(
            np.log2(_measure_seconds(input_count, is_gaussian) / _measure_seconds(3, False))
        )
    )


@cache
def _measure_seconds(input_count: int, is_gaussian: bool) -> float:
    window_count = 2000
    windows = Windows(
        np.random.default_rng(0).random((len(INPUT_LOCATIONS), window_count)),
        np.zeros(window_count, bool),
    )
    form = np.ones((MAX_INPUT_COUNT + 1,) * 2) if is_gaussian else None
    classifier = WeakClassifier(np.arange(input_count), np.full(3, 0.5), np.ones((2, 4)), form)
    cascade = assemble_cascade([classifier] * 64, [np.ones(4)] * 64, [64], [0])
    durations = []
    for _ in range(9):
        start_time = time.perf_counter()
        windows.run_cascade(cascade)
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def _create_criterion(rule: Rule) -> Callable[[WeakClassifier], float]:
    if rule == "adaboost":
        return lambda classifier: classifier.error
    if rule == "cost":
        return lambda classifier: (
            -classifier.gain
            / measure_relative_cost(len(classifier.inputs), classifier.form is not None)
        )
    factors = _COMPLEXITY_FACTORS[rule][KIND_OF_FEATURE]

    def compute_error_times_cost(classifier: WeakClassifier) -> float:
        if classifier.error > _MAX_ERROR:
            return 1 + classifier.error
        return classifier.error * float(
            factors[list(set(FEATURE_OF_INPUT[classifier.inputs]))].sum()
        )

    return compute_error_times_cost


def iter_boosting_rounds(
    windows: Windows, scores: Array, rule: Rule, pool: Pool, rng: np.random.Generator
) -> Iterator[tuple[WeakClassifier, Array]]:
    """Yield weak classifiers and their leaf votes indefinitely; update `scores` in place."""
    signs, criterion = np.where(windows.is_text, 1, -1), _create_criterion(rule)
    class_offset = (
        np.log(
            _compute_weights(-scores[windows.is_text])[1]
            / _compute_weights(scores[~windows.is_text])[1]
        )
        / 2
    )
    while True:
        weights = _compute_weights(-signs * (scores + class_offset))[0]
        candidates = fit_gaussian_tests(windows, weights, rng) if pool != "trees" else []
        if pool != "gaussian":
            candidates.append(fit_tree(windows, weights))
        classifier = min(candidates, key=criterion)
        votes = np.log((classifier.weights[1] + 1e-4) / (classifier.weights[0] + 1e-4)) / 2
        if rule == "cost":
            votes *= _SHRINKAGE
        else:
            votes = np.sign(votes) * np.log((1 - classifier.error) / (classifier.error + 1e-4)) / 2
        scores += windows.compute_votes(classifier, votes)
        yield classifier, votes


def _compute_weights(losses: Array) -> tuple[Array, float]:
    """Return the normalized exponential weights of `losses`, and their normalizer."""
    weights = np.exp(losses.astype(float))
    weights = np.minimum(weights, _MAX_RELATIVE_WEIGHT * weights.mean())
    return weights / weights.sum(), float(weights.sum())
