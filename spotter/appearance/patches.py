"""Patches: a line's box resampled to a small grid of cells, whatever its size and angle."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from spotter.core.boxes import ANGLE, HEIGHT, LENGTH, X, Y
from spotter.core.geometry import Array
from spotter.core.kernel import kernel
from spotter.core.types import FramePlanes
from spotter.results import TextStyle

MIN_TEXT_ROWS, MAX_TEXT_ROWS = 6, 14  # Cells per text height; 14 resolve a full stop.
END_MARGIN = 0.85  # Text heights past each end of the line: a space and the next glyph's start.
BORDER = 2  # Cells around a patch that only the band-pass filter reads.
STROKES, WEIGHTS, LEVELS = range(3)  # Template planes.
POLARITY, AMPLITUDE, FILL, CONTRAST, STROKE_WIDTH = range(5)  # Template statistics.


class Template(NamedTuple):
    """The appearance of a line."""

    # (3, rows, columns): band-passed luma with positive strokes, registration weights, and stroke
    # levels. There is one row above and below the text, and END_MARGIN at its ends.
    planes: Array
    statistics: Array

    def get_style(self, text_height: float) -> TextStyle:
        polarity, _, fill, contrast, width = self.statistics.tolist()
        width *= text_height / (self.planes.shape[1] - 2)
        return TextStyle(round(fill, 1), round(polarity * contrast, 1), round(width, 1))


def create_template(frame: FramePlanes, box: Array) -> Template:
    length, height = float(box[LENGTH]), float(box[HEIGHT])
    resolution = height if frame.luma.size else height / 2
    text_rows = min(max(round(resolution), MIN_TEXT_ROWS), MAX_TEXT_ROWS)
    column_count = round((length / height + 2 * END_MARGIN) * text_rows)
    patch = sample_patch(frame.luma, frame.half, box, text_rows + 2, column_count, 0)
    return Template(*_describe_patch(patch, apply_bandpass(patch, 1.0)))


@kernel
def sample_patch(
    luma: Array, half: Array, box: Array, row_count: int, column_count: int, radius: int
) -> Array:
    """Sample a template's grid at `box` bilinearly, with BORDER + `radius` more cells per side.

    Large text is sampled from `half`, and so is all text if `luma` is empty.
    """
    cell = box[HEIGHT] / (row_count - 2)
    row_count, column_count = (
        row_count + 2 * (BORDER + radius),
        column_count + 2 * (BORDER + radius),
    )
    image, scale = (half, 0.5) if cell > 1.7 or luma.size == 0 else (luma, 1.0)
    tap_count = 2 if cell * scale > 2.5 else 1
    cos = float32(math.cos(box[ANGLE]) * cell * scale)
    sin = float32(math.sin(box[ANGLE]) * cell * scale)
    pixels, stride, one = image.reshape(-1), uint64(image.shape[1]), uint64(1)
    max_x, max_y = float32(image.shape[1] - 1.01), float32(image.shape[0] - 1.01)
    patch = np.zeros((row_count, column_count), np.float32)
    if min(max_x, max_y) < 0:
        return patch
    offsets, fractions = np.empty(column_count, np.int32), np.empty((2, column_count), np.float32)
    weight, dxs, dys = float32(1 / tap_count**2), fractions[0], fractions[1]
    for row in range(row_count):
        cells = patch[row]
        for tap in range(tap_count**2):
            u = (tap % tap_count + 0.5) / tap_count - column_count / 2
            v = (tap // tap_count + 0.5) / tap_count + row - row_count / 2
            x0 = float32(box[X] * scale - 0.5 + u * cos - v * sin)
            y0 = float32(box[Y] * scale - 0.5 + u * sin + v * cos)
            for column in range(column_count):  # Separate from the loads, so that it vectorizes.
                x = min(max(x0 + float32(column) * cos, float32(0)), max_x)
                y = min(max(y0 + float32(column) * sin, float32(0)), max_y)
                i, j = np.int32(x), np.int32(y)
                offsets[column] = j * np.int32(stride) + i
                dxs[column], dys[column] = x - float32(i), y - float32(j)
            for column in range(column_count):
                index, dx = uint64(offsets[column]), dxs[column]
                a, b = float32(pixels[index]), float32(pixels[index + one])
                c, d = float32(pixels[index + stride]), float32(pixels[index + stride + one])
                upper, lower = a + (b - a) * dx, c + (d - c) * dx
                cells[column] += (upper + (lower - upper) * dys[column]) * weight
    return patch


@kernel
def apply_bandpass(patch: Array, polarity: float) -> Array:
    """Return the patch without its BORDER and its smooth background, times `polarity`."""
    row_count, column_count = patch.shape[0] - 2 * BORDER, patch.shape[1] - 2 * BORDER
    strokes, sign = np.empty((row_count, column_count), np.float32), float32(polarity)
    for row in range(row_count):
        above, center, below = patch[row], patch[row + BORDER], patch[row + 2 * BORDER]
        output = strokes[row]
        for x in range(column_count):
            horizontal = float32(0.3) * (center[x] + center[x + 2 * BORDER])
            vertical = float32(0.2) * (above[x + BORDER] + below[x + BORDER])
            output[x] = sign * (center[x + BORDER] - horizontal - vertical)
    return strokes


@kernel
def compute_stroke_level(
    stroke: float32, luma: float32, gain: float32, statistics: Array
) -> float32:
    """Return 0 to 1: how much a cell resembles a stroke in band-pass response and in luma."""
    shortfall = statistics[POLARITY] * (statistics[FILL] - luma) / statistics[CONTRAST]
    level = min(stroke * gain, float32(2) - float32(2.5) * abs(shortfall), float32(1))
    return float32(max(level, float32(0)))


@kernel
def _describe_patch(patch: Array, strokes: Array) -> tuple[Array, Array]:
    """Return the planes and the statistics of a Template."""
    row_count, column_count = strokes.shape
    margin = int(END_MARGIN * (row_count - 2))
    sums = np.zeros((2, 3), np.float32)  # Per polarity: squares, cubes, and luma times cubes.
    for row in range(1, row_count - 1):
        for x in range(margin, column_count - margin):
            side, value = int(strokes[row, x] < 0), abs(strokes[row, x])
            sums[side, 0] += value**2
            sums[side, 1] += value**3
            sums[side, 2] += value**3 * patch[row + BORDER, x + BORDER]
    light, dark, background = sums[0, 2] / (sums[0, 1] + 1), sums[1, 2] / (sums[1, 1] + 1), 0.0
    for x in range(column_count):
        background += (patch[0, x] + patch[-1, x]) / (2 * column_count)
    # Strokes are dark if they respond strongly and the light level is merely the background.
    side = int(sums[1, 1] > 0.8 * sums[0, 1] and light - background < 0.3 * (light - dark))
    fill, surround = (dark, light) if side else (light, dark)
    statistics = np.empty(5, np.float32)
    statistics[POLARITY], statistics[FILL] = 1 - 2 * side, fill
    statistics[CONTRAST] = max(abs(fill - surround), 8)
    statistics[AMPLITUDE] = max(0.75 * sums[side, 1] / (sums[side, 0] + 1), 4)
    planes = np.zeros((3, row_count, column_count), np.float32)
    gain, area, perimeter = float32(1 / statistics[AMPLITUDE]), 0.0, 1e-3
    for row in range(row_count):
        for x in range(column_count):
            stroke, luma = strokes[row, x] * statistics[POLARITY], patch[row + BORDER, x + BORDER]
            level = compute_stroke_level(stroke, luma, gain, statistics)
            planes[STROKES, row, x], planes[LEVELS, row, x] = stroke, level
            if 0 < row < row_count - 1 and margin <= x < column_count - margin:
                # Strokes and their neighbors count fully, and the background hardly.
                for index in range(9 if level > 0.5 else 0):
                    planes[WEIGHTS, row + index // 3 - 1, x + index % 3 - 1] = 1
                planes[WEIGHTS, row, x] = max(planes[WEIGHTS, row, x], 0.15)
                area, perimeter = (
                    area + float(level),
                    perimeter + abs(level - planes[LEVELS, row, x - 1]),
                )
    statistics[STROKE_WIDTH] = 2 * area / perimeter
    return planes, statistics
