"""Opaque boxes behind captions, which separate them from the text that they cover."""

import math
from itertools import pairwise

import cv2
import numpy as np

from spotter.core.boxes import HEIGHT, LENGTH, X, merge_boxes
from spotter.core.geometry import Array

_PANEL_TOLERANCE = 4  # Gray levels within which a panel is flat.
_PANEL_HALF_HEIGHTS = 0.7, 0.45  # Text heights: of a padded panel, and of a tight one.
_MIN_PANEL_LENGTH = 4  # Text heights; a shorter panel may be the highlight of one word.


def find_panel(luma: Array, boxes: Array, half_height: float) -> tuple[float, float] | None:
    """Return the left and right x of an opaque box behind all or part of a level line.

    The box must extend `half_height` text heights above and below the center of the line.
    A side is infinite if the box does not end there, or is as dark as its surroundings.
    """
    x, y, length, height, angle, _ = merge_boxes(boxes).tolist()
    if abs(angle) * length > 0.5 * height or length < _MIN_PANEL_LENGTH * height:
        return None
    first, last = max(round(x - length / 2 - height), 0), max(round(x + length / 2 + height), 0)
    strip = luma[
        max(round(y - half_height * height), 0) : max(round(y + half_height * height), 0),
        first:last,
    ]
    if strip.size < _MIN_PANEL_LENGTH * height**2 / 2:
        return None
    counts = cv2.calcHist([strip], [0], None, [256], [0, 256]).ravel()
    level = int(counts.argmax())
    low, high = max(level - _PANEL_TOLERANCE, 0), level + _PANEL_TOLERANCE
    if counts[low : high + 1].sum() < 0.2 * strip.size:
        return None
    # Per column, the fraction of the line's height that has the panel's level.
    coverage = cv2.inRange(strip, low, high).mean(0) / 255
    width = max(round(0.7 * height), 4)
    means = np.convolve(coverage, np.full(width, 1 / width))  # Index i ends at column i.
    before, after = means[: len(coverage)], means[width - 1 :]
    is_full = coverage > 0.85
    lefts = np.flatnonzero(is_full[1:] & ~is_full[:-1] & (before[:-1] < 0.27) & (after[1:] > 0.4))
    rights = np.flatnonzero(is_full[:-1] & ~is_full[1:] & (after[1:] < 0.27) & (before[:-1] > 0.4))
    edges = sorted({0, *(lefts + 1).tolist(), *(rights + 1).tolist(), len(coverage)})
    left, right = max(pairwise(edges), key=lambda span: coverage[span[0] : span[1]].sum())
    if (
        len(edges) == 2
        or right - left < _MIN_PANEL_LENGTH * height
        or coverage[left:right].mean() < 0.45
    ):
        return None
    # Unlike a flat part of the scene, a panel has a straight edge just above or below the text.
    area = (
        cv2.inRange(
            luma[max(round(y - 1.5 * height), 0) : round(y + 1.5 * height), first:last], low, high
        )
        / 255
    )
    rows = area[:, left:right].mean(1)
    inner, outer = np.maximum(rows[:-3], rows[3:]), np.minimum(rows[:-3], rows[3:])
    if not ((inner > 0.93) & (outer < 0.35)).any():
        return None
    # Dense glyphs also hide the panel's level, but not in the rows above and below them.
    clear = area[rows > 0.93].mean(0)
    has_left = left > 0 and clear[max(left - width, 0) : left].mean() < 0.6
    has_right = right < len(clear) and clear[right : right + width].mean() < 0.6
    sides = first + left if has_left else -math.inf, first + right if has_right else math.inf
    return sides if has_left or has_right else None


def split_at_panel(luma: Array, boxes: Array) -> list[tuple[Array, tuple[float, float], bool]]:
    """Return the parts of a line left of, on and right of a panel. Each has its crop limits, and
    whether it is beside the panel."""
    panels = (find_panel(luma, boxes, half_height) for half_height in _PANEL_HALF_HEIGHTS)
    if len(boxes) < 2 or (panel := next(filter(None, panels), None)) is None:
        return [(boxes, (math.inf, math.inf), False)]
    # A glyph that touches the panel's edge may be taken for it, so that edge cuts only where
    # there is text beyond it.
    x, _, length, height, *_ = merge_boxes(boxes).tolist()
    has_left, has_right = (
        x - length / 2 < panel[0] - 0.7 * height,
        x + length / 2 > panel[1] + height / 2,
    )
    panel, parts = (
        (panel[0] - (0 if has_left else height / 2), panel[1] + (0 if has_right else height / 2)),
        [],
    )
    for left, right in pairwise(sorted({-math.inf, *panel, math.inf})):
        lefts = np.maximum(boxes[:, X] - boxes[:, LENGTH] / 2, left)
        rights = np.minimum(boxes[:, X] + boxes[:, LENGTH] / 2, right)
        is_kept = rights - lefts > np.minimum(0.6 * boxes[:, HEIGHT], 0.7 * boxes[:, LENGTH])
        if (left, right) != panel:  # A word that the panel cuts cannot be read.
            is_kept &= np.minimum(lefts - left, right - rights) > 0.2 * boxes[:, HEIGHT]
        if is_kept.any():
            part, lefts, rights = boxes[is_kept], lefts[is_kept], rights[is_kept]
            part[:, X], part[:, LENGTH] = (lefts + rights) / 2, rights - lefts
            parts.append(
                (
                    part,
                    (float(lefts.min() - left), float(right - rights.max())),
                    (left, right) != panel,
                )
            )
    return parts
