"""`save` and `cues`: writing a run, a list of its frames or a saved result."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from spotter.errors import UsageError
from spotter.output.destination import PathLike
from spotter.output.line_store import Content, LineStore
from spotter.output.manager import OutputManager
from spotter.output.result_file import load_result
from spotter.results import FrameResult
from spotter.video import SourceInfo

if TYPE_CHECKING:
    from spotter.captions.cues import Cue


@runtime_checkable
class FrameSource(Protocol):
    """The part of a run that the writers use."""

    info: SourceInfo
    regional: bool  # The search is limited to regions, so all text counts as captions.

    def __iter__(self) -> Iterator[FrameResult]: ...


def save(
    run: FrameSource | Iterable[FrameResult] | PathLike,
    *outputs: PathLike,
    overwrite: bool = False,
    stats: PathLike | None = None,
    every_line: bool = False,
    video: PathLike | None = None,
) -> None:
    """Write `run` to `outputs`, whose extensions select the formats.

    `run` is the result of `spot`, any iterable of its frames, or the path of a `.json` result.
    `overwrite`, `stats`, `every_line` and `video` are the command-line options of those names.
    Raises UsageError, OutputError, DataError for an invalid result, and the errors of `run`.
    """
    if isinstance(run, str | os.PathLike):
        store = _load_result(run, every_line, video)
        with closing(store), OutputManager(outputs, overwrite, stats, [run]) as manager:
            manager.convert_result(store)
        return
    with _open_frames(run) as source:
        if video is not None:
            raise UsageError(f"video={video!r}: expected only with the path of a .json result")
        with OutputManager(outputs, overwrite, stats, [source.info.path]) as manager:
            manager.begin(source.info, every_line or source.regional)
            for frame in source:
                manager.write(frame)
                if manager.all_pipes_closed:
                    break


def cues(
    run: FrameSource | Iterable[FrameResult] | PathLike, *, every_line: bool = False
) -> list[Cue]:
    """Return the cues that a subtitle file would hold. The parameters are those of `save`."""
    if isinstance(run, str | os.PathLike):
        with closing(_load_result(run, every_line)) as store:
            return list(store.iter_cues())
    with (
        _open_frames(run) as source,
        closing(LineStore(source.info, every_line or source.regional)) as store,
    ):
        store.content, frame = Content.LINES, None
        for frame in source:
            store.add_frame(frame)
        if frame is None:
            return []
        store.add_unfinished_lines(frame)
        return list(store.iter_cues())


def _load_result(path: PathLike, every_line: bool, video: PathLike | None = None) -> LineStore:
    if Path(path).suffix.lower() != ".json":
        raise UsageError(
            f"run={os.fspath(path)!r}: expected a .json result; to read a video, pass spot(path)"
        )
    return load_result(path, every_line, video)


@dataclass
class _FrameSequence:
    info: SourceInfo
    regional: bool
    frames: Iterator[FrameResult]

    def __iter__(self) -> Iterator[FrameResult]:
        return self.frames


@contextmanager
def _open_frames(run: FrameSource | Iterable[FrameResult]) -> Iterator[FrameSource]:
    """Adapt `run` to `FrameSource`, and close it afterwards if it is a context manager."""
    with run if isinstance(run, AbstractContextManager) else nullcontext():
        if isinstance(run, FrameSource):
            yield run
            return
        frames = iter(run if isinstance(run, Iterable) else [run])
        first_frame = next(frames, None)
        if not isinstance(first_frame, FrameResult):
            received = "no frame" if first_frame is None else type(first_frame).__name__
            raise UsageError(f"run: expected one or more FrameResult objects, got {received}")
        info = first_frame.source or SourceInfo("frames", "file")
        yield _FrameSequence(info, first_frame.regional, chain([first_frame], frames))
