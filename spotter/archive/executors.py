"""Run jobs in local processes or on a Dask cluster."""

import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, suppress

import loky
import psutil

from spotter.archive.jobs import Job, JobResult, run_job
from spotter.errors import SpotterError
from spotter.video.address import redact_url

JobResults = Generator[tuple[Job, JobResult]]
_CONNECT_TIMEOUT_SECONDS = 10
_MAX_PENDING_CLUSTER_JOBS = 2000  # More than the core count of any expected cluster.
_MAX_PENDING_JOBS_PER_PROCESS = 2  # With one job queued, a process never waits for the coordinator.


def run_locally(jobs: deque[Job], process_count: int) -> JobResults:
    """Yield each job and its result in completion order. The caller may append to `jobs`."""
    while jobs:
        interrupted_jobs: list[Job] = []
        max_pending_count = _MAX_PENDING_JOBS_PER_PROCESS * process_count
        with _open_process_pool(process_count) as pool:
            for job, future in _iter_completed(pool, jobs, max_pending_count):
                if isinstance(future.exception(), BrokenExecutor):
                    interrupted_jobs.append(job)
                else:
                    yield job, _get_result(future)
        # One crash breaks the whole pool. In isolation, only the job that caused it crashes again.
        for job in interrupted_jobs:
            with _open_process_pool(1) as pool:
                yield job, _get_result(pool.submit(run_job, job))


def run_on_cluster(jobs: deque[Job], address: str) -> JobResults:
    """Like `run_locally`, on the scheduler at `address`, which reruns a dead worker's jobs."""
    try:
        from distributed import Client
    except ImportError as error:
        raise SpotterError(
            "--cluster requires Dask: in Spotter's checkout, pip install '.[cluster]'"
        ) from error
    name = redact_url(address)
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SpotterError(f"cluster={name}: cannot connect to a Dask scheduler") from error
    with client:
        executor = client.get_executor(pure=False)
        for job, future in _iter_completed(executor, jobs, _MAX_PENDING_CLUSTER_JOBS):
            if future.cancelled() or client.status != "running":
                raise SpotterError(f"cluster={name}: connection lost; rerun to resume")
            yield job, _get_result(future)


def _iter_completed(
    executor: Executor, jobs: deque[Job], max_pending_count: int
) -> Iterator[tuple[Job, Future[JobResult]]]:
    pending: dict[Future[JobResult], Job] = {}
    while True:
        with suppress(BrokenExecutor):  # Unsubmitted jobs stay in `jobs`, for a new pool.
            while jobs and len(pending) < max_pending_count:
                future = executor.submit(run_job, jobs[0])
                pending[future] = jobs.popleft()
        if not pending:
            return
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            yield pending.pop(future), future


def _get_result(future: Future[JobResult]) -> JobResult:
    """Return the result. A SpotterError is raised; any other exception fails only this job."""
    error = future.exception()
    if error is None or isinstance(error, SpotterError):
        return future.result()
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    return JobResult.from_error(f"the worker failed with {cause}")


@contextmanager
def _open_process_pool(process_count: int) -> Iterator[Executor]:
    # Unlike the standard pool, loky's neither forks nor imports the caller's script again.
    pool = loky.ProcessPoolExecutor(
        process_count, initializer=_initialize_worker, initargs=(os.getpid(),)
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)  # Workers hold no persistent state.


def _initialize_worker(coordinator_pid: int) -> None:
    """Ignore SIGINT, which the coordinator handles, and exit when the coordinator does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_coordinator() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(coordinator_pid).wait()
        os._exit(1)

    threading.Thread(target=exit_with_coordinator, daemon=True).start()
