"""A real scheduler and two worker processes, on loopback."""

import socket

import psutil
import pytest

import spotter
from spotter.archive import executors
from tests.archive.support import READABLE_FILES, SEGMENT_SECONDS, read_index_rows

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def assert_cluster_matches_local_run(client, directory, index, **options):
    address = client.scheduler.address
    report = spotter.batch(
        directory / "videos", index, cluster=address, segment=SEGMENT_SECONDS, **options
    )
    assert (sorted(report.indexed), list(report.problems)) == (READABLE_FILES, ["broken.mp4"])
    assert read_index_rows(index) == read_index_rows(directory / "index")


def test_cluster_index_equals_local_index_after_worker_is_killed(
    client, indexed_archive, tmp_path, monkeypatch
):
    marker_file, run_job = tmp_path / "killed", executors.run_job

    def kill_worker_once(job):
        if job.interval and job.interval[1] is None and not marker_file.exists():
            marker_file.touch()
            psutil.Process().kill()
        return run_job(job)

    monkeypatch.setattr(executors, "run_job", kill_worker_once)
    assert_cluster_matches_local_run(client, indexed_archive[0], tmp_path / "index")
    assert marker_file.exists()


def test_unreachable_scheduler_raises(indexed_archive, tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    with (
        socket.socket() as unused_socket,
        pytest.raises(spotter.SpotterError, match="cannot connect"),
    ):
        unused_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}"
        spotter.batch(indexed_archive[0] / "videos", tmp_path, cluster=address)
