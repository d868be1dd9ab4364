"""Subtitle cues, built by a sweep over the times at which lines appear and disappear."""

import heapq
import math
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby
from operator import itemgetter
from typing import Literal

from spotter.captions.config import DEFAULT_CONFIG, CaptionConfig
from spotter.captions.rows import Box, are_adjacent, interpolate_box, merge_boxes
from spotter.results import TimedLine, join_words

type Alignment = Literal["left", "center", "right"]

_TIME_PRECISION = 1e-4  # Seconds. Closer times differ only by rounding.


@dataclass(frozen=True)
class Cue:
    text: str  # Rows joined by "\n".
    start: float
    end: float
    top: bool  # True in the upper half of the frame.
    box: tuple[float, float, float, float] | None = None  # Left, top, right and bottom in pixels.
    alignment: Alignment = "center"
    lines: tuple[TimedLine, ...] = field(default=(), compare=False, repr=False)  # Reading order.


@dataclass(frozen=True, eq=False, slots=True)
class _Appearance:
    """An interval during which a line is visible."""

    line: TimedLine
    start: float
    end: float
    box: Box  # At `line.time`.

    def get_box(self, time: float) -> Box:
        """Return the box of the complete text, moved to its position at `time`."""
        keyframes, box = self.line.keyframes, self.box
        if len(keyframes) < 2:
            return box
        source, target = (interpolate_box(keyframes, t) for t in (self.line.time, time))
        dx, dy = target.center_x - source.center_x, target.center_y - source.center_y
        return Box(box.left + dx, box.top + dy, box.right + dx, box.bottom + dy)


type _Stack = frozenset[_Appearance]


@dataclass(eq=False)
class _Draft:
    """An interval during which a stack of rows does not change."""

    stack: _Stack
    start: float
    new_rows: _Stack  # The rows that no earlier cue contains.
    previous: _Draft | None  # The draft that ended at `start` and shares a row with this one.
    end: float = math.inf
    is_merged: bool = False  # It is part of another draft, and gives no cue.


def iter_cues(
    lines: Iterable[TimedLine], width: int, height: int, config: CaptionConfig = DEFAULT_CONFIG
) -> Iterator[Cue]:
    """Yield one cue per interval in which a stack of adjacent `lines` does not change.

    `lines` are sorted by start. The cues are sorted by start, then from top to bottom.
    """
    drafts = _iter_drafts(_iter_visible_rows(lines), config)
    cues = (_create_cue(draft, width, height) for draft in drafts if not draft.is_merged)
    return _merge_repeated_cues(cues, config)


def _iter_appearances(line: TimedLine) -> Iterator[_Appearance]:
    box = Box.from_polygon(line.polygon)
    start: float | None = line.start
    for keyframe in line.keyframes:
        if keyframe.visible and start is None:
            start = keyframe.time
        elif not keyframe.visible and start is not None:
            yield _Appearance(line, start, min(keyframe.time, line.end), box)
            start = None
    if start is not None:
        yield _Appearance(line, start, line.end, box)


def _iter_visible_rows(lines: Iterable[TimedLine]) -> Iterator[tuple[float, list[_Appearance]]]:
    """Yield each time at which a row appears or disappears, with the rows visible from then."""
    events: list[tuple[float, int, _Appearance]] = []
    sequence_numbers = count()
    visible_rows: dict[_Appearance, None] = {}

    def pop_events(before: float) -> Iterator[tuple[float, list[_Appearance]]]:
        while events and (time := events[0][0]) < before - _TIME_PRECISION:
            while events and events[0][0] <= time + _TIME_PRECISION:
                row = heapq.heappop(events)[2]
                if row in visible_rows:
                    del visible_rows[row]
                else:
                    visible_rows[row] = None
            yield time, list(visible_rows)

    for line in lines:
        yield from pop_events(line.start)
        for row in _iter_appearances(line) if line.text else ():
            # The image of a single frame has no duration, but its text still gives a cue.
            end = max(row.end, row.start + 2 * _TIME_PRECISION * (line.start == line.end))
            for time in (row.start, end):
                heapq.heappush(events, (time, next(sequence_numbers), row))
    yield from pop_events(math.inf)


def _remove_replaced_rows(rows: list[_Appearance], time: float) -> list[_Appearance]:
    """Remove each row that ends by `time` and has a later row in its position, as in a dissolve."""

    def is_replaced(row: _Appearance) -> bool:
        box = row.get_box(time)
        return any(
            other.start > row.start
            and other.end > row.end
            and other.get_box(time).contains_point(box.center_x, box.center_y)
            for other in rows
        )

    return [row for row in rows if row.end > time or not is_replaced(row)]


def _group_stacks(rows: Sequence[_Appearance], time: float, config: CaptionConfig) -> list[_Stack]:
    """Return the connected components of adjacent `rows`, from top to bottom."""
    entries = sorted(((row.get_box(time), row) for row in rows), key=lambda entry: entry[0].top)
    max_gap = config.max_row_gap * max((box.height for box, _ in entries), default=0)
    components = {row: [row] for _, row in entries}
    nearby_entries: list[tuple[Box, _Appearance]] = []
    for box, row in entries:
        nearby_entries = [entry for entry in nearby_entries if entry[0].bottom + max_gap > box.top]
        for other_box, other in nearby_entries:
            if components[row] is not components[other] and are_adjacent(box, other_box, config):
                smaller, larger = sorted((components[row], components[other]), key=len)
                larger += smaller
                components.update(dict.fromkeys(smaller, larger))
        nearby_entries.append((box, row))
    return [frozenset(members) for row, members in components.items() if members[0] is row]


