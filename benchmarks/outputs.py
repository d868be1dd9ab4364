"""The cost of each writer, and of the command line, relative to a run without outputs.

    python -m benchmarks.outputs [CLIP]... [--repeats N] [--suffix .srt]...
    python -m benchmarks.outputs --memory

Times are the CPU time of all threads, so other load on the machine matters little.
"""

import io
import os
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import cyclopts
import numpy as np
import psutil

import spotter
from spotter.cli.main import main as run_command_line
from spotter.core.resources import SAMPLES
from spotter.output.manager import WRITERS, get_writer_class
from spotter.results import FrameResult, FrameStats, TimedLine, Word

_SUFFIXES = tuple(suffix for suffix in WRITERS if suffix not in (".jpeg", ".mkv", ".vtt"))
_FRAME_RATE = 25
_LINE_FRAME_COUNT = 25  # Frames per line of the generated run.


class FakeTerminal(io.StringIO):
    def isatty(self) -> bool:
        return True


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    with redirect_stdout(FakeTerminal()), redirect_stderr(FakeTerminal()):
        function()
    return time.process_time() - start


def report_times(clip: Path, suffixes: tuple[str, ...], repeats: int, directory: Path) -> None:
    def save_output(suffix: str) -> None:
        spotter.save(spotter.spot(clip), directory / f"a{suffix}", overwrite=True)

    frame_count = sum(1 for _ in spotter.spot(clip))  # Also loads the kernels.
    functions = {
        "API, no output": lambda: deque(spotter.spot(clip), 0),
        "command line, console": lambda: run_command_line([str(clip)]),
        **{suffix: partial(save_output, suffix) for suffix in suffixes},
    }
    rounds = [list(map(measure_cpu_seconds, functions.values())) for _ in range(repeats)]
    times = np.min(rounds, axis=0)
    print(f"{clip.name}, {frame_count} frames")
    for name, seconds in zip(functions, times, strict=True):
        print(f"  {name:24}{1000 * seconds / frame_count:8.2f} ms/frame{seconds / times[0]:7.2f}x")


def iter_generated_frames(seconds: int) -> Iterator[FrameResult]:
    """Yield 640x360 results with a new caption every second, without running the engine."""
    image = np.random.default_rng(0).integers(0, 256, (360, 640, 3), np.uint8)
    polygon = (200.0, 310.0), (440.0, 310.0), (440.0, 334.0), (200.0, 334.0)
    active: tuple[TimedLine, ...] = ()
    for index in range(seconds * _FRAME_RATE):
        frame_time, finished = index / _FRAME_RATE, ()
        if index % _LINE_FRAME_COUNT == 0:
            text, end = f"Caption {index}", (index + _LINE_FRAME_COUNT) / _FRAME_RATE
            line = TimedLine(
                text, frame_time, end, 1, (index,), polygon, frame_time, True, track_id=0
            )
            finished, active, words = active, (line,), (Word(polygon, 1, text, index),)
        yield FrameResult(
            *(index, frame_time, 1 / _FRAME_RATE, 640, 360, words, finished, FrameStats(), ()),
            make_image=lambda: image,
            make_heat=lambda: image[..., 0],
            active=active,
        )


def report_memory(suffixes: tuple[str, ...], directory: Path) -> None:
    """Print the resident memory after writing all line outputs for longer and longer runs."""
    names = [f"a{each}" for each in suffixes if not get_writer_class(f"a{each}").requires_frames]
    paths = [directory / name for name in (*names, "a.jsonl")]
    for minutes in 10, 120:
        frames = iter_generated_frames(60 * minutes)
        seconds = measure_cpu_seconds(
            partial(spotter.save, frames, *paths, overwrite=True, every_line=True)
        )
        megabytes = psutil.Process().memory_info().rss / 2**20
        print(f"{minutes:4} minutes: {seconds:6.2f} s, {megabytes:4.0f} MB resident")


def main(
    *clips: Path, repeats: int = 3, suffix: tuple[str, ...] = _SUFFIXES, memory: bool = False
) -> None:
    os.environ["TERM"] = "xterm"  # A dumb terminal would get no console.
    with tempfile.TemporaryDirectory() as directory:
        if memory:
            report_memory(suffix, Path(directory))
            return
        for clip in clips or [SAMPLES / "demo.mp4"]:
            report_times(clip, suffix, repeats, Path(directory))


if __name__ == "__main__":
    cyclopts.run(main)
