"""Training the components localizer's perceptron."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageFont

import spotter
from spotter.core.geometry import rectangle_to_quad
from spotter.errors import DataError, ModelError, UsageError
from spotter.localize.components.perceptron import Perceptron
from spotter.training.components import (
    compute_cross_entropy,
    compute_gradient,
    fit_perceptron,
    label_components,
    train,
)
from spotter.training.dataset import TrainingData
from spotter.training.synthesis.scenes import Scene
from tests.evaluation.datasets import create_image_dataset


@settings(max_examples=10)
@given(st.integers(1, 4), st.integers(0, 999))
def test_gradient_matches_finite_differences(hidden_count, seed):
    rng = np.random.default_rng(seed)
    features, is_text = rng.normal(size=(30, 15)), rng.random(30) < 0.5
    hidden, output = rng.normal(size=(2, 16, hidden_count)), rng.normal(size=(2, hidden_count + 1))
    perceptron = Perceptron(rng.normal(size=15), np.full(15, 3.0), hidden[0], output[0])
    perturbed = replace(
        perceptron, hidden=hidden[0] + 1e-7 * hidden[1], output=output[0] + 1e-7 * output[1]
    )
    loss_difference = compute_cross_entropy(perturbed, features, is_text) - compute_cross_entropy(
        perceptron, features, is_text
    )
    derivative = (
        compute_gradient(perceptron, features, is_text) @ np.r_[hidden[1].ravel(), output[1]]
    )
    assert derivative == pytest.approx(loss_difference / 1e-7, abs=1e-4)


def test_perceptron_learns_xor():
    rng = np.random.default_rng(0)
    features = rng.uniform(100, 300, (3000, 15))
    features[:, 7] = 5
    is_text = (features[:, 0] > 200) != (features[:, 1] > 200)
    perceptron = fit_perceptron(features[:2000], is_text[:2000], 8, 1500, rng)
    assert (
        np.mean((perceptron.predict_probabilities(features[2000:]) > 0.5) == is_text[2000:]) > 0.9
    )


def test_components_are_labeled_by_overlap_with_words():
    quads = np.array([rectangle_to_quad(0, 0, 100, 20), rectangle_to_quad(0, 50, 100, 70)])
    scene = Scene(np.zeros((99, 200), np.uint8), quads, np.array([False, True]))
    cases = {
        (10, 2, 22, 20): (True, False),  # a letter
        (12, 8, 16, 12): (False, True),  # a letter's hole
        (90, 0, 110, 20): (False, False),  # half in a word
        (10, 52, 22, 70): (False, False),  # in a do-not-care
        (150, 0, 160, 20): (False, True),
    }
    assert list(zip(*label_components(np.array(list(cases)), scene), strict=True)) == list(
        cases.values()
    )


@pytest.fixture(scope="module")
def small_dataset(tmp_path_factory):
    directory = create_image_dataset(
        tmp_path_factory.mktemp("tiny"), ["Museum", "Platform nine", ""]
    )
    (directory / "face.ttf").write_bytes(ImageFont.load_default(20).font_bytes)
    return directory, TrainingData([directory], [directory / "face.ttf"])


def test_training_is_reproducible_and_gives_a_working_model(small_dataset, tmp_path):
    directory, data = small_dataset
    paths = [tmp_path / f"{name}.npz" for name in ("first", "again", "other")]
    for path, seed in zip(paths, (1, 1, 2), strict=True):
        train(data, path, seed=seed, synthetic_count=3, step_count=300)
    first, repeated, other = map(Perceptron.load, paths)
    np.testing.assert_equal(vars(first), vars(repeated))
    assert not np.array_equal(first.hidden, other.hidden)
    scores = spotter.evaluate(directory, held_out=True, localizer=paths[0], reader=None)
    assert scores.metrics["iou"].f == 1


def test_invalid_inputs_are_rejected(small_dataset, tmp_path):
    output = tmp_path / "model.npz"
    with pytest.raises(DataError, match="add photos or synthetic scenes"):
        train(TrainingData(), output, synthetic_count=0)
    with pytest.raises(UsageError, match="hidden_count=0"):
        train(small_dataset[1], output, hidden_count=0)
    with pytest.raises(ModelError, match=r"missing\.npz: cannot read"):
        train(small_dataset[1], output, cascade=tmp_path / "missing.npz")
    assert not output.exists()
