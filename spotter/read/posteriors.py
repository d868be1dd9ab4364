"""Pruned CTC posteriors, and the likelihood of any text under them."""

import math
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from spotter.core.bidi import reorder_text
from spotter.core.geometry import Array
from spotter.core.kernel import kernel
from spotter.core.recognition import Posteriors

BLANK = 0  # The label of the CTC blank. Every other label is a Unicode code point.
CANDIDATE_COUNT = 6  # Labels kept per step.
MIN_STEP_PROBABILITY = 1e-5  # For pruned labels: an absent character costs 11.5 nats.
_MIN_LOG_RATIO = -12.0  # Relative to a step's best logit; smaller terms do not affect the softmax.

# Characters that post-processing may substitute for each other, because their glyphs are equal.
_EQUAL_GLYPHS = (
    "AАΑ BВΒ CС EЕΕ HНΗ IlІΙӀ JЈ KКΚ MМΜ NΝ OОΟ PРΡ SЅ TТΤ XХΧ YУΥ ZΖ ГΓ ПΠ ФΦ aа cс eе iі jј oоο "
    "pр sѕ xх yу vν кκ يیى كک () [] {} «»"
)
_FOLDED = {ord(member): ord(group[0]) for group in _EQUAL_GLYPHS.split() for member in group[1:]}


@kernel
def prune_logits(logits: Array, class_labels: Array, class_biases: Array) -> tuple[Array, Array]:
    """Return the labels and softmax probabilities of the best classes of (steps, classes) logits.

    Both results are (steps, CANDIDATE_COUNT), in descending probability. Unused entries have the
    label -1. `class_biases` are added to the logits.
    """
    step_count, class_count = logits.shape
    labels = np.full((step_count, CANDIDATE_COUNT), -1, np.int32)
    probabilities = np.zeros((step_count, CANDIDATE_COUNT), np.float32)
    for step in range(step_count):
        row, best_logit, total = logits[step], logits[step, 0], 0.0
        for index in range(class_count):
            if row[index] + class_biases[index] > best_logit:
                best_logit = row[index] + class_biases[index]
        min_logit = np.float32(best_logit + _MIN_LOG_RATIO)
        for index in range(class_count):
            logit = row[index] + class_biases[index]
            if logit > min_logit:
                weight, rank = math.exp(logit - best_logit), CANDIDATE_COUNT
                total += weight
                while rank > 0 and probabilities[step, rank - 1] < weight:
                    rank -= 1
                    if rank + 1 < CANDIDATE_COUNT:
                        probabilities[step, rank + 1] = probabilities[step, rank]
                        labels[step, rank + 1] = labels[step, rank]
                if rank < CANDIDATE_COUNT:
                    probabilities[step, rank], labels[step, rank] = weight, class_labels[index]
        for rank in range(CANDIDATE_COUNT):
            probabilities[step, rank] /= total
    return labels, probabilities


@kernel
def compute_log_likelihood(labels: Array, probabilities: Array, target: Array) -> float:
    """Return the log probability of the `target` labels, summed over all CTC alignments."""
    state_count = 2 * len(target) + 1
    forward, log_scale = np.zeros(state_count), 0.0
    forward[0] = 1
    for step in range(len(labels)):
        total = 0.0
        for state in range(min(state_count, 2 * step + 2) - 1, -1, -1):
            incoming, index = forward[state] + (forward[state - 1] if state else 0), state // 2
            label = target[index] if state % 2 else BLANK
            if state % 2 and index and label != target[index - 1]:
                incoming += forward[state - 2]
            emission = 0.0
            for rank in range(labels.shape[1]):
                emission += probabilities[step, rank] * (labels[step, rank] == label)
            incoming *= max(emission, MIN_STEP_PROBABILITY)
            forward[state] = incoming if incoming > 1e-280 else 0
            total += incoming
        for state in range(state_count):
            forward[state] /= total
        log_scale += math.log(total)
    final = forward[state_count - 1] + (forward[state_count - 2] if len(target) else 0)
    return log_scale + math.log(final + 1e-290)


def encode_text(text: str) -> Array:
    """Return the code points of `text` as int32 labels."""
    return np.array(list(map(ord, text)), np.int32)


def score_text(posteriors: Posteriors, text: str) -> float:
    """Return the log probability of exactly the visual-order `text`, spaces included."""
    return compute_log_likelihood(posteriors.labels, posteriors.probabilities, encode_text(text))


@lru_cache(maxsize=4096)
def _fold_label(label: int) -> int:
    """Map a label to the representative of its equal glyphs, and a space to the blank."""
    if label <= BLANK:
        return label
    character = unicodedata.normalize("NFKC", chr(label))
    if character.isspace():
        return BLANK
    label = ord(character) if len(character) == 1 else label
    return _FOLDED.get(label, label)


@lru_cache(maxsize=1024)
def _encode_folded(text: str) -> Array:
    labels = (_fold_label(ord(character)) for character in reorder_text(text))
    return np.array([label for label in labels if label != BLANK], np.int32)


class LineLikelihood:
    """Evaluates texts against the posteriors of the consecutive crops of one line.

    Each of `parts` has the position intervals of its reported words. Steps outside them may also
    be blank, so a text is not penalized for omitting what the reader itself omitted.
    """

    def __init__(self, parts: Sequence[tuple[Posteriors, Sequence[tuple[float, float]]]]) -> None:
        self._parts = parts
        self._table: tuple[Array, Array] | None = None

    def __call__(self, text: str) -> float:
        """Return the log probability of logical-order `text`, ignoring spaces and homoglyphs."""
        if self._table is None:
            labels, probabilities = zip(*(_fold_steps(*part) for part in self._parts), strict=True)
            self._table = np.concatenate(labels), np.concatenate(probabilities)
        return min(compute_log_likelihood(*self._table, _encode_folded(text)), 0.0)


def _fold_steps(
    posteriors: Posteriors, intervals: Sequence[tuple[float, float]]
) -> tuple[Array, Array]:
    distinct, inverse = np.unique(posteriors.labels, return_inverse=True)
    labels = np.array(list(map(_fold_label, distinct.tolist())), np.int32)[inverse]
    probabilities, is_optional = posteriors.probabilities.copy(), np.ones(len(labels), bool)
    for left, right in intervals:
        is_optional &= (posteriors.positions < left) | (posteriors.positions > right)
    labels[is_optional, -1], probabilities[is_optional, -1] = BLANK, 0
    blank = (probabilities * (labels == BLANK)).sum(1)
    probabilities[is_optional, -1] = 1 - blank[is_optional]
    return labels, probabilities
