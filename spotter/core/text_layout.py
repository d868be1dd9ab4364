"""Arrangement of the lines of a page into prose, tables and code, in reading order.

Independent columns are separated first, recursively. Within a column, rows on one character grid
are code, and rows that share gutters are a table.
"""

import enum
import math
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

import numpy as np

from spotter.core import monospace
from spotter.core.text_boxes import (
    LIST_MARKER,
    Row,
    TextBox,
    count_cells,
    create_text_box,
    is_same_row,
    join_boxes,
    measure_angle,
    split_rows,
)
from spotter.results import Polygon, TimedLine, Word

_MIN_GUTTER_WIDTH = 1.0  # Heights.
_MAX_ROW_DISTANCE = 5.0  # Heights between consecutive rows of a table, or of adjacent columns.
_MIN_PROSE_ASPECT = 8.0  # Width per height; shorter lines are the cells of a table.
_MIN_ALIGNED_FRACTION = 0.7  # Of the cells of a table's column that have a neighbor in their row.
_MAX_SPACE_WIDTH = 2.5  # Heights; lines of a row that are closer are one line.
_MAX_HEIGHT_RATIO = 1.6  # Between the parts of one line.
_MAX_ANGLE_DIFFERENCE = 0.2  # Radians between the long lines of a page.
_MIN_DIRECTED_ASPECT = 2.0  # The angle of a shorter line is unreliable.
_CELL_SEPARATOR = "  "

type Interval = tuple[float, float]


class BlockKind(enum.Enum):
    PROSE = enum.auto()
    TABLE = enum.auto()
    CODE = enum.auto()


@dataclass(frozen=True, slots=True)
class Block:
    kind: BlockKind
    cells: list[list[str]]  # By row. Only a table has more than one per row.
    boxes: list[Row]  # By row. Empty for a blank row of code.

    def format_rows(self) -> list[str]:
        """Return the rows as plain text, with the columns of a table aligned."""
        if self.kind is not BlockKind.TABLE:
            return [text for (text,) in self.cells]
        widths = [max(map(count_cells, column)) for column in zip(*self.cells, strict=True)]
        return [
            _CELL_SEPARATOR.join(
                text + " " * (width - count_cells(text))
                for text, width in zip(row, widths, strict=True)
            ).rstrip()
            for row in self.cells
        ]


def arrange_words(words: Iterable[Word]) -> list[Block]:
    """Arrange the words of an image, which are in the engine's reading order."""
    lines = groupby((word for word in words if word.text), lambda word: word.line)
    return _arrange_parts([[(w.text or "", w.polygon) for w in line] for _, line in lines])


def arrange_lines(lines: Sequence[TimedLine]) -> list[Block]:
    """Arrange `lines` that are on screen together, by their `polygon`."""
    parts = [(line.text, line.polygon) for line in lines if line.text]
    if _measure_page_angle([polygon for _, polygon in parts]) is None:
        parts = [parts[index] for index in _sort_polygons([polygon for _, polygon in parts])]
    return _arrange_parts([[part] for part in parts])


def _arrange_parts(lines: Sequence[Sequence[tuple[str, Polygon]]]) -> list[Block]:
    """Arrange lines given as texts and polygons. Without a common direction, keep their order."""
    angle = _measure_page_angle([polygon for line in lines for _, polygon in line])
    boxes = [join_boxes([create_text_box(*part, angle or 0) for part in line]) for line in lines]
    return [_create_prose(boxes)] if angle is None else arrange_boxes(boxes)


def _measure_page_angle(polygons: Sequence[Polygon]) -> float | None:
    """Return the direction that `polygons` share, or None for scene text and vertical text."""
    lengths = [math.dist(*polygon[:2]) for polygon in polygons]
    angles = [
        (measure_angle(polygon), length**2)
        for polygon, length in zip(polygons, lengths, strict=True)
        if length > _MIN_DIRECTED_ASPECT * math.dist(polygon[0], polygon[3])
    ]
    if not angles:
        return 0.0
    mean = sum(angle * weight for angle, weight in angles) / sum(weight for _, weight in angles)
    is_page = all(abs(angle - mean) < _MAX_ANGLE_DIFFERENCE for angle, _ in angles)
    return mean if is_page and abs(mean) < math.pi / 4 else None


