"""The position and motion of one timed line."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from spotter.captions.config import CaptionConfig
from spotter.results import Keyframe, Polygon, TimedLine

_RISE_NOISE = 0.1  # Text heights between the two ends of a level line.
_POSITION_SAMPLE_COUNT = 16
# A caption that jumps, or that scrolls upwards, is at rest for at least this fraction of its time.
_REST_FRACTION, _ROLL_UP_REST_FRACTION = 0.75, 0.3
_MIN_DRIFT_DURATION = 2.5  # Seconds, to which the motion of a briefer line is extrapolated.
_UNKNOWN_DRIFT = 2.0  # Text heights, assumed for a line that is not fixed and has no keyframes.


class Box(NamedTuple):
    """An upright rectangle in pixels."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def from_polygon(cls, polygon: Polygon) -> Box:
        xs, ys = zip(*polygon, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def center_x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def center_y(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def height(self) -> float:
        return max(self.bottom - self.top, 1.0)

    @property
    def anchors(self) -> tuple[float, ...]:
        """Left, center and right, then top, center and bottom."""
        return self.left, self.center_x, self.right, self.top, self.center_y, self.bottom

    def contains_point(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


class Tone(NamedTuple):
    """A text style that is the same whether the glyphs or their outline were taken as strokes."""

    light_luma: float  # The gray level of the strokes or their surroundings, whichever is lighter.
    log_contrast: float


def merge_boxes(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def are_adjacent(first: Box, second: Box, config: CaptionConfig) -> bool:
    """Return whether the boxes of two lines are close enough to be parts of one caption."""
    height = max(first.height, second.height)
    row_gap = max(first.top, second.top) - min(first.bottom, second.bottom)
    column_gap = max(first.left, second.left) - min(first.right, second.right)
    return row_gap < config.max_row_gap * height and column_gap < config.max_column_gap * height


def interpolate_box(keyframes: Sequence[Keyframe], time: float) -> Box:
    """Return the bounding box at `time`. It is constant before and after the `keyframes`."""
    index = bisect_right(keyframes, time, key=attrgetter("time"))
    before = keyframes[max(index - 1, 0)]
    box = Box.from_polygon(before.polygon)
    if not 0 < index < len(keyframes):
        return box
    fraction = (time - before.time) / (keyframes[index].time - before.time)
    target = Box.from_polygon(keyframes[index].polygon)
    return Box(*(a + fraction * (b - a) for a, b in zip(box, target, strict=True)))


@dataclass(frozen=True, eq=False, slots=True)
class Row:
    """A timed line with its median position."""

    line: TimedLine
    index: int  # The position of the line in the input.
    box: Box
    drift: float  # Sustained displacement while on screen, in text heights.

    @classmethod
    def from_line(cls, line: TimedLine, index: int) -> Row:
        box = Box.from_polygon(line.polygon)
        if len(line.keyframes) < 2:
            return cls(line, index, box, 0.0 if line.fixed else _UNKNOWN_DRIFT)
        step = (line.end - line.start) / _POSITION_SAMPLE_COUNT
        times = (line.start + (sample + 0.5) * step for sample in range(_POSITION_SAMPLE_COUNT))
        boxes = [interpolate_box(line.keyframes, time) for time in times]
        trajectories = list(zip(*(sample.anchors for sample in boxes), strict=True))
        # A revealed or scaled line keeps one anchor on each axis, so use the smallest drift.
        dx = min(_measure_drift(positions, is_vertical=False) for positions in trajectories[:3])
        dy = min(_measure_drift(positions, is_vertical=True) for positions in trajectories[3:])
        drift = math.hypot(dx, dy) / box.height
        if not line.fixed:
            drift *= max(_MIN_DRIFT_DURATION / max(line.end - line.start, 1e-3), 1)
            box = Box(*map(median, zip(*boxes, strict=True)))
        return cls(line, index, box, drift)

    @property
    def tone(self) -> Tone | None:
        if not (style := self.line.style):
            return None
        return Tone(style.fill_luma - min(style.contrast, 0), math.log1p(abs(style.contrast)))

    @property
    def tilt(self) -> float:
        """The slope of the baseline beyond its noise, which is large for a short line."""
        (x0, y0), (x1, y1) = self.line.polygon[:2]
        rise = max(abs(y1 - y0) - _RISE_NOISE * self.box.height, 0)
        return rise / (math.hypot(x1 - x0, y1 - y0) + self.box.height)


def _measure_drift(positions: Sequence[float], is_vertical: bool) -> float:
    """Return the displacement over equally spaced `positions`, without shake and jumps.

    The difference between the two halves ignores shake, and a quantile of the steps ignores jumps.
    """
    half = len(positions) // 2
    difference = median(positions[half:]) - median(positions[:half])
    steps = sorted(abs(after - before) for before, after in pairwise(positions))
    quantile = _ROLL_UP_REST_FRACTION if is_vertical and difference < 0 else _REST_FRACTION
    trend = 2 * max(abs(difference) - median(steps), 0)
    return min(trend, steps[int(quantile * len(steps))] * len(steps))
