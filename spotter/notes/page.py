"""A page: the text of one slide or scrolled document, accumulated from snapshots.

Lines are identified by their text and their position in page coordinates, which are the screen
coordinates plus the scroll offset. So a page is the same whether or not a line kept its track.
"""

import math
import re
from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from rapidfuzz import fuzz

from spotter.core.text_boxes import TextBox, is_same_row
from spotter.notes.blocks import MIN_TITLE_SCALE
from spotter.notes.snapshots import Snapshot, shift_box
from spotter.results import TimedLine

_POSITION_TOLERANCE = 0.5  # Heights between two observations of one line.
_MAX_JITTER = 0.1  # Heights by which a static line may move.
_MAX_ENTRY_COUNT = 3000  # A longer page is split, which bounds memory.
_DURATION_EXPONENT = 0.05  # Beyond one second, duration only ranks otherwise equal readings.
_MIN_SCROLL_LINE_COUNT = 2  # Lines that must agree on a scroll offset.
_MIN_SCROLL_FRACTION = 0.5  # Of the text that an offset maps into the known part of the page.
_MAX_LOST_FRACTION = 0.2  # Of the text on screen; if more disappears, the page has ended.
_MIN_VARIANT_SIMILARITY = 70  # Percent, between two readings of a partly covered line.
_MIN_DURATION = 0.5  # Seconds; a line that is shown more briefly is noise, unless it scrolled.
_MIN_REMOVED_DURATION = 3.0  # Seconds, for a line that was removed before its page ended.
_MIN_TRANSIENT_COUNT = 3  # Removed lines at one position.
_MIN_BRIEF_SCORE = 0.5  # Of a line that scrolled past within `_MIN_DURATION`.
_DIGITS = re.compile(r"\d+")


@dataclass(slots=True, eq=False)
class Entry:
    """One reading of a line of the page."""

    box: TextBox  # In page coordinates; the mean of the observations.
    start: float
    end: float = 0.0
    duration: float = 0.0  # Seconds for which it was visible.
    score: float = 0.0
    is_removed: bool = False  # It disappeared without scrolling out of view.

    def add_observation(self, box: TextBox, score: float, snapshot: Snapshot) -> None:
        seconds = snapshot.end - snapshot.start
        self.duration += seconds
        step = (_get_position(box) - _get_position(self.box)) * seconds / self.duration
        self.box, self.score = shift_box(self.box, step), max(self.score, score)
        self.end, self.is_removed = snapshot.end, False

    @property
    def priority(self) -> float:
        """Ranks the readings at one position: complete, confident and lasting ones come first."""
        return (
            len(self.box.text)
            * (1 + self.score)
            * min(self.duration, self.duration**_DURATION_EXPONENT)
        )


@dataclass(frozen=True, slots=True)
class _Anchor:
    """The screen position of a line, and the time and scroll offset at which it arrived there."""

    box: TextBox
    time: float
    offset: complex


