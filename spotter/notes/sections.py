"""The sections of a talk: one per distinct page, without the text that all pages share."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import median

from spotter.core.text_boxes import TextBox
from spotter.core.text_layout import Block, arrange_boxes
from spotter.notes.blocks import MIN_TITLE_SCALE, remove_line_numbers, split_title
from spotter.notes.page import Page
from spotter.notes.snapshots import Snapshot, iter_snapshots
from spotter.results import TimedLine

_RETURN_TIMEOUT = 1.0  # Seconds for which a page may be covered, or blurred by scrolling.
_WINDOW_SIZE = 30  # Pages among which repeated pages and footers are recognized.
_MIN_REPEATED_FRACTION = 0.95  # Of the characters of a page that another page also has.
_MIN_FOOTER_COUNT = 3  # Pages on which a line must recur to be a footer.
_BODY_BOUNDS = 0.08, 0.85, 0.75  # Top, bottom and right, as fractions of the frame.
_PAGE_NUMBER = re.compile(r"\d{1,3}( ?/ ?\d{1,3})?")


@dataclass(frozen=True, slots=True)
class Section:
    start: float
    image_time: float  # When the slide is complete, or the page has not yet scrolled.
    title: str | None
    blocks: list[Block]


@dataclass(frozen=True, slots=True)
class _PageText:
    start: float
    image_time: float
    boxes: list[TextBox]
    fixed_boxes: list[TextBox]
    margin_boxes: list[TextBox]  # Those of `boxes` that may be a header or footer.
    body_counts: Counter[str]  # The texts of the others, and of a title.


def iter_sections(lines: Iterable[TimedLine], width: int, height: int) -> Iterator[Section]:
    """Yield the sections of `lines`, which are sorted by start, for frames of the given size."""
    window: deque[_PageText] = deque()
    previous: deque[_PageText] = deque(maxlen=_WINDOW_SIZE)

    def pop_section() -> Section:
        counts = Counter(t for p in (*previous, *window) for t in {b.text for b in p.margin_boxes})
        previous.append(page := window.popleft())
        footers = {box for box in page.margin_boxes if counts[box.text] >= _MIN_FOOTER_COUNT}
        return _create_section(page, footers)

    for page in _iter_pages(iter_snapshots(lines)):
        text = _extract_text(page, width, height)
        if not text.boxes or any(_is_contained(text, other) for other in (*previous, *window)):
            continue
        index = next((i for i, other in enumerate(window) if _is_continued(other, text)), None)
        if index is None:
            window.append(text)
        else:
            window[index] = replace(text, start=window[index].start)
        if len(window) > _WINDOW_SIZE:
            yield pop_section()
    while window:
        yield pop_section()


def _iter_pages(snapshots: Iterator[Snapshot]) -> Iterator[Page]:
    """Split `snapshots` where a page is absent for longer than `_RETURN_TIMEOUT`."""
    page: Page | None = None
    replayed: deque[Snapshot] = deque()
    rejected: list[Snapshot] = []
    while True:
        snapshot = replayed.popleft() if replayed else next(snapshots, None)
        if snapshot:
            page = page or Page(snapshot.start)
            if page.add_snapshot(snapshot):
                rejected = []
                continue
            rejected.append(snapshot)
            if snapshot.end - rejected[0].start < _RETURN_TIMEOUT:
                continue
        if page and rejected:
            page.discard_transition(rejected[0])
        if page:
            yield page
        if not rejected:
            return
        replayed.extendleft(reversed(rejected))
        page, rejected = None, []


def _extract_text(page: Page, width: int, height: int) -> _PageText:
    boxes, (top, bottom, right) = page.select_boxes(), _BODY_BOUNDS
    margin_boxes = []
    if not page.is_scrolled:
        boxes = _remove_page_number(boxes, bottom * height)
        # A title that several slides share is larger than a header.
        max_size = MIN_TITLE_SCALE * median([box.font_size for box in boxes] or [0])
        margin_boxes = [
            box
            for box in boxes
            if (not top < box.y / height < bottom or box.left > right * width)
            and box.font_size < max_size
        ]
    counts = Counter(box.text for box in [b for b in boxes if b not in margin_boxes] or boxes)
    return _PageText(page.start, page.image_time, boxes, page.fixed_boxes, margin_boxes, counts)


def _remove_page_number(boxes: list[TextBox], min_y: float) -> list[TextBox]:
    """Remove a number below `min_y`, unless there are more, as in a table or on a chart's axis."""
    numbers = [box for box in boxes if box.y > min_y and _PAGE_NUMBER.fullmatch(box.text)]
    if len(numbers) != 1 or sum(abs(b.left - numbers[0].left) < b.height for b in boxes) > 2:
        return boxes
    return [box for box in boxes if box is not numbers[0]]


def _is_contained(page: _PageText, other: _PageText) -> bool:
    """Return whether `other` has nearly all lines of `page`, and all of those with numbers."""
    counts = page.body_counts
    missing = "".join((counts - other.body_counts).elements())
    max_length = (1 - _MIN_REPEATED_FRACTION) * sum(map(len, counts.elements()))
    return (
        len(missing) <= max_length
        and not any(map(str.isdigit, missing))
        and _has_same_top(page, other)
    )


def _is_continued(page: _PageText, later: _PageText) -> bool:
    return len(later.boxes) > len(page.boxes) and _is_contained(page, later)


def _has_same_top(page: _PageText, other: _PageText) -> bool:
    """Return whether both start alike: a divider slide may repeat one item of an agenda."""
    first, second = (min(each.boxes, key=lambda box: box.y) for each in (page, other))
    return first.text == second.text or abs(first.y - second.y) < first.height


def _create_section(page: _PageText, footers: set[TextBox]) -> Section:
    boxes = [box for box in page.boxes if box not in footers]
    title, blocks = split_title(arrange_boxes(boxes))
    fixed_blocks = arrange_boxes(page.fixed_boxes)
    if title is None:  # The title bar of a window.
        title, fixed_blocks = split_title(fixed_blocks)
    blocks = [remove_line_numbers(block) for block in blocks + fixed_blocks]
    return Section(page.start, page.image_time, title, blocks)
