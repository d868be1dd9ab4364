"""Grouping of decoded characters into tokens."""

import math
from itertools import groupby, pairwise

from spotter.core.recognition import Posteriors, Token
from spotter.read.decoding import CtcPath
from spotter.read.monospace import respace_monospaced

END_TOLERANCE = 0.3  # Heights past a line's end within which a character belongs to the line.
# Minimum probabilities for characters beyond that tolerance.
_MIN_PUNCTUATION_PROBABILITY = 0.6
_MIN_LETTER_PROBABILITY = 0.92
_MIN_SPACE_PROBABILITY = 0.5
_MIN_INITIAL_PROBABILITY = 0.6  # After a space on a clean line: a lone I or 1 is often ambiguous.
_MIN_CLEAN_PROBABILITY = 0.95  # The mean over a clean line.
_END_PUNCTUATION = frozenset(".,-—!?:;\"'«»¿¡%♪，。、！？：；「」『』《》（）،؟।")
_EDGE_LIKE_CHARACTERS = frozenset(" |-—/\\=")  # The borders of signs are read as these.
_OUTLIER_INTERVAL = 10  # A token's score ignores its worst character per this many.
_MIN_SPACE_CANDIDATE_PROBABILITY = 0.005


def measure_overflow(path: CtcPath, height: float, side: int) -> float:
    """Return by how many heights confident letters pass the left (-1) or right (1) end of a line.

    Here and below, `height` is the line's height as a fraction of its length.
    """
    inside = [character.probability for character in path if 0 < character.position < 1]
    is_clean = len(inside) > 2 and sum(inside) > _MIN_CLEAN_PROBABILITY * len(inside)
    overflow, previous_text = 0.0, ""
    for text, position, probability, _ in path[::side]:
        if (distance := (side * (position - 0.5) - 0.5) / height) > 0:
            is_initial = is_clean and previous_text == " "
            min_probability = _MIN_INITIAL_PROBABILITY if is_initial else _MIN_LETTER_PROBABILITY
            if probability < (_MIN_SPACE_PROBABILITY if text == " " else min_probability):
                break
            if text not in _EDGE_LIKE_CHARACTERS:
                overflow = max(distance, overflow)
        previous_text = text
    return overflow


def trim_path(path: CtcPath, height: float) -> CtcPath:
    """Remove the characters past the ends of the line and past its confident continuation.

    Confident punctuation is kept there, because the localizer often misses it.
    """
    start = -(measure_overflow(path, height, -1) + END_TOLERANCE) * height
    end = 1 + (measure_overflow(path, height, 1) + END_TOLERANCE) * height
    return [
        character
        for character in path
        if start < character.position < end
        or character.text == " "
        or (
            character.text in _END_PUNCTUATION
            and character.probability > _MIN_PUNCTUATION_PROBABILITY
        )
    ]


def create_tokens(path: CtcPath, posteriors: Posteriors, height: float) -> tuple[Token, ...]:
    """Split `path` at its spaces."""
    if respaced := respace_monospaced(path):
        return _split_path(respaced, [], height)
    probabilities = posteriors.probabilities
    is_space = (posteriors.labels == ord(" ")) & (probabilities > _MIN_SPACE_CANDIDATE_PROBABILITY)
    positions = posteriors.positions[is_space.nonzero()[0]].tolist()
    spaces = list(zip(positions, probabilities[is_space].tolist(), strict=True))
    return _split_path(path, spaces, height)


def _split_path(
    path: CtcPath, spaces: list[tuple[float, float]], height: float
) -> tuple[Token, ...]:
    runs = groupby(path, lambda character: character.text.isspace())
    return tuple(_create_token(list(run), spaces, height) for is_gap, run in runs if not is_gap)


def _create_token(path: CtcPath, spaces: list[tuple[float, float]], height: float) -> Token:
    """`spaces` has the position and the space probability of each step that may be a space."""
    texts, positions, probabilities, _ = zip(*path, strict=True)
    pitch = (positions[-1] - positions[0]) / (len(path) - 1) if len(path) > 1 else height / 2
    spaces = [space for space in spaces if positions[0] <= space[0] <= positions[-1]]
    candidates = tuple(
        (index, (left + right) / 2, probability)
        for index, (left, right) in enumerate(pairwise(positions if spaces else ()), 1)
        if (probability := sum(p for position, p in spaces if left <= position <= right))
    )
    low_probability = sorted(probabilities)[len(path) // _OUTLIER_INTERVAL]
    score = math.sqrt(low_probability * sum(probabilities) / len(probabilities))
    left, right = positions[0] - pitch / 2, positions[-1] + pitch / 2
    return Token("".join(texts), score, left, right, candidates)