class Page:
    def __init__(self, start: float) -> None:
        self.start = self.end = self.image_time = start
        self.is_scrolled = False
        self.fixed_boxes: list[TextBox] = []  # Toolbars and the like, in screen coordinates.
        self._offset = 0j
        self._entries: dict[str, list[Entry]] = defaultdict(list)  # By text.
        self._entry_count = 0
        self._top, self._bottom = math.inf, -math.inf  # Of the entries.
        self._visible: list[Entry] = []  # In the latest snapshot.
        self._anchors: dict[str, list[_Anchor]] = {}  # Of the latest snapshot, by text.
        self._image_weight = 0.0

    def add_snapshot(self, snapshot: Snapshot) -> bool:
        """Add `snapshot` if it shows this page, and return whether it does."""
        if self._entry_count > _MAX_ENTRY_COUNT:
            return False
        boxes = [box for box in snapshot.boxes if not _overlaps_any(box, self.fixed_boxes)]
        anchors = {box: anchor for box in boxes if (anchor := self._find_anchor(box))}
        moved = [box for box in boxes if box not in anchors]
        offset = self._estimate_offset(moved, list(anchors))
        if offset is not None and abs(offset) > median(box.height for box in moved):
            self.is_scrolled = True
        if offset is not None and self.is_scrolled:
            self._offset = offset
            for box, anchor in anchors.items():
                if snapshot.boxes[box].fixed and self._is_fixed(anchor, moved):
                    self._add_fixed_box(anchor)
                    boxes.remove(box)
        else:
            offset = self._offset if offset is None else offset
            lost = self._find_lost_entries([shift_box(box, offset) for box in boxes])
            if self._is_page_change(lost):
                return False
            self._offset = offset
            for entry in lost:
                entry.is_removed = True
        self.start, self.end = self.start if self._entries else snapshot.start, snapshot.end
        self._visible = [self._observe_box(box, snapshot.boxes[box], snapshot) for box in boxes]
        self._anchors = defaultdict(list)
        for box in boxes:
            self._anchors[box.text].append(anchors.get(box) or _Anchor(box, snapshot.start, offset))
        self._update_image_time(snapshot)
        return True

    def discard_transition(self, following: Snapshot) -> None:
        """Remove the lines of the `following` page that faded in before this page's faded out."""
        for box in following.boxes:
            entry = self._find_entry(shift_box(box, self._offset))
            if entry and entry.start > max(self.start, self.end - _MIN_DURATION):
                self._entries[box.text].remove(entry)

    def select_boxes(self) -> list[TextBox]:
        """Return the best reading of each line of the page, in page coordinates."""
        entries = [entry for group in self._entries.values() for entry in group]
        removed = [entry.box for entry in entries if entry.is_removed and not self.is_scrolled]
        selected: list[TextBox] = []  # Sorted by y.
        for entry in sorted(filter(self._is_reliable, entries), key=lambda e: -e.priority):
            box = entry.box
            start, stop = (bisect(selected, box.y + s * box.height, key=_get_y) for s in (-2, 2))
            if not (_overlaps_any(box, selected[start:stop]) or _is_transient(entry, removed)):
                insort(selected, box, key=_get_y)
        return selected

    def _is_reliable(self, entry: Entry) -> bool:
        if entry.is_removed and entry.end < self.end - _MIN_DURATION and not self.is_scrolled:
            return entry.duration >= _MIN_REMOVED_DURATION
        has_scrolled_past = self.is_scrolled and not entry.is_removed
        return entry.duration >= _MIN_DURATION or (
            has_scrolled_past and entry.score >= _MIN_BRIEF_SCORE
        )

    def _find_entry(self, box: TextBox) -> Entry | None:
        entries = self._entries.get(box.text, ())
        return next((e for e in entries if _is_near(e.box, box, _POSITION_TOLERANCE)), None)

    def _find_anchor(self, box: TextBox) -> _Anchor | None:
        anchors = self._anchors.get(box.text, ())
        return next((a for a in anchors if _is_near(a.box, box, _MAX_JITTER)), None)

    def _observe_box(self, screen_box: TextBox, line: TimedLine, snapshot: Snapshot) -> Entry:
        box = shift_box(screen_box, self._offset)
        if not (entry := self._find_entry(box)):
            self._entries[box.text].append(entry := Entry(box, snapshot.start))
            self._entry_count += 1
            self._top, self._bottom = min(self._top, box.y), max(self._bottom, box.y)
        entry.add_observation(box, line.score, snapshot)
        return entry

    def _estimate_offset(self, moved: list[TextBox], static: list[TextBox]) -> complex | None:
        """Return the scroll offset that most of the `moved` text votes for, or None."""
        votes = [
            (_get_position(entry.box) - _get_position(box), box)
            for box in moved
            for entry in self._entries.get(box.text, ())
        ]
        if len(votes) < _MIN_SCROLL_LINE_COUNT:
            return None
        # A text that occurs often is weak evidence, so only the rarest propose offsets.
        proposals = sorted(votes, key=lambda vote: len(self._entries[vote[1].text]))[: len(moved)]
        supporters = max(
            (
                {b: o for o, b in votes if abs(o - offset) < _POSITION_TOLERANCE * b.height}
                for offset, _ in proposals
            ),
            key=_sum_weights,
        )
        offset = sum(supporters.values()) / len(supporters)
        top, bottom = self._top - offset.imag, self._bottom - offset.imag
        expected_weight = _sum_weights(box for box in moved if top <= box.y <= bottom)
        # Lines that are still in position between the moved ones contradict a scroll.
        expected_weight += _sum_weights(
            box
            for box in static
            if _is_among(box, list(supporters)) and not self._find_entry(shift_box(box, offset))
        )
        if (
            len(supporters) < _MIN_SCROLL_LINE_COUNT
            or _sum_weights(supporters) < _MIN_SCROLL_FRACTION * expected_weight
        ):
            return None
        # Noise in the horizontal offset would accumulate and corrupt indentation.
        height = min(box.height for box in supporters)
        is_vertical = abs(offset.real - self._offset.real) < _POSITION_TOLERANCE * height
        return complex(self._offset.real, offset.imag) if is_vertical else offset

    def _is_fixed(self, anchor: _Anchor, moved: Sequence[TextBox]) -> bool:
        """Return whether the line of `anchor` did not follow the scroll of the `moved` lines."""
        # A text that recurs in the page may have been replaced by an equal line.
        text = anchor.box.text
        count = sum(entry.start <= anchor.time for entry in self._entries[text])
        return (
            abs(self._offset - anchor.offset) > anchor.box.height
            and count + sum(box.text == text for box in moved) == 1
            and not _is_among(anchor.box, moved)
        )

    def _add_fixed_box(self, anchor: _Anchor) -> None:
        self.fixed_boxes.append(box := anchor.box)
        self._entries[box.text] = [e for e in self._entries[box.text] if e.start < anchor.time]

    def _is_page_change(self, lost: Sequence[Entry]) -> bool:
        """Return whether the `lost` entries include the title, or much of the other text."""
        if not lost:
            return False
        body = [entry.box for entry in self._visible]
        largest = max(self._visible, key=lambda entry: entry.box.font_size)
        if largest.box.font_size > MIN_TITLE_SCALE * median(box.font_size for box in body):
            if largest in lost and largest.duration >= _MIN_DURATION:
                return True
            body.remove(largest.box)
        lost_weight = _sum_weights(entry.box for entry in lost if entry.box in body)
        return lost_weight > _MAX_LOST_FRACTION * _sum_weights(body)

    def _find_lost_entries(self, boxes: Sequence[TextBox]) -> list[Entry]:
        """Return the entries of the latest snapshot of which `boxes` hold no reading."""
        present = set(map(self._find_entry, boxes))
        return [
            entry
            for entry in self._visible
            if entry not in present and not any(_is_variant(entry.box, box) for box in boxes)
        ]

    def _update_image_time(self, snapshot: Snapshot) -> None:
        """Select the middle of the most complete snapshot before the first scroll."""
        seconds = snapshot.end - snapshot.start
        weight = _sum_weights(entry.box for entry in self._visible) * min(seconds, _MIN_DURATION)
        if not self.is_scrolled and weight >= self._image_weight:
            self._image_weight, self.image_time = weight, snapshot.start + seconds / 2


