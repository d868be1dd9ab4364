"""Placement of line labels so that they cover neither text nor each other."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import cv2
import numpy as np

from spotter.core.geometry import Array, Rectangle
from spotter.output.labels import render_label
from spotter.results import Word, join_words

MIN_LABEL_SIZE = 11  # Pixels per em; smaller text is illegible.
_MAX_RELATIVE_SIZE = 0.7  # Of the line's height.
_GAP = 3  # Pixels between a label and its line.
_CLEARANCE = 1  # Pixels between a label and anything else.


class PlacedImage(NamedTuple):
    image: Array
    x: int
    y: int

    @property
    def rectangle(self) -> Rectangle:
        return self.x, self.y, self.x + self.image.shape[1], self.y + self.image.shape[0]


class LabelLayout:
    """Greedy placement, largest line first. A line with no free side gets no label.

    A line keeps the side that it had in the previous frame while that is free.
    """

    def __init__(self) -> None:
        self._previous_sides: dict[int | None, int] = {}  # By the track of a line's first word.

    def place_labels(
        self,
        words: Sequence[Word],
        quads: Array,
        shape: tuple[int, ...],
        max_size: int,
        reserved: Rectangle | None = None,
    ) -> list[PlacedImage]:
        """Label the lines of `words`, whose (n, 4, 2) `quads` are in an image of `shape`."""
        occupied = np.zeros(shape[:2], np.uint8)
        if reserved:
            cv2.rectangle(occupied, reserved[:2], reserved[2:], 1, cv2.FILLED)
        for quad in np.rint(quads).astype(np.int32):
            cv2.fillConvexPoly(occupied, quad, 1)
        labels, sides = [], {}
        for line_height, text, track, bounds in sorted(
            _iter_lines(words, quads), key=lambda line: -line[0]
        ):
            size = max(min(round(line_height * _MAX_RELATIVE_SIZE), max_size), MIN_LABEL_SIZE)
            previous_side = 0 if track is None else self._previous_sides.get(track, 0)
            for side, label in _iter_candidates(text, size, bounds, shape, previous_side):
                if _is_free(occupied, label.rectangle):
                    left, top, right, bottom = label.rectangle
                    occupied[top:bottom, left:right] = 1
                    labels.append(label)
                    sides[track] = side
                    break
        self._previous_sides = sides
        return labels


def _iter_lines(
    words: Sequence[Word], quads: Array
) -> Iterator[tuple[float, str, int | None, Rectangle]]:
    """Yield the text height, the text, the first track and the bounds of each line with text."""
    heights = np.hypot(*(quads[:, 3] - quads[:, 0]).T).tolist()
    minima, maxima = (np.rint(each).astype(int).tolist() for each in (quads.min(1), quads.max(1)))
    start = 0
    for _, group in groupby(words, attrgetter("line")):
        line_words = list(group)
        span = slice(start, start := start + len(line_words))
        if text := join_words(word.text or "" for word in line_words):
            left, top = map(min, zip(*minima[span], strict=True))
            right, bottom = map(max, zip(*maxima[span], strict=True))
            yield max(heights[span]), text, line_words[0].track, (left, top, right, bottom)


def _iter_candidates(
    text: str, size: int, bounds: Rectangle, shape: tuple[int, ...], first_side: int
) -> Iterator[tuple[int, PlacedImage]]:
    """Yield positions above, below, right and left of `bounds`, and then smaller labels there."""
    left, top, right, bottom = bounds
    for label_size in dict.fromkeys([size, max(size * 3 // 4, MIN_LABEL_SIZE)]):
        if (image := render_label(text, label_size)) is None:
            return
        height, width = image.shape[:2]
        x, y = min(max(left, 0), shape[1] - width), (top + bottom - height) // 2
        positions = (
            (x, top - _GAP - height),
            (x, bottom + _GAP),
            (right + _GAP, y),
            (left - _GAP - width, y),
        )
        for side in dict.fromkeys([first_side, *range(len(positions))]):
            yield side, PlacedImage(image, *positions[side])


def _is_free(occupied: Array, rectangle: Rectangle) -> bool:
    left, top, right, bottom = rectangle
    if min(left, top) < 0 or right > occupied.shape[1] or bottom > occupied.shape[0]:
        return False
    rows = slice(max(top - _CLEARANCE, 0), bottom + _CLEARANCE)
    return not cv2.hasNonZero(occupied[rows, max(left - _CLEARANCE, 0) : right + _CLEARANCE])
