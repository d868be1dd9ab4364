"""Detecting a change in the glyphs of a registered line."""

import math
from collections.abc import Sequence

import numpy as np
from numpy import float32, uint64

from spotter.appearance.motion import Trajectory
from spotter.appearance.patches import (
    AMPLITUDE,
    BORDER,
    END_MARGIN,
    LEVELS,
    MAX_TEXT_ROWS,
    STROKES,
    Template,
    compute_stroke_level,
)
from spotter.config import TrackerConfig
from spotter.core.boxes import ANGLE, HEIGHT, X, Y
from spotter.core.geometry import Array
from spotter.core.kernel import kernel
from spotter.core.types import TILE_HEIGHT, TILE_WIDTH

SCORE, BASELINE, PEAK = range(3)  # PEAK is the largest excess since the last reading.
_LEVEL_TOLERANCE = 0.35  # Differences of stroke level up to this are blur, background or noise.
_SMALL_MARKS = " .,:;'`"  # Adding one of these changes very few cells.
_WINDOW_WIDTH = 0.55  # Text heights: about one glyph.
_BASELINE_RATE = 0.25  # Per frame. The baseline absorbs slow drift, such as a moving background.


@kernel
def is_on_dirty_tile(dirty: Array, box: Array) -> bool:
    """Return whether any dirty tile touches `box` with its end margins."""
    length, height = box[2] + 2 * END_MARGIN * box[HEIGHT], box[HEIGHT]
    cos, sin = abs(math.cos(box[ANGLE])), abs(math.sin(box[ANGLE]))
    dx, dy = (length * cos + height * sin) / 2, (length * sin + height * cos) / 2
    first, last = int(max(box[X] - dx, 0) / TILE_WIDTH), int((box[X] + dx) / TILE_WIDTH) + 1
    for row in range(int(max(box[Y] - dy, 0) / TILE_HEIGHT), int((box[Y] + dy) / TILE_HEIGHT) + 1):
        for column in range(first, min(last, dirty.shape[1]) if row < len(dirty) else 0):
            if dirty[row, column]:
                return True
    return False


