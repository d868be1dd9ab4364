"""Weak classifiers: Gaussian likelihood-ratio tests and shallow trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from spotter.cascade.features import FEATURE_OF_INPUT, KIND_OF_FEATURE
from spotter.cascade.model import MAX_INPUT_COUNT, TREE, Cascade, compute_log_ratios
from spotter.core.geometry import Array
from spotter.core.kernel import kernel

_LEVEL_COUNT = 64  # Quantization levels of the inputs, for finding a tree's splits.
_GAUSSIAN_SAMPLE_COUNT = 1024  # Per class, sampled by weight; shared by all 780 tests.
_RIDGE = 1e-3  # Of each input's variance; a normalized histogram has a singular covariance.
_FEATURE_GROUPS = [(a,) for a in range(len(KIND_OF_FEATURE))] + list(
    combinations(range(len(KIND_OF_FEATURE)), 2)
)
GAUSSIAN_INPUTS = [np.flatnonzero(np.isin(FEATURE_OF_INPUT, group)) for group in _FEATURE_GROUPS]


@dataclass(frozen=True)
class WeakClassifier:
    inputs: Array  # Indexes into a window's values.
    splits: Array  # (3,)
    weights: Array  # (2, 4) total weight of the background and text windows in each leaf.
    form: Array | None = None  # Quadratic form of a Gaussian test; None for a tree.

    @property
    def error(self) -> float:
        return float(self.weights.min(0).sum())

    @property
    def gain(self) -> float:
        """The log reduction of the exponential loss under the optimal real-valued votes."""
        return float(-np.log(2 * np.sqrt(self.weights.prod(0)).sum() + 1e-9))


def assemble_cascade(
    classifiers: Sequence[WeakClassifier],
    votes: Sequence[Array],
    ends: Sequence[int],
    thresholds: Sequence[float],
) -> Cascade:
    is_gaussian = np.array([classifier.form is not None for classifier in classifiers])
    forms = np.array(
        [classifier.form for classifier in classifiers if classifier.form is not None], np.float32
    )
    return Cascade(
        np.array([_pad_inputs(classifier.inputs) for classifier in classifiers]),
        np.array([classifier.splits for classifier in classifiers], np.float32),
        np.array(votes, np.float32),
        np.where(is_gaussian, is_gaussian.cumsum() - 1, TREE).astype(np.int32),
        forms.reshape(-1, MAX_INPUT_COUNT + 1, MAX_INPUT_COUNT + 1),
        np.array(ends, np.int32),
        np.array(thresholds, np.float32),
        np.array(len(ends), np.int32),
    )


def _pad_inputs(inputs: Array) -> Array:
    padded = np.full(MAX_INPUT_COUNT, -1, np.int32)
    padded[: len(inputs)] = inputs
    return padded


class Windows:
    """The (151, n) feature values of n windows, and their labels."""

    def __init__(self, values: Array, is_text: Array) -> None:
        self.values, self.is_text = np.ascontiguousarray(values, np.float32), is_text
        self.offsets = np.arange(len(values), dtype=np.uint32) * np.uint32(len(is_text))

    def run_cascade(self, cascade: Cascade) -> tuple[Array, Array]:
        """Return each window's count of passed stages, and its score."""
        return cascade.run(
            self.values.reshape(-1), self.offsets, len(self.is_text), cascade.stage_count
        )

    def compute_votes(self, classifier: WeakClassifier, votes: Array) -> Array:
        return self.run_cascade(assemble_cascade([classifier], [votes], [1], [0]))[1]

    @cached_property
    def quantization(self) -> tuple[Array, Array]:
        """Each input's quantile edges, and `values` quantized to them."""
        sample = self.values[:, :: len(self.is_text) // 4000 + 1]
        edges = np.quantile(sample, np.arange(1, _LEVEL_COUNT) / _LEVEL_COUNT, axis=1).T.astype(
            np.float32
        )
        quantized = [e.searchsorted(row) for e, row in zip(edges, self.values, strict=True)]
        return edges, np.array(quantized, np.uint8)


@kernel
def compute_level_histograms(quantized: Array, groups: Array, weights: Array) -> Array:
    """Return the sums of `weights` by (input, group, level)."""
    histograms = np.zeros((len(quantized), 4, _LEVEL_COUNT))
    for input_index in range(len(quantized)):
        for window in range(len(weights)):
            histograms[input_index, groups[window], quantized[input_index, window]] += weights[
                window
            ]
    return histograms


def fit_tree(windows: Windows, weights: Array) -> WeakClassifier:
    """Fit a tree of depth two greedily."""
    edges, quantized = windows.quantization
    classes = windows.is_text.astype(np.uint8)
    root, level, _ = _find_best_split(compute_level_histograms(quantized, classes, weights)[:, :2])
    histograms = compute_level_histograms(
        quantized, classes + np.uint8(2) * (quantized[root] > level), weights
    )
    low, high = _find_best_split(histograms[:, :2]), _find_best_split(histograms[:, 2:])
    inputs = np.array([root, low[0], high[0]])
    return WeakClassifier(
        inputs, edges[inputs, [level, low[1], high[1]]], np.hstack([low[2], high[2]])
    )


def _find_best_split(histograms: Array) -> tuple[int, int, Array]:
    below = histograms.cumsum(2)
    sides = np.stack([below, np.maximum(below[..., -1:] - below, 0)], -1)[:, :, :-1]
    loss = np.sqrt(sides[:, 0] * sides[:, 1]).sum(-1)
    input_index, level = np.unravel_index(loss.argmin(), loss.shape)
    return int(input_index), int(level), sides[input_index, :, level]


def fit_gaussian_tests(
    windows: Windows, weights: Array, rng: np.random.Generator
) -> list[WeakClassifier]:
    """Fit the 780 tests on single and paired features, each with its best threshold."""
    class_weights = np.array([weights[windows.is_text == label].sum() for label in (False, True)])
    # Errors are measured on a second sample, because a test of 16 inputs overfits the first.
    forms, sample = (
        _fit_quadratic_forms(_resample_windows(windows, weights, rng)),
        _resample_windows(windows, weights, rng),
    )
    window_indexes = np.arange(2 * _GAUSSIAN_SAMPLE_COUNT, dtype=np.uint32)
    ratios = np.array(
        [
            compute_log_ratios(
                sample.values.reshape(-1), sample.offsets, _pad_inputs(inputs), form, window_indexes
            )
            for inputs, form in zip(GAUSSIAN_INPUTS, forms, strict=True)
        ]
    ).reshape(len(forms), 2, -1)
    thresholds = np.sort(ratios[..., ::8].reshape(len(forms), -1))[:, 16::16]
    above = np.stack(
        [np.count_nonzero(ratios > threshold[:, None, None], 2) for threshold in thresholds.T], 1
    )
    above = (above + 0.5) / (_GAUSSIAN_SAMPLE_COUNT + 1)
    leaves = np.stack([1 - above, above, 0 * above, 0 * above], -1) * class_weights[:, None]
    best = leaves.min(2).sum(-1).argmin(1)
    return [
        WeakClassifier(
            inputs,
            np.array([thresholds[test, threshold], 0, 0]),
            leaves[test, threshold],
            forms[test],
        )
        for test, (inputs, threshold) in enumerate(zip(GAUSSIAN_INPUTS, best, strict=True))
    ]


def _resample_windows(windows: Windows, weights: Array, rng: np.random.Generator) -> Windows:
    """Sample equal numbers of background and text windows, in proportion to `weights`."""
    probabilities = [weights * (windows.is_text == label) for label in (False, True)]
    indexes = [
        rng.choice(len(weights), _GAUSSIAN_SAMPLE_COUNT, p=p / p.sum()) for p in probabilities
    ]
    labels = np.repeat([False, True], _GAUSSIAN_SAMPLE_COUNT)
    return Windows(windows.values[:, np.concatenate(indexes)], labels)


def _fit_quadratic_forms(sample: Windows) -> Array:
    """Return twice each test's log likelihood ratio, up to a constant, as a quadratic form."""
    forms = np.zeros((len(GAUSSIAN_INPUTS), MAX_INPUT_COUNT + 1, MAX_INPUT_COUNT + 1))
    ridge = np.diag(sample.values.var(1) * _RIDGE + 1e-9)
    for label, sign in ((False, 1), (True, -1)):
        values = sample.values[:, sample.is_text == label]
        means, covariance = values.mean(1), np.cov(values) + ridge
        for size in sorted({len(inputs) for inputs in GAUSSIAN_INPUTS}):
            tests = [test for test, inputs in enumerate(GAUSSIAN_INPUTS) if len(inputs) == size]
            test_inputs = np.array([GAUSSIAN_INPUTS[test] for test in tests])
            precision = sign * np.linalg.inv(
                covariance[test_inputs[:, :, None], test_inputs[:, None]]
            )
            forms[tests, 1 : size + 1, 1 : size + 1] += precision
            forms[tests, 0, 1 : size + 1] -= np.einsum("tij,tj->ti", precision, means[test_inputs])
    return np.asarray(np.triu(forms) + np.triu(forms, 1), np.float32)
