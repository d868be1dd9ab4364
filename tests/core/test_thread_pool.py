"""The thread pool and its default size."""

import pytest

from spotter.core.thread_pool import ThreadPool, count_available_cores


def test_core_count_respects_the_container_quota(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda _: 3)
    assert count_available_cores() == 3


@pytest.mark.parametrize("thread_count", [1, 3])
def test_map_keeps_the_order_and_raises_job_errors(thread_count, no_threads_left):
    pool = ThreadPool(thread_count)
    assert pool.map(abs, range(-50, 0)) == list(range(50, 0, -1))
    with pytest.raises(ZeroDivisionError):
        pool.map(lambda value: 1 / value, range(-5, 5))
    pool.close()
