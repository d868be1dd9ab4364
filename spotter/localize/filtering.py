"""Filtering and ranking of candidate word boxes, and suppression of overlapping ones."""

import math

import numpy as np

from spotter.core.boxes import ANGLE, HEIGHT, LENGTH, SCORE, X, Y, intersect_boxes
from spotter.core.geometry import Array, Rectangle
from spotter.core.kernel import kernel

MIN_HEIGHT, MAX_HEIGHT = 7.0, 30.0  # px on a level; other levels handle the other words.
_MIN_FINEST_HEIGHT = 4.0  # px on level 0, which has no finer level.
_OPTIMAL_HEIGHT = 17.0  # px on a level; of two boxes for one word, the nearer one ranks higher.
_MIN_SCORE = 0.6
_MIN_EDGE_DISTANCE = 5.0  # px; a word that ends closer to its region's side may be clipped.
_EXTENSION = 24, 16  # px in x and y beyond a clipped side; in x, plus 1.5 word lengths.
_CONTEXT = 16, 6  # px in x and y beyond the other sides of a clipped word.
_MIN_COVERED_FRACTION = 0.75  # Of a clipped word's area, inside the box of the complete word.


@kernel
def filter_boxes(
    boxes: Array, region: Rectangle, bounds: Rectangle, scale: float, is_finest: bool
) -> tuple[Array, Array, Array, Array]:
    """Select the plausible `boxes` of one region, and convert them in place to image pixels.

    `region` and `bounds` (the largest possible region) are in the pixels of a level at `scale`.
    Returns the n selected boxes, their ranks, whether each is complete, and for each of the m
    clipped ones a rectangle on the level in which to search again, as (m, 4).
    """
    ranks, extensions = np.empty(len(boxes), np.float32), np.empty((len(boxes), 4), np.float32)
    is_complete, kept_count, clipped_count = np.empty(len(boxes), np.bool_), 0, 0
    min_height = _MIN_FINEST_HEIGHT if is_finest else MIN_HEIGHT
    for i in range(len(boxes)):
        x, y, length, height = boxes[i, X], boxes[i, Y], boxes[i, LENGTH], boxes[i, HEIGHT]
        angle, score = boxes[i, ANGLE], boxes[i, SCORE]
        if score < _MIN_SCORE or height > MAX_HEIGHT or height < min_height:
            continue
        cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
        is_clipped = False
        for side in range(4):
            axis, sign = side % 2, side // 2 * 2 - 1
            extent = length * (sin if axis else cos) + height * (cos if axis else sin)
            edge = region[axis] + (y if axis else x) + sign * extent / 2
            min_distance = 0.0 if axis else max(_MIN_EDGE_DISTANCE, height / 2)
            margin = float(_CONTEXT[axis])
            if sign * (region[side] - edge) < min_distance and region[side] != bounds[side]:
                is_clipped, margin = True, _EXTENSION[axis] + (0 if axis else 1.5 * length)
            extensions[clipped_count, side] = edge + sign * margin
        octaves = abs(math.log2(height / _OPTIMAL_HEIGHT))
        rank = score - 0.1 * octaves + 0.03 * math.log2(length / scale) - 0.15 * is_clipped
        k = kept_count
        ranks[k], is_complete[k] = rank, not is_clipped
        boxes[k, X], boxes[k, Y] = (x + region[0]) / scale, (y + region[1]) / scale
        boxes[k, LENGTH], boxes[k, HEIGHT] = length / scale, height / scale
        boxes[k, ANGLE], boxes[k, SCORE] = angle, score
        kept_count, clipped_count = kept_count + 1, clipped_count + is_clipped
    n = kept_count
    return boxes[:n], ranks[:n], is_complete[:n], extensions[:clipped_count]


def is_covered(fragments: Array, boxes: Array) -> Array:
    """Return which `fragments` lie mostly inside one of `boxes` of similar height and score."""
    length, height, score = fragments.T[[LENGTH, HEIGHT, SCORE], :, None]
    is_similar = (boxes[:, HEIGHT] < 1.6 * height) & (boxes[:, SCORE] > score - 0.05)
    is_inside = intersect_boxes(fragments, boxes) > _MIN_COVERED_FRACTION * length * height
    return np.asarray((is_similar & is_inside).any(1))


def suppress_overlaps(boxes: Array) -> Array:
    """Return the mask of the `boxes`, sorted by descending rank, that others do not cover."""
    return _select_boxes(boxes, intersect_boxes(boxes, boxes))


@kernel
def _select_boxes(boxes: Array, intersections: Array) -> Array:
    is_kept = np.zeros(len(boxes), np.bool_)
    for i in range(len(boxes)):
        # On a coarse level a paragraph resembles one tall word, but is filled with small words.
        filled_area = 0.0
        for j in range(len(boxes)):
            if 2.5 * boxes[j, HEIGHT] < boxes[i, HEIGHT] and boxes[j, SCORE] > 0.8:
                filled_area += intersections[i, j]
        is_kept[i] = filled_area < 0.3 * boxes[i, LENGTH] * boxes[i, HEIGHT]
    # Pass 0 compares with higher ranks. Pass 1 removes fragments that a lower rank contains.
    for pass_index in range(2):
        for i in range(len(boxes)):
            covered_area = 0.0
            for j in range(is_kept[i] * (len(boxes) if pass_index else i)):
                is_taller = boxes[j, HEIGHT] > 1.6 * boxes[i, HEIGHT]
                score_gain = boxes[j, SCORE] - boxes[i, SCORE]
                if is_kept[j] and j != i and score_gain >= (-0.02 if is_taller else -0.12):
                    weight = 1.8 if pass_index and score_gain > 0.02 else 1.0
                    covered_area += weight * intersections[i, j]
            is_kept[i] &= covered_area < 0.6 * boxes[i, LENGTH] * boxes[i, HEIGHT]
    return is_kept
