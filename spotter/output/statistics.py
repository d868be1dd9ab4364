"""Running totals of a run, in constant memory."""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass
from itertools import accumulate, groupby
from time import perf_counter

from spotter.results import FrameResult, FrameStats, TimedLine

_MIN_LATENCY_MS = 1e-3  # The lowest bin of the latency histogram.
_BIN_RATIO = 1.02  # Between consecutive bins, so that a quantile is accurate to 1%.
_BIN_COUNT = 1100  # The highest bin is 48 minutes.
_RECENT_FRAME_COUNT = 120  # The window of the recent frame rates.


@dataclass(slots=True)
class StageTotal:
    name: str
    entered: int = 0
    passed: int = 0
    ms: float = 0.0

    @property
    def rejected_fraction(self) -> float:
        """The fraction of the stage's input that it rejected, 0 to 1."""
        return max(1 - self.passed / self.entered, 0) if self.entered else 0

    @property
    def is_time_apportioned(self) -> bool:
        """Whether `ms` is this stage's estimated part of the cascade's measured time."""
        return self.name.startswith("cascade ")


def merge_cascade_stages(stages: list[StageTotal]) -> list[StageTotal]:
    """Return `stages` with the cascade's stages replaced by their total."""
    merged_stages: list[StageTotal] = []
    for is_cascade, group in groupby(stages, lambda stage: stage.is_time_apportioned):
        members = list(group)
        # Some scans stop before the last stage, so its `passed` is not the cascade's.
        passed = members[0].entered - sum(stage.entered - stage.passed for stage in members)
        total = StageTotal("cascade", members[0].entered, passed, sum(each.ms for each in members))
        merged_stages += [total] if is_cascade else members
    return merged_stages


class RunStatistics:
    """One thread adds frames; any thread may read."""

    def __init__(self) -> None:
        self.frame_count = self.line_count = self.width = self.height = 0
        self.start = self.end = 0.0  # Source time in seconds.
        self.stages: list[StageTotal] = []
        self.frame_stats = FrameStats()
        self.active_lines: tuple[TimedLine, ...] = ()
        self._latency_histogram = [0] * _BIN_COUNT
        self._start_clock = self._engine_ms = 0.0
        self._engine_ms_totals = deque([0.0], _RECENT_FRAME_COUNT + 1)
        self._frame_clocks = deque([0.0], _RECENT_FRAME_COUNT + 1)

    def add(self, frame: FrameResult) -> None:
        now, stats = perf_counter(), frame.stats
        if not self.frame_count:
            self.start, self.width, self.height = frame.time, frame.width, frame.height
            self.stages = [StageTotal(stage.name) for stage in stats.stages]
            self._start_clock = self._frame_clocks[0] = now - stats.ms / 1000
        for total, stage in zip(self.stages, stats.stages, strict=True):
            total.entered += stage.entered
            total.passed += stage.passed
            total.ms += stage.ms
        bin_index = round(math.log(max(stats.ms / _MIN_LATENCY_MS, 1), _BIN_RATIO))
        self._latency_histogram[min(bin_index, _BIN_COUNT - 1)] += 1
        self._frame_clocks.append(now)
        self._engine_ms += stats.ms
        self._engine_ms_totals.append(self._engine_ms)
        self.end = frame.time + frame.duration
        self.line_count += len(frame.finished)
        self.frame_stats, self.active_lines = stats, frame.active
        self.frame_count += 1

    @property
    def elapsed_seconds(self) -> float:
        """Wall time from the start of the first frame's processing to the end of the latest."""
        return self._frame_clocks[-1] - self._start_clock

    @property
    def fps(self) -> float:
        return self.frame_count / self.elapsed_seconds if self.elapsed_seconds else 0.0

    @property
    def recent_fps(self) -> float:
        elapsed = self._frame_clocks[-1] - self._frame_clocks[0]
        return (len(self._frame_clocks) - 1) / elapsed if elapsed else 0.0

    @property
    def engine_fps(self) -> float:
        """Frames per second of engine time, which excludes decoding, outputs and waiting."""
        return 1000 * self.frame_count / self._engine_ms if self._engine_ms else 0.0

    @property
    def recent_engine_fps(self) -> float:
        ms = self._engine_ms_totals[-1] - self._engine_ms_totals[0]
        return 1000 * (len(self._engine_ms_totals) - 1) / ms if ms else 0.0

    def get_latency_ms(self, quantile: float) -> float:
        """Return the per-frame engine latency at `quantile` (0 to 1), accurate to 1%."""
        cumulative_counts = list(accumulate(self._latency_histogram))
        return _MIN_LATENCY_MS * _BIN_RATIO ** bisect_left(
            cumulative_counts, quantile * cumulative_counts[-1]
        )
