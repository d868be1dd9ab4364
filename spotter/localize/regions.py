"""The rectangles of a pyramid level on which the localizer network runs."""

import numpy as np

from spotter.cascade.scan import Scan
from spotter.core.geometry import Array, Rectangle, join_rectangles

GRID_STEP = 8  # px; the network downsamples its input three times.
_MARGIN = np.array([-12, -6, 12, 6])  # px around a window: the rest of its word, and context.
_PADDING = 8  # px outside the image, so that text at the image's edge has a margin too.
_CALL_COST = 1500  # px that the network processes in the fixed time of one call.


def find_regions(scan: Scan, level: int) -> list[Rectangle]:
    """Return the regions that cover the surviving windows of `level`, in its pixels."""
    level_shape = scan.pyramid.levels[level].shape
    if scan.depth == 0:
        return [get_level_bounds(level_shape)]
    windows = scan.find_survivors(level)
    return align_regions(windows + _MARGIN, level_shape) if len(windows) else []


def get_level_bounds(level_shape: tuple[int, ...]) -> Rectangle:
    """Return the largest region of a level of `level_shape` (height, width)."""
    bottom, right = (-(-(side + _PADDING // 2) // GRID_STEP) * GRID_STEP for side in level_shape)
    return -_PADDING, -_PADDING, right, bottom


def align_regions(rectangles: Array, level_shape: tuple[int, ...]) -> list[Rectangle]:
    """Return regions on the network's grid that cover the (n, 4) `rectangles`."""
    grid = GRID_STEP, GRID_STEP
    return join_rectangles(rectangles, grid, get_level_bounds(level_shape), _CALL_COST)
