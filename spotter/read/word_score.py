"""The score of a word, from the localizer's and the reader's evidence."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from spotter.core.recognition import MIN_WORD_SCORE, Token
from spotter.read.scripts import count_letters

_MAX_LETTER_COUNT = 6  # Further letters add no evidence.
_LETTERS_PER_HEIGHT = 1.6


class WordFeatures(NamedTuple):
    box_logit: float  # Of the localizer's score for the word.
    line_logit: float  # Of the localizer's best score in the line.
    token_logit: float
    log_letter_count: float
    log_context: float  # The other characters of the line, weighted by their scores.
    log_height: float
    contrast: float  # Overlays, whose lone characters matter most, have the full range.
    bias: float = 1


# A logistic model of whether a word is correct, fitted on training photos and rendered captions.
# The bias is raised, because the F-measure peaks at a probability below 0.5.
_WEIGHTS = WordFeatures(1.2, 0.63, 0.82, 0.78, 0.29, 2.3, 1.3, -11.45)


def extract_features(
    token: Token,
    line: Sequence[Token],
    box_score: float,
    line_score: float,
    height: float,
    contrast: float,
) -> WordFeatures:
    """Describe a `token` of `line`. `height` is in pixels, and `contrast` in gray levels."""
    letter_count = count_letters(token.text)
    context = sum(
        count_letters(other.text) * other.score**2 for other in line if other is not token
    )
    return WordFeatures(
        _compute_logit(box_score),
        _compute_logit(line_score),
        _compute_logit(token.score),
        math.log(min(letter_count, _MAX_LETTER_COUNT) + 0.5),
        math.log1p(min(context, 8)),
        math.log(min(max(height, 1), 16)),
        (contrast / 255) ** 4,
    )


def compute_word_score(features: WordFeatures, token_score: float) -> float:
    """Return under 0.5 for a probable false detection, else a score that rises with the token's."""
    probability = 1 / (1 + math.exp(-math.sumprod(_WEIGHTS, features)))
    return min(probability, MIN_WORD_SCORE + (probability - MIN_WORD_SCORE) * token_score)


def _compute_logit(probability: float) -> float:
    probability = min(max(probability, 0.001), 0.999)
    return math.log(probability / (1 - probability))


def compute_min_token_score(
    box_score: float, aspect: float, height: float, contrast: float, probability: float
) -> float:
    """Return the token score at which a word in an unread box is correct with `probability`.

    `aspect` is the box's length in heights; the other arguments are those of `extract_features`.
    """
    token = Token("a" * math.ceil(min(aspect, _MAX_LETTER_COUNT) * _LETTERS_PER_HEIGHT), 0.5, 0, 1)
    logit = math.sumprod(
        _WEIGHTS, extract_features(token, (), box_score, box_score, height, contrast)
    )
    return 1 / (1 + math.exp((logit - _compute_logit(probability)) / _WEIGHTS.token_logit))
