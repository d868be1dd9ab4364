"""Dirty tiles, abrupt changes and scene cuts, measured on frames at half size."""

from collections.abc import Sequence

import numpy as np
from numpy import int16, uint64

from spotter.changes.camera_motion import estimate_shift, is_same_scene
from spotter.config import ChangeConfig
from spotter.core.geometry import Array, Rectangle
from spotter.core.kernel import kernel
from spotter.core.types import TILE_HEIGHT, TILE_WIDTH, ChangeMap

CHANGED, ABRUPT, EDGES, DIFFERENCE = range(4)  # The planes of `measure_tiles`.
_MIN_PIXEL_DIFFERENCE = 14  # Gray levels; smaller differences are compression noise.
_MIN_ABRUPT_DIFFERENCE = 40  # Gray levels between consecutive frames.
_MIN_MOVING_FRACTION = 0.1  # Of the tiles. If fewer changed, the camera did not move.
_MIN_EDGE = 24  # Gray levels between adjacent pixels; only the excess counts as edge strength.
_MIN_EDGE_GAIN = 250  # The edge strength that one small word adds to 3x3 tiles.


@kernel
def measure_tiles(half: Array, previous: Array, reference: Array) -> Array:
    """Return (4, rows, columns) sums per tile: pixels that differ from `reference`, pixels that
    differ abruptly from `previous`, edge strength, and absolute difference from `previous`."""
    (row_count, column_count), width, height = half.shape, TILE_WIDTH // 2, TILE_HEIGHT // 2
    tiles = np.empty((4, -(-row_count // height), -(-column_count // width)), np.float32)
    sums = np.zeros((4, tiles.shape[2] * width), np.int16)
    changed, abrupt, edges, difference = sums[0], sums[1], sums[2], sums[3]
    for row in range(row_count):
        current, before, scanned = half[row], previous[row], reference[row]
        for x in range(uint64(column_count)):
            step = int16(int16(current[x]) - int16(scanned[x]))
            changed[x] += max(step, int16(-step)) > _MIN_PIXEL_DIFFERENCE
        for x in range(uint64(column_count)):
            step = int16(int16(current[x]) - int16(before[x]))
            step = max(step, int16(-step))
            abrupt[x] += step > _MIN_ABRUPT_DIFFERENCE
            difference[x] += step
        for x in range(uint64(column_count - 1)):
            step = int16(int16(current[x + uint64(1)]) - int16(current[x]))
            edges[x] += max(int16(max(step, int16(-step)) - _MIN_EDGE), int16(0))
        if row % height == height - 1 or row == row_count - 1:
            for plane in range(4):
                for tile in range(tiles.shape[2]):
                    total = int16(0)
                    for x in range(width):
                        total = int16(total + sums[plane, uint64(tile * width + x)])
                        sums[plane, uint64(tile * width + x)] = 0
                    tiles[plane, row // height, tile] = total
    return tiles


@kernel
def _find_abrupt_rows(tiles: Array, previous: Array, min_gain: float) -> tuple[Array, float, float]:
    """Return the tile rows in which edges appeared or a static area changed, the largest gain in
    edge strength, and the total absolute difference."""
    _, row_count, column_count = tiles.shape
    is_abrupt, max_gain, difference = np.zeros(row_count, np.bool_), 0.0, 0.0
    for row in range(row_count):
        rows = range(max(row - 1, 0), min(row + 2, row_count))
        for column in range(column_count):
            difference += tiles[DIFFERENCE, row, column]
            if tiles[ABRUPT, row, column] < 3:
                continue
            gain = activity = 0.0
            for y in rows:
                for x in range(max(column - 1, 0), min(column + 2, column_count)):
                    gain += tiles[EDGES, y, x] - 1.15 * previous[EDGES, y, x]
                    activity += previous[CHANGED, y, x] + previous[ABRUPT, y, x]
            max_gain = max(max_gain, gain)
            if gain > min_gain or (activity == 0 and gain > _MIN_EDGE_GAIN / 8):
                for y in rows:
                    is_abrupt[y] = True
    return is_abrupt, max_gain, difference


class ChangeDetector:
    """Compares each frame of one size with its predecessor, and with how it was last scanned."""

    def __init__(self, config: ChangeConfig) -> None:
        self._config = config
        self._half: Array | None = None
        self._mean_gain = self._mean_difference = 0.0

    def process_frame(self, half: Array) -> ChangeMap:
        """Return the changes in the next half-size frame. In the first, everything changed."""
        previous, self._half = self._half, half
        if previous is None:
            self._reference, self._tiles = half.copy(), measure_tiles(half, half, half)
            self._unscanned = everything = np.ones(self._tiles.shape[1:], bool)
            return ChangeMap(everything, everything, everything[:, 0], False, lambda: (0, 0))
        tiles, config = measure_tiles(half, previous, self._reference), self._config
        unscanned = tiles[CHANGED] >= 2
        dirty = unscanned | self._unscanned
        min_gain = _MIN_EDGE_GAIN + config.outlier_factor * self._mean_gain
        abrupt_rows, gain, difference = _find_abrupt_rows(tiles, self._tiles, min_gain)
        self._mean_gain += (min(gain, 2 * min_gain) - self._mean_gain) * 0.15
        difference /= half.size
        is_cut = difference > config.cut_difference + config.outlier_factor * self._mean_difference
        self._mean_difference += (difference - self._mean_difference) * (0.1 if is_cut else 0.5)
        if is_cut:
            abrupt_rows[:] = True
            is_cut = not is_same_scene(previous, half)
        self._tiles, self._unscanned = tiles, unscanned
        motion: list[float] = []

        def get_camera_motion() -> tuple[float, float]:
            if dirty.mean() < _MIN_MOVING_FRACTION:
                return 0, 0
            motion[:] = motion or estimate_shift(previous, half)
            return 2 * motion[0], 2 * motion[1]

        return ChangeMap(dirty, unscanned, abrupt_rows, is_cut, get_camera_motion)

    def mark_scanned(self, rectangles: Sequence[Rectangle]) -> None:
        """Make the current frame the reference inside `rectangles`, given in full-size pixels."""
        assert self._half is not None
        for rectangle in rectangles:
            left, top, right, bottom = (side // 2 for side in rectangle)
            self._reference[top:bottom, left:right] = self._half[top:bottom, left:right]
