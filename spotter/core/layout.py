"""Grouping of word boxes into lines and sorting of lines into reading order."""

import math
from itertools import groupby

import numpy as np

from spotter.core.boxes import ANGLE, HEIGHT, LENGTH, X, Y, measure_overlap, merge_boxes
from spotter.core.geometry import Array
from spotter.core.kernel import kernel

_MAX_WORD_GAP = 1.3  # Heights.
_MAX_HEIGHT_RATIO = 2.1  # Between neighbors, such as "a" and "Type".
_MAX_ANGLE_DIFFERENCE = 0.25  # Radians.
_MIN_GUTTER_WIDTH = 1.0  # Heights between columns of prose.
_MIN_PROSE_ASPECT = 10.0  # Shorter lines are the cells of a table.

VERTICAL_ANGLE = math.pi / 2  # Of a column of upright characters, read from top to bottom.
_MIN_VERTICAL_ANGLE = 1.2  # The localizer's angles are far smaller.


def is_vertical(boxes: Array) -> Array:
    """Return whether each of (..., 6) `boxes` is a column."""
    return boxes[..., ANGLE] > _MIN_VERTICAL_ANGLE


def group_lines(boxes: Array) -> list[Array]:
    """Return the boxes of each line, from left to right. Scores are not used.

    A vertical box is a line of its own.
    """
    is_column = is_vertical(boxes)
    return _group_rows(boxes[~is_column]) + list(boxes[is_column, None])


def _group_rows(boxes: Array) -> list[Array]:
    boxes = boxes[np.argsort(boxes[:, X], kind="stable")]
    parts = [boxes[members] for members in _find_chains(boxes)]
    if len(parts) < 2:
        return parts
    # A narrow word or a false detection can break a chain, so the parts are chained in turn.
    part_boxes = np.array([merge_boxes(part) for part in parts])
    for box, part in zip(part_boxes, parts, strict=True):
        if len(part) > 1:  # One oversized box must not set the height of its part.
            box[HEIGHT] = part[part[:, LENGTH].argmax(), HEIGHT]
    order = np.argsort(part_boxes[:, X], kind="stable")
    chains = _find_chains(part_boxes[order])
    lines = [np.concatenate([parts[index] for index in order[chain]]) for chain in chains]
    return [line[np.argsort(line[:, X], kind="stable")] for line in lines]


def _find_chains(boxes: Array) -> list[list[int]]:
    chains: dict[int, list[int]] = {}
    for index, first in enumerate(_link_boxes(boxes).tolist()):
        chains.setdefault(first, []).append(index)
    return list(chains.values())


@kernel
def _link_boxes(boxes: Array) -> Array:
    """For `boxes` sorted by x, return the index of the first box of the line of each."""
    first_indices, is_line_end = np.empty(len(boxes), np.int64), np.empty(len(boxes), np.bool_)
    for i in range(len(boxes)):
        best_index, min_distance = -1, 1e9
        for j in range(i):
            min_height = min(boxes[i, HEIGHT], boxes[j, HEIGHT])
            max_height = max(boxes[i, HEIGHT], boxes[j, HEIGHT])
            if not is_line_end[j] or max_height > _MAX_HEIGHT_RATIO * min_height:
                continue
            x_overlap, y_overlap = measure_overlap(boxes[j], boxes[i])
            # The angle of a short word is unreliable.
            angle_weight = min(min(boxes[i, LENGTH], boxes[j, LENGTH]) / (2 * max_height), 1)
            distance = (max(-x_overlap, 0) + 3 * (min_height - y_overlap)) / max_height
            if (
                -x_overlap < _MAX_WORD_GAP * max_height
                and y_overlap > 0.6 * min_height
                and abs(boxes[i, ANGLE] - boxes[j, ANGLE]) * angle_weight < _MAX_ANGLE_DIFFERENCE
                and distance < min_distance
            ):
                best_index, min_distance = j, distance
        first_indices[i], is_line_end[i] = i, True
        if best_index >= 0:
            first_indices[i], is_line_end[best_index] = first_indices[best_index], False
    return first_indices


def sort_reading_order(lines: Array) -> list[int]:
    """Return the indices of (n, 6) line boxes from top to bottom, and left to right.

    Prose in columns is read column by column, and adjacent vertical lines from right to left.
    """
    if len(lines) < 2:
        return list(range(len(lines)))
    is_column = is_vertical(lines)
    angles = lines[:, ANGLE] - VERTICAL_ANGLE * is_column
    angle = float(np.average(angles, weights=lines[:, LENGTH] ** 2))
    cos, sin = np.cos(angle), np.sin(angle)
    u, v = lines[:, X] * cos + lines[:, Y] * sin, lines[:, Y] * cos - lines[:, X] * sin
    extents = lines[:, LENGTH] / 2, lines[:, HEIGHT] / 4
    du, dv = np.where(is_column, extents[::-1], extents)
    spans = np.column_stack([u - du, u + du, v - dv, v + dv, lines[:, HEIGHT]]).tolist()
    order: list[int] = []
    for is_run_vertical, run in groupby(
        _sort_spans(list(range(len(lines))), spans), is_column.item
    ):
        order += list(run)[:: -1 if is_run_vertical else 1]
    return order


def _sort_spans(indices: list[int], spans: list[list[float]]) -> list[int]:
    """Sort by recursive cuts. Each of `spans` is left, right, top, bottom and height."""
    rows = _split_spans(indices, spans, 2, 0)
    order: list[int] = []
    while rows:
        # Find the longest sequence of rows, from the first, that one gutter runs through.
        block, columns, row_count = list(rows[0]), None, 1
        for count, row in enumerate(rows[1:], 2):
            block += row
            parts = _split_spans(block, spans, 0, _MIN_GUTTER_WIDTH * spans[block[0]][4])
            if len(parts) < 2:
                break
            if all(_is_prose(part, spans) for part in parts):
                columns, row_count = parts, count
        if columns is None:
            columns = _split_spans(rows[0], spans, 0, 0)
        if len(columns) == 1:
            order += sorted(columns[0], key=lambda index: spans[index][2])
        else:
            order += [index for column in columns for index in _sort_spans(column, spans)]
        del rows[:row_count]
    return order


def _is_prose(column: list[int], spans: list[list[float]]) -> bool:
    long_count = sum(spans[i][1] - spans[i][0] > _MIN_PROSE_ASPECT * spans[i][4] for i in column)
    return long_count >= max(2, len(column) / 2)


def _split_spans(
    indices: list[int], spans: list[list[float]], field: int, min_gap: float
) -> list[list[int]]:
    """Group the intervals that start at `field` of `spans`, separated by `min_gap`."""
    groups: list[list[int]] = []
    end = -math.inf
    for index in sorted(indices, key=lambda index: spans[index][field]):
        if spans[index][field] > end + min_gap:
            groups.append([])
        groups[-1].append(index)
        end = max(end, spans[index][field + 1])
    return groups
