"""Conversion of the tracker's lines in one region to appear, change and disappear events."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spotter.config import TrackerConfig
from spotter.core.geometry import compute_bounds, intersect_rectangles
from spotter.monitoring.engines import get_polygon
from spotter.monitoring.events import Event, EventKind
from spotter.monitoring.rows import DROPOUT_TIMEOUT, RowJoiner
from spotter.monitoring.rules import Rule
from spotter.results import TimedLine
from spotter.video import Frame

MIN_SCORE = 0.5
_TIME_EPSILON = 1e-5

Detection = tuple[Event, Frame]  # The frame is the one to save as a snapshot.


@dataclass(eq=False)
class _Position:
    """A position on screen that shows successive texts."""

    line: TimedLine  # Its current segment, or its last one.
    frame: Frame | None = None  # Set while `line` is pending: where its text was first read.
    onset: float = 0.0  # When the pending text appeared.
    pending_time: float = 0.0  # When it was first read.
    reported: TimedLine | None = None  # The line that the last event announced, with corrections.
    id: int = 0
    end: tuple[float, Frame] | None = None  # When `reported` was replaced by a pending text.
    absent_frame: Frame | None = None  # The first frame without `line`.
    absence_timeout: float = 0.0

    def get_absence(self, time: float) -> float:
        """Return the seconds from when `line` left until `time`; negative if it is on screen."""
        return time - self.absent_frame.time + _TIME_EPSILON if self.absent_frame else -math.inf


class EventDetector:
    """Reports a high-score text at once, and any other after further readings have voted.

    A correction within a segment is not a change on screen, and gives no event unless it makes an
    unreported line match.
    """

    def __init__(
        self, rule: Rule, ids: Iterator[int], min_score: float, config: TrackerConfig
    ) -> None:
        self._rule, self._ids, self._min_score, self._config = rule, ids, min_score, config
        self._positions: dict[int | None, _Position] = {}  # By track ID.
        self._lines: Sequence[TimedLine] = ()
        self._row_joiner = RowJoiner()
        self._is_idle = True  # No position is pending or absent.
        self._detections: list[Detection] = []

    def process_frame(self, lines: Sequence[TimedLine], frame: Frame) -> list[Detection]:
        """Take the `lines` on screen in `frame`, and return the events that are now certain."""
        if self._rule.box:
            lines = self._row_joiner.join_rows(lines, frame.time)
        if lines is self._lines and self._is_idle:
            return []
        self._lines, positions = lines, self._positions
        track_ids = {line.track_id for line in lines}
        for track_id, position in positions.items():
            if track_id not in track_ids and not position.absent_frame:
                self._mark_absent(position, frame)
        for line in lines:
            if line.track_id in positions:
                self._update_position(positions[line.track_id], line, frame)
        self._add_tracks([line for line in lines if line.track_id not in positions], frame)
        for track_id, position in list(positions.items()):
            absence = position.get_absence(frame.time)
            if absence >= position.absence_timeout:
                self._end_position(position)
                if absence > 2 * self._config.lost_timeout:  # The track cannot return.
                    del positions[track_id]
            elif position.frame and self._is_settled(position, frame.time):
                self._decide_pending(position)
        self._is_idle = not any(p.frame or p.absent_frame for p in positions.values())
        return self._take_detections()

    def flush_pending(self) -> list[Detection]:
        """Decide everything that waits for further frames. Lines on screen do not disappear."""
        for position in self._positions.values():
            if position.absent_frame:
                self._end_position(position)
            else:
                self._decide_pending(position)
        return self._take_detections()

    def _take_detections(self) -> list[Detection]:
        detections, self._detections = self._detections, []
        return detections

    def _mark_absent(self, position: _Position, frame: Frame) -> None:
        line, config = position.line, self._config
        is_reliable = line.fixed and line.score >= config.high_score and not frame.after_outage
        position.absent_frame = frame
        position.absence_timeout = DROPOUT_TIMEOUT if is_reliable else config.lost_timeout

    def _add_tracks(self, lines: Sequence[TimedLine], frame: Frame) -> None:
        """Let each new track continue the absent position that it replaces, or begin a new one."""
        positions = self._positions
        absent = {
            track_id: position
            for track_id, position in (positions.items() if lines else ())
            if position.absent_frame and position.reported
        }
        pairs = [
            (-affinity, index, track_id or 0)
            for index, line in enumerate(lines)
            for track_id, position in absent.items()
            if (affinity := self._compute_affinity(position.line, line))
        ]
        for _, index, track_id in sorted(pairs):
            line = lines[index]
            if track_id in positions and line.track_id not in positions:
                positions[line.track_id] = positions.pop(track_id)
                self._begin_segment(positions[line.track_id], line, frame)
        for line in lines:
            if line.track_id not in positions:
                positions[line.track_id] = position = _Position(line)
                self._mark_pending(position, line.start, frame)

    def _compute_affinity(self, old: TimedLine, new: TimedLine) -> float:
        """Return how well `new` continues `old`, or 0 if it does not."""
        first, second = (compute_bounds(np.array(get_polygon(line)))[None] for line in (old, new))
        area = float(intersect_rectangles(first, second).item())
        is_same_text = old.text == new.text and bool(area or not (old.fixed and new.fixed))
        # In a region, any line that arrives as another leaves is its replacement.
        return 2 * is_same_text + area / (area + 1) + bool(self._rule.box)

    def _update_position(self, position: _Position, line: TimedLine, frame: Frame) -> None:
        previous, was_absent = position.line, position.absent_frame
        if line.start > previous.start:
            return self._begin_segment(position, line, frame)
        position.line, position.absent_frame = line, None
        if position.frame:
            position.frame = position.frame if line.text == previous.text else frame
        elif position.reported:
            position.reported = line if self._accepts_line(line) else position.reported
        elif (was_absent or line is not previous) and self._accepts_line(line):
            self._mark_pending(position, frame.time, frame)

    def _begin_segment(self, position: _Position, line: TimedLine, frame: Frame) -> None:
        if position.get_absence(line.start) >= position.absence_timeout:
            self._end_position(position)
        elif self._is_legible(position.line):  # An illegible transition has no event of its own.
            self._decide_pending(position)
        onset = max(line.start, position.onset)
        if position.reported and not position.end:
            end_frame = position.absent_frame or frame
            position.end = min(onset, end_frame.time), end_frame
        position.line, position.absent_frame = line, None
        self._mark_pending(position, onset, frame)

    def _mark_pending(self, position: _Position, onset: float, frame: Frame) -> None:
        position.frame, position.onset, position.pending_time = frame, onset, frame.time

    def _is_settled(self, position: _Position, time: float) -> bool:
        """An uncertain text waits for one more reading, and an illegible one for several."""
        line, config = position.line, self._config
        delay = config.min_read_interval if self._is_legible(line) else config.lost_timeout
        return line.score >= config.high_score or time - position.pending_time >= delay

    def _is_legible(self, line: TimedLine) -> bool:
        return line.score >= self._min_score

    def _accepts_line(self, line: TimedLine) -> bool:
        return self._is_legible(line) and self._rule.accepts_text(line.text or "")

    def _decide_pending(self, position: _Position) -> None:
        line, frame, reported = position.line, position.frame, position.reported
        if frame is None:
            return
        position.frame = None
        is_unchanged = reported is not None and reported.text == line.text
        if not (is_unchanged or self._accepts_line(line)):
            return self._report_disappearance(position)
        if not is_unchanged:
            position.id = position.id if reported else next(self._ids)
            self._add_event("change" if reported else "appear", position, position.onset, frame)
        position.reported, position.end = line, None

    def _end_position(self, position: _Position) -> None:
        self._decide_pending(position)
        self._report_disappearance(position)

    def _report_disappearance(self, position: _Position) -> None:
        frame = position.absent_frame
        if position.reported and (end := position.end or (frame and (frame.time, frame))):
            self._add_event("disappear", position, *end)
            position.onset = max(position.onset, end[0])
        position.reported = position.end = None

    def _add_event(self, kind: EventKind, position: _Position, time: float, frame: Frame) -> None:
        reported = position.reported
        line = reported if reported and kind == "disappear" else position.line
        previous_text = reported.text if reported else None
        fields = self._rule.name, get_polygon(line), line.score, position.id
        self._detections.append((Event(kind, time, line.text, previous_text, *fields), frame))