def _sort_polygons(polygons: Sequence[Polygon]) -> list[int]:
    from spotter.core.layout import sort_reading_order  # Loads numba, which a page does not need.

    boxes = [
        (*np.mean(p, axis=0), *(math.dist(p[0], p[i]) or 1 for i in (1, 3)), measure_angle(p), 1)
        for p in polygons
    ]
    return sort_reading_order(np.array(boxes, np.float32))


def arrange_boxes(boxes: Sequence[TextBox]) -> list[Block]:
    """Return the blocks of a page in reading order. Each of `boxes` is in exactly one."""
    blocks: list[Block] = []
    pending: list[Row] = []
    for rows, intervals in _iter_gutter_groups(split_rows(boxes)):
        columns = _split_columns([box for row in rows for box in row], intervals)
        if len(columns) == 1:
            pending += rows
            continue
        blocks += _arrange_column(pending)
        blocks += (block for column in _sort_cells(columns) for block in arrange_boxes(column))
        pending = []
    return blocks + _arrange_column(pending)


def _iter_gutter_groups(rows: Sequence[Row]) -> Iterator[tuple[Sequence[Row], list[Interval]]]:
    """Partition `rows` into groups that gutters run through. Yield each with its columns."""
    start = 0
    while start < len(rows):
        first_intervals = intervals = _merge_intervals([], rows[start])
        stop = start + 1
        while stop < len(rows):
            above, row = rows[stop - 1][0], rows[stop]
            merged = _merge_intervals(intervals, row)
            is_distant = row[0].y - above.y > _MAX_ROW_DISTANCE * min(above.height, row[0].height)
            if is_distant or len(merged) < max(len(intervals), 2):
                break
            intervals, stop = merged, stop + 1
        if len(first_intervals) == 1 and _is_heading(rows[start][0], rows[start + 1 : stop]):
            stop, intervals = start + 1, first_intervals
        yield rows[start:stop], intervals
        start = stop


def _is_heading(box: TextBox, rows: Sequence[Row]) -> bool:
    """Return whether `box` is above a gutter of `rows`, or is larger than their text."""
    boxes = [other for row in rows for other in row]
    return bool(boxes) and (
        not any(other.left < box.right and box.left < other.right for other in boxes)
        or box.font_size > 1.25 * median(other.font_size for other in boxes)
    )


def _merge_intervals(intervals: list[Interval], row: Row) -> list[Interval]:
    """Add the horizontal extents of `row` to `intervals`, and close gaps that are no gutter."""
    min_gap = _MIN_GUTTER_WIDTH * median(box.height for box in row)
    merged: list[Interval] = []
    for left, right in sorted(intervals + [(box.left, box.right) for box in row]):
        if merged and left < merged[-1][1] + min_gap:
            merged[-1] = merged[-1][0], max(merged[-1][1], right)
        else:
            merged.append((left, right))
    return merged


def _assign_columns(boxes: Iterable[TextBox], intervals: Sequence[Interval]) -> list[Row]:
    columns: list[Row] = [[] for _ in intervals]
    for box in boxes:
        columns[bisect(intervals, box.left, key=lambda interval: interval[0]) - 1].append(box)
    return columns


def _split_columns(boxes: Row, intervals: Sequence[Interval]) -> list[Row]:
    """Return the columns of `boxes` that are read one after the other."""
    columns: list[Row] = []
    for column in _assign_columns(boxes, intervals):
        if columns and all(LIST_MARKER.fullmatch(box.text) for box in columns[-1]):
            columns[-1] += column
        else:
            columns.append(column)
    if len(columns) == 1:
        return columns
    is_code = monospace.is_monospaced(boxes)  # Its aligned comments are not a column.
    if not is_code and all(map(_is_prose, columns)):
        return columns
    for index in range(1, len(columns)):
        sides = [[box for c in side for box in c] for side in (columns[:index], columns[index:])]
        smaller, larger = sorted(sides, key=len)
        aligned_count = sum(any(is_same_row(a, b) for b in larger) for a in smaller)
        is_unaligned = not is_code and aligned_count < _MIN_ALIGNED_FRACTION * len(smaller)
        if len(smaller) > 1 and (is_unaligned or _is_beside_code(*sides)):
            return sides
    return [boxes]


