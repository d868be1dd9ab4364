"""Peak memory of the command line on a short and a long run of words that never repeat.

    python -m benchmarks.memory [--frames 5000 50000]

Each run is a new process with cached kernels. Requires Linux or macOS.
"""

import argparse
import json
import string
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.busy_clips import draw_text, write_clip

FRAMES_PER_WORD = 10
SPOTTER_COMMAND = (
    sys.executable,
    "-c",
    "from spotter.cli.main import main; raise SystemExit(main())",
)
# A small intermediate process starts the command, because a child inherits its parent's peak.
MEASUREMENT_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak if sys.platform == "darwin" else peak * 1024)
"""


def measure_peak_mb(clip: Path, *options: str) -> tuple[float, list[str]]:
    """Write .json, .srt and .jsonl for `clip`. Return the peak memory in MB and the line texts."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"result{suffix}") for suffix in (".json", ".srt", ".jsonl")]
        command = [*SPOTTER_COMMAND, clip, *options, *(f"--output={path}" for path in paths)]
        peak_bytes = subprocess.check_output([sys.executable, "-c", MEASUREMENT_SCRIPT, *command])
        lines = json.loads(paths[0].read_text("utf-8"))["lines"]
    return int(peak_bytes) / 1e6, [line["text"] for line in lines]


def generate_word_frames() -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    while True:
        frame = np.full((96, 256, 3), 110, np.uint8)
        word = "".join(rng.choice(list(string.ascii_lowercase), 8)).capitalize()
        draw_text(frame, word, (40, 60), 26)
        yield from [frame] * FRAMES_PER_WORD


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, nargs=2, default=[5000, 50000])
    frame_counts, peaks = parser.parse_args().frames, []
    with tempfile.TemporaryDirectory() as directory:
        clip = Path(directory, "words.mp4")
        write_clip(clip, generate_word_frames(), 3 * FRAMES_PER_WORD)
        measure_peak_mb(clip)  # Fills the kernel cache.
        for frame_count in frame_counts:
            write_clip(clip, generate_word_frames(), frame_count)
            peak_mb, texts = measure_peak_mb(clip)
            peaks.append(peak_mb)
            print(f"{frame_count} frames, {len(texts)} lines: {peak_mb:.0f} MB", flush=True)
    print(f"growth: {peaks[1] / peaks[0] - 1:+.1%}")


if __name__ == "__main__":
    main()
