"""Naive reference implementations of the cascade's kernels, and random cascades."""

from dataclasses import replace

import numpy as np

from spotter.cascade.features import HISTOGRAM_EPSILON, MEAN_WEIGHTS
from spotter.cascade.model import TREE, Cascade
from spotter.training.weak_classifiers import GAUSSIAN_INPUTS, WeakClassifier, assemble_cascade


def compute_window_inputs(pixels: np.ndarray) -> np.ndarray:
    """Compute the 151 inputs of one window from its 16x32 px and a 1 px border."""
    pixels = pixels.astype(float)
    dx, dy = pixels[1:-1, 2:] - pixels[1:-1, :-2], pixels[2:, 1:-1] - pixels[:-2, 1:-1]
    bin_edges = np.arctan([1 / 5, 2 / 3, 3 / 2, 5]) - 1e-9  # a tie goes to the steeper bin
    steepness = np.digitize(np.arctan2(abs(dy), abs(dx)), bin_edges)
    bins = np.where(dx * dy < 0, -steepness % 8, steepness)

    def split_blocks(values: np.ndarray) -> np.ndarray:
        return values.reshape(4, 4, 4, 8).swapaxes(1, 2).reshape(16, 32)

    intensities, magnitudes = split_blocks(pixels[1:-1, 1:-1]), split_blocks(abs(dx) + abs(dy))
    histograms = [
        np.bincount(direction, magnitude, 8) / (magnitude.sum() + HISTOGRAM_EPSILON)
        for direction, magnitude in zip(split_blocks(bins), magnitudes, strict=True)
    ]
    differences = abs(MEAN_WEIGHTS.reshape(7, 16) @ intensities.mean(1))
    return np.concatenate([differences, intensities.std(1), *histograms])


def compute_log_ratios(table: np.ndarray, inputs: np.ndarray, form: np.ndarray) -> np.ndarray:
    """Evaluate a Gaussian test's quadratic form on each column of a (151, n) table."""
    values = np.vstack([np.ones(table.shape[1]), table[inputs[inputs >= 0]]])
    return np.einsum("in,ij,jn->n", values, np.triu(form)[: len(values), : len(values)], values)


def compute_votes(cascade: Cascade, table: np.ndarray) -> np.ndarray:
    """Return every weak classifier's vote on every column of the table."""
    rows = []
    for inputs, splits, vote, form in zip(
        cascade.inputs, cascade.splits, cascade.votes, cascade.form_of, strict=True
    ):
        if form == TREE:
            root, low, high = table[inputs[:3]] > splits[:, None]
            rows.append(vote[np.where(root, 2 + high, low)])
        else:
            rows.append(
                vote[(compute_log_ratios(table, inputs, cascade.forms[form]) > splits[0]) * 1]
            )
    return np.array(rows, float)


def run_cascade(cascade: Cascade, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's passed stage count, and its score after all stages."""
    scores = compute_votes(cascade, table).cumsum(0)[cascade.ends - 1]
    return (scores >= cascade.thresholds[:, None]).cumprod(0).sum(0), scores[-1]


def create_random_cascade(
    table: np.ndarray, seed: int, gaussian_fraction: float = 0.0, pass_fraction: float = 0.6
) -> Cascade:
    """Create three stages that each pass about `pass_fraction` of the columns of `table`.

    Votes are sixteenths and splits lie between values, so that rounding cannot change a result.
    """
    rng, weak = np.random.default_rng(seed), []
    for _ in range(12):
        if rng.random() < gaussian_fraction:
            inputs = GAUSSIAN_INPUTS[rng.integers(len(GAUSSIAN_INPUTS))]
            form = np.triu(rng.normal(size=(17, 17))).astype(np.float32)
            split = _select_split(compute_log_ratios(table, inputs, form))
            weak.append(WeakClassifier(inputs, np.array([split, 0, 0]), np.ones((2, 4)), form))
        else:
            inputs = rng.integers(len(table), size=3)
            splits = np.array([_select_split(row) for row in table[inputs]])
            weak.append(WeakClassifier(inputs, splits, np.ones((2, 4))))
    cascade = assemble_cascade(weak, list(rng.integers(-32, 33, (12, 4)) / 16), [3, 7, 12], [0] * 3)
    is_alive, thresholds = np.ones(table.shape[1], bool), []
    for scores in compute_votes(cascade, table).cumsum(0)[cascade.ends - 1]:
        thresholds.append(np.quantile(scores[is_alive], 1 - pass_fraction, method="higher"))
        is_alive &= scores >= thresholds[-1]
    return replace(cascade, thresholds=np.array(thresholds, np.float32))


def _select_split(values: np.ndarray) -> float:
    """Return the center of the widest gap in the interquartile range of `values`."""
    middle = np.sort(values)[len(values) // 4 : len(values) - len(values) // 4]
    if len(middle) < 2:
        return float(values[0] - 1)
    gap = np.diff(middle).argmax()
    return float(middle[gap : gap + 2].mean())