def _is_beside_code(*sides: Row) -> bool:
    """Return whether one of two `sides` is code and the other, such as a file list, is not."""
    low, high = sorted(
        monospace.compute_log_ratio([box for box in side if not box.text.isdigit()])
        for side in sides
    )
    return min(-low, high) > 2 * monospace.MIN_LOG_RATIO


def _is_prose(column: Row) -> bool:
    prose_count = sum(
        box.width > _MIN_PROSE_ASPECT * box.height or bool(LIST_MARKER.match(box.text))
        for box in column
    )
    return prose_count >= max(2, len(column) / 2)


def _arrange_column(rows: Sequence[Row]) -> list[Block]:
    blocks, start = [], 0
    for indices in monospace.find_monospaced_ranges(rows):
        blocks += _arrange_proportional(rows[start : indices.start])
        grid = monospace.format_grid(rows[indices.start : indices.stop])
        blocks.append(Block(BlockKind.CODE, [[text] for text, _ in grid], [row for _, row in grid]))
        start = indices.stop
    return blocks + _arrange_proportional(rows[start:])


def _arrange_proportional(rows: Sequence[Row]) -> list[Block]:
    blocks: list[Block] = []
    prose: Row = []
    for group, intervals in _iter_gutter_groups([_attach_marker(row) for row in rows]):
        indices = [index for index, row in enumerate(group) if len(row) > 1]
        if len(indices) < 2 or len(intervals) < 2:
            prose += (box for row in group for box in _join_row(row))
            continue
        start, stop = indices[0], indices[-1] + 1
        prose += (row[0] for row in group[:start])
        blocks += [_create_prose(prose), _create_table(group[start:stop], intervals)]
        prose = [row[0] for row in group[stop:]]
    return [block for block in (*blocks, _create_prose(prose)) if block.cells]


def _attach_marker(row: Row) -> Row:
    is_item = len(row) > 1 and LIST_MARKER.fullmatch(row[0].text)
    return [join_boxes(row[:2]), *row[2:]] if is_item else row


def _join_row(row: Row) -> Row:
    """Return the lines of `row` in reading order, joining those that only wide spaces separate."""
    is_monospaced = len(row) > 1 and monospace.is_monospaced(row)
    groups = [[row[0]]]
    for box in row[1:]:
        previous = groups[-1][-1]
        min_height, max_height = sorted((previous.height, box.height))
        is_near = box.left - previous.right < _MAX_SPACE_WIDTH * max_height
        if is_monospaced or (is_near and max_height < _MAX_HEIGHT_RATIO * min_height):
            groups[-1].append(box)
        else:
            groups.append([box])
    return [_join_cell(group) for group in _sort_cells(groups)]


def _join_cell(boxes: Row) -> TextBox:
    return join_boxes(boxes[::-1] if _is_right_to_left(boxes) else boxes)


def _sort_cells(cells: list[Row]) -> list[Row]:
    """Return `cells`, which are sorted from left to right, in the direction of their script."""
    return cells[::-1] if _is_right_to_left(box for cell in cells for box in cell) else cells


def _is_right_to_left(boxes: Iterable[TextBox]) -> bool:
    classes = [unicodedata.bidirectional(character) for box in boxes for character in box.text]
    return classes.count("R") + classes.count("AL") > classes.count("L")


def _create_prose(boxes: Row) -> Block:
    return Block(BlockKind.PROSE, [[box.text] for box in boxes], [[box] for box in boxes])


def _create_table(rows: Sequence[Row], intervals: Sequence[Interval]) -> Block:
    step = -1 if _is_right_to_left(box for row in rows for box in row) else 1
    cells = [
        [_join_cell(cell).text if cell else "" for cell in _assign_columns(row, intervals)[::step]]
        for row in rows
    ]
    return Block(BlockKind.TABLE, cells, list(rows))
