"""The engine's thread pool. Kernels and networks are single-threaded, and run on it."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import loky


def count_available_cores() -> int:
    """Return the core count that the CPU affinity and the container's CPU quota allow."""
    return int(loky.cpu_count())


class ThreadPool:
    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._executor: ThreadPoolExecutor | None = None
        self._process_id = os.getpid()

    def map[Job, Result](
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> list[Result]:
        """Return `function(job)` for each job, in order. The calling thread also runs jobs."""
        if min(self.threads, len(jobs)) < 2:
            return [function(job) for job in jobs]
        if self._executor is None or self._process_id != os.getpid():  # A fork has no threads.
            self._executor = ThreadPoolExecutor(self.threads - 1, "spotter-worker")
            self._process_id = os.getpid()
        results: list[Any] = [None] * len(jobs)
        pending_indices = iter(range(len(jobs)))

        def run_pending_jobs() -> None:
            for index in pending_indices:
                results[index] = function(jobs[index])

        futures = [
            self._executor.submit(run_pending_jobs) for _ in range(min(self.threads, len(jobs)) - 1)
        ]
        try:
            run_pending_jobs()
        finally:
            started = wait([future for future in futures if not future.cancel()]).done
        for future in started:
            future.result()
        return results

    def close(self) -> None:
        """Stop the threads. A later `map` restarts them."""
        if self._executor is not None:
            self._executor.shutdown()
            self._executor = None
