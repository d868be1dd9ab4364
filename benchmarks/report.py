"""Timing and table output for the benchmarks."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median

import spotter


def measure_seconds(*functions: Callable[[], object], runs: int = 5) -> list[float]:
    """Return each function's median wall time. They alternate, so drift affects all equally."""
    durations: list[list[float]] = [[] for _ in functions]
    for _ in range(runs):
        for function, function_durations in zip(functions, durations, strict=True):
            start_time = time.perf_counter()
            function()
            function_durations.append(time.perf_counter() - start_time)
    return [median(function_durations) for function_durations in durations]


def process_clip(clip: Path) -> int:
    """Run `spot` on `clip` with default settings, and return the frame count."""
    return sum(1 for _ in spotter.spot(clip))


def print_table(title: str, header: str, rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table row by row. The cells of `header` are separated by |."""
    print(f"\n{title}\n\n| {header} |\n|{'---|' * (header.count('|') + 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
