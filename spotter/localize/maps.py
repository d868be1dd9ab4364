"""The localizer network's output maps, and the word boxes that they describe.

The network outputs nine values per cell of 4x4 px: the logits of the cell's four
2x2 px quarters lying in a word's core; the distances from the cell's center to that word's top,
bottom, left and right edges; and the word's angle.
"""

import math

import numpy as np

from spotter.core.boxes import ANGLE, FIELD_COUNT, HEIGHT, LENGTH, SCORE, X, Y
from spotter.core.geometry import Array
from spotter.core.kernel import kernel

CELL_SIZE = 4  # px
CHANNEL_COUNT = 9
TOP, BOTTOM, LEFT, RIGHT, ANGLE_CHANNEL = range(4, CHANNEL_COUNT)
DISTANCE_UNIT = 1.5  # px; the units give all channels a similar range.
ANGLE_UNIT = 0.06  # radians
MAX_END_DISTANCE = 14.0  # px; distances to a word's ends are capped here
INPUT_MEAN, INPUT_SCALE = 128.0, 64.0  # the network's input is (luma - mean) / scale
_MIN_CORE_LOGIT = -0.4  # A quarter belongs to a core above this logit: a probability of 0.4.


@kernel
def decode_boxes(maps: Array) -> Array:
    """Return one box per connected core of the (9, rows, columns) `maps`, in input pixels."""
    row_count, column_count = maps.shape[1] * 2, maps.shape[2] * 2
    is_unvisited = np.zeros((row_count + 2, column_count + 2), np.bool_)
    for quarter in range(4):
        for j in range(row_count // 2):
            for i in range(column_count // 2):
                is_unvisited[2 * j + quarter // 2 + 1, 2 * i + quarter % 2 + 1] = (
                    maps[quarter, j, i] > _MIN_CORE_LOGIT
                )
    core = np.empty((row_count * column_count, 2), np.int32)
    boxes = np.empty((row_count * column_count // 3 + 1, FIELD_COUNT), np.float32)
    box_count = 0
    for row in range(row_count):
        for column in range(column_count):
            if not is_unvisited[row + 1, column + 1]:
                continue
            is_unvisited[row + 1, column + 1] = False
            core[0, 0], core[0, 1], visited_count, core_size = row, column, 0, 1
            while visited_count < core_size:
                for step in range(1, 8, 2):
                    y, x = core[visited_count, 0] + step // 3, core[visited_count, 1] + step % 3
                    if is_unvisited[y, x]:
                        is_unvisited[y, x] = False
                        core[core_size, 0], core[core_size, 1] = y - 1, x - 1
                        core_size += 1
                visited_count += 1
            if core_size >= 3:
                _fit_box(maps, core[:core_size], boxes[box_count])
                box_count += 1
    return boxes[:box_count]


@kernel
def _fit_box(maps: Array, core: Array, box: Array) -> None:
    """Fit `box` to the predictions at the (n, 2) quarter indices (row, column) of one `core`."""
    probabilities = np.empty(len(core))
    probability_sum = angle = height = 0.0
    for k in range(len(core)):
        j, i = core[k, 0] // 2, core[k, 1] // 2
        probability = 1 / (1 + math.exp(-maps[core[k, 0] % 2 * 2 + core[k, 1] % 2, j, i]))
        probabilities[k], probability_sum = probability, probability_sum + probability
        angle += probability * maps[ANGLE_CHANNEL, j, i] * ANGLE_UNIT
        height += probability * (maps[TOP, j, i] + maps[BOTTOM, j, i]) * DISTANCE_UNIT
    angle, height = angle / probability_sum, max(height / probability_sum, 1)
    cos, sin = math.cos(angle), math.sin(angle)
    offsets_u = np.empty(len(core))
    mean_u = mean_v = mean_uu = mean_uv = 0.0
    min_u, max_u = 1e9, -1e9
    for k in range(len(core)):
        j, i = core[k, 0] // 2, core[k, 1] // 2
        x, y, weight = (
            (i + 0.5) * CELL_SIZE,
            (j + 0.5) * CELL_SIZE,
            probabilities[k] / probability_sum,
        )
        u = offsets_u[k] = x * cos + y * sin
        v = y * cos - x * sin + (maps[BOTTOM, j, i] - maps[TOP, j, i]) * DISTANCE_UNIT / 2
        min_u, max_u = min(min_u, u), max(max_u, u)
        mean_u, mean_v = mean_u + weight * u, mean_v + weight * v
        mean_uu, mean_uv = mean_uu + weight * u * u, mean_uv + weight * u * v
    # Ridge regression of the center line corrects the angle, more strongly for longer words.
    slope = (mean_uv - mean_u * mean_v) / (mean_uu - mean_u**2 + height**2)
    left = right = left_weight = right_weight = 0.0
    for k in range(len(core)):  # Only the cells near an end predict its distance.
        j, i = core[k, 0] // 2, core[k, 1] // 2
        weight = probabilities[k] * max(1.5 * CELL_SIZE - (offsets_u[k] - min_u), 0)
        left += weight * (offsets_u[k] - maps[LEFT, j, i] * DISTANCE_UNIT)
        left_weight += weight
        weight = probabilities[k] * max(1.5 * CELL_SIZE - (max_u - offsets_u[k]), 0)
        right += weight * (offsets_u[k] + maps[RIGHT, j, i] * DISTANCE_UNIT)
        right_weight += weight
    left, right = left / left_weight, right / right_weight
    u = (left + right) / 2
    v = mean_v + slope * (u - mean_u)
    box[X], box[Y], box[ANGLE] = u * cos - v * sin, u * sin + v * cos, angle + slope
    box[LENGTH], box[HEIGHT], box[SCORE] = max(right - left, 1), height, probability_sum / len(core)
