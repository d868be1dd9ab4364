"""`spotter.redact`: read the source, propagate the selected text, and write a covered copy."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

from spotter.core.geometry import Array
from spotter.engine.pipeline import Spotter
from spotter.engine.stream import spot
from spotter.errors import SourceError, UsageError
from spotter.output.destination import AtomicFile, PathLike, check_path_conflicts, open_atomic_file
from spotter.output.encoder import VIDEO_SUFFIXES, VideoEncoder
from spotter.output.media import save_image
from spotter.redaction.detection import Seed, TextCollector
from spotter.redaction.masks import Mask, MaskStyle, Redaction, RedactionLog, Trajectory, draw_masks
from spotter.redaction.patterns import PatternLike, TextSelector
from spotter.redaction.propagation import Propagator, TrajectoryRecorder
from spotter.video import Frame, Source, SourceInfo, open_source
from spotter.video.address import may_be_live, parse_address
from spotter.video.frame import TIME_DIGITS

_IMAGE_SUFFIXES = ".png", ".jpg", ".jpeg"
_MAX_BUFFERED_PIXELS = 120_000_000  # Of the decoded frames that are held to reverse their order.
_TIME_EPSILON = 10**-TIME_DIGITS


@dataclass(frozen=True)
class RedactionReport:
    redactions: tuple[Redaction, ...]  # In order of time and position.
    notices: tuple[str, ...]  # Messages for the user, such as about unreadable text.
    ended_early: str | None  # A message if the source was truncated.


def redact(
    source: PathLike,
    output: PathLike,
    *,
    match: PatternLike | Sequence[PatternLike] = (),
    preset: str | Sequence[str] = (),
    style: MaskStyle = "fill",
    overwrite: bool = False,
    progress: Callable[[float], object] | None = None,
    engine: Spotter | None = None,
    **options: Any,
) -> RedactionReport:
    """Write a copy of the video or image file `source` in which the selected lines are covered.

    A line is selected if it contains a `match` (regular expressions) or a `preset` ("email",
    "phone", "card", "ip", "token"); with neither, all text is. `progress` receives the completed
    fraction. `engine` and `options` are as for `spot`. Raises SourceError, OutputError or
    UsageError; `output` is then unchanged.
    """
    selector, output_name = TextSelector(match, preset), os.fspath(output)
    address, suffix = parse_address(source), Path(output_name).suffix.lower()
    path = Path(address.target)
    if may_be_live(source) or (path.exists() and not path.is_file()):
        raise UsageError(f"source {address.name}: expected a file, because it is read twice")
    if suffix not in (suffixes := (*VIDEO_SUFFIXES, *_IMAGE_SUFFIXES)):
        raise UsageError(f"output={output_name!r}: expected one of {', '.join(suffixes)}")
    if style not in get_args(MaskStyle):
        raise UsageError(f"style={style!r}: expected one of {', '.join(get_args(MaskStyle))}")
    if options.keys() & {"start", "end"}:
        raise UsageError("start and end are not supported: redact copies the whole source")
    has_reader = engine.reads if engine else options.get("reader", "network") not in (None, "none")
    if not (has_reader or selector.selects_all):
        raise UsageError("reader=None: match and preset require a reader")
    check_path_conflicts([output_name], path)
    report_progress = progress or (lambda _: None)
    open_frames = partial(open_source, source, threads=options.get("threads"))
    collector = TextCollector(selector)
    notices: list[str] = []
    with open_atomic_file(output_name, overwrite) as destination:
        with spot(source, engine=engine, **options) as run:
            info = run.info
            expected_suffixes = _IMAGE_SUFFIXES if info.kind == "image" else VIDEO_SUFFIXES
            if suffix not in expected_suffixes:
                kind = "an image" if info.kind == "image" else "a video or multi-page file"
                raise UsageError(
                    f"output={output_name!r}: expected one of {', '.join(expected_suffixes)}, "
                    f"because {info.name} is {kind}"
                )
            fingerprint = _get_fingerprint(path)
            for result in run:
                collector.add_frame(result)
                notices += result.notices
                report_progress(0.5 * _get_fraction(result.time, info))
        seeds, trajectories = collector.select_text()
        trajectories += _propagate_backward(seeds, collector.frame_times, info, open_frames)
        log = RedactionLog()
        with open_frames() as frames:
            masked_frames = _iter_masked_frames(frames, seeds, trajectories, log)
            for time in _write_frames(masked_frames, style, info, destination):
                report_progress(0.5 + 0.5 * _get_fraction(time, info))
        if _get_fingerprint(path) != fingerprint:
            destination.file.truncate(0)  # The masks do not belong to these frames.
            raise SourceError(f"{info.name}: the file changed during redaction")
    return RedactionReport(tuple(log.get_redactions()), tuple(notices), run.ended_early)


def _get_fingerprint(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _get_fraction(time: float, info: SourceInfo) -> float:
    return min(time / info.duration, 1.0) if info.duration else 0.0


def _propagate_backward(
    seeds: Sequence[Seed],
    times: Sequence[float],
    info: SourceInfo,
    open_frames: Callable[..., Source],
) -> list[Trajectory]:
    """Propagate `seeds` toward the start, decoding in blocks only the frames that are needed."""
    propagator, recorder = Propagator(reversed(seeds), is_reversed=True), TrajectoryRecorder()
    block_size = max(_MAX_BUFFERED_PIXELS // (info.width * info.height), 1)
    stop = len(times)
    while stop and (propagator.trackers or propagator.pending_seeds):
        if not propagator.trackers:
            stop = min(bisect_left(times, propagator.pending_seeds[-1].time) + 1, stop)
            if stop == 1:
                break
        start = max(stop - block_size, 0)
        with open_frames(start=times[start], end=times[stop - 1] + _TIME_EPSILON) as source:
            block = list(source)
        while block:
            frame = block.pop()
            recorder.add_frame(frame, propagator.process_frame(frame))
        stop = start
    return recorder.get_trajectories()


def _iter_masked_frames(
    frames: Source, seeds: Sequence[Seed], trajectories: Sequence[Trajectory], log: RedactionLog
) -> Iterator[tuple[Frame, list[Mask]]]:
    """Yield each frame with the masks of `trajectories` and of `seeds` propagated forward."""
    propagator = Propagator(seeds)
    pending = sorted(trajectories, key=lambda trajectory: -trajectory.start)
    active: list[Trajectory] = []
    for frame in frames:
        time, shape = frame.time, frame.luma.shape
        while pending and pending[-1].start <= time + _TIME_EPSILON / 2:
            active.append(pending.pop())
        active = [trajectory for trajectory in active if trajectory.end > time + _TIME_EPSILON / 2]
        masks = [trajectory.get_mask(time, shape) for trajectory in active]
        masks += propagator.process_frame(frame)
        log.add_frame(masks, time, round(time + frame.duration, TIME_DIGITS), shape)
        yield frame, masks


def _write_frames(
    masked_frames: Iterator[tuple[Frame, list[Mask]]],
    style: MaskStyle,
    info: SourceInfo,
    destination: AtomicFile,
) -> Iterator[float]:
    """Write the covered frames, and yield the time of each."""

    def cover_frame(frame: Frame, masks: list[Mask]) -> Array:
        return draw_masks(frame.colour(), masks, style)

    if info.kind == "image":
        save_image(cover_frame(*next(masked_frames)), destination)
        return
    with closing(VideoEncoder(destination, info)) as encoder:
        for frame, masks in masked_frames:
            encoder.submit(partial(cover_frame, frame, masks), frame.time, frame.duration)
            yield frame.time
