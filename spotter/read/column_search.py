"""Detection of upright vertical text, which the localizer reports as scattered characters."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from spotter.core.boxes import (
    ANGLE,
    FIELD_COUNT,
    HEIGHT,
    LENGTH,
    NO_BOXES,
    SCORE,
    X,
    Y,
    intersect_boxes,
    merge_boxes,
)
from spotter.core.geometry import Array
from spotter.core.layout import is_vertical
from spotter.core.recognition import (
    MIN_WORD_SCORE,
    LineRecognition,
    Reading,
    RecognitionRequest,
    Recognize,
)
from spotter.read.columns import enclose_column
from spotter.read.scripts import EAST_ASIAN_SCRIPTS, detect_script, get_script

# Distances are in character sizes.
_MIN_SPARSE_PITCH = 1.25  # A row with a smaller pitch is horizontal text.
_MAX_AXIS_OFFSET = 0.4
_MAX_CHARACTER_DISTANCE = 4.0  # Between detections in a column; the reader fills the gaps.
_MIN_CHARACTER_SCORE = 0.2
_MIN_COLUMN_LENGTH = 3  # Characters; fewer could be the rows of a caption.
_MIN_COLUMN_SCORE = 0.75
_MAX_ROW_OVERLAP = 0.5  # Of a character's area, between a column and horizontal text.


def replace_columns(
    requests: Sequence[RecognitionRequest], results: list[LineRecognition], recognize: Recognize
) -> list[LineRecognition]:
    """Return `results`, with stacked East Asian characters read again as columns.

    Each column takes the index of one result that it replaces; the others become empty. Only new
    lines are replaced, and all `requests` must be for one image.
    """
    characters, rows, indices = [], [], []
    for index, (request, result) in enumerate(zip(requests, results, strict=True)):
        if result.reading is None or not result.reading.needs_fallback:
            continue
        if request.previous is None and (boxes := list(_locate_sparse_characters(result))):
            characters += boxes
            indices.append(index)
        elif result.score >= MIN_WORD_SCORE:
            rows.append(merge_boxes(result.boxes))
    if not characters:
        return results
    luma, columns = requests[indices[0]].luma, []
    for stack in _stack_characters(np.array(characters, np.float32)):
        column = _read_stack(luma, stack, recognize)
        if column is not None:
            box = merge_boxes(column.boxes)
            overlap = _intersect_upright([box], rows).sum()
            if overlap < _MAX_ROW_OVERLAP * box[HEIGHT] ** 2:
                rows.append(box)
                columns.append((box, column))
    if not columns:
        return results
    column_boxes = [box for box, _ in columns]
    replaced = [i for i in indices if _intersect_upright(requests[i].boxes, column_boxes).any()]
    results = list(results)
    for index, column in zip_longest(replaced, [column for _, column in columns][: len(replaced)]):
        results[index] = column or LineRecognition(NO_BOXES, ())
    return results


def _intersect_upright(*groups: Array | Sequence[Array]) -> Array:
    """Return the intersection areas of two groups of horizontal or vertical boxes."""
    first, second = (np.array(group, np.float32).reshape(-1, FIELD_COUNT) for group in groups)
    for boxes in first, second:
        for box in boxes:
            if is_vertical(box):
                box[LENGTH], box[HEIGHT], box[ANGLE] = box[HEIGHT], box[LENGTH], 0
    return intersect_boxes(first, second)


def _locate_sparse_characters(result: LineRecognition) -> Iterator[tuple[float, ...]]:
    """Yield a box for each East Asian character of `result`, unless they form a dense row."""
    words = [
        (box, text)
        for box, text in zip(result.boxes.tolist(), result.texts, strict=True)
        if text and box[SCORE] > _MIN_CHARACTER_SCORE and get_script(text[0]) in EAST_ASIAN_SCRIPTS
    ]
    if not words or is_vertical(result.boxes).any():
        return
    if any(
        len(text) > 1
        and box[LENGTH] - box[HEIGHT] < _MIN_SPARSE_PITCH * box[HEIGHT] * (len(text) - 1)
        for box, text in words
    ):
        return
    for (x, y, length, height, _, score), text in words:
        radius = (length - height) / 2 if len(text) > 1 else 0
        size = height if len(text) > 1 else max(height, min(length, 1.3 * height))
        for center in np.linspace(x - radius, x + radius, len(text)).tolist():
            yield center, y, size, size, 0, max(score, 0.9)


def _stack_characters(boxes: Array) -> list[Array]:
    """Group the character `boxes` that share a vertical axis. Return the largest group first."""
    stacks: list[list[Array]] = []
    for box in boxes[np.argsort(boxes[:, Y], kind="stable")]:
        for stack in stacks:
            size = max(box[HEIGHT], stack[-1][HEIGHT])
            dx, dy = abs(box[[X, Y]] - stack[-1][[X, Y]]) / size
            if dx < _MAX_AXIS_OFFSET and dy < _MAX_CHARACTER_DISTANCE:
                stack.append(box)
                break
        else:
            stacks.append([box])
    return sorted(map(np.array, stacks), key=len, reverse=True)


def _read_stack(luma: Array, stack: Array, recognize: Recognize) -> LineRecognition | None:
    """Return the column through the character boxes of `stack`, or None if there is none."""
    boxes, previous = enclose_column(stack)[None], Reading((), needs_fallback=True, probability=1)
    best = recognize(RecognitionRequest(luma, boxes, previous=previous)).above(MIN_WORD_SCORE)
    if len(best.text) > 1 and best.boxes[:, LENGTH].sum() > boxes[0, LENGTH] + boxes[0, HEIGHT] / 2:
        # The reader found further characters, which determine the pitch better.
        second = recognize(RecognitionRequest(luma, best.boxes, previous=previous))
        best = max(best, second.above(MIN_WORD_SCORE), key=lambda r: len(r.text) * r.score)
    is_column = (
        sum(map(str.isalpha, best.text)) >= _MIN_COLUMN_LENGTH and best.score >= _MIN_COLUMN_SCORE
    )
    return best if is_column and detect_script(best.text) in EAST_ASIAN_SCRIPTS else None
