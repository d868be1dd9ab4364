"""The worker side of a batch: read one file or part, and return its lines."""

import hashlib
import math
import threading
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from spotter.archive.discovery import compute_file_digest
from spotter.archive.index import IndexedLine
from spotter.archive.split import Interval, compute_split_times
from spotter.config import EngineConfig
from spotter.core.geometry import compute_bounds
from spotter.engine.pipeline import Spotter
from spotter.engine.stream import Run, spot
from spotter.errors import ModelError, SourceError, UsageError
from spotter.results import TimedLine
from spotter.video.source import StartOutOfRangeError

# Increment it when a release reads the same models differently: `batch` then reads files again.
_ENGINE_VERSION = 2
_thread_state = threading.local()  # An engine serves one thread; a Dask worker may have several.


@dataclass(frozen=True)
class EngineSpec:
    """The keywords of a worker's engine, and a digest of everything that affects its results."""

    options: dict[str, Any]
    digest: str

    @classmethod
    def from_config(cls, config: EngineConfig) -> EngineSpec:
        """Validate `config` by loading its models. Raises ModelError or UsageError."""
        options = {each.name: getattr(config, each.name) for each in fields(config) if each.init}
        options["threads"] = 1
        for name in "localizer", "reader", "cascade":
            if options[name] and Path(options[name]).suffix:
                # A worker may have another working directory.
                options[name] = Path(options[name]).absolute()
        with Spotter(**options) as engine:
            return cls(options, _compute_engine_digest(engine))


@dataclass(frozen=True)
class Job:
    """A whole file, or the `interval` of a split video."""

    path: Path
    engine_spec: EngineSpec
    segment_seconds: float
    indexed_digest: str | None = None  # Content with this digest need not be read.
    interval: Interval | None = None


@dataclass(frozen=True)
class JobResult:
    content_digest: str = ""  # Empty for a part.
    lines: list[IndexedLine] = field(default_factory=list)
    split_times: tuple[float, ...] = ()  # If set, the file is too long and was not read.
    error_message: str | None = None  # Without `failed`, the file was read in part.
    failed: bool = False

    @classmethod
    def from_error(cls, message: str) -> JobResult:
        return cls(error_message=message, failed=True)


def run_job(job: Job) -> JobResult:
    """Run `job`. An error in the file is part of the result; a ModelError is raised."""
    try:
        digest = "" if job.interval else compute_file_digest(job.path)
        if digest == job.indexed_digest:
            return JobResult(digest)
        start, end = job.interval or (None, None)
        engine = _get_engine(job.engine_spec)
        with spot(job.path, start=start, end=end, threads=1, engine=engine) as run:
            split_times = compute_split_times(run.info.duration, job.segment_seconds)
            if split_times and not job.interval:
                return JobResult(digest, split_times=split_times)
            return replace(_read_lines(run), content_digest=digest)
    except StartOutOfRangeError:
        return JobResult()  # The file is truncated, which an earlier part reports.
    except (SourceError, UsageError) as error:
        return JobResult.from_error(str(error).removeprefix(f"{job.path}: "))
    except OSError as error:
        return JobResult.from_error((error.strerror or repr(error)).lower())


def _read_lines(run: Run) -> JobResult:
    lines, damaged_count = [], 0
    for frame in run:
        lines += [_to_indexed_line(line) for line in frame.finished if line.text]
        damaged_count = frame.stats.damaged
    if run.ended_early:
        message = run.ended_early.removeprefix(f"{run.info.name} ")
        return JobResult(lines=lines, error_message=message)
    return JobResult(lines=lines, error_message="has damaged packets" if damaged_count else None)


def _to_indexed_line(line: TimedLine) -> IndexedLine:
    left, top, right, bottom = compute_bounds(np.array(line.polygon)).tolist()
    box = (round(length, 1) for length in (left, top, right - left, bottom - top))
    score = round(float(line.score), 3)
    return IndexedLine(line.text or "", line.start, line.end, score, line.time, *box)


def _get_engine(spec: EngineSpec) -> Spotter:
    """Return this thread's engine, which is created on first use or when `spec` changes."""
    if getattr(_thread_state, "digest", None) != spec.digest:
        engine = Spotter(**spec.options)
        if _compute_engine_digest(engine) != spec.digest:
            raise ModelError("a worker's Spotter or model files differ from the coordinator's")
        _thread_state.digest, _thread_state.engine = spec.digest, engine
    return _thread_state.engine  # type: ignore[no-any-return]


def _compute_engine_digest(engine: Spotter) -> str:
    models = [compute_file_digest(path) for path in engine.model_files]
    config = engine.config
    settings = (
        *(config.regions, config.exclusions, config.scripts, sorted(set(config.characters or ""))),
        *(float(config.min_height or math.nan), config.gate),
    )
    return hashlib.sha256(repr((_ENGINE_VERSION, models, settings)).encode()).hexdigest()
