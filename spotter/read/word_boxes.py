"""Word boxes from the reader's tokens and the localizer's boxes."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from spotter.core.boxes import ANGLE, HEIGHT, LENGTH, SCORE, X, Y, compute_local_offset
from spotter.core.geometry import Array
from spotter.core.recognition import Token
from spotter.read.scripts import count_letters, is_unspaced
from spotter.read.word_score import compute_word_score, extract_features

_SNAP_DISTANCE = 0.7  # Heights; a token's end this near a box's end moves to it.
_MIN_SPACE_PROBABILITY = 0.35
_MIN_GAP_SPACE_PROBABILITY = 0.05  # Where the localizer also has a gap.
_CLOSING_PUNCTUATION = frozenset(".,;:!?)'%")  # Only a decoded space separates these from a word.


def locate_tokens(
    tokens: Sequence[Token], boxes: Array, line_box: Array, contrast: float
) -> Iterator[tuple[Token, list[float]]]:
    """Yield each word with its scored box. `boxes` are the localizer's, inside `line_box`.

    The reader decides where words are separated, and the localizer where they end.
    `contrast` is the range of gray levels in the line.
    """
    line, rows = line_box.tolist(), boxes.tolist()
    length, height = line[LENGTH], line[HEIGHT]
    line_score = max(row[SCORE] for row in rows)
    offsets = [compute_local_offset(line_box, box) for box in boxes]
    lefts = [u - row[LENGTH] / 2 for (u, _), row in zip(offsets, rows, strict=True)]
    rights = [u + row[LENGTH] / 2 for (u, _), row in zip(offsets, rows, strict=True)]
    gaps = [(a + b) / 2 / length + 0.5 for a, b in zip(rights, lefts[1:], strict=False)]
    tokens = [part for token in tokens for part in _split_token(token, gaps, height / length / 2)]
    cos, sin, snap = math.cos(line[ANGLE]), math.sin(line[ANGLE]), _SNAP_DISTANCE * height
    spans = [((token.left - 0.5) * length, (token.right - 0.5) * length) for token in tokens]
    for index, (token, (left, right)) in enumerate(zip(tokens, spans, strict=True)):
        overlaps = [min(right, b) - max(left, a) for a, b in zip(lefts, rights, strict=True)]
        max_overlap = max(overlaps)
        matches = [
            i for i, overlap in enumerate(overlaps) if overlap >= min(max_overlap, height / 3)
        ]
        min_left = spans[index - 1][1] - snap / 3 if index else left - snap
        max_right = spans[index + 1][0] + snap / 3 if index + 1 < len(spans) else right + snap
        if max_overlap > 0:
            box_left, box_right = lefts[matches[0]], rights[matches[-1]]
            left = box_left if min_left < box_left < left + snap else left
            right = box_right if right - snap < box_right < max_right else right
        top = min(offsets[i][1] - rows[i][HEIGHT] / 2 for i in matches)
        bottom = max(offsets[i][1] + rows[i][HEIGHT] / 2 for i in matches)
        u, v = (left + right) / 2, (top + bottom) / 2
        x, y = line[X] + u * cos - v * sin, line[Y] + u * sin + v * cos
        # The localizer scores punctuation and single letters low, so they take the line's evidence.
        if count_letters(token.text) < 2 and len(tokens) > 1:
            box_score, text_height = line_score, height
        else:
            box_score, text_height = max(rows[i][SCORE] for i in matches), bottom - top
        features = extract_features(token, tokens, box_score, line_score, text_height, contrast)
        score = compute_word_score(features, token.score)
        yield token, [x, y, max(right - left, 1), bottom - top, line[ANGLE], score]


def _split_token(token: Token, gaps: list[float], tolerance: float) -> list[Token]:
    """Split `token` at probable spaces, and at possible ones within `tolerance` of `gaps`."""
    splits = []
    for index, position, probability in token.space_candidates:
        before, after = token.text[index - 1], token.text[index]
        if after in _CLOSING_PUNCTUATION or is_unspaced(before) or is_unspaced(after):
            continue
        is_at_gap = "♪" in (before, after) or (
            after.isalnum() and any(abs(position - gap) < tolerance for gap in gaps)
        )
        if probability > (_MIN_GAP_SPACE_PROBABILITY if is_at_gap else _MIN_SPACE_PROBABILITY):
            splits.append((index, position))
    ends = pairwise([(0, token.left), *splits, (len(token.text), token.right)])
    return [Token(token.text[a:b], token.score, left, right) for (a, left), (b, right) in ends]
