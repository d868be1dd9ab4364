"""Quadrilaterals and rectangles.

A quad is a float32 (4, 2) array, clockwise from the text's top left. A rectangle is
(left, top, right, bottom). Both are in edge coordinates: pixel (0, 0) spans 0 to 1.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from spotter.core.kernel import kernel

Array = NDArray[Any]
Rectangle = tuple[int, int, int, int]


def rectangle_to_quad(left: float, top: float, right: float, bottom: float) -> Array:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float32)


def compute_bounds(points: Array) -> Array:
    """Return the axis-aligned rectangle around (..., n, 2) points, as (..., 4)."""
    return np.concatenate([points.min(-2), points.max(-2)], -1)


def compute_areas(rectangles: Array) -> Array:
    return np.asarray(np.maximum(rectangles[..., 2:] - rectangles[..., :2], 0).prod(-1))


def intersect_rectangles(first: Array, second: Array) -> Array:
    """Return the (n, m) intersection areas of (n, 4) and (m, 4) rectangles."""
    top_left = np.maximum(first[:, None, :2], second[None, :, :2])
    bottom_right = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return compute_areas(np.concatenate([top_left, bottom_right], -1))


def measure_quad(quad: Array) -> tuple[float, float]:
    """Return the length along the baseline and the height of `quad`, in px."""
    (ax, ay), (bx, by), (cx, cy), (dx, dy) = quad.tolist()
    return (
        abs(complex(bx - ax + cx - dx, by - ay + cy - dy)) / 2,
        abs(complex(dx - ax + cx - bx, dy - ay + cy - by)) / 2,
    )


def expand_quad(quad: Array, left: float, top: float, right: float, bottom: float) -> Array:
    """Move each side of `quad` outward by the given fraction of its height."""
    length, height = measure_quad(quad)
    a, b, c, d = (complex(x, y) for x, y in quad.tolist())
    unit_u, unit_v = (b - a + c - d) * height / max(2 * length, 1e-6), (d - a + c - b) / 2
    to_left, to_right, to_top, to_bottom = (
        -left * unit_u,
        right * unit_u,
        -top * unit_v,
        bottom * unit_v,
    )
    corners = (
        a + to_left + to_top,
        b + to_right + to_top,
        c + to_right + to_bottom,
        d + to_left + to_bottom,
    )
    return np.array([(corner.real, corner.imag) for corner in corners], np.float32)


def fit_quad(points: Array) -> Array:
    """Return the minimum-area rectangle around (n, 2) `points`, as a quad within 45 degrees."""
    corners = cv2.boxPoints(cv2.minAreaRect(points.astype(np.float32)))
    first = int(np.argmax((np.roll(corners, -1, 0) - corners)[:, 0] / _measure_sides(corners)))
    return np.roll(corners, -first, 0)


def _measure_sides(quad: Array) -> Array:
    return np.asarray(np.linalg.norm(np.roll(quad, -1, 0) - quad, axis=1) + 1e-6)


def rectify_quad(image: Array, quad: Array, width: int, height: int) -> Array:
    """Warp `quad` of `image` to an upright crop of `width` x `height` px, with antialiasing."""
    oversample = int(min(max(measure_quad(quad)[1] / height + 0.7, 1), 4))
    size = width * oversample, height * oversample
    corners = quad.astype(np.float32) - 0.5
    matrix = cv2.getPerspectiveTransform(rectangle_to_quad(0, 0, *size) - 0.5, corners)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpPerspective(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    if oversample == 1:
        return crop
    return cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA)


def join_rectangles(
    rectangles: Array | Sequence[Rectangle], grid: tuple[int, int], bounds: Rectangle, cost: int
) -> list[Rectangle]:
    """Return rectangles that cover `rectangles`, aligned to `grid` (x, y) and clipped to `bounds`.

    Two are merged if that adds no more area than `cost`, the fixed cost of processing one, in px.
    """
    table = np.ascontiguousarray(rectangles, np.int64).reshape(-1, 4)
    return [tuple(row) for row in _join_rectangles(table, *grid, bounds, cost).tolist()]


@kernel
def _join_rectangles(
    rectangles: Array, step_x: int, step_y: int, bounds: Rectangle, cost: int
) -> Array:
    joined, joined_count = np.empty((len(rectangles), 4), np.int64), 0
    for row in rectangles:
        left, top = (
            max(row[0] // step_x * step_x, bounds[0]),
            max(row[1] // step_y * step_y, bounds[1]),
        )
        right = min(-(-row[2] // step_x) * step_x, bounds[2])
        bottom = min(-(-row[3] // step_y) * step_y, bounds[3])
        if right <= left or bottom <= top:
            continue
        other = joined_count - 1
        while other >= 0:
            x0, y0, x1, y1 = joined[other, 0], joined[other, 1], joined[other, 2], joined[other, 3]
            separate_cost = (right - left) * (bottom - top) + (x1 - x0) * (y1 - y0) + cost
            x0, y0, x1, y1 = min(x0, left), min(y0, top), max(x1, right), max(y1, bottom)
            if (x1 - x0) * (y1 - y0) <= separate_cost:
                left, top, right, bottom, joined_count = x0, y0, x1, y1, joined_count - 1
                for side in range(4):
                    joined[other, side] = joined[joined_count, side]
                other = joined_count
            other -= 1
        joined[joined_count, 0], joined[joined_count, 1] = left, top
        joined[joined_count, 2], joined[joined_count, 3] = right, bottom
        joined_count += 1
    return joined[:joined_count]
