import os
import shutil
import subprocess
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import spotter
from spotter.archive import executors, jobs
from spotter.cli.main import main
from spotter.config import EngineConfig
from spotter.core.resources import MODELS
from spotter.errors import DataError, ModelError, SourceError, UsageError
from tests.archive.support import READABLE_FILES, SEGMENT_SECONDS, read_index_rows
from tests.clips import create_caption_frames, read_timed_text, write_clip


@pytest.fixture
def executed_jobs(monkeypatch):
    """Run jobs on a thread instead of a process pool, and record them."""
    executed = []
    monkeypatch.setattr(executors, "_open_process_pool", lambda _: ThreadPoolExecutor(1))
    monkeypatch.setattr(executors, "run_job", lambda job: executed.append(job) or jobs.run_job(job))
    return executed


def run_batch(directory, **options):
    return spotter.batch(
        directory / "videos", directory / "index", **{"segment": SEGMENT_SECONDS} | options
    )


def test_unreadable_file_is_reported_and_others_are_indexed(indexed_archive):
    directory, report = indexed_archive
    assert (sorted(report.indexed), report.others, report.files) == (READABLE_FILES, 1, 5)
    assert report.done == pytest.approx(5)
    assert (
        list(report.problems) == ["broken.mp4"] and "not a video" in report.problems["broken.mp4"]
    )
    for text, source, start, end in [
        ("departures", "east/clip.mp4", 1.2, 2.0),
        ("arrivals", "west/clip.mp4", 0.08, 0.32),
    ]:
        (hit,) = spotter.search(text, directory / "index")
        assert (hit.source, hit.path) == (source, directory / "videos" / source)
        assert (hit.start, hit.end) == pytest.approx((start, end))
    assert [hit.source for hit in spotter.search("museum", directory / "index")] == ["sign.png"]


def test_split_video_gives_same_lines_as_whole_run(indexed_archive, shared_engine):
    directory, _ = indexed_archive
    whole = sorted(read_timed_text(directory / "videos/long.MKV", engine=shared_engine))
    split = [row[1:4] for row in read_index_rows(directory / "index") if row[0] == "long.MKV"]
    assert [row[0] for row in split] == ["Evening", "Morning", "Morning", "Station", "Tickets"]
    for joined, line in zip(split, whole, strict=True):
        assert joined == pytest.approx(line, abs=0.1)


def test_moved_archive_is_not_reindexed(indexed_archive, moved_archive, executed_jobs):
    assert (
        spotter.search("museum", moved_archive / "index")[0].path
        == moved_archive / "videos/sign.png"
    )
    report = run_batch(moved_archive)
    assert (sorted(report.skipped), report.indexed) == (READABLE_FILES, [])
    assert read_index_rows(moved_archive / "index") == read_index_rows(indexed_archive[0] / "index")
    executed_jobs.clear()
    assert sorted(run_batch(moved_archive).skipped) == READABLE_FILES
    assert [job.path.name for job in executed_jobs] == ["broken.mp4"]


def test_changed_file_is_reindexed_and_missing_file_is_flagged(moved_archive, executed_jobs):
    write_clip(
        moved_archive / "videos/west/clip.mp4", create_caption_frames([("Harbour", 2, 8)], 10)
    )
    (moved_archive / "videos/east/clip.mp4").write_text("no longer a video")
    (moved_archive / "videos/sign.png").rename(moved_archive / "sign.png")
    report = run_batch(moved_archive)
    assert (report.indexed, report.gone) == (["west/clip.mp4"], ["sign.png"])
    hits = {word: spotter.search(word, moved_archive / "index") for word in ("harbour", "arrivals")}
    assert (len(hits["harbour"]), hits["arrivals"]) == (1, [])
    assert spotter.search("museum", moved_archive / "index")[0].path is None
    assert (
        spotter.search("departures", moved_archive / "index") and "east/clip.mp4" in report.problems
    )
    (moved_archive / "sign.png").rename(moved_archive / "videos/sign.png")
    assert run_batch(moved_archive).gone == []


def test_changed_option_or_model_reindexes_file(indexed_archive, tmp_path, executed_jobs):
    (tmp_path / "videos").mkdir()
    shutil.copy(indexed_archive[0] / "videos/sign.png", tmp_path / "videos")
    cascade = Path(shutil.copy(MODELS / "cascade.npz", tmp_path))
    assert run_batch(tmp_path).indexed
    assert run_batch(
        tmp_path, cascade=cascade, threads=1
    ).skipped  # The same model at another path.
    cascade.write_bytes(cascade.read_bytes() + b"\0")
    assert run_batch(tmp_path, cascade=cascade).indexed
    assert run_batch(tmp_path, cascade=cascade, region="0,0,100%,20%").indexed
    assert read_index_rows(tmp_path / "index") == []


def test_models_load_once_per_worker(moved_archive, executed_jobs, monkeypatch):
    created_engines = []
    monkeypatch.setattr(
        jobs, "Spotter", lambda **k: created_engines.append(k) or spotter.Spotter(**k)
    )
    (moved_archive / "videos/long.MKV").unlink()
    assert len(run_batch(moved_archive, min_height=12).indexed) == 3
    assert len(created_engines) == 2  # One is the coordinator's.


def test_worker_with_different_models_raises(two_captions):
    engine_spec = replace(jobs.EngineSpec.from_config(EngineConfig()), digest="other")
    with pytest.raises(ModelError, match="differ"):
        jobs.run_job(jobs.Job(two_captions, engine_spec, SEGMENT_SECONDS))


