"""Sampling of timed lines into snapshots of the screen."""

import math
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from spotter.core.text_boxes import TextBox, create_text_box
from spotter.results import Polygon, TimedLine

_SAMPLE_INTERVAL = 0.2  # Seconds.
_MAX_EXIT_DURATION = 0.3  # Seconds between the last keyframe of a moving line and its end.


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The lines on screen from `start` to `end` seconds, and their positions at `start`."""

    start: float
    end: float
    boxes: dict[TextBox, TimedLine]


def locate_line(line: TimedLine, time: float) -> TextBox | None:
    """Return the box of `line` at `time` seconds, or None if it is off screen."""
    polygon: Polygon = line.polygon
    if keyframes := line.keyframes:
        index = max(bisect(keyframes, time, key=lambda keyframe: keyframe.time), 1)
        before, after = keyframes[index - 1], keyframes[min(index, len(keyframes) - 1)]
        # The path of a line that leaves the screen ends with its last registered position.
        is_leaving = 1 < index == len(keyframes) and line.end - before.time < _MAX_EXIT_DURATION
        if not before.visible or (is_leaving and time > before.time):
            return None
        polygon = before.polygon
        if before.time < time < after.time:
            fraction = (time - before.time) / (after.time - before.time)
            polygon = tuple(
                (x0 + fraction * (x1 - x0), y0 + fraction * (y1 - y0))
                for (x0, y0), (x1, y1) in zip(polygon, after.polygon, strict=True)
            )
    return create_text_box(line.text or "", polygon)


def shift_box(box: TextBox, offset: complex) -> TextBox:
    dx, dy = offset.real, offset.imag
    return replace(box, left=box.left + dx, right=box.right + dx, y=box.y + dy)


def iter_snapshots(lines: Iterable[TimedLine]) -> Iterator[Snapshot]:
    """Yield consecutive snapshots of `lines`, which are sorted by start.

    An interval in which no line appears, moves or ends is one snapshot.
    """
    remaining = (line for line in lines if line.text)
    upcoming = next(remaining, None)
    active: list[TimedLine] = []
    time = upcoming.start if upcoming else math.inf
    while upcoming or active:
        while upcoming and upcoming.start <= time:
            active.append(upcoming)
            upcoming = next(remaining, None)
        active = [line for line in active if line.end > time]
        events = [_find_next_event(line, time) for line in active]
        events += [upcoming.start] if upcoming else []
        if not events:
            return
        end = max(min(events), time + _SAMPLE_INTERVAL)
        boxes = {box: line for line in active if (box := locate_line(line, time))}
        yield Snapshot(time, end, boxes)
        time = end


def _find_next_event(line: TimedLine, time: float) -> float:
    """Return the time of the next keyframe or the end of `line`, or `time` while it moves."""
    index = bisect(line.keyframes, time, key=lambda keyframe: keyframe.time)
    if index == len(line.keyframes):
        return line.end
    before, after = line.keyframes[max(index - 1, 0)], line.keyframes[index]
    height = math.dist(before.polygon[0], before.polygon[3])
    is_moving = math.dist(before.polygon[0], after.polygon[0]) > height
    return time if is_moving else min(after.time, line.end)
