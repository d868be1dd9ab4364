"""The table of writers, and the life cycle of all outputs of one source."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from types import TracebackType
from typing import Self

from spotter.errors import OutputError, SourceError, SpotterError, UsageError
from spotter.output.destination import (
    STDOUT_NAME,
    AtomicFile,
    Destination,
    PathLike,
    check_path_conflicts,
    create_write_error,
    wrap_write_errors,
)
from spotter.output.escaping import print_message
from spotter.output.journal import Journal
from spotter.output.line_store import LineStore
from spotter.output.statistics import RunStatistics
from spotter.output.writer import Writer
from spotter.results import FrameResult
from spotter.video import SourceInfo

# A writer's module is imported only when its extension is used.
WRITERS = {
    ".jsonl": "spotter.output.structured:JsonlWriter",
    ".json": "spotter.output.result_file:JsonWriter",
    ".csv": "spotter.output.structured:CsvWriter",
    ".txt": "spotter.output.text:TextWriter",
    ".md": "spotter.output.markdown:MarkdownWriter",
    ".srt": "spotter.output.subtitles:SubtitleWriter",
    ".vtt": "spotter.output.subtitles:SubtitleWriter",
    ".html": "spotter.output.html:HtmlWriter",
    ".ass": "spotter.output.ass:AssWriter",
    ".mp4": "spotter.output.media:VideoWriter",
    ".mkv": "spotter.output.media:VideoWriter",
    ".webm": "spotter.output.media:VideoWriter",
    ".png": "spotter.output.media:ImageWriter",
    ".jpg": "spotter.output.media:ImageWriter",
    ".jpeg": "spotter.output.media:ImageWriter",
}
_STATISTICS_WRITER = "spotter.output.structured:StatisticsWriter"
_STDOUT_WRITER = "spotter.output.text:StdoutWriter"


def get_writer_class(name: str) -> type[Writer]:
    """Return the writer for the extension of `name`. Raises UsageError if there is none."""
    suffix = ".jsonl" if name == STDOUT_NAME else Path(name).suffix.lower()
    if suffix not in WRITERS:
        raise UsageError(f"output={name!r}: expected one of the extensions {' '.join(WRITERS)}")
    writer_class: type[Writer] = resolve_name(WRITERS[suffix])
    return writer_class


class OutputManager:
    """Opens the outputs before any work, and completes them when its `with` block exits.

    After an interrupt the files are renamed to their final paths. So they are when the source
    fails midway, unless that would replace a file. After any other error they keep their `.partial`
    names, which a note on the exception lists.

    No output may be one of `inputs`. `print_lines` adds the default output on standard output, and
    `shares_stdout` makes standard output name its source.
    """

    def __init__(
        self,
        outputs: Sequence[PathLike],
        overwrite: bool = False,
        stats: PathLike | None = None,
        inputs: Sequence[PathLike | None] = (),
        *,
        print_lines: bool = False,
        shares_stdout: bool = False,
    ) -> None:
        plan = [(os.fspath(name), get_writer_class(os.fspath(name))) for name in outputs]
        if stats is not None:
            plan.append((os.fspath(stats), resolve_name(_STATISTICS_WRITER)))
        check_path_conflicts([name for name, _ in plan], *inputs)
        if print_lines and all(name != STDOUT_NAME for name, _ in plan):
            plan.append((STDOUT_NAME, resolve_name(_STDOUT_WRITER)))
        self._plan = plan
        self._destinations: list[Destination] = []
        self._writers: list[Writer] = []
        self._store: LineStore | None = None
        self._journal: Journal | None = None
        self._last_frame: FrameResult | None = None
        self._has_results = False
        try:
            for name, _ in plan:
                is_stdout = name == STDOUT_NAME
                self._destinations.append(
                    Destination(shares_stdout) if is_stdout else AtomicFile(name, overwrite)
                )
        except BaseException:
            self._release_resources()
            raise

    def begin(self, info: SourceInfo, every_line: bool = False) -> RunStatistics:
        """Create the writers for a run, and return the statistics that `write` updates."""
        self._create_writers(store := LineStore(info, every_line))
        if info.kind in ("camera", "stream", "stdin"):
            paths = (writer.destination.path for writer in self._writers if writer.content)
            if path := next(filter(None, paths), None):
                self._journal = Journal(path, store)
        return store.statistics

    def convert_result(self, store: LineStore) -> None:
        """Create the writers for a loaded result. They write when the `with` block exits."""
        for name, writer_class in self._plan:
            if writer_class.requires_frames:
                raise UsageError(
                    f"output={name!r} requires the video's frames, which a .json result does not "
                    "hold; expected an output of lines, such as .srt or .csv"
                )
        check_path_conflicts([name for name, _ in self._plan], store.info.path)
        self._create_writers(store)
        self._has_results = True

    @property
    def all_pipes_closed(self) -> bool:
        """Whether every output was a pipe that its reader has closed."""
        return bool(self._destinations) and not self._writers

    def write(self, frame: FrameResult) -> None:
        assert self._store
        self._has_results, self._last_frame = True, frame
        self._store.add_frame(frame)
        if self._journal:
            self._journal.write(frame)
        for notice in frame.notices:
            print_message(notice)
        for writer in self._writers:
            try:
                writer.write(frame)
            except BrokenPipeError:
                self._writers = [other for other in self._writers if other is not writer]
                _close_writer(writer)
            except OSError as error:
                raise create_write_error(writer.destination.name, error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        failure = error if isinstance(error, Exception) else None
        try:
            if self._has_results:
                self._complete_outputs(failure)
        except SpotterError as write_error:
            failure = write_error
            raise
        finally:
            kept_paths = self._release_resources()
            if kept_paths and failure:
                failure.add_note(f"the results so far are in {', '.join(map(str, kept_paths))}")

    def _create_writers(self, store: LineStore) -> None:
        self._store = store
        for (_, writer_class), destination in zip(self._plan, self._destinations, strict=True):
            self._writers.append(writer_class(destination, store))

    def _complete_outputs(self, failure: Exception | None) -> None:
        """Close every writer. No file is renamed until all are stored."""
        if self._store and self._last_frame:
            self._store.add_unfinished_lines(self._last_frame)
        write_errors = []
        for writer in self._writers:
            try:
                _close_writer(writer)
            except OutputError as write_error:
                write_errors.append(write_error)
        if write_errors and not failure:
            raise write_errors[0]
        if write_errors:
            return
        if self._journal:
            self._journal.close(delete=True)
            self._journal = None
        if isinstance(failure, SourceError | None):
            for destination in self._destinations:
                if not (failure and destination.replaces_file):
                    with wrap_write_errors(destination.name):
                        destination.commit()

    def _release_resources(self) -> list[Path]:
        """Close the store and the files, and return the incomplete files that hold results."""
        if self._store:
            self._store.close()
        paths = [path for destination in self._destinations if (path := destination.abort_write())]
        if self._journal:
            self._journal.close(delete=not self._journal.has_lines)
            paths += [self._journal.path] * self._journal.has_lines
        return paths


def _close_writer(writer: Writer) -> None:
    with wrap_write_errors(writer.destination.name), suppress(BrokenPipeError):
        writer.close()
        writer.destination.finalize_file()
