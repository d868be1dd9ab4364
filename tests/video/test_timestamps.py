from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotter.video.timestamps import repair_timestamps


def repair_times(timestamps, **options):
    items = [[timestamp] for timestamp in timestamps]
    return [
        time for _, time in repair_timestamps(items, lambda box: box[0], lambda _: 1.0, **options)
    ]


@given(st.lists(st.none() | st.integers(-50, 50)))
def test_times_are_strictly_increasing(timestamps):
    result = repair_times(timestamps)
    assert len(result) == len(timestamps)
    assert all(earlier < later for earlier, later in pairwise(result))


@given(st.lists(st.integers(1, 1000)))
def test_increasing_timestamps_are_unchanged(steps):
    assert repair_times(accumulate(steps)) == list(accumulate(steps))


@given(st.integers(1, 8), st.none() | st.integers(-1000, 0) | st.integers(11, 1000))
def test_single_outlier_is_interpolated(offset, outlier):
    timestamps = list(range(10))
    timestamps[offset] = outlier
    assert repair_times(timestamps) == list(range(10))


@pytest.mark.parametrize("restart", [-100, 0, 500])
def test_time_continues_across_clock_reset(restart):
    timestamps = [0, 1, 2, 3, restart, restart + 1, restart + 2]
    assert repair_times(timestamps, max_gap=10) == list(range(7))
