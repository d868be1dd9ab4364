"""The batch coordinator: select the files to read, dispatch jobs, and store their results."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from spotter.archive.discovery import (
    FileListing,
    compute_file_digest,
    list_media_files,
    parse_file_size,
    read_signature,
)
from spotter.archive.executors import run_locally, run_on_cluster
from spotter.archive.index import FileFingerprint, Index, open_index
from spotter.archive.jobs import EngineSpec, Job, JobResult
from spotter.archive.split import DEFAULT_SEGMENT_SECONDS, Interval, compute_intervals, join_parts
from spotter.config import EngineConfig
from spotter.core.thread_pool import count_available_cores
from spotter.errors import DataError, SourceError, UsageError
from spotter.video.address import redact_url

_MIN_SEGMENT_SECONDS = 1.0


@dataclass
class BatchReport:
    """The progress of a batch. Paths are relative to the archive directory."""

    files: int = 0  # The number of videos and images.
    done: float = 0.0  # The number of completed files; a split video counts fractionally.
    others: int = 0  # The number of files of other types.
    lines: int = 0  # The number of lines that this run stored.
    indexed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # Already up to date.
    gone: list[str] = field(default_factory=list)  # Indexed but missing; their lines are kept.
    problems: dict[str, str] = field(default_factory=dict)  # Error messages by path.


def batch(
    folder: str | os.PathLike[str],
    index: str | os.PathLike[str],
    *,
    cluster: str | None = None,
    segment: float = DEFAULT_SEGMENT_SECONDS,
    progress: Callable[[BatchReport], object] | None = None,
    **options: Any,
) -> BatchReport:
    """Index the text of every new or changed video and image under `folder`.

    Jobs run in `threads` local processes (default: one per core), or on the Dask scheduler at
    `cluster`. Videos are split into parts of about `segment` seconds. `progress` is called after
    each job. `options` are the fields of `EngineConfig`. An unreadable file is listed in the
    report's `problems` and does not stop the batch.
    """
    config = EngineConfig(**options)
    if config.reader is None:
        raise UsageError("reader=None: batch requires 'network', 'bank' or a model path")
    if not segment >= _MIN_SEGMENT_SECONDS:
        raise UsageError(f"segment={segment}: expected {_MIN_SEGMENT_SECONDS:g} s or more")
    root = Path(folder).resolve()
    if not os.path.lexists(root):
        raise SourceError(f"{redact_url(os.fspath(folder))}: no such directory")
    listing = list_media_files(root, Path(index).resolve())
    engine_spec = EngineSpec.from_config(config)
    with open_index(index, create=True) as opened_index:
        if not _is_same_archive(root, listing, opened_index):
            raise DataError(
                f"{index} is the index of {opened_index.get_archive_directories()[-1]}, not of "
                f"{root}: use a separate index for each directory"
            )
        coordinator = _Coordinator(root, listing, opened_index, engine_spec, segment)
        jobs, report = coordinator.jobs, coordinator.report
        if cluster is None:
            results = run_locally(jobs, config.threads or count_available_cores())
        else:
            results = run_on_cluster(jobs, cluster)
        report_progress = progress or (lambda _: None)
        report_progress(report)
        with closing(results):
            for job, result in results:
                coordinator.handle_result(job, result)
                report_progress(report)
    return report


def _is_same_archive(root: Path, listing: FileListing, index: Index) -> bool:
    """Return whether `index` is empty, or was built from `root` or from a copy of it."""
    fingerprints = index.get_fingerprints()
    if not index.has_lines() or root in map(Path.resolve, index.get_archive_directories()):
        return True
    sizes = {
        name: size
        for name, signature in listing.signatures.items()
        if name in fingerprints
        and (size := parse_file_size(signature)) == parse_file_size(fingerprints[name].signature)
    }
    # Files may have been added or deleted since the move, so compare with the smaller set.
    if not sizes or 2 * len(sizes) < min(len(fingerprints), len(listing.signatures)):
        return False
    name = min(sizes, key=sizes.__getitem__)
    try:
        return compute_file_digest(root / name) == fingerprints[name].content_digest
    except OSError:
        return False


def _has_signature(path: Path, signature: str) -> bool:
    try:
        return read_signature(path) == signature
    except OSError:
        return False


@dataclass
class _SplitVideo:
    """A long video whose parts are being read."""

    fingerprint: FileFingerprint
    split_times: tuple[float, ...]
    pending_count: int = 0
    error_message: str | None = None

    def format_part_key(self, interval: Interval) -> str:
        return f"{self.fingerprint.content_digest} {self.fingerprint.engine_digest} {interval}"


class _Coordinator:
    def __init__(
        self,
        root: Path,
        listing: FileListing,
        index: Index,
        engine_spec: EngineSpec,
        segment_seconds: float,
    ) -> None:
        self._root, self._index, self._signatures = root, index, listing.signatures
        self._split_videos: dict[str, _SplitVideo] = {}
        self.jobs: deque[Job] = deque()
        self.report = BatchReport(
            len(listing.signatures),
            others=listing.other_file_count,
            gone=index.sync_file_list(root, listing.signatures),
            problems=dict(listing.errors),
        )
        fingerprints = index.get_fingerprints()
        for name, signature in listing.signatures.items():
            stored, job = fingerprints.get(name), Job(root / name, engine_spec, segment_seconds)
            if stored is None or stored.engine_digest != engine_spec.digest:
                self.jobs.append(job)
            elif stored.signature != signature:
                self.jobs.append(replace(job, indexed_digest=stored.content_digest))
            else:
                self._skip_file(name)

    def handle_result(self, job: Job, result: JobResult) -> None:
        name = job.path.relative_to(self._root).as_posix()
        signature = self._signatures[name]
        if not _has_signature(job.path, signature):  # The result may be of another version.
            result = JobResult.from_error("changed during the batch; rerun to index it")
        fingerprint = FileFingerprint(signature, result.content_digest, job.engine_spec.digest)
        if job.interval:
            self._handle_part(name, job.interval, result)
        elif result.split_times:
            self._queue_parts(name, job, _SplitVideo(fingerprint, result.split_times))
        elif result.content_digest == job.indexed_digest:
            self._index.update_signature(name, signature)
            self._skip_file(name)
        else:
            self.report.done += 1
            self._store_result(name, fingerprint, result)

    def _skip_file(self, name: str) -> None:
        self.report.skipped.append(name)
        self.report.done += 1
        if error_message := self._index.get_error_message(name):
            self.report.problems[name] = error_message

    def _queue_parts(self, name: str, job: Job, video: _SplitVideo) -> None:
        self._split_videos[name] = video
        intervals = compute_intervals(video.split_times)
        pending = [
            replace(job, interval=interval, indexed_digest=None)
            for interval in intervals
            if self._index.load_part(name, video.format_part_key(interval)) is None
        ]
        video.pending_count = len(pending)
        self.report.done += 1 - len(pending) / len(intervals)
        # Parts go to the front of the queue, so that a started file is soon searchable.
        self.jobs.extendleft(reversed(pending))
        if not pending:
            self._join_video(name)

    def _handle_part(self, name: str, interval: Interval, result: JobResult) -> None:
        video = self._split_videos[name]
        if result.failed:
            video.error_message = result.error_message
        else:
            key = video.format_part_key(interval)
            self._index.store_part(name, key, result.lines, result.error_message)
        video.pending_count -= 1
        self.report.done += 1 / (len(video.split_times) + 1)
        if not video.pending_count:
            self._join_video(name)

    def _join_video(self, name: str) -> None:
        video = self._split_videos.pop(name)
        keys = [video.format_part_key(each) for each in compute_intervals(video.split_times)]
        parts = [part for key in keys if (part := self._index.load_part(name, key))]
        if len(parts) < len(keys):
            result = JobResult.from_error(video.error_message or "another batch is indexing it")
        else:
            message = "; ".join(dict.fromkeys(message for _, message in parts if message))
            lines = join_parts([lines for lines, _ in parts], video.split_times)
            result = JobResult(lines=lines, error_message=message or None)
        self._store_result(name, video.fingerprint, result)

    def _store_result(self, name: str, fingerprint: FileFingerprint, result: JobResult) -> None:
        """Store a file's lines. After a failure its old lines stay, and a rerun retries it."""
        if result.error_message:
            self.report.problems[name] = result.error_message
        if not result.failed:
            self._index.store_file(name, fingerprint, result.lines, result.error_message)
            self.report.indexed.append(name)
            self.report.lines += len(result.lines)
