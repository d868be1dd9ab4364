"""Reading of upright vertical text, by rearranging its characters into a horizontal line."""

import math
import re
from dataclasses import replace

import cv2
import numpy as np

from spotter.core.boxes import HEIGHT, LENGTH, SCORE, X, Y
from spotter.core.geometry import Array, rectangle_to_quad
from spotter.core.layout import VERTICAL_ANGLE, is_vertical
from spotter.core.recognition import Limits, Reader, Reading

_CHARACTER_SIZE = 32  # Pixels at which a column is resampled.
_CELL_WIDTH = 48  # Pixels of context across the column; also the largest pitch.
_PITCHES = np.arange(29, _CELL_WIDTH + 0.1, 0.25)  # Pixels from one character to the next.
_PADDING = 6 * _CHARACTER_SIZE  # Pixels searched past each end for undetected characters.
_PHASE_COUNT = 32
_LONG_VOWEL = re.compile(r"(?<=[\u3041-\u30fa])[|lI1丨]")  # The mark ー is rotated in a column.


def enclose_column(boxes: Array) -> Array:
    """Return the vertical box around upright character boxes, vertical boxes, or both."""
    is_rotated = is_vertical(boxes)
    extents = np.where(is_rotated, boxes[:, LENGTH], boxes[:, HEIGHT]) / 2
    top, bottom = (boxes[:, Y] - extents).min(), (boxes[:, Y] + extents).max()
    axis = boxes[is_rotated] if is_rotated.any() else boxes
    x, width = np.median(axis[:, X]), np.percentile(axis[:, HEIGHT], 75)
    box = x, (top + bottom) / 2, bottom - top, width, VERTICAL_ANGLE, boxes[:, SCORE].max()
    return np.array(box, np.float32)


def read_column(
    reader: Reader, luma: Array, box: Array, previous: Reading | None, limits: Limits
) -> Reading:
    """Read the column in the vertical `box`. Token positions run from its top to its bottom."""
    x, y, length, width, _, score = box.tolist()
    scale = _CHARACTER_SIZE / width
    start, end = _PADDING, _PADDING + length * scale
    size = _CELL_WIDTH, math.ceil(end) + _PADDING
    offsets = size[0] / 2 - x * scale, (start + end) / 2 - y * scale
    matrix = np.array([[scale, 0, offsets[0]], [0, scale, offsets[1]]])
    matrix[:, 2] += (scale - 1) / 2  # From edge coordinates to pixel centers.
    column = cv2.warpAffine(luma, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    pitch, phase = _fit_grid(column, start, end)
    tops = np.arange(phase % pitch, len(column) - pitch, pitch)
    cell_size = round(pitch)
    cells = [
        cv2.getRectSubPix(
            column, (cell_size, cell_size), (size[0] / 2 - 0.5, top + pitch / 2 - 0.5)
        )
        for top in tops.tolist()
    ]
    left, right = ((position - tops[0]) * cell_size / pitch for position in (start, end))
    margin = max(cell_size - _CHARACTER_SIZE, 0) / 2
    quad = rectangle_to_quad(left, margin, right, cell_size - margin)
    limits = limits[0] * scale, limits[1] * scale
    reading = reader.read(np.hstack(cells), quad, previous, limits, score)
    tokens = (replace(token, text=_LONG_VOWEL.sub("ー", token.text)) for token in reading.tokens)
    return replace(reading, tokens=tuple(tokens), is_vertical=True)


def _fit_grid(column: Array, start: float, end: float) -> tuple[float, float]:
    """Return the pitch and one boundary of the equal cells whose boundaries cross fewest strokes.

    The detected characters span rows `start` to `end` of `column`.
    """
    inset = (_CELL_WIDTH - _CHARACTER_SIZE) // 2
    profile = abs(np.diff(column[:, inset:-inset].astype(np.float32))).sum(1)
    # The span holds a whole number of cells, less one gap between characters.
    pitches = _PITCHES[:, None, None]
    counts = np.maximum(np.rint((end - start - _CHARACTER_SIZE) / pitches) + 1, 1)
    shifts = np.linspace(-0.25, 0.25, _PHASE_COUNT)[:, None] * _CHARACTER_SIZE
    indices = np.arange(counts.max() + 1)
    boundaries = (start + end - counts * pitches) / 2 + shifts + indices * pitches
    energies = np.interp(boundaries - 0.5, np.arange(len(profile)), profile) * (indices <= counts)
    misfits = abs((counts - 1) * pitches + _CHARACTER_SIZE - (end - start)) / _CHARACTER_SIZE
    costs = energies.sum(2) / (counts[..., 0] + 1) + 0.2 * profile.mean() * misfits[..., 0]
    row, shift = np.unravel_index(costs.argmin(), costs.shape)
    return float(_PITCHES[row]), float(boundaries[row, shift, 0])
