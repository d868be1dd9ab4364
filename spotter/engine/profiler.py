"""Per-frame counts and times of the stages."""

from time import perf_counter

import numpy as np

from spotter.core.geometry import Array
from spotter.results import StageStats

CHANGES, LOCALIZER, READER, TRACKER = "changes", "localizer", "reader", "tracker"


class StageProfiler:
    def __init__(self, stage_ends: Array) -> None:
        """`stage_ends` counts the weak classifiers up to each cascade stage that is run."""
        self._stage_sizes = np.diff(stage_ends, prepend=0).tolist()
        self._cascade_names = [f"cascade {stage}" for stage in range(1, len(stage_ends) + 1)]
        names = CHANGES, *self._cascade_names, LOCALIZER, READER, TRACKER
        self._idle_stages = {name: StageStats(name, 0, 0, 0.0) for name in names}
        self.start_frame()

    def start_frame(self) -> None:
        self._totals: dict[str, tuple[int, int, float]] = {}
        self._frame_start = self._lap_start = perf_counter()

    def get_stages(self) -> tuple[StageStats, ...]:
        totals = {name: StageStats(name, *values) for name, values in self._totals.items()}
        return tuple((self._idle_stages | totals).values())

    def get_frame_ms(self) -> float:
        return (perf_counter() - self._frame_start) * 1000

    def record_stage(self, name: str, entered: int = 0, passed: int = 0) -> None:
        """Add to a stage's counts, and charge it the time since the last call."""
        self._add_totals(name, entered, passed, self._take_lap_ms())

    def record_cascade(self, window_counts: list[int]) -> None:
        """The stages run in one kernel, so its time is apportioned by the trees that each ran."""
        tree_counts = [
            n * size for n, size in zip(window_counts[:-1], self._stage_sizes, strict=False)
        ]
        ms_per_tree = self._take_lap_ms() / max(sum(tree_counts), 1)
        for stage, tree_count in enumerate(tree_counts):
            entered, passed = window_counts[stage : stage + 2]
            self._add_totals(self._cascade_names[stage], entered, passed, tree_count * ms_per_tree)

    def _add_totals(self, name: str, entered: int, passed: int, ms: float) -> None:
        old = self._totals.get(name, (0, 0, 0.0))
        self._totals[name] = old[0] + entered, old[1] + passed, old[2] + ms

    def _take_lap_ms(self) -> float:
        previous, self._lap_start = self._lap_start, perf_counter()
        return (self._lap_start - previous) * 1000
