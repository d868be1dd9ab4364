"""The live dashboard on standard error."""

import io
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from threading import Event, Thread
from typing import Any, TextIO

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from spotter.output.escaping import discard_stream, escape_controls, format_timestamp
from spotter.output.statistics import RunStatistics, StageTotal, merge_cascade_stages
from spotter.output.summary import format_count, format_counters, format_latency

REFRESH_SECONDS = 0.33  # Rendering holds the interpreter lock for several milliseconds.
_RECENT_LINE_COUNT = 3
_MAX_WIDTH = 100  # Columns.
_BAR_WIDTH = 24
_MIN_SCROLL_ROWS = 8  # Terminal rows left above the dashboard for the printed lines.


class Dashboard:
    """Renders `statistics` within the terminal's size.

    `end_time` is the source time at which the run will end, if it is known. `is_paced` says that a
    window or a live source sets the frame rate.
    """

    def __init__(
        self, name: str, statistics: RunStatistics, end_time: float | None, is_paced: bool = False
    ) -> None:
        self._name, self._statistics, self._end_time = name, statistics, end_time
        self._rate_name = "playback" if is_paced else "overall"
        self._recent_lines: deque[str] = deque(maxlen=_RECENT_LINE_COUNT)
        self._visible_lines: set[str] = set()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        has_frames = self._statistics.frame_count
        yield Panel(
            self._render_rows(console.height - 2) if has_frames else "waiting for the first frame",
            title=Text(escape_controls(self._name), "bold default"),
            title_align="left",
            border_style="bright_black",
            width=_MAX_WIDTH,
        )

    def _render_rows(self, max_row_count: int) -> Group:
        """Return one-line rows. On a short terminal, the cascade's stages share one row."""
        head = [self._render_progress(), self._render_rates()]
        if counters := format_counters(self._statistics):
            head.append(_create_row("   ".join(counters)))
        tail, stages = self._render_recent_lines(), self._statistics.stages
        if len(head) + 1 + len(stages) + len(tail) > max_row_count - _MIN_SCROLL_ROWS:
            stages = merge_cascade_stages(stages)
        rows = [*head, *self._render_stages(stages), *tail]
        return Group(*rows[: max(max_row_count - 1, 1)])

    def _render_progress(self) -> RenderableType:
        statistics = self._statistics
        position = _format_duration(statistics.end)
        if self._end_time is None or not statistics.end > statistics.start:
            return _create_row(position)
        completed = statistics.end - statistics.start
        remaining = max(self._end_time - statistics.end, 0)
        estimate = _format_duration(remaining * statistics.elapsed_seconds / completed)
        row = Table.grid(Column(ratio=1), Column(no_wrap=True), padding=(0, 2), expand=True)
        row.add_row(
            ProgressBar(completed + remaining, completed, complete_style="green"),
            Text(f"{position} of {_format_duration(self._end_time)}, {estimate} left"),
        )
        return row

    def _render_rates(self) -> Text:
        statistics = self._statistics
        row = _create_row("")
        row.append(f"engine {statistics.recent_engine_fps:,.0f} FPS", "bold green")
        row.append(f"  {self._rate_name} {statistics.recent_fps:,.0f} FPS", "bold")
        return row.append(f"  {format_latency(statistics)}")

    def _render_stages(self, stages: list[StageTotal]) -> Iterator[Text]:
        # Formatted directly, because a rich table of this size renders several times slower.
        name_width = max((len(stage.name) for stage in stages), default=0)
        header = f"{'':{name_width}} {'entered':>7} {'passed':>7} {'ms/frame':>8} {'rejected':>8}"
        yield _create_row(header, "dim")
        for stage in stages:
            counts = f"{_abbreviate_count(stage.entered):>7} {_abbreviate_count(stage.passed):>7}"
            ms = f"{'~' * stage.is_time_apportioned}{stage.ms / self._statistics.frame_count:.3f}"
            text = f"{stage.name:{name_width}} {counts} {ms:>8} {stage.rejected_fraction:8.1%} "
            filled_width = round(stage.rejected_fraction * _BAR_WIDTH)
            row = _create_row(text).append("━" * filled_width, "yellow")
            yield row.append("─" * (_BAR_WIDTH - filled_width), "bright_black")

    def _render_recent_lines(self) -> list[Text]:
        active_lines = self._statistics.active_lines
        lines = [line.text for line in active_lines if line.text]
        known_lines, self._visible_lines = self._visible_lines | {*self._recent_lines}, set(lines)
        self._recent_lines.extend(line for line in lines if line not in known_lines)
        texts = [*self._recent_lines, *[""] * (_RECENT_LINE_COUNT - len(self._recent_lines))]
        heading = _create_row(
            f"{format_count(len(active_lines), 'line')} on screen; latest:", "dim"
        )
        return [heading] + [
            _create_row(escape_controls(text), "cyan" if text in lines else "") for text in texts
        ]


def _create_row(text: str, style: str = "") -> Text:
    return Text(text, style, no_wrap=True, overflow="ellipsis")


class _TolerantStream:
    """A stream that ignores write errors, so that a closed terminal cannot fail the run."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            discard_stream(self._stream)


class _BufferedStdout(io.StringIO):
    """Buffers standard output until the next refresh, since each print redraws the dashboard."""

    def __init__(self) -> None:
        super().__init__()
        self._chunks: deque[str] = deque()

    def write(self, text: str) -> int:
        self._chunks.append(text)
        return len(text)

    def take_text(self) -> str:
        return "".join(self._chunks.popleft() for _ in range(len(self._chunks)))


@contextmanager
def show_dashboard(dashboard: Dashboard) -> Iterator[None]:
    """Refresh `dashboard` on a thread if standard error is a terminal; otherwise do nothing."""
    console = Console(file=_TolerantStream(sys.stderr))  # type: ignore[arg-type]
    if not (console.file.isatty() and console.is_interactive):
        yield
        return
    live = Live(dashboard, console=console, auto_refresh=False, redirect_stdout=False)
    buffer, stop_event = _BufferedStdout(), Event()

    def refresh_until_stopped() -> None:
        is_stopped = False
        while not is_stopped:
            is_stopped = stop_event.wait(REFRESH_SECONDS)
            if text := buffer.take_text():
                console.out(text, end="", highlight=False)  # This also redraws the dashboard.
            else:
                live.refresh()

    with ExitStack() as stack:
        stack.enter_context(live)
        if sys.stdout.isatty():
            stack.enter_context(redirect_stdout(buffer))
        thread = Thread(target=refresh_until_stopped, name="spotter-console")
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop_event.set)
        yield


def _format_duration(seconds: float) -> str:
    """Format `seconds` as MM:SS, or as HH:MM:SS from one hour."""
    return format_timestamp(round(seconds))[:-4].removeprefix("00:")


def _abbreviate_count(count: int) -> str:
    """Format a count below 10**12 in at most six characters."""
    for suffix, unit in ("G", 10**9), ("M", 10**6), ("k", 10**3):
        if count >= 10 * unit:
            return f"{count / unit:.{int(count < 1000 * unit)}f}{suffix}"
    return str(count)
