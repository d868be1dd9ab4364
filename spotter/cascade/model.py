"""The boosted cascade: its weak classifiers, model file and evaluation kernels."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy import uint64

from spotter.cascade.features import INPUT_LOCATIONS
from spotter.core.geometry import Array
from spotter.core.kernel import kernel
from spotter.core.model_files import load_arrays, save_arrays

FORMAT = 1
MAX_INPUT_COUNT = 16  # Per weak classifier: two histograms.
TREE = -1
_GATHER_COST = 400  # Of copying one window's inputs, in vectorized tree evaluations.
_LANE_COUNT = 16  # Compacted tables are padded to a multiple of this, so no scalar loop remains.


@dataclass(frozen=True)
class Cascade:
    """A window's score is the running sum of votes; it must reach each stage's threshold.

    A weak classifier is a tree of depth two, or a Gaussian likelihood-ratio test. The test's log
    ratio is an upper-triangular quadratic form in (1, inputs), compared with the first split.
    """

    inputs: Array  # (weak, 16) int32: indices of the window's 151 inputs, padded with -1
    splits: Array  # (weak, 3) float32: at the root, at its low child and at its high child
    votes: Array  # (weak, 4) float32, by leaf
    form_of: Array  # (weak,) int32: index into `forms`, or TREE
    forms: Array  # (tests, 17, 17) float32
    ends: Array  # (stages,) int32: index after the last weak classifier of each stage
    thresholds: Array  # (stages,) float32
    gate: Array  # () int32: stages that a window must pass to reach the localizer

    @classmethod
    def load(cls, path: Path) -> Cascade:
        names = [field.name for field in fields(cls)]
        return cls(**load_arrays(path, "cascade", FORMAT, names, lambda a: cls(**a).is_valid()))

    def save(self, path: Path) -> None:
        save_arrays(path, "cascade", FORMAT, vars(self))

    @property
    def stage_count(self) -> int:
        return len(self.ends)

    def is_valid(self) -> bool:
        """Check all shapes, types and indices, because the kernels do not check bounds."""
        weak_count, form_size = len(self.form_of), MAX_INPUT_COUNT + 1
        indices = self.inputs, self.form_of, self.ends, self.gate
        floats = self.splits, self.votes, self.forms, self.thresholds
        return bool(
            [array.shape for array in indices]
            == [(weak_count, MAX_INPUT_COUNT), (weak_count,), (self.stage_count,), ()]
            and [array.shape for array in floats]
            == [
                (weak_count, 3),
                (weak_count, 4),
                (len(self.forms), form_size, form_size),
                (self.stage_count,),
            ]
            and all(array.dtype == np.int32 for array in indices)
            and all(array.dtype == np.float32 and np.isfinite(array).all() for array in floats)
            and 0 < self.gate <= self.stage_count
            and np.diff(self.ends, prepend=0, append=weak_count).min() >= 0
            and -1 <= self.inputs.min() <= self.inputs.max() < len(INPUT_LOCATIONS)
            and TREE <= self.form_of.min() <= self.form_of.max() < len(self.forms)
        )

    def run(
        self, values: Array, offsets: Array, window_count: int, depth: int
    ) -> tuple[Array, Array]:
        """Run the first `depth` stages, and return each window's passed stage count and score.

        Input `n` of window `w` is `values[offsets[n] + w]`.
        """
        passed, scores = np.zeros(window_count, np.uint8), np.zeros(window_count, np.float32)
        forms = self.forms if len(self.forms) else None  # None omits their code from the kernel.
        classifiers = self.inputs, self.splits, self.votes, self.form_of, forms
        stages = self.ends[:depth], self.thresholds
        _run_stages(values, offsets, *classifiers, *stages, passed, scores)
        return passed, scores


@kernel
def compute_log_ratios(
    values: Array, offsets: Array, inputs: Array, form: Array, windows: Array
) -> Array:
    """Evaluate the quadratic `form` of one Gaussian test at the indices `windows`."""
    input_count = (inputs >= 0).sum()
    terms = np.ones((input_count + 1, len(windows)), np.float32)
    for i in range(input_count):
        start = uint64(offsets[inputs[i]])
        for k in range(len(windows)):
            terms[i + 1, k] = values[start + windows[k]]
    ratios = np.zeros(len(windows), np.float32)
    for i in range(input_count + 1):
        for j in range(i, input_count + 1):
            weight = form[i, j]
            for k in range(len(windows)):
                ratios[k] += weight * terms[i, k] * terms[j, k]
    return ratios


@kernel
def _run_stages(
    values: Array,
    offsets: Array,
    inputs: Array,
    splits: Array,
    votes: Array,
    form_of: Array,
    forms: Array | None,
    ends: Array,
    thresholds: Array,
    passed: Array,
    scores: Array,
) -> None:
    """Fill `passed` and `scores`, evaluating each classifier on all columns of a table at once.

    The table is at first `values` itself. When few windows remain, their inputs are copied into a
    compact table, so that the loop over the columns stays vectorized.
    """
    live_count = column_count = len(scores)
    live_columns, live_windows = np.empty(live_count, np.uint32), np.empty(live_count, np.uint32)
    for k in range(live_count):
        live_columns[k] = live_windows[k] = k
    column_scores, first_classifier = np.zeros(column_count, np.float32), 0
    for stage in range(len(ends)):
        padded_count = -(-live_count // _LANE_COUNT) * _LANE_COUNT
        saving = (column_count - padded_count) * (ends[stage] - first_classifier)
        if saving > _GATHER_COST * live_count:
            table = np.zeros(len(offsets) * padded_count, np.float32)
            table_offsets = np.empty(len(offsets), np.uint32)
            for index in range(len(offsets)):
                source, target = uint64(offsets[index]), uint64(index * padded_count)
                table_offsets[index] = target
                for column in range(uint64(live_count)):
                    table[target + column] = values[source + live_columns[column]]
            for k in range(live_count):
                column_scores[k], live_columns[k] = column_scores[live_columns[k]], k
            values, offsets, column_count = table, table_offsets, padded_count
        for weak in range(first_classifier, ends[stage]):
            split, low_split, high_split = splits[weak, 0], splits[weak, 1], splits[weak, 2]
            vote0, vote1 = votes[weak, 0], votes[weak, 1]
            vote2, vote3 = votes[weak, 2], votes[weak, 3]
            if forms is not None:  # noqa: SIM102 (numba prunes only a plain test for None.)
                if form_of[weak] != TREE:
                    form, columns = forms[form_of[weak]], live_columns[:live_count]
                    ratios = compute_log_ratios(values, offsets, inputs[weak], form, columns)
                    for k in range(live_count):
                        column_scores[columns[k]] += vote1 if ratios[k] > split else vote0
                    continue
            root = uint64(offsets[inputs[weak, 0]])
            low, high = uint64(offsets[inputs[weak, 1]]), uint64(offsets[inputs[weak, 2]])
            for column in range(uint64(column_count)):
                low_vote = vote1 if values[low + column] > low_split else vote0
                high_vote = vote3 if values[high + column] > high_split else vote2
                column_scores[column] += high_vote if values[root + column] > split else low_vote
        first_classifier, threshold, kept_count = ends[stage], thresholds[stage], uint64(0)
        for column in range(uint64(live_count)):
            live_column, window = live_columns[column], live_windows[column]
            score = scores[window] = column_scores[live_column]
            passed[window] = stage + (score >= threshold)
            live_columns[kept_count], live_windows[kept_count] = live_column, window
            kept_count += uint64(score >= threshold)
        live_count = np.int64(kept_count)  # type: ignore[assignment]
        if not live_count:
            break
