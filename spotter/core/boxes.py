"""Rotated boxes as the rows of a float32 array: the word format that the stages exchange."""

import math
from collections.abc import Sequence

import numpy as np

from spotter.core.geometry import Array, Rectangle
from spotter.core.kernel import kernel
from spotter.results import Polygon

# Center, length along the baseline and height in px, clockwise angle in radians, and score.
X, Y, LENGTH, HEIGHT, ANGLE, SCORE = range(6)
FIELD_COUNT = 6
_POLYGON_MARGINS = np.array([0, 0, 0.2, 0.2, 0, 0], np.float32)  # In text heights.
NO_BOXES = np.empty((0, FIELD_COUNT), np.float32)


def rectangles_to_boxes(rectangles: Array, scores: Array) -> Array:
    """Convert (n, 4) `rectangles` and their `scores` to (n, 6) boxes with angle 0."""
    top_left, bottom_right = rectangles[:, :2], rectangles[:, 2:]
    return np.column_stack(
        [(top_left + bottom_right) / 2, bottom_right - top_left, 0 * scores, scores]
    ).astype(np.float32)


@kernel
def boxes_to_quads(boxes: Array) -> Array:
    """Return the (n, 4, 2) corners of `boxes`, clockwise from the top left."""
    quads = np.empty((len(boxes), 4, 2), np.float32)
    for i in range(len(boxes)):
        cos, sin = math.cos(boxes[i, ANGLE]), math.sin(boxes[i, ANGLE])
        for corner in range(4):
            u = boxes[i, LENGTH] * (0.5 if 0 < corner < 3 else -0.5)
            v = boxes[i, HEIGHT] * (0.5 if corner > 1 else -0.5)
            quads[i, corner, 0] = boxes[i, X] + u * cos - v * sin
            quads[i, corner, 1] = boxes[i, Y] + u * sin + v * cos
    return quads


@kernel
def compute_local_offset(base: Array, box: Array) -> tuple[float, float]:
    """Return the center of `box` relative to `base`, in px along and below its baseline."""
    cos, sin = math.cos(base[ANGLE]), math.sin(base[ANGLE])
    x, y = box[X] - base[X], box[Y] - base[Y]
    return x * cos + y * sin, y * cos - x * sin


@kernel
def measure_overlap(first: Array, second: Array) -> tuple[float, float]:
    """Return the overlap in length and height of boxes of similar angle; negative for a gap."""
    if first[LENGTH] < second[LENGTH]:
        first, second = second, first
    u, v = compute_local_offset(first, second)
    overlap_u = (first[LENGTH] + second[LENGTH]) / 2 - abs(u)
    overlap_v = (first[HEIGHT] + second[HEIGHT]) / 2 - abs(v)
    return min(overlap_u, second[LENGTH]), min(overlap_v, first[HEIGHT], second[HEIGHT])


@kernel
def intersect_boxes(first: Array, second: Array) -> Array:
    """Return the (n, m) intersection areas of n and m boxes of similar angle."""
    intersections = np.zeros((len(first), len(second)), np.float32)
    for i in range(len(first)):
        for j in range(len(second)):
            max_distance = (
                first[i, LENGTH] + first[i, HEIGHT] + second[j, LENGTH] + second[j, HEIGHT]
            ) / 2
            if max(abs(first[i, X] - second[j, X]), abs(first[i, Y] - second[j, Y])) < max_distance:
                overlap_u, overlap_v = measure_overlap(first[i], second[j])
                intersections[i, j] = max(overlap_u, 0) * max(overlap_v, 0)
    return intersections


@kernel
def merge_boxes(boxes: Array) -> Array:
    """Return the box around a line's word `boxes`, fitted to their angles and centers."""
    line = np.zeros(FIELD_COUNT, np.float32)
    total_length = np.float32(0)
    for i in range(len(boxes)):
        total_length += boxes[i, LENGTH]
    for i in range(len(boxes)):
        for field in range(FIELD_COUNT):
            line[field] += boxes[i, field] * boxes[i, LENGTH] / total_length
    # Ridge regression: ascenders and descenders shift the centers, which misleads on a short line.
    moment, inertia = 0.0, total_length * (2 * line[HEIGHT]) ** 2
    for i in range(len(boxes)):
        u, v = compute_local_offset(line, boxes[i])
        moment, inertia = moment + u * v * boxes[i, LENGTH], inertia + u * u * boxes[i, LENGTH]
    line[ANGLE] += moment / inertia
    left = top = 1e9
    right = bottom = -1e9
    for i in range(len(boxes)):
        u, v = compute_local_offset(line, boxes[i])
        left, right = min(left, u - boxes[i, LENGTH] / 2), max(right, u + boxes[i, LENGTH] / 2)
        top, bottom = min(top, v - boxes[i, HEIGHT] / 2), max(bottom, v + boxes[i, HEIGHT] / 2)
    cos, sin = math.cos(line[ANGLE]), math.sin(line[ANGLE])
    line[X] += (left + right) / 2 * cos - (top + bottom) / 2 * sin
    line[Y] += (left + right) / 2 * sin + (top + bottom) / 2 * cos
    line[LENGTH], line[HEIGHT] = right - left, bottom - top
    return line


def boxes_to_polygons(boxes: Array) -> list[Polygon]:
    """Convert `boxes` to result polygons, with the margin that is typical of word labels."""
    corners = (
        boxes_to_quads(boxes + boxes[:, HEIGHT, None] * _POLYGON_MARGINS)
        .astype(float)
        .round(1)
        .tolist()
    )
    return [(tuple(a), tuple(b), tuple(c), tuple(d)) for a, b, c, d in corners]


def get_padded_bounds(box: Array) -> Rectangle:
    """Return an axis-aligned rectangle around `box`, with a margin for motion and scaling."""
    x, y, length, height, angle, _ = box.tolist()
    half_width, half_height = (
        length / 2 + height,
        (length * abs(math.sin(angle)) + 1.5 * height) / 2,
    )
    return (
        int(x - half_width),
        int(y - half_height),
        int(x + half_width) + 1,
        int(y + half_height) + 1,
    )


def is_centered_in(boxes: Array, rectangles: Sequence[Rectangle]) -> Array:
    """Return the mask of the `boxes` whose center is in one of `rectangles`."""
    centers = boxes[:, :2].tolist()
    is_inside = [any(a <= x < c and b <= y < d for a, b, c, d in rectangles) for x, y in centers]
    return np.array(is_inside, bool)


@kernel
def transform_boxes(boxes: Array, source_box: Array, target_box: Array) -> Array:
    """Apply the transform that maps `source_box` to `target_box` to (n, 6) `boxes`."""
    length_scale, height_scale = (
        target_box[LENGTH] / source_box[LENGTH],
        target_box[HEIGHT] / source_box[HEIGHT],
    )
    cos, sin = math.cos(target_box[ANGLE]), math.sin(target_box[ANGLE])
    transformed = boxes.copy()
    for box in transformed:
        u, v = compute_local_offset(source_box, box)
        box[X] = target_box[X] + u * length_scale * cos - v * height_scale * sin
        box[Y] = target_box[Y] + u * length_scale * sin + v * height_scale * cos
        box[LENGTH], box[HEIGHT] = box[LENGTH] * length_scale, box[HEIGHT] * height_scale
        box[ANGLE] += target_box[ANGLE] - source_box[ANGLE]
    return transformed
