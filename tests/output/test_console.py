import io
import sys
from dataclasses import replace

import pytest
from rich.cells import cell_len
from rich.console import Console

from spotter.output.console import Dashboard, show_dashboard
from spotter.output.statistics import RunStatistics, StageTotal, merge_cascade_stages
from spotter.output.summary import format_summary
from spotter.results import FrameStats, StageStats
from tests.output.fakes import create_frame, create_line


class FakeTerminal(io.StringIO):
    def isatty(self) -> bool:
        return True


@pytest.fixture
def statistics() -> RunStatistics:
    statistics, stats = RunStatistics(), replace(create_frame().stats, dropped=3, decoder="heavy")
    for n in range(50):
        statistics.add(create_frame(n, stats=stats, active=(create_line("[red]Café\x1b[2J"),)))
    return statistics


def render_dashboard(dashboard: Dashboard, width=100, height=50) -> str:
    console = Console(file=io.StringIO(), width=width, height=height, color_system=None)
    console.print(dashboard)
    return console.file.getvalue()


def test_dashboard_shows_totals_and_escaped_text(statistics):
    displayed = " ".join(render_dashboard(Dashboard("[b]a.mp4", statistics, 62)).split())
    for expected in (
        *(
            "[b]a.mp4",
            "00:02 of 01:02",
            "left",
            "engine 500 FPS overall",
            "2.0 ms median, 2.0 ms p95",
        ),
        *("cascade 1 50.0k 5000 ~0.500 90.0%", "3 frames dropped", "decoder heavy"),
        "[red]Café\\u001b[2J",
    ):
        assert expected in displayed


@pytest.mark.parametrize("width", [10, 40, 200])
def test_dashboard_fits_terminal_width(statistics, width):
    for each in RunStatistics(), statistics:
        assert (
            max(map(len, render_dashboard(Dashboard("a", each, None), width).splitlines())) <= width
        )


def test_dashboard_is_silent_without_terminal_even_if_color_is_forced(
    statistics, capsys, monkeypatch
):
    monkeypatch.setenv("FORCE_COLOR", "1")
    with show_dashboard(Dashboard("a", statistics, None)):
        print("data")
    assert capsys.readouterr() == ("data\n", "")


@pytest.mark.parametrize("shared", [True, False])
def test_printed_lines_are_neither_lost_nor_diverted(
    statistics, monkeypatch, shared, no_threads_left
):
    terminal = FakeTerminal()
    out = terminal if shared else io.StringIO()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(sys, "stdout", out)
    with show_dashboard(Dashboard("a", statistics, None)):
        print("[bold]one line")
    assert out.getvalue().count("[bold]one line\n") == 1
    assert ("one line" in terminal.getvalue()) == shared
    assert "cascade 1" in terminal.getvalue()


def test_summary_has_counts_and_engine_rate(statistics):
    assert format_summary(statistics).startswith("50 frames in ")
    assert "(engine 500 FPS)" in format_summary(statistics)
    assert format_summary(statistics).endswith("3 frames dropped; decoder heavy")


@pytest.mark.parametrize(
    "text", ["你好，世界" * 20, "한국어 자막", "नमस्ते दुनिया", "مرحبا", "e\u0301"]
)
def test_dashboard_is_aligned_in_80_by_24_terminal(text):
    stages = tuple(StageStats(f"cascade {n}", 10**9, 10**8, 1) for n in range(1, 16))
    stats = FrameStats((*stages, StageStats("reader", 4, 3, 1)), 120.0, 12345, 678, "heavy")
    statistics = RunStatistics()
    statistics.add(create_frame(active=(create_line(text),), stats=stats))
    rows = render_dashboard(Dashboard("字幕.mp4", statistics, 60, True), 80, 24).splitlines()
    assert len(rows) <= 16
    assert set(map(cell_len, rows)) == {80}
    assert all(part in "".join(rows) for part in (text[:5], "playback", "reader"))
    assert sum("cascade" in row for row in rows) == 1


def test_merged_cascade_counts_windows_that_leave_before_last_stage():
    stages = [StageTotal("cascade 1", 100, 40, 1), StageTotal("cascade 2", 10, 5, 2)]
    assert merge_cascade_stages(stages) == [StageTotal("cascade", 100, 35, 3)]
