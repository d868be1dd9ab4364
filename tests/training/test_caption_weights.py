import math

import pytest

from spotter.captions.selection import load_weights
from spotter.training.captions import (
    VALIDATION_SEEDS,
    Example,
    evaluate_weights,
    fit_logistic_model,
)


def test_fit_recovers_the_log_odds():
    examples = [Example({"centered": 0.0}, 0.2, 1e6), Example({"centered": 1.0}, 0.8, 1e6)]
    expected = {"bias": -math.log(4), "centered": 2 * math.log(4)}
    assert fit_logistic_model(examples) == pytest.approx(expected, abs=2e-3)


def test_weight_with_the_wrong_sign_is_zero():
    examples = [Example({"tilt": 0.0}, 0.2, 1e6), Example({"tilt": 1.0}, 0.8, 1e6)]
    assert fit_logistic_model(examples) == pytest.approx({"bias": 0, "tilt": 0}, abs=2e-3)


def test_bundled_weights_select_the_captions_of_simulated_validation_videos():
    precision, recall = evaluate_weights(load_weights(), VALIDATION_SEEDS[:100])
    assert precision > 0.85
    assert recall > 0.85
