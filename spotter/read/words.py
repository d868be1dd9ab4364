"""Recognition of a line of word boxes with any reader."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from spotter.core.bidi import reorder_words
from spotter.core.boxes import (
    ANGLE,
    FIELD_COUNT,
    HEIGHT,
    LENGTH,
    SCORE,
    X,
    Y,
    boxes_to_quads,
    get_padded_bounds,
    merge_boxes,
)
from spotter.core.geometry import Array
from spotter.core.layout import is_vertical
from spotter.core.recognition import (
    MIN_WORD_SCORE,
    LineRecognition,
    Reader,
    Reading,
    RecognitionRequest,
    Token,
)
from spotter.core.thread_pool import ThreadPool
from spotter.read.column_search import replace_columns
from spotter.read.columns import enclose_column, read_column
from spotter.read.crop import measure_contrast
from spotter.read.ctc import FOREIGN
from spotter.read.line_joining import join_lines
from spotter.read.posteriors import LineLikelihood
from spotter.read.word_boxes import locate_tokens

_MAX_RUN_HEIGHT_RATIO = 1.4  # Of the box around words that are read together, to their own height.
_MIN_TEXT_BOX_SCORE = 0.85  # A wide box with this score is certain to contain text,
_MIN_TEXT_BOX_HEIGHT = 12  # if it is this many pixels high.
_MIN_CHARACTER_DENSITY = 0.45  # Per height of length; with fewer, most of a line was not read.
_MIN_SYMBOL_SCORE = 0.9  # The token score that a line without letters or digits needs.
_MIN_NEIGHBOR_SCORE = 0.8  # Anything between two words with this score is a word.


def recognize_lines(
    reader: Reader | None, requests: Sequence[RecognitionRequest], pool: ThreadPool
) -> list[LineRecognition]:
    """Read each requested line of one image. With no `reader`, return the boxes without text.

    Where several new lines prove to be one line or column, all but one result are empty.
    """
    if reader is None:
        return [LineRecognition(r.boxes, (None,) * len(r.boxes)) for r in requests]
    recognize = partial(_recognize_line, reader)
    results = replace_columns(requests, pool.map(recognize, requests), recognize)
    return join_lines(requests, results, recognize)


class _Run(NamedTuple):
    """A part of a line that was read as one crop."""

    boxes: Array  # (n, 6) from the localizer.
    box: Array  # Around `boxes`.
    reading: Reading


class _Word(NamedTuple):
    token: Token
    box: list[float]
    run_index: int


def _recognize_line(reader: Reader, request: RecognitionRequest) -> LineRecognition:
    boxes, previous = request.boxes, request.previous
    if is_vertical(boxes).any() or (previous is not None and previous.is_vertical):
        box, direction = enclose_column(boxes), (0.0, 1.0)
        reading = read_column(reader, request.luma, box, previous, request.limits)
        runs = [_Run(box[None], box, reading)]
    else:
        direction = math.cos(boxes[0, ANGLE]), math.sin(boxes[0, ANGLE])
        boxes = boxes[np.argsort(boxes[:, :2] @ direction, kind="stable")]
        runs = _read_runs(reader, request, _split_runs(boxes))
    words = _collect_words(request.luma, runs, direction)
    table = np.array([word.box for word in words], np.float32).reshape(-1, FIELD_COUNT)
    scores = _propagate_scores([word.token for word in words], table[:, SCORE].tolist())
    table[:, SCORE] = scores
    intervals: list[list[tuple[float, float]]] = [[] for _ in runs]
    for (token, _, run_index), score in zip(words, scores, strict=True):
        if score >= MIN_WORD_SCORE:
            intervals[run_index].append((token.left, token.right))
    readings = [run.reading for run in runs]
    parts = [(r.posteriors, i) for r, i in zip(readings, intervals, strict=True) if r.posteriors]
    ordered = reorder_words([word.token.text for word in words])
    probability = math.prod(r.score if r.probability is None else r.probability for r in readings)
    return LineRecognition(
        table[[index for index, _ in ordered]],
        tuple(text for _, text in ordered),
        next((get_padded_bounds(run.box) for run in runs if _is_unreadable(run)), None),
        max(readings, key=lambda reading: (reading.needs_fallback, len(reading.tokens))),
        probability if words else 0.0,
        LineLikelihood(parts) if parts else None,
    )


def _read_runs(
    reader: Reader, request: RecognitionRequest, runs: Sequence[tuple[Array, Array]]
) -> list[_Run]:
    results = []
    for index, (boxes, box) in enumerate(runs):
        limits = (
            request.limits[0] if index == 0 else math.inf,
            request.limits[1] if index == len(runs) - 1 else math.inf,
        )
        quad, box_score = boxes_to_quads(box[None])[0], float(boxes[:, SCORE].max())
        reading = reader.read(request.luma, quad, request.previous, limits, box_score)
        results.append(_Run(boxes, box, reading))
    return results


def _collect_words(
    luma: Array, runs: Sequence[_Run], direction: tuple[float, float]
) -> list[_Word]:
    """Return the words of `runs` along `direction`, without those that two runs read."""

    def project(box: Array | list[float]) -> float:
        return float(box[X] * direction[0] + box[Y] * direction[1])

    # Runs are read with margins, so each keeps only the words on its own side of a gap.
    boundaries = [
        (project(a.box) + a.box[LENGTH] / 2 + project(b.box) - b.box[LENGTH] / 2) / 2
        for a, b in pairwise(runs)
    ]
    words: list[_Word] = []
    for index, (start, end) in enumerate(pairwise([-math.inf, *boundaries, math.inf])):
        boxes, run_box, reading = runs[index]
        if not (tokens := _remove_foreign_tokens(reading.tokens)):
            continue
        contrast = measure_contrast(luma, boxes_to_quads(run_box[None])[0])
        for token, box in locate_tokens(tokens, boxes, run_box, contrast):
            if start <= project(box) < end:
                while words and project(box) - box[LENGTH] / 2 < project(words[-1].box) < start:
                    del words[-1]
                words.append(_Word(token, box, index))
    return words


def _propagate_scores(tokens: Sequence[Token], scores: list[float]) -> list[float]:
    """Return the word `scores` of a line, adjusted for their neighbors.

    Separate punctuation is as certain as the best word of its line. A gap in a line is worse than
    a low-score word, so anything between two high-score words is reported.
    """
    is_word = [any(map(str.isalnum, token.text)) for token in tokens]
    if not any(is_word):  # Such as a closing bracket in source code.
        return [
            score * (token.score > _MIN_SYMBOL_SCORE)
            for token, score in zip(tokens, scores, strict=True)
        ]
    best_score = max(compress(scores, is_word))
    scores = [
        score if flag else min(best_score, token.score)
        for token, score, flag in zip(tokens, scores, is_word, strict=True)
    ]
    confident = [index for index, score in enumerate(scores) if score > _MIN_NEIGHBOR_SCORE]
    for index in range(confident[0], confident[-1]) if confident else ():
        scores[index] = max(scores[index], MIN_WORD_SCORE)
    return scores


def _remove_foreign_tokens(tokens: Sequence[Token]) -> list[Token]:
    """Return the tokens without foreign characters, or none if those dominate the line."""
    native = [token for token in tokens if FOREIGN not in token.text]
    foreign_count = sum(token.text.count(FOREIGN) for token in tokens)
    return native if 2 * foreign_count <= sum(len(token.text) for token in native) else []


def _is_unreadable(run: _Run) -> bool:
    _, _, length, height, _, score = run.box.tolist()
    reading, tokens = run.reading, _remove_foreign_tokens(run.reading.tokens)
    is_text = score > _MIN_TEXT_BOX_SCORE and length > 2 * height > 2 * _MIN_TEXT_BOX_HEIGHT
    is_sparse = sum(len(token.text) for token in tokens) < _MIN_CHARACTER_DENSITY * length / height
    return is_text and not reading.is_excluded and (reading.score < MIN_WORD_SCORE or is_sparse)


def _split_runs(boxes: Array) -> list[tuple[Array, Array]]:
    """Split a line into runs that are straight and even enough to read, each with its box."""
    line_box = merge_boxes(boxes)
    if len(boxes) == 1 or _is_even(boxes, line_box):
        return [(boxes, line_box)]
    gaps = np.hypot(*np.diff(boxes[:, :2], axis=0).T) - (boxes[1:, LENGTH] + boxes[:-1, LENGTH]) / 2
    center_distances = abs(np.arange(len(gaps)) - (len(gaps) - 1) / 2) / len(gaps)
    scores = gaps + abs(np.diff(boxes[:, HEIGHT])) - center_distances * boxes[:, HEIGHT].mean()
    index = int(np.argmax(scores)) + 1
    (*before, last), (first, *after) = _split_runs(boxes[:index]), _split_runs(boxes[index:])
    joined = np.concatenate([last[0], first[0]])  # The split may have missed the uneven part.
    joined_box = merge_boxes(joined)
    middle = [(joined, joined_box)] if _is_even(joined, joined_box) else [last, first]
    return [*before, *middle, *after]


def _is_even(boxes: Array, line_box: Array) -> bool:
    upper_quartile = np.sort(boxes[:, HEIGHT])[-1 - len(boxes) // 4]
    return bool(line_box[HEIGHT] <= _MAX_RUN_HEIGHT_RATIO * upper_quartile)
