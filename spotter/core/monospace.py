"""Detection of monospaced text, and reconstruction of its whitespace from the character grid."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from spotter.core.geometry import Array
from spotter.core.text_boxes import (
    LIST_MARKER,
    Row,
    TextBox,
    count_cells,
    estimate_width,
    iter_words,
)

_WIDTH_ERROR = 0.3  # Cells; the standard deviation of the width of a detected box.
_PROPORTIONAL_ERROR = 0.07  # The relative standard deviation of a proportional text's width.
_OUTLIER_FRACTION = 0.15  # Of boxes whose character count is wrong.
_FONT_ERROR = 0.08  # Cells; the standard deviation of a character's width between fonts.
_MAX_RESIDUAL = 3.0  # Standard deviations; larger errors of a width model count as this.
MIN_LOG_RATIO = 1.5  # Of the likelihoods of monospaced and proportional text.
_MIN_PROSE_LOG_RATIO = 6.0
_MAX_CANDIDATE_COUNT = 64
_MAX_ROW_DISTANCE = 5.0  # Heights between consecutive rows of one block.
_MAX_GRID_ERROR = 0.3  # Cells or rows by which a box may be off the grid.
_MAX_MISREAD_COUNT = 3.5  # Characters that a reading of a row may add or omit.
_MAX_SPACE_COUNT = 400  # Consecutive spaces or blank rows.
_NARROW_GLYPHS = tuple("'.,:;!|`()[]")
_NARROW_BEARINGS = 0.25, 0.8  # The range of cells by which such a glyph's box is indented.
_CODE_SYNTAX = re.compile(r"[=_{}\[\]<>\\]|\w\(|^[#$] |;$")
_WIDE_SPACE = re.compile(r"(?<=^\d) |(?<=^\d\d) |(?<=^\d{3}) |(?<=^\d{4}) | (?=#|//)")


def compute_log_ratio(boxes: Sequence[TextBox]) -> float:
    """Return the log ratio of the likelihoods that `boxes` are monospaced and proportional."""
    parts = [part for part in iter_words(boxes) if _has_narrow_cells(part)]
    if len(parts) < 2:
        return 0.0
    widths = np.array([part.width for part in parts])
    cell_counts = np.array([len(part.text) for part in parts])
    ems = np.array([estimate_width(part.text) for part in parts])
    cell_width, costs = widths.sum() / cell_counts.sum(), []
    for expected, error in (cell_counts, 0), (ems, _FONT_ERROR):
        residuals = (widths - expected * _fit_scale(widths, expected)) / cell_width
        sigmas = np.sqrt(_WIDTH_ERROR**2 + error**2 * cell_counts)
        squares = np.minimum((residuals / sigmas) ** 2, _MAX_RESIDUAL**2)
        costs.append((squares / 2 + np.log(sigmas)).sum())
    return float(costs[1] - costs[0])


def is_monospaced(boxes: Sequence[TextBox]) -> bool:
    """Return whether `boxes` are monospaced. Text without code syntax needs more evidence."""
    has_syntax = any(_CODE_SYNTAX.search(box.text) for box in boxes)
    return compute_log_ratio(boxes) > (MIN_LOG_RATIO if has_syntax else _MIN_PROSE_LOG_RATIO)


def find_monospaced_ranges(rows: Sequence[Row]) -> list[range]:
    """Return the index ranges of consecutive `rows` that share one character grid, in order."""
    ranges, pending = [], [range(len(rows))]
    while pending:
        outer = pending.pop()
        if inner := _find_best_range(rows[outer.start : outer.stop]):
            inner = outer[inner.start : inner.stop]
            if is_monospaced([box for index in inner for box in rows[index]]):
                ranges.append(inner)
            pending += range(outer.start, inner.start), range(inner.stop, outer.stop)
    return sorted(ranges, key=lambda indices: indices.start)


def _find_best_range(rows: Sequence[Row]) -> range | None:
    """Return the range of `rows` that one cell width explains best: a maximum subarray."""
    indexed = [(i, box) for i, row in enumerate(rows) for box in row if _has_narrow_cells(box)]
    if len(indexed) < 2:
        return None
    row_indices = np.array([index for index, _ in indexed])
    widths, counts = np.array([(box.width, len(box.text)) for _, box in indexed]).T
    candidates = np.sort(widths / counts)[:: len(widths) // _MAX_CANDIDATE_COUNT + 1]
    residuals = widths[:, None] / candidates - counts[:, None]
    narrow, wide = (np.hypot(_WIDTH_ERROR, e * counts[:, None]) for e in (0, _PROPORTIONAL_ERROR))
    ratios = wide / narrow * np.exp(residuals**2 * (wide**-2 - narrow**-2) / 2)
    scores = np.zeros((len(rows) + 1, len(candidates)))
    np.add.at(scores, row_indices + 1, np.log(_OUTLIER_FRACTION + (1 - _OUTLIER_FRACTION) * ratios))
    totals = scores.cumsum(axis=0)
    gains = totals - np.minimum.accumulate(totals)
    stop, candidate = map(int, np.unravel_index(gains.argmax(), gains.shape))
    if gains[stop, candidate] < MIN_LOG_RATIO:
        return None
    return _extend_range(rows, int(totals[:stop, candidate].argmin()), stop)


def _extend_range(rows: Sequence[Row], start: int, stop: int) -> range:
    """Include adjacent rows that are on the grid, but too short or misread to be evidence."""
    cell_width, origin = _fit_columns(rows[start:stop])

    def is_on_grid(row: Row, neighbor: Row) -> bool:
        box = max(row, key=lambda box: box.width)
        column, count = _measure_column(box, cell_width, origin), count_cells(box.text)
        distance = abs(box.y - neighbor[0].y) / neighbor[0].height
        may_be_misread = _CODE_SYNTAX.search(box.text) or is_monospaced(row)
        return (
            distance < _MAX_ROW_DISTANCE
            and abs(column - round(column)) < _MAX_GRID_ERROR
            and abs(box.width / cell_width - count)
            < (_MAX_MISREAD_COUNT if may_be_misread else 1.5)
            and compute_log_ratio(row) > -MIN_LOG_RATIO
        )

    while start > 0 and is_on_grid(rows[start - 1], rows[start]):
        start -= 1
    while stop < len(rows) and is_on_grid(rows[stop], rows[stop - 1]):
        stop += 1
    return range(start, stop)


def format_grid(rows: Sequence[Row]) -> list[tuple[str, Row]]:
    """Return the text and boxes of each of `rows`, with indentation, and of each blank row."""
    cell_width, origin = _fit_columns(rows)
    columns = [round(_measure_column(row[0], cell_width, origin)) for row in rows]
    margin = min(columns)
    # One inaccurate box must not indent all other rows.
    margin += columns.count(margin) == 1 and columns.count(margin + 1) > 2
    result: list[tuple[str, Row]] = []
    for row, column, blank_count in zip(rows, columns, _count_blank_rows(rows), strict=True):
        parts = list(iter_words(row))
        text = " " * min(column - margin, _MAX_SPACE_COUNT) + _restore_spaces(parts[0], cell_width)
        for previous, part in pairwise(parts):
            start, end = (round(_measure_column(b, cell_width, origin)) for b in (previous, part))
            space_count = min(
                end - start - count_cells(_restore_spaces(previous, cell_width)),
                # A character that was not read leaves no gap between the boxes.
                round((part.left - previous.right) / cell_width + _MAX_GRID_ERROR),
                _MAX_SPACE_COUNT,
            )
            text += " " * max(space_count, 1) + _restore_spaces(part, cell_width)
        result += [("", [])] * blank_count + [(text, row)]
    return result


def _measure_column(box: TextBox, cell_width: float, origin: float) -> float:
    """Return the fractional index of the first cell of `box`."""
    column = (box.left - origin) / cell_width
    if box.text.startswith(_NARROW_GLYPHS):  # The box may not cover quotes at its ends.
        column -= np.clip(count_cells(box.text) - box.width / cell_width, *_NARROW_BEARINGS)
    return column


def _restore_spaces(box: TextBox, cell_width: float) -> str:
    """Return the text of a line, whose words are joined by single spaces, at its full width.

    The position of the missing spaces is known only after a line number and before a comment.
    """
    missing_count = round(box.width / cell_width) - count_cells(box.text)
    return _WIDE_SPACE.sub(" " * (1 + min(max(missing_count, 0), _MAX_SPACE_COUNT)), box.text, 1)


def _fit_columns(rows: Sequence[Row]) -> tuple[float, float]:
    """Return the cell width, and the x coordinate of a cell boundary."""
    boxes = [box for row in rows for box in row]
    lefts, widths, counts = np.array([(b.left, b.width, count_cells(b.text) or 1) for b in boxes]).T
    cell_width = _fit_scale(widths, counts)
    phase = np.angle(np.sqrt(counts) @ np.exp(2j * np.pi * lefts / cell_width)) / (2 * np.pi)
    return cell_width, float(phase * cell_width)


def _count_blank_rows(rows: Sequence[Row]) -> list[int]:
    """Return the number of blank rows before each of `rows`."""
    if len(rows) < 2:
        return [0]
    distances = np.diff([max(row, key=lambda box: box.width).y for row in rows]).clip(1)
    shortest = np.quantile(distances, 0.25, method="lower")
    row_height = np.median(distances[distances < 1.5 * shortest])
    return [0, *np.rint(distances / row_height - 1).clip(0, _MAX_SPACE_COUNT).astype(int).tolist()]


def _fit_scale(widths: Array, expected: Array) -> float:
    """Return the median of `widths / expected`, weighted by `expected`."""
    return float(np.quantile(widths / expected, 0.5, weights=expected, method="inverted_cdf"))


def _has_narrow_cells(box: TextBox) -> bool:
    """Return whether `box` indicates a font's spacing, which ideographs and bullets do not."""
    return count_cells(box.text) == len(box.text) and (
        box.text[0].isascii() or not LIST_MARKER.match(box.text)
    )