def _is_transient(entry: Entry, removed: Sequence[TextBox]) -> bool:
    """Return whether `entry` is a brief value of a line that keeps changing, such as a clock."""
    return entry.duration < _MIN_REMOVED_DURATION and (
        sum(_is_overlapping(entry.box, box) for box in removed) >= _MIN_TRANSIENT_COUNT
    )


def _get_position(box: TextBox) -> complex:
    return complex((box.left + box.right) / 2, box.y)


def _get_y(box: TextBox) -> float:
    return box.y


def _is_near(first: TextBox, second: TextBox, max_distance: float) -> bool:
    """Return whether the centers are closer than `max_distance` heights."""
    return abs(_get_position(first) - _get_position(second)) < max_distance * second.height


def _sum_weights(boxes: Iterable[TextBox]) -> float:
    """Return the area of `boxes`, so that a title counts for more than a footnote."""
    return math.fsum(box.width * box.height for box in boxes)


def _is_overlapping(first: TextBox, second: TextBox) -> bool:
    overlap = min(first.right, second.right) - max(first.left, second.left)
    min_overlap = min(first.height, first.width / 2, second.width / 2)
    return overlap > min_overlap and is_same_row(first, second)


def _overlaps_any(box: TextBox, others: Iterable[TextBox]) -> bool:
    return any(_is_overlapping(box, other) for other in others)


def _is_among(box: TextBox, others: Sequence[TextBox]) -> bool:
    """Return whether `box` is within the bounds of `others`."""
    return (
        min(other.y for other in others) < box.y < max(other.y for other in others)
        and min(other.left for other in others) < box.right
        and box.left < max(other.right for other in others)
    )


def _is_variant(old: TextBox, new: TextBox) -> bool:
    """Return whether `new` is `old` partly covered, extended or misread. Numbers must agree."""
    if not _is_overlapping(old, new):
        return False
    shorter, longer = sorted((old.text, new.text), key=len)
    return shorter in longer or (
        fuzz.ratio(shorter, longer) >= _MIN_VARIANT_SIMILARITY
        and _DIGITS.findall(shorter) == _DIGITS.findall(longer)
    )