def _iter_drafts(
    states: Iterable[tuple[float, list[_Appearance]]], config: CaptionConfig
) -> Iterator[_Draft]:
    """Yield the drafts in order of start, each when it can no longer change."""
    tolerance = config.time_tolerance
    open_drafts: dict[_Stack, _Draft] = {}
    pending: list[tuple[float, int, _Draft]] = []
    sequence_numbers = count()
    for time, rows in states:
        rows = _remove_replaced_rows(rows, time + tolerance)
        stacks = _group_stacks(rows, time + tolerance, config)
        closed_drafts = [
            open_drafts.pop(stack) for stack in list(open_drafts) if stack not in stacks
        ]
        new_rows = frozenset(row for row in rows if row.start >= time - _TIME_PRECISION)
        new_drafts = [_Draft(s, time, s & new_rows, None) for s in stacks if s not in open_drafts]
        for draft in closed_drafts:
            draft.end = time
            successors = [other for other in new_drafts if other.stack & draft.stack]
            _link_drafts(draft, successors, tolerance)
        for draft in new_drafts:
            open_drafts[draft.stack] = draft
            heapq.heappush(pending, (draft.start, next(sequence_numbers), draft))
        while pending and pending[0][2].end < time - 2 * tolerance:
            yield heapq.heappop(pending)[2]
    yield from map(itemgetter(2), sorted(pending))


def _link_drafts(draft: _Draft, successors: Sequence[_Draft], tolerance: float) -> None:
    """Merge a closed `draft` into a neighbor if it is a transition and no row is lost by that."""
    previous, draft.previous = draft.previous, None
    if draft.end - draft.start <= tolerance:
        for successor in successors:
            if draft.new_rows <= successor.stack:
                successor.start = min(successor.start, draft.start)
                successor.new_rows |= draft.new_rows
                successor.previous, draft.is_merged = previous, True
                return
        if previous and not draft.new_rows:
            previous.end, draft.is_merged = draft.end, True
    for successor in successors:
        successor.previous = draft


def _create_cue(draft: _Draft, width: int, height: int) -> Cue:
    time = (draft.start + draft.end) / 2
    entries = [(row.get_box(time), row.line) for row in draft.stack]
    rows: list[list[tuple[Box, TimedLine]]] = []
    for box, line in sorted(entries, key=lambda entry: (entry[0].center_y, entry[0].left)):
        first_box = rows[-1][0][0] if rows else None
        if not first_box or box.center_y - first_box.center_y > (box.height + first_box.height) / 4:
            rows.append([])
        rows[-1].append((box, line))
    for row in rows:
        is_reversed = _is_right_to_left("".join(line.text or "" for _, line in row))
        row.sort(key=lambda entry: entry[0].center_x, reverse=is_reversed)
    text = "\n".join(join_words(line.text or "" for _, line in row) for row in rows)
    row_boxes = [merge_boxes(box for box, _ in row) for row in rows]
    box, lines = merge_boxes(row_boxes), tuple(line for row in rows for _, line in row)
    is_top, alignment = box.center_y < height / 2, _find_alignment(row_boxes, width)
    return Cue(text, draft.start, draft.end, is_top, box, alignment, lines)


def _is_right_to_left(text: str) -> bool:
    classes = [unicodedata.bidirectional(character) for character in text]
    return classes.count("R") + classes.count("AL") > classes.count("L")


def _find_alignment(row_boxes: Sequence[Box], width: int) -> Alignment:
    """Return the anchor that the rows share; if several are shared, use the frame position."""
    box, tolerance = merge_boxes(row_boxes), row_boxes[0].height
    anchors = list(zip(*(row_box.anchors for row_box in row_boxes), strict=True))
    offsets: dict[Alignment, float] = {
        "left": box.left,
        "center": abs(box.center_x - width / 2),
        "right": width - box.right,
    }
    costs = {
        alignment: (max(max(values) - min(values), tolerance), offset)
        for (alignment, offset), values in zip(offsets.items(), anchors[:3], strict=True)
    }
    return min(costs, key=costs.__getitem__)


def _merge_repeated_cues(cues: Iterable[Cue], config: CaptionConfig) -> Iterator[Cue]:
    """Join cues with equal text at one position that follow each other without a gap."""
    pending: dict[int, Cue] = {}
    open_indices: list[int] = []
    next_index, indices = 0, count()
    for start, simultaneous_cues in groupby(cues, lambda cue: cue.start):
        open_indices = [i for i in open_indices if pending[i].end >= start - _TIME_PRECISION]
        while next_index in pending and next_index not in open_indices:
            yield pending.pop(next_index)
            next_index += 1
        for cue in sorted(simultaneous_cues, key=lambda cue: _get_box(cue).top):
            matches = (i for i in open_indices if _is_continuation(pending[i], cue, config))
            if (index := next(matches, None)) is not None:
                pending[index] = replace(pending[index], end=cue.end)
            else:
                open_indices.append(next(indices))
                pending[open_indices[-1]] = cue
    yield from pending.values()


def _get_box(cue: Cue) -> Box:
    assert cue.box
    return Box(*cue.box)


def _is_continuation(cue: Cue, next_cue: Cue, config: CaptionConfig) -> bool:
    return (
        cue.text == next_cue.text
        and abs(cue.end - next_cue.start) <= _TIME_PRECISION
        and are_adjacent(_get_box(cue), _get_box(next_cue), config)
    )