@kernel
def measure_change(
    planes: Array, statistics: Array, patch: Array, strokes: Array, gain: float, windows: Array
) -> tuple[float, float]:
    """Score each glyph-wide window of a registered patch by the stroke cells gained or lost.

    `windows` is (3, columns) and receives SCORE, BASELINE and PEAK. Return the largest score above
    the baseline inside the line, and at its ends. A full stop scores about 1.
    """
    _, row_count, column_count = planes.shape
    text_rows, sums = row_count - 2, np.zeros(column_count + 1, np.float32)
    margin, template_gain = int(END_MARGIN * text_rows) - 2, float32(1 / statistics[AMPLITUDE])
    frame_gain, zero = float32(template_gain / min(max(gain, 0.3), 3)), float32(0)
    level_gain = min(frame_gain, template_gain)  # Fading text must not amplify its background.
    for row in range(row_count):
        levels, old, new, luma = (
            planes[LEVELS, row],
            planes[STROKES, row],
            strokes[row],
            patch[row + BORDER],
        )
        for x in range(uint64(margin), uint64(column_count - margin)):
            level = compute_stroke_level(new[x], luma[x + uint64(BORDER)], level_gain, statistics)
            lost, gained = (
                levels[x] - max(new[x] * frame_gain, zero),
                level - max(old[x] * template_gain, zero),
            )
            sums[x + uint64(1)] += max(max(lost, gained) - float32(_LEVEL_TOLERANCE), zero)
    # The margins show the background, which may move: a stroke there is new only if the previous
    # frame had none within one cell. The template's margins hold that frame.
    for first in 0, column_count - margin:
        for row in range(1, row_count - 1):
            for x in range(max(first, 1), min(first + margin, column_count - 1)):
                level = compute_stroke_level(
                    strokes[row, x], patch[row + BORDER, x + BORDER], level_gain, statistics
                )
                nearby = zero
                for index in range(9 if level > _LEVEL_TOLERANCE else 0):
                    nearby = max(nearby, planes[STROKES, row + index // 3 - 1, x + index % 3 - 1])
                sums[x + 1] += max(level - nearby * template_gain - float32(_LEVEL_TOLERANCE), zero)
        for row in range(row_count):
            for x in range(first, first + margin):
                planes[STROKES, row, x] = strokes[row, x] * frame_gain / template_gain
    for x in range(column_count):
        sums[x + 1] += sums[x]
    radius, end_width = int(_WINDOW_WIDTH * text_rows / 2 + 0.5), (END_MARGIN + 0.7) * text_rows
    inner = outer = 0.0
    for x in range(column_count):
        score = (
            (sums[min(x + radius, column_count)] - sums[max(x - radius, 0)])
            * MAX_TEXT_ROWS
            / text_rows
        )
        excess = score - windows[BASELINE, x]
        windows[SCORE, x], windows[PEAK, x] = score, max(windows[PEAK, x], excess)
        windows[BASELINE, x] += _BASELINE_RATE * excess
        if end_width <= x < column_count - end_width:
            inner = max(inner, excess)
        else:
            outer = max(outer, excess)
    return inner, outer


class ChangeMonitor:
    """A control chart of one track's change scores. It raises an alarm and dates the onset."""

    def __init__(self, config: TrackerConfig) -> None:
        self._config, self._noise = config, 0.0  # The usual score while the text does not change.

        self.false_alarm_count, self._is_moving = 0, False

    def reset_windows(self, template: Template) -> None:
        self._text_rows = template.planes.shape[1] - 2
        self._windows = np.zeros((3, template.planes.shape[2]), np.float32)

    def clear_alarm(self, time: float) -> None:
        self.has_alarm, self.onset, self._peak, self._windows[PEAK] = False, time, 0.0, 0
        self.evidence: list[tuple[str, float]] = []  # The texts and log ratios of a pending change.

    @property
    def _threshold(self) -> float:
        floor = self._config.min_moving_change if self._is_moving else self._config.min_change
        return floor + self._config.noise_factor * self._noise

    def add_patch(
        self, template: Template, patches: Sequence[Array], gain: float, trajectory: Trajectory
    ) -> float:
        """Score a frame's luma and band-passed `patches`, and return the change score."""
        inner, outer = measure_change(*template, patches[0], patches[1], gain, self._windows)
        time, self._is_moving = trajectory.time, trajectory.is_moving(trajectory.time)
        change = inner if trajectory.is_drifting(time) else max(inner, outer)
        if change > self._peak * (2 if self.has_alarm else 1):
            self._peak, self.onset = change, time
        if change > self._threshold:
            self.has_alarm = True
        elif not self.has_alarm:
            self._noise += (change - self._noise) * 0.15
        return change

    def is_faint(self, is_legible: bool) -> bool:
        """Return whether the change is as small as a punctuation mark or, on a line that is not
        `is_legible`, as its repeated false alarms."""
        is_noisy = not is_legible and self.false_alarm_count > 2
        return self._peak < self._config.max_word_change / (1 if is_noisy else 4)

    def is_local(self) -> bool:
        """Return whether less than a whole glyph changed."""
        return self._peak < self._config.max_word_change

    def record_false_alarm(self) -> None:
        if self.has_alarm:
            level = min(self._peak, self._config.max_word_change) / self._config.noise_factor / 2
            self._noise, self.false_alarm_count = (
                max(self._noise, level),
                self.false_alarm_count + 1,
            )

    def measure_span(self, box: Array, left: float, right: float) -> tuple[float, float]:
        """Return the largest SCORE and PEAK from `left` to `right`, in pixels from the center."""
        scale, center = self._text_rows / float(box[HEIGHT]), self._windows.shape[1] / 2
        first, last = (max(round(center + side * scale), 0) for side in (left, right))
        score, _, peak = self._windows[:, first : last + 1].max(1, initial=0).tolist()
        return score, peak

    def explains_edit(self, peak: float, old: str, new: str) -> bool:
        """Return whether a `peak` score is enough for the pixels of `old` to have become `new`."""
        counts = {sum(character not in _SMALL_MARKS for character in text) for text in (old, new)}
        min_peak = self._config.max_word_change / 4 * min(max(counts) - min(counts), 2)
        return peak > max(min_peak, 0.5 * self._threshold, 0.25 * self._peak)
