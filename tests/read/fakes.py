"""Posteriors with known values."""

import numpy as np

from spotter.core.recognition import Posteriors
from spotter.read.decoding import create_output as decode_output
from spotter.read.posteriors import CANDIDATE_COUNT


def create_posteriors(*steps):
    """Each of `steps` is a character, or maps characters to probabilities. Blanks separate them."""
    labels = np.full((2 * len(steps), CANDIDATE_COUNT), -1, np.int32)
    probabilities = np.zeros(labels.shape, np.float32)
    labels[:, 0], probabilities[:, 0] = 0, 1
    for index, step in enumerate(steps):
        candidates = {step: 1.0} if isinstance(step, str) else step
        candidates = {"\0": 1 - sum(candidates.values())} | candidates
        for rank, text in enumerate(sorted(candidates, key=candidates.get, reverse=True)):
            labels[2 * index, rank], probabilities[2 * index, rank] = ord(text), candidates[text]
    return Posteriors(labels, probabilities, (np.arange(len(labels)) + 1) / len(labels))


def create_output(*steps):
    return decode_output(create_posteriors(*steps))
