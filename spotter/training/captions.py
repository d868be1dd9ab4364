"""Fit the weights of the caption selector on simulated videos, and overwrite the bundled ones.

python -m spotter.training.captions
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spotter.captions.blocks import Block, iter_blocks, iter_concurrent_blocks
from spotter.captions.config import DEFAULT_CONFIG
from spotter.captions.features import VideoExtent, compute_series_features
from spotter.captions.selection import WEIGHTS_PATH, SeriesIndex, accumulate_series, compute_logit
from spotter.captions.series import Features, Series
from spotter.core.geometry import Array
from spotter.training.synthesis.timed_lines import VideoSimulator

TRAINING_SEEDS = range(2500)
VALIDATION_SEEDS = range(100_000, 100_500)
# The sign of each weight is constrained, so that the fit cannot exploit quirks of the simulation.
# These features are evidence for a caption, and all others are evidence against one.
_POSITIVE_FEATURES = frozenset(
    "attached attached_similar bottom bottom_centered centered distinct_texts fills_gap_aligned "
    "fills_gap fills_gap_at_anchor length punctuated second_text series_logit similar "
    "synchronized".split()
)
_L2_PENALTY = 0.5
_NEWTON_STEP_COUNT = 12


@dataclass(frozen=True)
class Example:
    features: Features
    label: float  # The fraction of captions.
    weight: float


class LabeledVideo:
    """The series and blocks of one simulated video."""

    def __init__(self, seed: int) -> None:
        video, labeled_lines = VideoSimulator(seed).simulate()
        lines = [line for line, _ in labeled_lines]
        self.video: VideoExtent = video
        self.labels = [is_caption for _, is_caption in labeled_lines]
        self.all_series: list[Series] = accumulate_series(lines, video, DEFAULT_CONFIG)
        self.blocks = list(iter_concurrent_blocks(iter_blocks(lines, DEFAULT_CONFIG)))
        # Without this, the few blocks of a short video would hardly affect the fit.
        self.block_weight = min(4 / max(len(self.blocks), 1) ** 0.5, 3)

    def get_label(self, block: Block) -> float:
        return sum(self.labels[row.index] for row in block.rows) / len(block.rows)

    def iter_series_examples(self) -> Iterator[Example]:
        for series in self.all_series:
            blocks = [b for b, _ in self.blocks if series.accepts_block(b, DEFAULT_CONFIG)]
            if blocks:
                label = sum(map(self.get_label, blocks)) / len(blocks)
                weight = self.block_weight * series.block_count
                yield Example(compute_series_features(series, self.video), label, weight)

    def iter_block_examples(self, series_weights: Features) -> Iterator[Example]:
        index = SeriesIndex(self.all_series, series_weights, self.video, DEFAULT_CONFIG)
        for block, concurrent_blocks in self.blocks:
            features = index.compute_features(block, concurrent_blocks)
            yield Example(features, self.get_label(block), self.block_weight)


def fit_logistic_model(examples: Sequence[Example]) -> Features:
    """Return the weights by feature name. A weight that would have the wrong sign is zero."""
    names = sorted({name for example in examples for name in example.features})
    inputs = np.array([[1.0, *(e.features.get(name, 0.0) for name in names)] for e in examples])
    labels, example_weights = np.array([(e.label, e.weight) for e in examples]).T
    signs = np.array([0, *(1 if name in _POSITIVE_FEATURES else -1 for name in names)])
    while True:
        weights = _minimize_log_loss(inputs, labels, example_weights)
        if (signs * weights).min() >= 0:
            return dict(zip(["bias", *names], weights.round(3).tolist(), strict=True))
        inputs[:, (signs * weights).argmin()] = 0


def _minimize_log_loss(inputs: Array, labels: Array, example_weights: Array) -> Array:
    """Fit L2-regularized weights to (example count, feature count) `inputs` by Newton's method."""
    weights = np.zeros(inputs.shape[1])
    for _ in range(_NEWTON_STEP_COUNT):
        probabilities = (1 + np.tanh(inputs @ weights / 2)) / 2
        gradient = inputs.T @ (example_weights * (probabilities - labels)) + _L2_PENALTY * weights
        hessian = (inputs.T * example_weights * probabilities * (1 - probabilities)) @ inputs
        weights -= np.linalg.solve(hessian + _L2_PENALTY * np.eye(len(weights)), gradient)
    return weights


def fit_weights(seeds: Sequence[int]) -> dict[str, Features]:
    """Fit the series model, then the block model, on one simulated video per seed."""
    videos = [LabeledVideo(seed) for seed in seeds]
    series_weights = fit_logistic_model([e for v in videos for e in v.iter_series_examples()])
    examples = [e for video in videos for e in video.iter_block_examples(series_weights)]
    return {"series": series_weights, "block": fit_logistic_model(examples)}


def evaluate_weights(weights: dict[str, Features], seeds: Sequence[int]) -> tuple[float, float]:
    """Return the precision and recall of caption blocks on one simulated video per seed."""
    examples = (e for s in seeds for e in LabeledVideo(s).iter_block_examples(weights["series"]))
    outcomes = [(compute_logit(weights["block"], e.features) >= 0, e.label > 0.5) for e in examples]
    is_selected, is_caption = np.array(outcomes).T
    return float(is_caption[is_selected].mean()), float(is_selected[is_caption].mean())


def main() -> None:
    weights = fit_weights(TRAINING_SEEDS)
    WEIGHTS_PATH.write_text(json.dumps(weights, indent=1) + "\n", encoding="utf-8")
    precision, recall = evaluate_weights(weights, VALIDATION_SEEDS)
    print(f"{WEIGHTS_PATH}: validation precision {precision:.4f}, recall {recall:.4f}")


if __name__ == "__main__":
    main()
