"""Resolution of characters with similar glyphs, such as O and 0, from their context.

Only low-confidence characters change, and only into a character that the model considers.
No dictionary is used, so a legible code or name is never corrected.
"""

import math
import re
from functools import lru_cache

from spotter.core.recognition import Posteriors
from spotter.read.decoding import CtcPath, get_path_text

_MAX_AMBIGUOUS_PROBABILITY = 0.995
_MIN_CANDIDATE_PROBABILITY = 0.004
_MIN_UNPAIRED_PROBABILITY = 0.9  # Of a ¡ whose ! may be in the next line.
# Prior odds of character sequences, against 1 for ordinary ones.
_DIGIT_LETTER_ODDS = 0.25
_CASE_CHANGE_ODDS = 0.15
_SIZE_CHANGE_ODDS = 0.03  # A case change at a letter whose cases differ only in size.
_ACCENT_ODDS = 0.6
_INITIAL_L_ODDS = 0.05
_CAPITAL_I_ODDS = 0.01
# Sans-serif faces draw l and I alike. Before these endings, a word's first letter is rarely an l.
_CAPITAL_I_PATTERN = re.compile(
    r"(?<![\w'])l(?:an\b|owa|oni[acsz]|odi[dn]|ota\b|eri\b|'(?:m|d|ll|ve)\b|l[lis]|l\b)"
)
_CASELESS_SHAPES = frozenset("cosuvwxzCOSUVWXZ")
_INITIAL_L_SUCCESSORS = frozenset("aeiouyl'j0123456789")


def resolve_homoglyphs(path: CtcPath, posteriors: Posteriors) -> CtcPath:
    """Replace each ambiguous letter or digit of `path` by the candidate that fits its context."""
    resolved, texts = list(path), [character.text for character in path]
    for index, character in enumerate(path):
        if character.probability > _MAX_AMBIGUOUS_PROBABILITY or not character.text.isalnum():
            continue
        labels, probabilities = posteriors.labels, posteriors.probabilities
        pairs = zip(
            labels[character.step].tolist(), probabilities[character.step].tolist(), strict=True
        )
        candidates = {
            chr(label): probability
            for label, probability in pairs
            if probability > _MIN_CANDIDATE_PROBABILITY and chr(label).isalnum()
        }
        if len(candidates) > 1:
            before = "".join(texts[max(index - 3, 0) : index])
            after = "".join(texts[index + 1 : index + 5])
            odds = {
                text: probability * math.exp(compute_log_prior(before + text + after))
                for text, probability in candidates.items()
            }
            best = texts[index] = max(odds, key=odds.__getitem__)
            probability = min(sum(candidates.values()), 1) * odds[best] / sum(odds.values())
            resolved[index] = character._replace(text=best, probability=probability)
    return resolved


def resolve_exclamation_marks(path: CtcPath) -> CtcPath:
    """Replace each uncertain ¡ by i, as in "iPhone", if the line `path` has no closing mark."""
    text = get_path_text(path)
    if "¡" not in text or "!" in text:
        return path
    return [
        character._replace(text="i")
        if character.text == "¡" and character.probability < _MIN_UNPAIRED_PROBABILITY
        else character
        for character in path
    ]


def compute_log_prior(text: str) -> float:
    """Return the log odds of the sequence of character categories in `text`; at most 0."""
    padded = f"  {text} "
    log_odds = sum(map(_compute_trigram_log_odds, padded, padded[1:], padded[2:], strict=False))
    return log_odds + math.log(_CAPITAL_I_ODDS) * len(_CAPITAL_I_PATTERN.findall(text))


@lru_cache(maxsize=8192)
def _compute_trigram_log_odds(first: str, second: str, third: str) -> float:
    odds = _ACCENT_ODDS if "\u007f" < third < "\u0250" else 1.0
    if second.isalnum() and third.isalnum() and second.isdigit() != third.isdigit():
        odds *= _DIGIT_LETTER_ODDS
    elif (second.islower() and third.isupper()) or (
        first.isupper() and second.isupper() and third.islower() and third != "s"
    ):
        is_size_change = _CASELESS_SHAPES.intersection(second + third)
        odds *= _SIZE_CHANGE_ODDS if is_size_change else _CASE_CHANGE_ODDS
    is_initial_l = second == "l" and not first.isalnum()
    if is_initial_l and third.isascii() and third not in _INITIAL_L_SUCCESSORS:
        odds *= _INITIAL_L_ODDS
    return math.log(odds)
