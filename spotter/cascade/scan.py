"""Running the cascade over a pyramid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from spotter.cascade.features import (
    BLOCK_HEIGHT,
    BLOCK_WIDTH,
    GRID_SIZE,
    WINDOW_HEIGHT,
    WINDOW_WIDTH,
    compute_feature_planes,
    compute_input_offsets,
)
from spotter.cascade.model import Cascade
from spotter.cascade.pyramid import Pyramid, crop_with_padding
from spotter.core.boxes import ANGLE, HEIGHT, LENGTH, NO_BOXES, X, Y
from spotter.core.geometry import Array, Rectangle
from spotter.core.kernel import kernel
from spotter.core.thread_pool import ThreadPool

_MAX_BAND_WINDOWS = 6000  # The feature planes of this many windows fit in the CPU cache.
_MIN_BAND_ROWS = 24  # Adjacent bands both compute the three block rows that they share.
_MIN_PARALLEL_WINDOWS = 3000  # Fewer windows take less time than waking another thread.
_TEXT_PASS_RATE = 0.945  # The fraction of text windows that a stage is trained to pass.
_MAX_CLUTTER_WINDOWS = 8  # Each costs the localizer up to one call on a minimal region.
_WINDOW_STEP = np.array([BLOCK_WIDTH, BLOCK_HEIGHT])
_MIN_KNOWN_HEIGHT = 4  # px on a level; smaller known text may be part of other, larger text.


@dataclass(frozen=True)
class Band:
    """A grid of windows on one level. Window (row, column) is centered at (8 column, 4 row) px."""

    level: int
    row: int  # Of the first window.
    column: int
    passed: Array  # (rows, columns) uint8: the number of stages that each window passed.


@dataclass(frozen=True)
class Scan:
    pyramid: Pyramid
    bands: list[Band]
    depth: int  # The number of stages that a surviving window has passed.
    known: Array = field(default_factory=lambda: NO_BOXES)  # (n, 6) boxes to exclude from search.

    def count_windows(self) -> list[int]:
        """Return the number of windows that entered the first stage and that passed each stage."""
        passed = np.concatenate([band.passed for band in self.bands] or [np.empty(0)], axis=None)
        return [int(np.count_nonzero(passed >= stage)) for stage in range(self.depth + 1)]

    def relax_depth(self, min_depth: int) -> Scan:
        """Return this scan at the lowest depth from `min_depth` at which little clutter survives.

        The last stages reject mostly clutter, but also faint words and isolated characters. Clutter
        is estimated as the windows that those stages reject in excess of their loss on text.
        """
        window_counts = self.count_windows() if min_depth < self.depth else []
        for depth in range(min_depth, self.depth):
            text_count = window_counts[-1] / _TEXT_PASS_RATE ** (self.depth - depth)
            if window_counts[depth] - text_count <= _MAX_CLUTTER_WINDOWS:
                return replace(self, depth=depth)
        return self

    def find_survivors(self, level: int) -> Array:
        """Return the (n, 4) windows of `level`, in its pixels, that passed outside `known`."""
        scale = self.pyramid.scales[level]
        windows = [
            _find_survivors(band.passed, self.depth, band.column, band.row, self.known, scale)
            for band in self.bands
            if band.level == level
        ]
        return np.concatenate([np.empty((0, 4), np.int64), *windows])

    def render_heat_map(self) -> Array:
        """Return, per image pixel, the most stages that a window there passed, scaled to 0-255."""
        height, width = self.pyramid.luma.shape
        heat_map = np.zeros((height, width), np.uint8)
        footprint = np.ones((GRID_SIZE - 1, GRID_SIZE - 1), np.uint8)
        for band in self.bands:
            step = _WINDOW_STEP / self.pyramid.scales[band.level]
            # A border of one window lets the dilation extend past the band's edge.
            corner = ((band.column, band.row) - np.array(1.5)) * step
            matrix = np.column_stack([np.diag(step), corner + step / 2 - 0.5])
            dilated = cv2.dilate(np.pad(band.passed, 1), footprint)
            warped = cv2.warpAffine(dilated, matrix, (width, height), flags=cv2.INTER_NEAREST)
            np.maximum(heat_map, warped, out=heat_map)
        return cv2.convertScaleAbs(heat_map, alpha=255 / max(self.depth, 1))


@kernel
def _find_survivors(
    passed: Array, depth: int, first_column: int, first_row: int, known: Array, scale: float
) -> Array:
    windows, window_count = np.empty((passed.size, 4), np.int64), 0
    for row in range(passed.shape[0]):
        for column in range(passed.shape[1]):
            if passed[row, column] < depth:
                continue
            x, y = (first_column + column) * BLOCK_WIDTH, (first_row + row) * BLOCK_HEIGHT
            for i in range(len(known)):
                dx, dy = x - known[i, X] * scale, y - known[i, Y] * scale
                height, slope = known[i, HEIGHT] * scale, known[i, ANGLE]
                if (
                    abs(dy - dx * slope) < height / 2 + 2
                    and abs(dx + dy * slope) < known[i, LENGTH] * scale / 2 + 2
                    and height > _MIN_KNOWN_HEIGHT
                ):
                    break
            else:
                k, window_count = window_count, window_count + 1
                windows[k, 0], windows[k, 2] = x - WINDOW_WIDTH // 2, x + WINDOW_WIDTH // 2
                windows[k, 1], windows[k, 3] = y - WINDOW_HEIGHT // 2, y + WINDOW_HEIGHT // 2
    return windows[:window_count]


def compute_window_planes(image: Array, windows: Rectangle) -> Array:
    """Return the feature planes of `windows`, a range of window columns and rows of `image`."""
    left, top, right, bottom = windows
    margin_x, margin_y = WINDOW_WIDTH // 2 + 1, WINDOW_HEIGHT // 2 + 1
    top_left = left * BLOCK_WIDTH - margin_x, top * BLOCK_HEIGHT - margin_y
    bottom_right = (right - 1) * BLOCK_WIDTH + margin_x, (bottom - 1) * BLOCK_HEIGHT + margin_y
    return compute_feature_planes(crop_with_padding(image, (*top_left, *bottom_right)))


def run_on_planes(cascade: Cascade, planes: Array, depth: int) -> Array:
    """Return the (rows, columns) number of stages that each window of `planes` passes."""
    row_count, stride = planes.shape[1] - GRID_SIZE + 1, planes.shape[2]
    # Windows that wrap around the right edge are evaluated too, because one long loop is faster.
    window_count = row_count * stride - GRID_SIZE + 1
    passed, _ = cascade.run(planes.reshape(-1), compute_input_offsets(planes), window_count, depth)
    return np.ndarray((row_count, stride - GRID_SIZE + 1), np.uint8, passed, 0, (stride, 1)).copy()


def scan_pyramid(
    cascade: Cascade,
    pyramid: Pyramid,
    areas: Sequence[Rectangle],
    depth: int,
    thread_pool: ThreadPool,
) -> Scan:
    """Run `depth` stages, on every level, on the windows centered in `areas` (image pixels)."""
    jobs: list[tuple[int, Rectangle]] = []
    window_count = 0
    for level, (image, scale) in enumerate(zip(pyramid.levels, pyramid.scales, strict=True)):
        for area in areas:
            left, top, right, bottom = _get_window_range(area, scale, image.shape)
            if left >= right or top >= bottom:
                continue
            window_count += (right - left) * (bottom - top)
            max_row_count = max(_MAX_BAND_WINDOWS // (right - left), _MIN_BAND_ROWS)
            row_count = math.ceil((bottom - top) / math.ceil((bottom - top) / max_row_count))
            jobs += [
                (level, (left, row, right, min(row + row_count, bottom)))
                for row in range(top, bottom, row_count)
            ]

    def scan_band(job: tuple[int, Rectangle]) -> Band:
        level, windows = job
        left, top, right, bottom = windows
        if depth == 0:
            return Band(level, top, left, np.zeros((bottom - top, right - left), np.uint8))
        planes = compute_window_planes(pyramid.levels[level], windows)
        return Band(level, top, left, run_on_planes(cascade, planes, depth))

    map_jobs = thread_pool.map if window_count >= _MIN_PARALLEL_WINDOWS else map
    return Scan(pyramid, list(map_jobs(scan_band, jobs)), depth)


def _get_window_range(area: Rectangle, scale: float, level_shape: tuple[int, ...]) -> Rectangle:
    """Return the range of window columns and rows whose centers are in `area`; it can be empty.

    Adjacent areas share a window only if it is centered exactly on their common edge.
    """
    left, top, right, bottom = area
    scale_x, scale_y = scale / BLOCK_WIDTH, scale / BLOCK_HEIGHT
    last_column = min(int(right * scale_x), level_shape[1] // BLOCK_WIDTH)
    last_row = min(int(bottom * scale_y), level_shape[0] // BLOCK_HEIGHT)
    return math.ceil(left * scale_x), math.ceil(top * scale_y), last_column + 1, last_row + 1
