"""The first pass: reading the source, and locating the selected text in it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np

from spotter.core.geometry import Array, fit_quad
from spotter.redaction.masks import Trajectory
from spotter.redaction.patterns import TextMatch, TextSelector
from spotter.results import FrameResult, Polygon, TimedLine, Word, join_words

_RESAMPLE_INTERVAL = 0.5  # Seconds between the observations of a moving line.
_MAX_JOIN_GAP = 2.5  # Text heights between lines in one row that are also matched as one text.


@dataclass(frozen=True, slots=True, eq=False)
class Seed:
    """Selected text in the frame at `time`. The quads are (4, 2) float32, in pixels."""

    time: float
    line_quad: Array  # The area to cover.
    match_quad: Array  # The selected characters, whose visibility decides the covering.
    rule: str


@dataclass(frozen=True, slots=True)
class _Observation:
    time: float
    lines: tuple[tuple[Word, ...], ...]  # One line, or adjacent lines of one row.

    @property
    def text(self) -> str:
        return join_words(word.text or "" for line in self.lines for word in line)


class TextCollector:
    """Collects the frames' text. Selection runs at the end, when every match is known."""

    def __init__(self, selector: TextSelector) -> None:
        self.frame_times: list[float] = []
        self._selector = selector
        self._observations: list[_Observation] = []
        self._timed_lines: list[tuple[TimedLine, tuple[int, int]]] = []
        self._words: tuple[Word, ...] = ()
        self._visible: dict[object, _Observation] = {}  # By word IDs and texts.

    def add_frame(self, frame: FrameResult) -> None:
        self.frame_times.append(frame.time)
        self._timed_lines += [(line, (frame.height, frame.width)) for line in frame.finished]
        if frame.words is self._words:
            return
        self._words, previous, self._visible = frame.words, self._visible, {}
        lines = [tuple(words) for _, words in groupby(frame.words, lambda word: word.line)]
        rows = () if self._selector.selects_all else _iter_rows(lines)
        for group in (*((line,) for line in lines), *rows):
            key = tuple((word.track, word.text) for line in group for word in line)
            observation = previous.get(key)
            if observation is None or (
                frame.time - observation.time >= _RESAMPLE_INTERVAL
                and observation.lines[0][0].polygon != group[0][0].polygon
            ):
                observation = _Observation(frame.time, group)
                self._observations.append(observation)
            self._visible[key] = observation

    def select_text(self) -> tuple[list[Seed], list[Trajectory]]:
        """Return the seeds in time order, and the tracker's trajectories of the selected lines."""
        find_matches = cache(self._selector.find_matches)
        for observation in self._observations:
            find_matches(observation.text)
        for line, _ in self._timed_lines:
            find_matches(line.text or "")

        @cache
        def select_characters(text: str) -> list[TextMatch]:
            return find_matches(text) or self._selector.find_similar(text)

        seeds = [
            seed
            for observation in self._observations
            for match in select_characters(observation.text)
            if (seed := _create_seed(observation, match))
        ]
        trajectories = [
            trajectory
            for line, shape in self._timed_lines
            for match in select_characters(line.text or "")[:1]
            for trajectory in _split_visible_intervals(line, shape, match.rule)
        ]
        return seeds, trajectories


def _iter_rows(lines: Sequence[tuple[Word, ...]]) -> Iterator[tuple[tuple[Word, ...], ...]]:
    """Yield runs of several adjacent lines: wide spaces split a card number into several lines."""
    row: list[tuple[Word, ...]] = []
    for line in lines:
        if row and not _are_adjacent(row[-1][-1].polygon, line[0].polygon):
            if len(row) > 1:
                yield tuple(row)
            row = []
        row.append(line)
    if len(row) > 1:
        yield tuple(row)


def _are_adjacent(left: Polygon, right: Polygon) -> bool:
    height = max(math.dist(left[1], left[2]), math.dist(right[0], right[3]))
    is_level = abs(left[2][1] - right[3][1]) < height / 2
    return is_level and -height < right[3][0] - left[2][0] < _MAX_JOIN_GAP * height


def _create_seed(observation: _Observation, match: TextMatch) -> Seed | None:
    """Return None for a match within one line of a row, which that line's observation has too."""
    match_points: list[Array] = []
    matched_lines, offset = [], 0
    for line in observation.lines:
        point_count = len(match_points)
        for word in line:
            length = len(word.text or "")
            first, last = max(match.start - offset, 0), min(match.end - offset, length)
            if first < last or not length:
                a, b, c, d = np.array(word.polygon)
                for fraction in (first / length, last / length) if length else (0, 1):
                    match_points += [a + (b - a) * fraction, d + (c - d) * fraction]
            offset += length + bool(length)
        if len(match_points) > point_count:
            matched_lines.append(line)
    if len(matched_lines) < min(len(observation.lines), 2):
        return None
    line_points = np.concatenate([word.polygon for line in matched_lines for word in line])
    match_quad = fit_quad(np.array(match_points))
    return Seed(observation.time, fit_quad(line_points), match_quad, match.rule)


def _split_visible_intervals(
    line: TimedLine, shape: tuple[int, int], rule: str
) -> Iterator[Trajectory]:
    groups = [list(group) for _, group in groupby(line.keyframes, lambda key: key.visible)]
    ends = [*(group[0].time for group in groups[1:]), line.end]
    for keyframes, end in zip(groups, ends, strict=True):
        if keyframes[0].visible:
            quads = [np.array(keyframe.polygon, np.float32) for keyframe in keyframes]
            yield Trajectory([keyframe.time for keyframe in keyframes], quads, end, shape, rule)
