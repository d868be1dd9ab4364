"""Joining of the static lines that share a row of a region, such as a value and its unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spotter.core.geometry import compute_bounds, rectangle_to_quad
from spotter.monitoring.engines import get_polygon
from spotter.results import TimedLine, join_words

DROPOUT_TIMEOUT = 0.15  # Seconds; a shorter absence of a static, high-score line is blur.
_MIN_START_STEP = 2e-6  # Seconds between the starts of two texts that begin on one frame.


@dataclass(eq=False)
class _Row:
    members: list[TimedLine]  # From left to right.
    line: TimedLine
    absent_time: float = math.inf  # When one of `members` left.


class RowJoiner:
    """Presents each row as one line, whose `start` advances when a member changes or leaves."""

    def __init__(self) -> None:
        self._rows: list[_Row] = []
        self._lines: Sequence[TimedLine] = ()
        self._joined: list[TimedLine] = []

    def join_rows(self, lines: Sequence[TimedLine], time: float) -> Sequence[TimedLine]:
        """Return the `lines` of the frame at `time`, with one line for each static row."""
        if lines is self._lines and all(row.absent_time == math.inf for row in self._rows):
            return self._joined
        previous_rows, self._rows = self._rows, []
        for members in _group_rows([line for line in lines if line.fixed]):
            previous = next((r for r in previous_rows if _share_row(r.line, members[0])), None)
            previous_rows = [row for row in previous_rows if row is not previous]
            self._rows.append(_continue_row(previous, members, time))
        joined = [row.line for row in self._rows]
        track_ids = {line.track_id for line in joined}
        joined += [line for line in lines if not line.fixed and line.track_id not in track_ids]
        for row in previous_rows:  # Its members can return on different frames.
            row.absent_time = min(row.absent_time, time)
            if time - row.absent_time < DROPOUT_TIMEOUT:
                self._rows.append(row)
        self._lines, self._joined = lines, joined
        return joined


def _continue_row(previous: _Row | None, members: list[TimedLine], time: float) -> _Row:
    if previous is None or len(previous.members) == len(members) == 1:
        return _Row(members, _join_lines(members, max(line.start for line in members)))
    old_starts = {line.track_id: line.start for line in previous.members}
    onsets = [line.start for line in members if line.start > old_starts.get(line.track_id, -1)]
    if any(all(_measure_overlap(old, new)[0] <= 0 for new in members) for old in previous.members):
        previous.absent_time = min(previous.absent_time, time)
        if time - previous.absent_time < DROPOUT_TIMEOUT:
            return previous
        onsets.append(previous.absent_time)
    start = previous.line.start
    if onsets:
        start = max(*onsets, start + _MIN_START_STEP)
    return _Row(members, _join_lines(members, start))


def _join_lines(lines: Sequence[TimedLine], start: float) -> TimedLine:
    if len(lines) == 1:
        return replace(lines[0], start=start)
    bounds = compute_bounds(np.concatenate([get_polygon(line) for line in lines]))
    return replace(
        lines[0],
        text=join_words(line.text for line in lines),
        start=start,
        score=min(line.score for line in lines),
        polygon=tuple((x, y) for x, y in rectangle_to_quad(*bounds.tolist()).tolist()),
        keyframes=(),
    )


def _group_rows(lines: Sequence[TimedLine]) -> list[list[TimedLine]]:
    rows: list[list[TimedLine]] = []
    for line in sorted(lines, key=lambda line: get_polygon(line)[0]):
        if row := next((row for row in rows if _share_row(row[-1], line)), None):
            row.append(line)
        else:
            rows.append([line])
    return rows


def _share_row(first: TimedLine, second: TimedLine) -> bool:
    return _measure_overlap(first, second)[1] > 0.5


def _measure_overlap(first: TimedLine, second: TimedLine) -> tuple[float, float]:
    """Return the shared width and height of two lines, as fractions of the smaller ones."""
    fractions = []
    for axis in 0, 1:
        a, b = ([point[axis] for point in get_polygon(line)] for line in (first, second))
        extent = min(max(a) - min(a), max(b) - min(b))
        fractions.append((min(max(a), max(b)) - max(min(a), min(b))) / max(extent, 1))
    return fractions[0], fractions[1]
