"""Search latency in a million lines, and batch throughput on many short clips and one long clip.

python -m benchmarks.archive search [--lines 1000000] [--index DIRECTORY]
python -m benchmarks.archive batch [--clips 40]
"""

import argparse
import shutil
import string
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import spotter
from spotter.archive.index import DATABASE_NAME, FileFingerprint, IndexedLine, open_index
from spotter.core.resources import SAMPLES

VOCABULARY_SIZE = 300_000  # Drawn by Zipf's law; misreadings give a real archive as long a tail.
HAN_CHARACTER_COUNT = 3000
LINES_PER_FILE = 5000
CHINESE_FILE_PERIOD = 5  # One file in this many is Chinese.
PAGE_SIZE = 50
REPEAT_COUNT = 3


def draw_zipf(rng: np.random.Generator, items: list[str], count: int) -> list[list[str]]:
    """Return `count` rows of five items."""
    weights = 1 / np.arange(1, len(items) + 1)
    indices = rng.choice(len(items), (count, 5), p=weights / weights.sum())
    return [[items[index] for index in row] for row in indices.tolist()]


def create_index(directory: Path, words: list[str], characters: list[str], line_count: int) -> None:
    """Index captions of two rows, each of five words or ten Chinese characters."""
    rng = np.random.default_rng(1)
    paths = [f"{number:04}.mp4" for number in range(line_count // LINES_PER_FILE)]
    with open_index(directory, create=True) as index:
        index.sync_file_list(directory, paths)
        for number, path in enumerate(paths):
            if number % CHINESE_FILE_PERIOD == CHINESE_FILE_PERIOD - 1:
                halves = (draw_zipf(rng, characters, LINES_PER_FILE) for _ in range(2))
                texts = ["".join(left + right) for left, right in zip(*halves, strict=True)]
            else:
                texts = [" ".join(row) + "." for row in draw_zipf(rng, words, LINES_PER_FILE)]
            lines = [
                IndexedLine(text, row // 2, row // 2 + 1, 0.9, row // 2, 0, row % 2 * 25, 99, 20)
                for row, text in enumerate(texts)
            ]
            index.store_file(path, FileFingerprint("0", "", ""), lines)


def benchmark_search(directory: Path, line_count: int) -> None:
    rng = np.random.default_rng(0)
    letters = rng.choice(list(string.ascii_lowercase), (VOCABULARY_SIZE, 10))
    words = ["".join(row[: rng.integers(4, 11)]) for row in letters]
    characters = [chr(0x4E00 + offset) for offset in range(HAN_CHARACTER_COUNT)]
    if not (directory / DATABASE_NAME).exists():
        start_time = time.process_time()
        create_index(directory, words, characters, line_count)
        print(f"stored in {time.process_time() - start_time:.0f} s of CPU")
    print(f"{line_count} lines, {(directory / DATABASE_NAME).stat().st_size / 1e6:.0f} MB")
    queries = {
        "commonest word": words[0],
        "word of rank 100": words[100],
        "rare word": words[100_000],
        "two-letter prefix": words[0][:2],
        "look-alike": next(word for word in words if "o" in word).replace("o", "0"),
        "two common words": f"{words[1]} {words[0]}",
        "four common words": " ".join(words[3::-1]),
        "the same, as a prefix": " ".join([*words[3:0:-1], words[0][:2]]),
        "common word, five times": " ".join([words[0]] * 5),
        "ten words": " ".join(words[:10]),
        "commonest character": characters[0],
        "six common characters": "".join(characters[:6]),
        "absent punctuation": "-->",
    }
    print(f"CPU ms for the first {PAGE_SIZE} hits, best of {REPEAT_COUNT}: default, fuzzy")
    for name, text in queries.items():
        cells = []
        for fuzzy in False, True:
            durations = []
            for _ in range(REPEAT_COUNT):
                start_time = time.process_time()
                hits = spotter.search(text, directory, fuzzy=fuzzy, limit=PAGE_SIZE)
                durations.append(time.process_time() - start_time)
            cells.append(f"{1000 * min(durations):6.0f} ms {len(hits):3} hits")
        print(f"{name:24}", *cells)


def benchmark_batch(directory: Path, clip_count: int) -> None:
    """The long clip is the concatenation of the short ones' packets. Requires ffmpeg."""
    clip = SAMPLES / "captions.mp4"
    frame_count = clip_count * sum(1 for _ in spotter.spot(clip))  # Also fills the kernel cache.
    for name in "short", "long":
        (directory / name).mkdir()
    for number in range(clip_count):
        shutil.copy(clip, directory / f"short/{number}.mp4")
    command = ["ffmpeg", "-v", "error", "-stream_loop", str(clip_count - 1), "-i", clip]
    subprocess.run([*command, "-an", "-c", "copy", directory / "long/all.mp4"], check=True)
    for name, label in ("short", f"{clip_count} clips"), ("long", "one clip"):
        durations = []
        for _ in range(REPEAT_COUNT):
            start_time = time.perf_counter()
            spotter.batch(directory / name, tempfile.mkdtemp(dir=directory))
            durations.append(time.perf_counter() - start_time)
        print(f"{label}: {frame_count / np.median(durations):.0f} frames per second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["search", "batch"])
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--index", type=Path, help="keep the generated index here, or reuse it")
    parser.add_argument("--clips", type=int, default=40)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if options.benchmark == "search":
            benchmark_search(options.index or Path(directory), options.lines)
        else:
            benchmark_batch(Path(directory), options.clips)


if __name__ == "__main__":
    main()
