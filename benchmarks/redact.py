"""Leaks, retained text and CPU time of `spotter.redact`.

    python -m benchmarks.redact [--seed 0] [--only SCENARIO ...] [--clips DIRECTORY]

Needs the bench extra. Without --clips, it redacts generated screen recordings by preset. A frame is
`exposed` if a visible pixel of the secret is not covered. It is a `leak` if the baseline engine
reads five consecutive characters of the secret. With --clips, it redacts one word of each clip in
DIRECTORY/words.tsv. `other` is the fraction of the other words that the baseline still reads.
Times are CPU seconds. They are compared with re-encoding by Spotter's own decoder and encoder, and
with --ffmpeg, by `ffmpeg -i SOURCE OUTPUT.mp4`.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

import spotter
from benchmarks import peers
from benchmarks.screen_recordings import PRESETS, RATE, SCENARIOS, Recording
from spotter.output.destination import open_atomic_file
from spotter.output.encoder import VideoEncoder
from spotter.redaction.redact import redact
from spotter.video import Frame, open_source
from tests.clips import write_clip

LEAK_LENGTH = 5  # Characters.
MIN_VISIBLE_ALPHA = 10  # Of 255.
MAX_FILL_LEVEL = 14  # Gray levels above black, after compression.


def measure_cpu_time(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def reencode_video(source: Path, output: Path) -> None:
    with (
        open_source(source) as frames,
        open_atomic_file(str(output), overwrite=True) as destination,
        closing(VideoEncoder(destination, frames.info)) as encoder,
    ):
        for frame in frames:
            encoder.submit(frame.colour, frame.time, frame.duration)


def get_child_cpu_time() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure_ffmpeg_time(source: Path, output: Path) -> float:
    start = get_child_cpu_time()
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", "-i", source, output], check=True)
    return get_child_cpu_time() - start


def normalize_text(text: str) -> str:
    return re.sub(r"\W", "", text.lower())


def contains_piece(text: str, pieces: set[str]) -> bool:
    return any(piece in normalize_text(text) for piece in pieces)


class Evaluator:
    def __init__(self, output: Path, stride: int, runs_ffmpeg: bool) -> None:
        self._runs_ffmpeg = runs_ffmpeg
        self.output, self._stride, self.totals = output, stride, Counter()
        self._engine, self._baseline = spotter.Spotter(), peers.ENGINES[peers.BASELINE]()
        warm_up_clip = Path(__file__).parents[1] / "samples/captions.mp4"
        redact(warm_up_clip, output, engine=self._engine, overwrite=True)

    def evaluate(self, name: str, source: Path, secret: str, alphas: Iterable | None, **selection):
        counts = Counter()
        counts["redact"] = measure_cpu_time(
            lambda: redact(source, self.output, engine=self._engine, overwrite=True, **selection)
        )
        copy = self.output.with_stem("copy")
        if self._runs_ffmpeg:
            counts["ffmpeg"] = measure_ffmpeg_time(source, copy)
        counts["reencode"] = measure_cpu_time(lambda: reencode_video(source, copy))
        secret = normalize_text(secret)
        length = min(LEAK_LENGTH, len(secret))
        pieces = {secret[start : start + length] for start in range(len(secret) - length + 1)}
        alphas = iter(alphas or ())
        with open_source(copy) as originals, open_source(self.output) as redacted:
            for original, frame in zip(originals, redacted, strict=True):
                counts["frames"] += 1
                is_exposed = False
                if (alpha := next(alphas, None)) is not None:
                    levels = frame.luma[alpha >= MIN_VISIBLE_ALPHA].astype(int) - 16
                    is_exposed = np.count_nonzero(levels > MAX_FILL_LEVEL) > 4
                    counts["exposed"] += is_exposed
                if is_exposed or frame.index % self._stride == 0:
                    counts += self._compare_readings(original, frame, pieces)
                elif alpha is None:  # Without ground truth, every frame is read for leaks.
                    texts = (word.text for word in self._baseline(frame.colour()))
                    counts["leaks"] += any(contains_piece(text, pieces) for text in texts)
        self.totals.update(counts)
        print(format_counts(name, counts), flush=True)

    def _compare_readings(self, original: Frame, frame: Frame, pieces: set[str]) -> Counter:
        contains_secret = partial(contains_piece, pieces=pieces)
        before, after = ([w.text for w in self._baseline(f.colour())] for f in (original, frame))
        other = Counter(
            re.findall(r"\w{4,}", " ".join(t for t in before if not contains_secret(t)))
        )
        return Counter(
            read=1,
            before=any(map(contains_secret, before)),
            leaks=any(map(contains_secret, after)),
            other=other.total(),
            retained=sum(min(n, "".join(after).count(word)) for word, n in other.items()),
        )


def format_counts(name: str, counts: Counter) -> str:
    return (
        f"{name:30} frames {counts['frames']:4}, exposed {counts['exposed']:3}; read "
        f"{counts['read']:4}, secret before {counts['before']:3}, leaks {counts['leaks']:3}, "
        f"other {counts['retained'] / max(counts['other'], 1):4.0%}; {counts['redact']:5.2f} s "
        f"against {counts['reencode']:5.2f} s, ratio {counts['redact'] / counts['reencode']:.2f}"
    ) + (f", to ffmpeg {counts['redact'] / counts['ffmpeg']:.2f}" if counts["ffmpeg"] else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="scenarios or clip names")
    parser.add_argument("--clips", type=Path)
    parser.add_argument("--stride", type=int, default=1, help="compare the text of each Nth frame")
    parser.add_argument("--ffmpeg", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        evaluator = Evaluator(Path(directory, "redacted.mp4"), options.stride, options.ffmpeg)
        if options.clips:
            for row in (options.clips / "words.tsv").read_text().splitlines():
                name, words = row.split("\t")
                secret = max(filter(str.isalpha, words.split()), key=len)
                if name in (options.only or [name]):
                    path, pattern = options.clips / name, f"(?i){secret}"
                    evaluator.evaluate(f"{path.stem} {secret}", path, secret, None, match=pattern)
        else:
            for index, (name, scenario) in enumerate(SCENARIOS.items()):
                if name in (options.only or [name]):
                    preset = PRESETS[(index + options.seed) % len(PRESETS)]
                    recording, path = (
                        Recording(preset, (options.seed, name)),
                        Path(directory, "a.mp4"),
                    )
                    scenes = [(s.image[..., 1].copy(), s.secret_alpha) for s in scenario(recording)]
                    write_clip(path, (image for image, _ in scenes), RATE, options={"crf": "23"})
                    alphas = [alpha for _, alpha in scenes]
                    evaluator.evaluate(
                        f"{name} {preset}", path, recording.secret, alphas, preset=preset
                    )
        print(format_counts("total", evaluator.totals))


if __name__ == "__main__":
    main()
