"""Training of the perceptron of the components localizer."""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from spotter.cascade.model import Cascade
from spotter.cascade.pyramid import Pyramid, select_finest_scale
from spotter.cascade.scan import scan_pyramid
from spotter.core.geometry import Array, compute_areas, compute_bounds, intersect_rectangles
from spotter.core.thread_pool import ThreadPool
from spotter.engine.loading import CASCADE
from spotter.errors import DataError, UsageError
from spotter.localize.components.edges import find_components
from spotter.localize.components.features import FEATURE_COUNT
from spotter.localize.components.perceptron import Perceptron
from spotter.localize.components.regions import find_regions
from spotter.output.progress import create_progress_bar, iter_with_progress
from spotter.training.dataset import TrainingData
from spotter.training.synthesis.scenes import Scene, draw_scene, load_scene

_MIN_CHARACTER_OVERLAP = 0.7  # Fraction of a component's rectangle inside a word's.
_MAX_CLUTTER_OVERLAP = 0.3  # Components between the two overlap limits are ignored.
_MIN_CHARACTER_HEIGHT = 0.45  # Fraction of the word's height.
_MAX_FRAGMENT_HEIGHT = 0.3  # Smaller components are holes or fragments, and count as clutter.
_MIN_COMPONENT_COUNT = 20  # Per class.
_VALIDATION_FRACTION = 0.2  # As in the paper.
_BATCH_SIZE = 256  # Components.
_LEARNING_RATE = 0.01  # Adam's initial rate; it decays linearly to zero.
_VALIDATION_INTERVAL = 250  # Steps.


def train(
    data: TrainingData,
    output: Path,
    *,
    cascade: Path | None = None,
    seed: int = 0,
    synthetic_count: int = 100,
    hidden_count: int = 16,
    step_count: int = 25_000,
) -> None:
    """Train on the components that `cascade` passes in the photos and in synthetic scenes.

    `hidden_count` is the size of the hidden layer, and `step_count` the number of batches.
    """
    if synthetic_count < 0 or min(hidden_count, step_count) < 1:
        raise UsageError(
            f"{synthetic_count=}, {hidden_count=}, {step_count=}: expected at least 0, 1 and 1"
        )
    detector = Cascade.load(cascade or CASCADE)
    features, is_text = collect_components(_iter_scenes(data, synthetic_count, seed), detector)
    if np.bincount(is_text, minlength=2).min() < _MIN_COMPONENT_COUNT:
        raise DataError(
            f"found {is_text.sum()} characters and {(~is_text).sum()} other components, where "
            f"{_MIN_COMPONENT_COUNT} of each are needed; add photos or synthetic scenes"
        )
    fit_perceptron(features, is_text, hidden_count, step_count, np.random.default_rng(seed)).save(
        output
    )


def _iter_scenes(data: TrainingData, synthetic_count: int, seed: int) -> Iterator[Scene]:
    """Yield scenes lazily, so that memory does not grow with the size of the dataset."""
    images = [image for image in data.training if image.text is None]
    yield from map(load_scene, iter_with_progress(images, "finding components"))
    if synthetic_count:
        rng = random.Random(seed)
        for _ in iter_with_progress(range(synthetic_count), "drawing scenes"):
            yield draw_scene(rng, data.typesetter, data.backgrounds)


def collect_components(scenes: Iterable[Scene], cascade: Cascade) -> tuple[Array, Array]:
    """Return the (n, 15) features and (n,) labels of the components that `cascade` passes."""
    features, is_text = [np.empty((0, FEATURE_COUNT), np.float32)], [np.empty(0, bool)]
    for scene in scenes:
        height, width = scene.image.shape
        pyramid = Pyramid(scene.image, select_finest_scale(height, width, None))
        scan = scan_pyramid(
            cascade, pyramid, [(0, 0, width, height)], cascade.stage_count, ThreadPool()
        )
        for region in find_regions(scan):
            rectangles, region_features = find_components(region.crop_image(pyramid))
            is_character, is_clutter = label_components(
                region.to_image_coordinates(rectangles, pyramid), scene
            )
            features.append(region_features[is_character | is_clutter])
            is_text.append(is_character[is_character | is_clutter])
    return np.concatenate(features), np.concatenate(is_text)


