"""Hanif and Prevost's 39 features of a 32x16 window, computed once for all windows.

A window is 4x4 blocks of 8x4 px, and windows step by one block. Each of a window's 151 inputs is
therefore a lookup in one of 17 planes with one entry per block: the block's standard deviation, its
8-bin gradient histogram, and the 7 mean differences of the window that starts at the block.
"""

import math
from functools import lru_cache

import numpy as np
from numpy import float32, int16, uint32, uint64

from spotter.core.geometry import Array
from spotter.core.kernel import kernel

BLOCK_WIDTH, BLOCK_HEIGHT = 8, 4  # px
GRID_SIZE = 4  # Blocks per window side.
WINDOW_WIDTH, WINDOW_HEIGHT = GRID_SIZE * BLOCK_WIDTH, GRID_SIZE * BLOCK_HEIGHT
BIN_COUNT = 8  # Gradient orientations in 180 degrees.
HISTOGRAM_EPSILON = 48.0  # Added to a block's gradient sum, to suppress histograms of noise.

_HALVES, _MIDDLE, _UNIFORM = np.array([[1, 1, -1, -1], [-1, 1, 1, -1], [1, 1, 1, 1]])
_STRIPES = np.array([1, -1, 1, -1])
# Weights of the block means: three horizontal patterns, two vertical and two diagonal.
MEAN_WEIGHTS = np.array(
    [
        np.outer(_HALVES, _UNIFORM),
        np.outer(_MIDDLE, _UNIFORM),
        np.outer(_STRIPES, _UNIFORM),
        np.outer(_UNIFORM, _HALVES),
        np.outer(_UNIFORM, _MIDDLE),
        np.outer(_HALVES, _HALVES),
        np.outer(_MIDDLE, _MIDDLE),
    ],
    np.float32,
) / float32(8)
_DIFFERENCE_COUNT = len(MEAN_WEIGHTS)
_DEVIATION_PLANE, _HISTOGRAM_PLANE = _DIFFERENCE_COUNT, _DIFFERENCE_COUNT + 1
PLANE_COUNT = _HISTOGRAM_PLANE + BIN_COUNT

_BLOCKS = [(row, column) for row in range(GRID_SIZE) for column in range(GRID_SIZE)]
# Each feature as the (plane, block row, block column) of its inputs.
_FEATURES = (
    [[(plane, 0, 0)] for plane in range(_DIFFERENCE_COUNT)]
    + [[(_DEVIATION_PLANE, *block)] for block in _BLOCKS]
    + [
        [(_HISTOGRAM_PLANE + direction, *block) for direction in range(BIN_COUNT)]
        for block in _BLOCKS
    ]
)
INPUT_LOCATIONS = np.array([location for feature in _FEATURES for location in feature])
FEATURE_OF_INPUT = np.array([index for index, feature in enumerate(_FEATURES) for _ in feature])
# Mean difference, standard deviation or histogram, in the paper's order.
KIND_OF_FEATURE = np.repeat([0, 1, 2], [_DIFFERENCE_COUNT, len(_BLOCKS), len(_BLOCKS)])

# Pixel columns per pass. A constant size lets the compiler prove that the sums do not alias.
_CHUNK_WIDTH = 256
_CHUNK_BLOCKS = _CHUNK_WIDTH // BLOCK_WIDTH
_SUM_COUNT = BIN_COUNT + 1  # Per pixel column: the gradient bins and the intensity.
_FLAT_WEIGHTS = MEAN_WEIGHTS.reshape(_DIFFERENCE_COUNT, -1)


def compute_feature_planes(crop: Array) -> Array:
    """Return the (17, rows, columns) planes of a contiguous (4 rows + 2, 8 columns + 2) uint8 crop.

    The 1 px border of `crop` is used only for the gradients.
    """
    height, width = crop.shape
    shape = PLANE_COUNT, (height - 2) // BLOCK_HEIGHT, (width - 2) // BLOCK_WIDTH
    values, sums = (
        np.empty(math.prod(shape), np.float32),
        np.zeros(_SUM_COUNT * _CHUNK_WIDTH, int16),
    )
    _fill_planes(crop.ravel(), width, *shape[1:], sums, sums.view(uint64), _FLAT_WEIGHTS, values)
    return values.reshape(shape)


def compute_input_offsets(planes: Array) -> Array:
    """Return the offsets of a window's 151 inputs from its index in the flattened `planes`."""
    return _compute_offsets(*planes.shape[1:])


@lru_cache(maxsize=1024)
def _compute_offsets(row_count: int, column_count: int) -> Array:
    return np.asarray(INPUT_LOCATIONS @ (row_count * column_count, column_count, 1), np.uint32)


