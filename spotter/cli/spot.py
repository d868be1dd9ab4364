"""The default command: its sources, outputs, console, window and exit status."""

import math
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spotter.cli.options import (
    DEFAULT_ENGINE,
    DEFAULT_SOURCE,
    DONE,
    FAILED,
    PARTLY_DONE,
    EngineOptions,
    OutputOptions,
    SourceOptions,
)
from spotter.cli.signals import handle_stop_signals
from spotter.config import parse_time
from spotter.errors import DataError, OutputError, SourceError, UsageError
from spotter.output.destination import STDOUT_NAME, check_path_conflicts, check_replaceable
from spotter.output.escaping import format_error, print_message
from spotter.output.manager import OutputManager, get_writer_class
from spotter.output.result_file import load_result
from spotter.output.statistics import RunStatistics
from spotter.output.summary import format_count, format_summary
from spotter.video.address import redact_url

if TYPE_CHECKING:
    from spotter.engine.stream import Run

_PLACEHOLDER = re.compile(r"\{(name|directory)\}")


class SpotCommand:
    """Processes `sources` in order. With `is_demo`, the window is shown by default."""

    def __init__(
        self,
        sources: Sequence[str],
        output_options: OutputOptions,
        source_options: SourceOptions,
        engine_options: EngineOptions,
        is_demo: bool = False,
    ) -> None:
        self._sources, self._is_demo = sources, is_demo
        self._output_options = output_options
        self._source_options, self._engine_options = source_options, engine_options
        self._has_several_sources = len(sources) > 1
        self._resources = ExitStack()
        self._is_signaled: Callable[[], bool] = lambda: False
        self._has_quit = self._all_pipes_closed = False

    def run_sources(self) -> int:
        """Return the exit status. One of several sources that fails does not stop the others."""
        self._check_options()
        statuses: list[int] = []
        with self._resources:
            for source in self._sources:
                if self._is_signaled() or self._has_quit:
                    print_message(f"stopped after {len(statuses)} of {len(self._sources)} sources")
                    return PARTLY_DONE
                options = _expand_placeholders(self._output_options, source)
                process = self._convert_result if _is_result(source) else self._read_source
                try:
                    statuses.append(process(source, options))
                except (SourceError, DataError) as error:
                    if not self._has_several_sources:
                        raise
                    print_message(format_error(error))
                    statuses.append(FAILED)
                if self._all_pipes_closed:
                    break
        return statuses[0] if len(set(statuses)) == 1 else PARTLY_DONE

    def _check_options(self) -> None:
        """Reject invalid options, and the outputs of every source, before any work."""
        options, result_count = self._output_options, sum(map(_is_result, self._sources))
        if result_count and (
            options.show
            or (self._source_options, self._engine_options) != (DEFAULT_SOURCE, DEFAULT_ENGINE)
        ):
            raise UsageError(
                "a .json result is converted without reading the video, so --show and the source "
                "and engine options do not apply"
            )
        if options.video is not None and (result_count, len(self._sources)) != (1, 1):
            raise UsageError(f"--video {options.video}: expected one .json result as the source")
        if options.show and not _can_open_window():
            raise OutputError("--show found no display; set DISPLAY, or save a video with -o x.mp4")
        if not self._has_several_sources:
            return
        for name in options.output:
            get_writer_class(name)
        templates = [
            name for name in (*options.output, options.stats) if name and name != STDOUT_NAME
        ]
        for template in templates:
            if not _PLACEHOLDER.search(template):
                example = Path(template).with_name(f"{{name}}{Path(template).suffix}")
                raise UsageError(
                    f"output={template!r}: with {len(self._sources)} sources, expected {{name}} "
                    f"in each file name, as in '{example}'"
                )
        names = [_expand_name(name, source) for source in self._sources for name in templates]
        check_path_conflicts(names, *self._sources)
        for name in names:
            check_replaceable(name, options.overwrite)

    def _open_outputs(self, source: str, options: OutputOptions) -> OutputManager:
        return OutputManager(
            options.output,
            options.overwrite,
            options.stats,
            [source],
            print_lines=not options.output,
            shares_stdout=self._has_several_sources,
        )

    def _convert_result(self, source: str, options: OutputOptions) -> int:
        store = load_result(source, options.every_line, options.video)
        with closing(store), self._open_outputs(source, options) as outputs:
            outputs.convert_result(store)
        print_message(f"{source}: {format_count(store.statistics.line_count, 'line')} of text")
        return DONE

    @cached_property
    def _engine_keywords(self) -> dict[str, Any]:
        """The engine keywords of `spot`. Several sources share one engine."""
        keywords = self._engine_options.to_kwargs()
        if not self._has_several_sources:
            return keywords
        from spotter.engine.pipeline import Spotter

        engine = self._resources.enter_context(closing(Spotter(**keywords)))
        return {"engine": engine, "threads": self._engine_options.threads}

    def _read_source(self, source: str, options: OutputOptions) -> int:
        from spotter.engine.stream import spot

        outputs = self._open_outputs(source, options)
        statistics, status = RunStatistics(), PARTLY_DONE
        try:
            # The signal handlers outlast the outputs, so a first signal cannot interrupt a write.
            with (
                ExitStack() as signal_stack,
                outputs,
                spot(source, **self._source_options.to_kwargs(), **self._engine_keywords) as run,
            ):
                self._is_signaled = signal_stack.enter_context(handle_stop_signals(run.stop))
                statistics = outputs.begin(run.info, options.every_line or run.regional)
                self._play_frames(run, outputs, statistics)
                # A live source has no other end, and without outputs, quitting loses nothing.
                is_stopped = self._is_signaled() or (self._has_quit and bool(options.output))
                if is_stopped and run.info.kind != "image" and not run.info.live:
                    print_message(f"stopped at {statistics.end:.2f} s of the source")
                elif not run.ended_early:
                    status = DONE
        except SourceError as error:
            if not statistics.frame_count:
                raise
            print_message(format_error(error))
        self._all_pipes_closed = outputs.all_pipes_closed
        if not (self._all_pipes_closed or self._has_several_sources):
            print_message(format_summary(statistics))
        elif not self._all_pipes_closed and run.info.kind != "image":
            print_message(f"{run.info.name}: {format_summary(statistics)}")
        return status

    def _play_frames(self, run: Run, outputs: OutputManager, statistics: RunStatistics) -> None:
        """Pass each frame to the outputs, the console and the window."""
        is_image, window = run.info.kind == "image", None
        with ExitStack() as stack:
            if self._should_show_window(run):
                from spotter.output.window import Window

                window = Window(statistics, run.info.live, self._is_signaled)
                stack.callback(window.close)
            if not is_image and sys.stderr.isatty():
                from spotter.output.console import Dashboard, show_dashboard

                title = run.info.path.name if run.info.path else run.info.name
                is_paced = run.info.live or window is not None
                dashboard = Dashboard(title, statistics, self._get_end_time(run), is_paced)
                stack.enter_context(show_dashboard(dashboard))
            for frame in run:
                outputs.write(frame)
                if outputs.all_pipes_closed:
                    return
                if window:
                    window.show(frame, hold=is_image)
                    if window.quit and not is_image:  # After an image, the next source follows.
                        self._has_quit = True
                        run.stop()

    def _should_show_window(self, run: Run) -> bool:
        if self._output_options.show is not None:
            return self._output_options.show
        return (self._is_demo or run.info.kind == "camera") and _can_open_window()

    def _get_end_time(self, run: Run) -> float | None:
        end = parse_time(self._source_options.end) if self._source_options.end else math.inf
        end = min(end, run.info.duration or math.inf)
        return end if end < math.inf else None


def _can_open_window() -> bool:
    from spotter.output.window import can_open_window

    return can_open_window()


def _is_result(source: str) -> bool:
    return source.lower().endswith(".json") and "://" not in source


def _expand_placeholders(options: OutputOptions, source: str) -> OutputOptions:
    return replace(
        options,
        output=tuple(_expand_name(name, source) for name in options.output),
        stats=options.stats and _expand_name(options.stats, source),
    )


def _expand_name(template: str, source: str) -> str:
    """Replace {name} with the source's name less its extension, and {directory} with its parent."""
    path = Path(source)
    if "://" in source:
        values = {"name": re.sub(r"\W+", "_", redact_url(source)).strip("_"), "directory": "."}
    else:
        values = {"name": "stdin" if source == "-" else path.stem, "directory": str(path.parent)}
    return _PLACEHOLDER.sub(lambda match: values[match[1]], template)
