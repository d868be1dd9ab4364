"""Measurements in separate processes: core scaling, start-up time and peak memory."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean

from benchmarks.compare.inputs import Inputs, Target
from benchmarks.memory import SPOTTER_COMMAND, measure_peak_mb
from benchmarks.peers import BASELINE
from benchmarks.report import measure_seconds, print_table, process_clip
from spotter.core.resources import SAMPLES

SCALING_CLIPS = "cricket", "london_underground", "toronto_dashcam", "game", "news"
MEMORY_VIDEO = "ko-thin"  # 1080p, in a script that loads the multilingual reader.
BASELINE_SCRIPT = """
import sys, faster_paddle
engine = faster_paddle.OcrEngine(model_size="tiny", threads=2, det_max_side=1280, det_min_side=0)
print(engine.ocr(open(sys.argv[1], "rb").read())["text"])
"""


def run_in_workers(path: Path, *workers: ProcessPoolExecutor) -> None:
    for future in [worker.submit(process_clip, path) for worker in workers]:
        future.result()


def report_cores(inputs: Inputs) -> Iterator[Target]:
    first_core, second_core, *_ = sorted(os.sched_getaffinity(0))
    paths = [clip.path for clip in inputs.list_clips() if clip.path.name.startswith(SCALING_CLIPS)]
    gains = []
    with ExitStack() as stack:
        first, second, both = workers = [
            stack.enter_context(
                ProcessPoolExecutor(1, get_context("spawn"), os.sched_setaffinity, (0, cores))
            )
            for cores in ({first_core}, {second_core}, {first_core, second_core})
        ]
        run_in_workers(SAMPLES / "demo.mp4", *workers)  # Loads the models and kernels.
        for path in paths:
            groups = [first], [both], [first, second]
            runs = [partial(run_in_workers, path, *group) for group in groups]
            one_core, two_cores, two_processes = measure_seconds(*runs, runs=3)
            gains.append((one_core / two_cores, 2 * one_core / two_processes))
    rows = [
        [path.name, f"{gain:.2f}", f"{limit:.2f}", f"{gain / limit:.0%}"]
        for path, (gain, limit) in zip(paths, gains, strict=True)
    ]
    print_table(
        "Gain from a second core", "clip | one run | two independent processes | ratio", rows
    )
    gain, limit = map(geometric_mean, zip(*gains, strict=True))
    expected, actual = "1.7 times, or 95% of two processes", f"{gain:.2f}, {gain / limit:.0%}"
    yield Target("two cores against one", expected, actual, gain >= min(1.7, 0.95 * limit))


def process_photo(command: Sequence[str], **variables: str) -> None:
    # An installed package has its bytecode cached.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    subprocess.run(
        [*command, SAMPLES / "signs.jpg"], env=environment, check=True, capture_output=True
    )


def process_photo_with_empty_cache() -> None:
    with tempfile.TemporaryDirectory() as cache_directory:
        process_photo(SPOTTER_COMMAND, NUMBA_CACHE_DIR=cache_directory)


def report_start(_: Inputs) -> Iterator[Target]:
    commands = [sys.executable, "-c", BASELINE_SCRIPT], SPOTTER_COMMAND
    baseline, warm = measure_seconds(
        *(partial(process_photo, command) for command in commands), runs=7
    )
    (cold,) = measure_seconds(process_photo_with_empty_cache, runs=1)
    durations = {BASELINE: baseline, "Spotter": warm, "Spotter, empty kernel cache": cold}
    rows = [[name, f"{value:.2f}", f"{value / baseline:.1f}"] for name, value in durations.items()]
    print_table("One photo in a new process", "engine | seconds | ratio", rows)
    for name, duration, limit in ("new process", warm, 2), ("empty kernel cache", cold, 20):
        ratio = duration / baseline
        yield Target(f"one photo, {name}", f"at most {limit} times", f"{ratio:.1f}", ratio <= limit)


def report_memory(inputs: Inputs) -> Iterator[Target]:
    peak_mb, texts = measure_peak_mb(inputs.render_caption_video(MEMORY_VIDEO)[0], "--end=20")
    if all(text.isascii() for text in texts):
        raise RuntimeError(f"{MEMORY_VIDEO}: expected Korean text, got {texts}")
    yield Target("memory at 1080p, both readers", "under 500 MB", f"{peak_mb:.0f}", peak_mb < 500)