@kernel
def _sum_columns(pixels: Array, offset: int, stride: int, width: int, sums: Array) -> None:
    """Sum 8 gradient bins and the intensity over each of `width` pixel columns of a block row.

    Every intermediate value is cast to int16, so that the loop vectorizes to 16 or 32 lanes.
    """
    zero, start, step, one = int16(0), uint64(offset), uint64(stride), uint64(1)
    for x in range(uint64(min(width, _CHUNK_WIDTH))):
        horizontal = low = middle = high = vertical = low_negative = middle_negative = (
            high_negative
        ) = intensity = zero
        for row in range(BLOCK_HEIGHT):
            index = start + uint64(row) * step + x
            dx = int16(int16(pixels[index + one]) - int16(pixels[index - one]))
            dy = int16(int16(pixels[index + step]) - int16(pixels[index - step]))
            abs_dx, abs_dy = max(dx, int16(-dx)), max(dy, int16(-dy))
            magnitude = int16(abs_dx + abs_dy)
            # Bin centers are multiples of 22.5 degrees; the bin edges have tangents 1/5 and 2/3.
            above1 = magnitude if int16(5 * abs_dy) >= abs_dx else zero
            above2 = magnitude if int16(3 * abs_dy) >= int16(2 * abs_dx) else zero
            above3 = magnitude if int16(2 * abs_dy) >= int16(3 * abs_dx) else zero
            above4 = magnitude if abs_dy >= int16(5 * abs_dx) else zero
            sign_mask = int16(int16(dx ^ dy) >> 15)
            horizontal, vertical = int16(horizontal + magnitude - above1), int16(vertical + above4)
            low, low_negative = (
                int16(low + above1 - above2),
                int16(low_negative + (above1 - above2 & sign_mask)),
            )
            middle = int16(middle + above2 - above3)
            middle_negative = int16(middle_negative + (above2 - above3 & sign_mask))
            high, high_negative = (
                int16(high + above3 - above4),
                int16(high_negative + (above3 - above4 & sign_mask)),
            )
            intensity = int16(intensity + pixels[index])
        sums[x] = horizontal
        sums[x + uint64(_CHUNK_WIDTH)] = low - low_negative
        sums[x + uint64(2 * _CHUNK_WIDTH)] = middle - middle_negative
        sums[x + uint64(3 * _CHUNK_WIDTH)] = high - high_negative
        sums[x + uint64(4 * _CHUNK_WIDTH)] = vertical
        sums[x + uint64(5 * _CHUNK_WIDTH)] = high_negative
        sums[x + uint64(6 * _CHUNK_WIDTH)] = middle_negative
        sums[x + uint64(7 * _CHUNK_WIDTH)] = low_negative
        sums[x + uint64(8 * _CHUNK_WIDTH)] = intensity


@kernel
def _fill_planes(
    pixels: Array,
    stride: int,
    row_count: int,
    column_count: int,
    sums: Array,
    packed_sums: Array,
    mean_weights: Array,
    values: Array,
) -> None:
    """Fill the flattened planes `values` from the flattened `pixels`.

    `sums` is an int16 buffer, and `packed_sums` its uint64 view, which adds four sums at a time.
    """
    plane_size, chunk_blocks = uint64(row_count * column_count), uint64(_CHUNK_BLOCKS)
    squares = np.empty(_CHUNK_WIDTH, np.int32)
    totals = np.empty(_SUM_COUNT * _CHUNK_BLOCKS, np.float32)
    means = np.zeros((row_count + GRID_SIZE) * column_count + GRID_SIZE, np.float32)
    for row in range(row_count):
        for first_column in range(0, column_count, _CHUNK_BLOCKS):
            block_count = min(_CHUNK_BLOCKS, column_count - first_column)
            offset = (row * BLOCK_HEIGHT + 1) * stride + first_column * BLOCK_WIDTH + 1
            _sum_columns(pixels, offset, stride, block_count * BLOCK_WIDTH, sums)
            for x in range(uint64(block_count * BLOCK_WIDTH)):
                square = uint32(0)
                for y in range(BLOCK_HEIGHT):
                    intensity = uint32(pixels[uint64(offset + y * stride) + x])
                    square = uint32(square + intensity * intensity)
                squares[x] = square
            for i in range(len(packed_sums) // 2):
                total = packed_sums[2 * i] + packed_sums[2 * i + 1]
                total += total >> uint64(32)
                totals[i] = np.int32((total + (total >> uint64(16))) & uint64(0xFFFF))
            first_block = uint64(row * column_count + first_column)
            for block in range(uint64(block_count)):
                square_sum = np.int32(0)
                for k in range(BLOCK_WIDTH):
                    square_sum = np.int32(
                        square_sum + squares[block * uint64(BLOCK_WIDTH) + uint64(k)]
                    )
                index = uint64(BIN_COUNT) * chunk_blocks + block
                mean = means[first_block + block] = totals[index] * float32(1 / 32)
                variance = max(float32(square_sum) * float32(1 / 32) - mean * mean, float32(0))
                values[uint64(_DEVIATION_PLANE) * plane_size + first_block + block] = np.sqrt(
                    variance
                )
                gradient_sum = float32(HISTOGRAM_EPSILON)
                for k in range(BIN_COUNT):
                    gradient_sum += totals[uint64(k) * chunk_blocks + block]
                totals[index] = float32(1) / gradient_sum  # The histogram's normalization factor.
            for k in range(BIN_COUNT):
                target = uint64(_HISTOGRAM_PLANE + k) * plane_size + first_block
                for block in range(uint64(block_count)):
                    factor = totals[uint64(BIN_COUNT) * chunk_blocks + block]
                    values[target + block] = totals[uint64(k) * chunk_blocks + block] * factor
    for plane in range(len(mean_weights)):
        for block in range(plane_size):
            difference = float32(0)
            for k in range(GRID_SIZE * GRID_SIZE):
                block_offset = uint64(k // GRID_SIZE * column_count + k % GRID_SIZE)
                difference += mean_weights[plane, k] * means[block + block_offset]
            values[uint64(plane) * plane_size + block] = abs(difference)  # Polarity invariant.