def label_components(rectangles: Array, scene: Scene) -> tuple[Array, Array]:
    """Return masks of the (n, 4) `rectangles` that are characters, and that are clutter."""
    overlaps = (
        intersect_rectangles(rectangles, compute_bounds(scene.quads))
        / compute_areas(rectangles)[:, None]
    )
    heights = (rectangles[:, 3] - rectangles[:, 1])[:, None] / np.maximum(scene.heights, 1)
    is_character = (
        (overlaps >= _MIN_CHARACTER_OVERLAP) & (heights >= _MIN_CHARACTER_HEIGHT) & ~scene.ignored
    ).any(1)
    is_ambiguous = (overlaps >= _MAX_CLUTTER_OVERLAP) & (
        (heights >= _MAX_FRAGMENT_HEIGHT) | scene.ignored
    )
    return is_character, ~is_ambiguous.any(1)


def fit_perceptron(
    features: Array, is_text: Array, hidden_count: int, step_count: int, rng: np.random.Generator
) -> Perceptron:
    """Minimize the cross-entropy with Adam; keep the weights with the lowest validation loss."""
    low, high = np.quantile(features, [0.01, 0.99], axis=0)
    weights = rng.normal(0, 0.5, (FEATURE_COUNT + 1) * hidden_count + hidden_count + 1)

    def create_perceptron(flat: Array) -> Perceptron:
        hidden, output = (
            flat[: -hidden_count - 1].reshape(-1, hidden_count),
            flat[-hidden_count - 1 :],
        )
        return Perceptron((low + high) / 2, np.maximum(high - low, 1e-3) / 2, hidden, output)

    order = rng.permutation(len(is_text))
    validation, training = np.split(order, [round(len(order) * _VALIDATION_FRACTION)])
    current = create_perceptron(weights)  # Its arrays are views of `weights`.
    best, best_loss = weights.copy(), np.inf
    first_moment, second_moment = np.zeros_like(weights), np.zeros_like(weights)
    with create_progress_bar("training", step_count) as bar:
        for step in range(1, step_count + 1):
            batch = training[rng.integers(len(training), size=_BATCH_SIZE)]
            weight_gradient = compute_gradient(current, features[batch], is_text[batch])
            first_moment += 0.1 * (weight_gradient - first_moment)
            second_moment += 0.01 * (weight_gradient**2 - second_moment)
            weights -= (
                _LEARNING_RATE
                * (1 - (step - 1) / step_count)
                * first_moment
                / (np.sqrt(second_moment) + 1e-8)
            )
            if step % _VALIDATION_INTERVAL == 0 or step == step_count:
                if (
                    loss := compute_cross_entropy(
                        current, features[validation], is_text[validation]
                    )
                ) < best_loss:
                    best, best_loss = weights.copy(), loss
                bar.set_completed(step)
        passed, expected = (
            create_perceptron(best).predict_probabilities(features[validation]) > 0.5,
            is_text[validation],
        )
        bar.print_message(
            f"{is_text.sum()} characters and {(~is_text).sum()} others; on validation data, "
            f"{(passed & expected).sum() / max(expected.sum(), 1):.1%} and "
            f"{(passed & ~expected).sum() / max((~expected).sum(), 1):.1%} pass"
        )
    return create_perceptron(best)


def compute_cross_entropy(perceptron: Perceptron, features: Array, is_text: Array) -> float:
    probabilities = perceptron.predict_probabilities(features)
    return float(-np.log(np.where(is_text, probabilities, 1 - probabilities) + 1e-12).mean())


def compute_gradient(perceptron: Perceptron, features: Array, is_text: Array) -> Array:
    """Return the cross-entropy's gradient: hidden weights first, then output weights."""
    inputs, activations, probabilities = perceptron.compute_activations(features)
    errors = (probabilities - is_text) / len(is_text)
    hidden_errors = np.outer(errors, perceptron.output[:-1]) * (1 - activations**2)
    return np.concatenate(
        [
            (inputs.T @ hidden_errors).ravel(),
            hidden_errors.sum(0),
            errors @ activations,
            [errors.sum()],
        ]
    )
