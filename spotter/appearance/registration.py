"""Finding a template in a frame: normalized cross-correlation, then Lucas-Kanade refinement."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy import float32, uint64

from spotter.appearance.patches import (
    END_MARGIN,
    POLARITY,
    STROKES,
    WEIGHTS,
    apply_bandpass,
    create_template,
    sample_patch,
)
from spotter.core.boxes import ANGLE, HEIGHT, LENGTH, X, Y
from spotter.core.geometry import Array
from spotter.core.kernel import kernel
from spotter.core.types import FramePlanes

NEAR_RADIUS, WIDE_RADIUS = 2, 9  # Cells searched around the predicted position.
MIN_CORRELATION = 0.55  # Below this, or below MIN_GAIN, registration has failed.
MIN_GAIN = 0.08  # The strokes' contrast relative to the template's.
GOOD_CORRELATION = 0.75  # Above this, no wider search is made.
_END_COLUMNS = 50  # Of each end of a long line, which are searched separately to find a zoom.
_DEAD_ZONE = 0.3  # Cells; a static line keeps its box until it is this far off.


@kernel
def correlate(
    planes: Array, strokes: Array, first: int, last: int
) -> tuple[int, int, float, float]:
    """Search the larger, concentric `strokes` for columns `first` to `last` of a template.

    Return the best shift (du, dv) in cells, its weighted correlation, and its gain.
    """
    row_count, stride = planes.shape[1], strokes.shape[1]
    radius, size = (len(strokes) - row_count) // 2, (row_count - 1) * stride + last
    # With the template's rows at the stride of `strokes`, each shift is one long loop.
    flat = np.zeros((3, size), np.float32)
    template, weights, weighted, cells = flat[0], flat[1], flat[2], strokes.reshape(-1)
    for row in range(row_count):
        for x in range(uint64(first), uint64(last)):
            index = uint64(row * stride) + x
            template[index], weights[index] = planes[STROKES, row, x], planes[WEIGHTS, row, x]
    for x in range(size):
        weighted[x] = template[x] * weights[x]
    # Apart from the stores, or the order of the sum would depend on the arrays' addresses.
    template_power = float32(1e-3)
    for x in range(size):
        template_power += weighted[x] * template[x]
    best_score, best = -2.0, (0, 0, 0.0, 0.0)
    for dv in range(-radius, radius + 1):
        for du in range(-radius, radius + 1):
            product, power = float32(0), float32(1e-3)
            start = uint64((dv + radius) * stride + du + radius)
            for x in range(uint64(size)):
                product += weighted[x] * cells[start + x]
                power += weights[x] * cells[start + x] * cells[start + x]
            correlation = product / math.sqrt(power * template_power)
            score = float(correlation) - 0.006 * (
                abs(du) + abs(dv)
            )  # Ties go to the smaller shift.
            if score > best_score:
                best_score, best = (
                    score,
                    (du, dv, float(correlation), float(product / template_power)),
                )
    return best


@kernel
def refine(planes: Array, strokes: Array, gain: float) -> tuple[float, float, float, float]:
    """Return one Gauss-Newton step from a template to `strokes` of its shape: (du, dv) in cells,
    scale minus 1, and rotation in radians. Centered coordinates make the Hessian near diagonal."""
    _, row_count, column_count = planes.shape
    du = dv = scale = rotation = float32(0)
    du_norm = dv_norm = scale_norm = rotation_norm = float32(1e-3)
    inverse_gain = float32(1 / max(gain, MIN_GAIN))
    for row in range(1, row_count - 1):
        above, center, below = (
            planes[STROKES, row - 1],
            planes[STROKES, row],
            planes[STROKES, row + 1],
        )
        cells, weights, v = strokes[row], planes[WEIGHTS, row], float32(row - (row_count - 1) / 2)
        for x in range(column_count - 2):
            u, weight = float32(x) + float32(1 - (column_count - 1) / 2), weights[x + 1]
            gu = (center[x + 2] - center[x]) * float32(0.5) * weight
            gv = (below[x + 1] - above[x + 1]) * float32(0.5) * weight
            radial, tangential = gu * u + gv * v, gv * u - gu * v
            error = (center[x + 1] - cells[x + 1] * inverse_gain) * weight
            du, du_norm = du + gu * error, du_norm + gu * gu
            dv, dv_norm = dv + gv * error, dv_norm + gv * gv
            scale, scale_norm = scale + radial * error, scale_norm + radial * radial
            rotation += tangential * error
            rotation_norm += tangential * tangential
    return (
        min(max(float(du / du_norm), -0.7), 0.7),
        min(max(float(dv / dv_norm), -0.7), 0.7),
        min(max(0.8 * float(scale / scale_norm), -0.05), 0.05),
        min(max(0.8 * float(rotation / rotation_norm), -0.03), 0.03),
    )


@kernel
def _move_box(box: Array, cell: float, du: float, dv: float, scale: float, angle: float) -> Array:
    moved, cos, sin = box.copy(), math.cos(box[ANGLE]) * cell, math.sin(box[ANGLE]) * cell
    moved[X], moved[Y] = box[X] + du * cos - dv * sin, box[Y] + du * sin + dv * cos
    moved[LENGTH], moved[HEIGHT] = box[LENGTH] * (1 + scale), box[HEIGHT] * (1 + scale)
    moved[ANGLE] += angle
    return moved


@kernel
def register(
    luma: Array,
    half: Array,
    box: Array,
    planes: Array,
    statistics: Array,
    max_radius: int,
    is_static: bool,
) -> tuple[Array, float, float, Array, Array]:
    """Find a template near `box`. Return its box, correlation and gain, and the luma and
    band-passed patches there. The box keeps its values if it `is_static` and has not moved."""
    _, row_count, column_count = planes.shape
    cell, polarity, zero = (
        float(box[HEIGHT] / (row_count - 2)),
        float(statistics[POLARITY]),
        0,
    )
    patch = sample_patch(luma, half, box, row_count, column_count, zero)
    strokes = apply_bandpass(patch, polarity)
    _, _, correlation, gain = correlate(planes, strokes, zero, column_count)
    origin, search = box, strokes
    for step in range(3):  # A near search, a wide search, and a fit of the line's two ends.
        radius = WIDE_RADIUS if step else NEAR_RADIUS
        if correlation > GOOD_CORRELATION or radius > max_radius:
            break
        if step < 2:
            search = sample_patch(luma, half, origin, row_count, column_count, radius)
            search = apply_bandpass(search, polarity)
            du, dv, _, _ = correlate(planes, search, zero, column_count)
            if du == dv == 0:
                continue
            trial = _move_box(origin, cell, float(du), float(dv), 0.0, 0.0)
        else:
            size = min(column_count // 2, _END_COLUMNS)
            span = column_count - size - END_MARGIN * (row_count - 2)
            u0, v0, left, _ = correlate(planes, search, zero, size)
            u1, v1, right, _ = correlate(planes, search, column_count - size, column_count)
            scale, angle = (u1 - u0) / span, (v1 - v0) / span
            if min(left, right) < MIN_CORRELATION or max(abs(scale), abs(angle)) > 0.15:
                break
            trial = _move_box(origin, cell, (u0 + u1) / 2, (v0 + v1) / 2, scale, angle)
        trial_patch = sample_patch(luma, half, trial, row_count, column_count, zero)
        trial_strokes = apply_bandpass(trial_patch, polarity)
        _, _, score, trial_gain = correlate(planes, trial_strokes, zero, column_count)
        # The wider the search and the shorter the line, the likelier a false match.
        min_score = MIN_CORRELATION + 0.45 * row_count / column_count if step else 0.0
        if score > max(min_score, correlation + 0.01 * radius):
            box, patch, strokes, correlation, gain = (
                trial,
                trial_patch,
                trial_strokes,
                score,
                trial_gain,
            )
            is_static = False
    for _ in range(2 if correlation > MIN_CORRELATION - 0.1 else 0):
        step_u, step_v, scale, angle = refine(planes, strokes, gain)
        distance = max(abs(step_u), abs(step_v), max(abs(scale), abs(angle)) * column_count / 3)
        if distance < _DEAD_ZONE:
            if not is_static:
                box = _move_box(box, cell, step_u, step_v, scale, angle)
            break
        trial = _move_box(box, cell, step_u, step_v, scale, angle)
        trial_patch = sample_patch(luma, half, trial, row_count, column_count, zero)
        trial_strokes = apply_bandpass(trial_patch, polarity)
        _, _, score, trial_gain = correlate(planes, trial_strokes, zero, column_count)
        if score < correlation + (0.02 if is_static else 0):
            break
        box, patch, strokes, correlation, gain = (
            trial,
            trial_patch,
            trial_strokes,
            score,
            trial_gain,
        )
        is_static = False
    return box, correlation, gain, patch, strokes


def track_backward(
    box: Array, frame: FramePlanes, history: Iterable[FramePlanes]
) -> Iterator[tuple[float, Array]]:
    """Yield the time and box of the text at `box` in each of the earlier frames, newest first,
    until one does not show it. `frame` must have the same planes as those frames."""
    template, step = None, np.zeros_like(box)
    for earlier in history:
        template = template or create_template(frame, box)
        found, correlation, gain, _, _ = register(
            earlier.luma, earlier.half, box + step, *template, WIDE_RADIUS, not step.any()
        )
        # Fading text is mixed with its background; at full contrast, a poor match is other text.
        if correlation < (MIN_CORRELATION if gain < 0.5 else 0.7) or gain < MIN_GAIN:
            return
        step[:2], box = found[:2] - box[:2], found
        yield earlier.time, box