def test_truncated_split_video_is_indexed_in_part(indexed_archive, tmp_path, executed_jobs, capsys):
    (tmp_path / "videos").mkdir()
    data = (indexed_archive[0] / "videos/long.MKV").read_bytes()
    (tmp_path / "videos/cut.mkv").write_bytes(data[: len(data) // 3])
    command = ["batch", str(tmp_path / "videos"), "-o", str(tmp_path / "index"), "--segment", "4"]
    assert main(command) == 3
    assert capsys.readouterr().err.count("cut.mkv: ended early") == 1
    assert spotter.search("morning", tmp_path / "index")[0].start == pytest.approx(0.5)
    executed_jobs.clear()
    assert main(command) == 3
    assert "cut.mkv: ended early" in capsys.readouterr().err
    assert not executed_jobs


def test_invalid_arguments_raise_before_index_is_created(tmp_path):
    for error, archive, options in [
        (SourceError, tmp_path / "missing", {}),
        (UsageError, tmp_path, {"reader": None}),
        (UsageError, tmp_path, {"segment": 0}),
        (ModelError, tmp_path, {"reader": "missing.onnx"}),
    ]:
        with pytest.raises(error):
            spotter.batch(archive, tmp_path / "index", **options)
    assert not list(tmp_path.iterdir())
    (tmp_path / "index").write_text("mine")
    with pytest.raises(DataError, match="it is a file"):
        spotter.batch(tmp_path, tmp_path / "index")


def test_killed_batch_resumes_from_stored_parts(indexed_archive, tmp_path, executed_jobs):
    videos = indexed_archive[0] / "videos"
    script = f"""
import sys, spotter
def pause_batch(report):
    if report.done % 1:  # one part of the long video is stored
        print(flush=True)
        sys.stdin.read()
spotter.batch(
    {str(videos)!r}, {str(tmp_path)!r}, segment={SEGMENT_SECONDS}, threads=1, progress=pause_batch
)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=MODELS.parent, **pipes) as process:
        assert process.stdout.readline()
        workers = psutil.Process(process.pid).children()
        process.kill()
    deadline = time.monotonic() + 60
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, "a worker outlived the batch"
                time.sleep(0.05)
    before = {row[0] for row in read_index_rows(tmp_path)}
    report = spotter.batch(videos, tmp_path, segment=SEGMENT_SECONDS)
    assert before and set(report.skipped) == before
    assert sum(job.interval is not None for job in executed_jobs) == 2
    assert read_index_rows(tmp_path) == read_index_rows(indexed_archive[0] / "index")


def test_crashing_job_does_not_fail_other_jobs(monkeypatch):
    monkeypatch.setattr(executors, "_initialize_worker", lambda _: None)
    monkeypatch.setattr(executors, "run_job", lambda job: os._exit(1) if job == "bad" else job)
    results = dict(executors.run_locally(deque(["a", "bad", "b", "c"]), 1))
    assert results.pop("bad").failed
    assert results == {"a": "a", "b": "b", "c": "c"}


@pytest.mark.parametrize(
    "options", [{"exclude": "0,0,9,9"}, {"script": "latin"}, {"characters": "abc"}, {"gate": 0}]
)
def test_engine_option_changes_digest(options):
    digests = {jobs.EngineSpec.from_config(EngineConfig(**each)).digest for each in ({}, options)}
    assert len(digests) == 2


def test_second_directory_is_rejected(moved_archive, executed_jobs):
    other = moved_archive / "other"
    other.mkdir()
    size = (moved_archive / "videos/sign.png").stat().st_size
    (other / "sign.png").write_bytes(bytes(size))
    with pytest.raises(DataError, match="separate index"):
        spotter.batch(other, moved_archive / "index")
    assert spotter.search("museum", moved_archive / "index")[0].path.parent.name == "videos"


def test_archive_moved_without_index_is_accepted(moved_archive, executed_jobs):
    renamed = (moved_archive / "videos").rename(moved_archive / "renamed")
    report = spotter.batch(renamed, moved_archive / "index", segment=SEGMENT_SECONDS)
    assert (sorted(report.skipped), report.gone) == (READABLE_FILES, [])


def test_file_replaced_during_batch_is_not_stored(indexed_archive, tmp_path, executed_jobs):
    (tmp_path / "videos").mkdir()
    original, path = indexed_archive[0] / "videos/long.MKV", tmp_path / "videos/long.MKV"
    shutil.copy(original, path)
    frames = create_caption_frames([("Harbour", 0, 120)], 120)
    replacements = [write_clip(tmp_path / "new.mkv", frames, rate=10)]

    def replace_file(report):
        if report.done and replacements:
            replacements.pop().replace(path)

    report = run_batch(tmp_path, threads=1, progress=replace_file)
    assert "changed during the batch" in report.problems["long.MKV"]
    assert read_index_rows(tmp_path / "index") == []
    shutil.copy(original, path)
    run_batch(tmp_path)
    expected = [row for row in read_index_rows(indexed_archive[0] / "index") if row[0] == path.name]
    assert read_index_rows(tmp_path / "index") == expected


@pytest.mark.parametrize("command", [["batch", "-o", "index"], ["evaluate"]])
def test_url_as_directory_is_redacted(command, capsys):
    assert main([*command, "http://user:hunter2@localhost/videos?token=hunter2"]) == 1
    message = capsys.readouterr().err
    assert "localhost" in message and "hunter2" not in message
