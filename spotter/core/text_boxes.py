"""Upright boxes of text, and their grouping into rows."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from spotter.results import Polygon

# Approximate advance widths of a proportional font, in ems.
_PROPORTIONAL_WIDTHS = (
    dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZ#&+<=>~", 0.68)
    | dict.fromkeys(" .,:;!|'ijlI", 0.28)
    | dict.fromkeys('frt()[]/\\-"J', 0.36)
    | dict.fromkeys("mwMW@%", 0.86)
)
_DEFAULT_WIDTH = 0.57
_MIN_MEASURABLE_LENGTH = 4  # Characters from whose width a font size can be estimated.
_MAX_HEIGHT = 1.15  # Ems; a detected box can be much taller than its glyphs.
_ROW_TOLERANCE = 0.25  # Heights around the center of a box that overlap within a row.
LIST_MARKER = re.compile("(?:[•◦▪▫■□●○‣►▶➢✓·]|[-*\u2013—](?= |$))\\s*")


@dataclass(frozen=True, slots=True, eq=False)
class TextBox:
    """A line of text. Coordinates are in pixels."""

    text: str
    left: float
    right: float
    y: float  # Of the center.
    height: float
    words: tuple[TextBox, ...] = ()  # Empty if their positions are unknown.

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def font_size(self) -> float:
        """The em size in pixels, which unlike `height` is independent of ascenders."""
        if len(self.text) < _MIN_MEASURABLE_LENGTH:
            return self.height
        return self.width / estimate_width(self.text)


type Row = list[TextBox]


@lru_cache(1024)
def estimate_width(text: str) -> float:
    """Return the width of `text` in a typical proportional font, in ems."""
    widths = (
        _PROPORTIONAL_WIDTHS.get(character) or (0, _DEFAULT_WIDTH, 1)[count_cells(character)]
        for character in text
    )
    return max(sum(widths), _DEFAULT_WIDTH)


def count_cells(text: str) -> int:
    """Return the width of `text` in the cells of a monospaced font."""
    if text.isascii():
        return len(text)
    return sum(
        1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )


def measure_angle(polygon: Polygon) -> float:
    """Return the direction of the baseline, in radians clockwise from the x axis."""
    return math.atan2(polygon[1][1] - polygon[0][1], polygon[1][0] - polygon[0][0])


def create_text_box(text: str, polygon: Polygon, angle: float = 0.0) -> TextBox:
    """Return the box of `polygon` in a coordinate system that is rotated by `angle` radians."""
    x, y = (sum(values) / len(polygon) for values in zip(*polygon, strict=True))
    x, y = x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
    width, height = (max(math.dist(polygon[0], polygon[index]), 1) for index in (1, 3))
    if len(text) >= _MIN_MEASURABLE_LENGTH:
        height = min(height, _MAX_HEIGHT * width / estimate_width(text))
    return TextBox(text, x - width / 2, x + width / 2, y, height)


def join_boxes(boxes: Sequence[TextBox]) -> TextBox:
    """Return one box for the `boxes` of a line, which are in reading order."""
    if len(boxes) == 1:
        return boxes[0]
    widest = max(boxes, key=lambda box: box.width)
    left, right = min(box.left for box in boxes), max(box.right for box in boxes)
    text = " ".join(box.text for box in boxes)
    return TextBox(text, left, right, widest.y, widest.height, tuple(iter_words(boxes)))


def iter_words(boxes: Iterable[TextBox]) -> Iterable[TextBox]:
    """Yield the smallest parts of `boxes` whose positions are known."""
    return (word for box in boxes for word in box.words or (box,))


def split_rows(boxes: Iterable[TextBox]) -> list[Row]:
    """Group `boxes` into rows from top to bottom, each sorted from left to right."""
    rows: list[Row] = []
    for box in sorted(boxes, key=lambda box: box.y):
        if rows and is_same_row(rows[-1][0], box):
            rows[-1].append(box)
        else:
            rows.append([box])
    return [sorted(row, key=lambda box: box.left) for row in rows]


def is_same_row(first: TextBox, second: TextBox) -> bool:
    return abs(first.y - second.y) < _ROW_TOLERANCE * (first.height + second.height)
