from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.read.posteriors import (
    CANDIDATE_COUNT,
    LineLikelihood,
    compute_log_likelihood,
    prune_logits,
)
from tests.read.fakes import create_posteriors

WHOLE_LINE = [(0, 1)]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.lists(st.integers(1, 2), max_size=3))
def test_likelihood_is_the_sum_over_all_alignments(seed, target):
    probabilities = np.random.default_rng(seed).dirichlet([2, 2, 2], 5).astype(np.float32)
    expected = sum(
        probabilities[range(5), path].prod()
        for path in product(range(3), repeat=5)
        if [label for label, _ in groupby(path) if label] == target
    )
    labels = np.tile(np.arange(3, dtype=np.int32), (5, 1))
    actual = compute_log_likelihood(labels, probabilities, np.array(target, np.int32))
    assert actual == pytest.approx(np.log(expected), abs=1e-4)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.floats(0.1, 300))
def test_pruning_keeps_the_largest_softmax_terms(seed, deviation):
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, deviation, (7, 30)).astype(np.float32)
    biases = rng.uniform(-3, 0, 30).astype(np.float32) * (np.arange(30) > 0)
    weights = np.exp(logits + biases - (logits + biases).max(1, keepdims=True))
    expected = -np.sort(-weights / weights.sum(1, keepdims=True))[:, :CANDIDATE_COUNT]
    labels, probabilities = prune_logits(logits, np.arange(100, 130, dtype=np.int32), biases)
    np.testing.assert_allclose(probabilities, expected, atol=1e-3)
    assert labels[:, 0].tolist() == (100 + weights.argmax(1)).tolist()


@pytest.mark.parametrize(
    ("visual", "text"),
    [
        ("I can.", "I can."),
        ("I can.", "Ican ."),
        ("lan", "Ian"),
        ("HЕT", "НЕТ"),
        ("好,吗?", "好，吗？"),
        (".12 םולש", "שלום 12."),
    ],
)
def test_likelihood_ignores_spaces_homoglyphs_and_direction(visual, text):
    likelihood = LineLikelihood([(create_posteriors(*visual), WHOLE_LINE)])
    assert likelihood(text) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("text", ["I can't.", "I can", "I con.", "我", "", "I can." * 50])
def test_other_text_has_a_large_finite_penalty(text):
    assert -1e4 < LineLikelihood([(create_posteriors(*"I can."), WHOLE_LINE)])(text) < -8


def test_characters_outside_reported_words_are_optional():
    likelihood = LineLikelihood([(create_posteriors(*"EXIT |"), [(0, 0.7)])])
    assert [likelihood("EXIT"), likelihood("EXIT |")] == pytest.approx([0, 0], abs=0.01)
    assert likelihood("EXI") < -8
