"""Frame rates and latencies on video, and subtitles from a baseline that samples frames."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from statistics import geometric_mean

import numpy as np

import spotter
from benchmarks.captions.extractors import run_baseline, run_spotter
from benchmarks.captions.rendering import FRAME_RATE
from benchmarks.captions.scoring import format_counts, score_cues
from benchmarks.compare.inputs import Clip, Inputs, Target
from benchmarks.peers import BASELINE, BASELINE_640, ENGINES, Engine
from benchmarks.report import measure_seconds, print_table
from spotter.evaluation.metrics import normalize_word

# isort: split
import av  # After cv2.

BASELINE_FRAME_COUNT = 5  # Per clip, evenly spaced; the baseline keeps no state between frames.
MIN_FRAME_COUNT = 100  # Of a clip that counts for the targets.
MAX_RUN_COUNT, MAX_TOTAL_SECONDS = 3, 1.5  # Short clips run repeatedly, within these limits.
SAMPLING_RATE = 4  # Frames per second that subtitle tools give to an OCR engine.
SUBTITLE_VIDEOS = "en-outline", "fr-boxed", "zh_tw-outline"


@dataclass(frozen=True)
class SpotterRun:
    duration: float  # In seconds.
    frame_ms: list[float]
    stage_ms: Counter[str]  # Totals.
    texts: list[str]
    last_frame: spotter.FrameResult


@dataclass(frozen=True)
class ClipResult:
    name: str
    run: SpotterRun
    decode_rate: float  # This and the other rates are in frames per second.
    baseline_rate: float
    baseline_640_rate: float

    @property
    def frame_count(self) -> int:
        return len(self.run.frame_ms)

    @property
    def rate(self) -> float:
        return self.frame_count / self.run.duration

    @property
    def speedup(self) -> float:
        return self.rate / self.baseline_rate

    @property
    def relative_p99(self) -> float:
        """The 99th percentile of the frame latency, over the baseline's mean latency."""
        return np.percentile(self.run.frame_ms, 99) / 1000 * self.baseline_rate


def time_spotter(clip: Clip) -> SpotterRun:
    start_time, frame_ms, stage_ms, texts = time.perf_counter(), [], Counter(), []
    for frame in spotter.spot(clip.path, end=clip.end):
        frame_ms.append(frame.stats.ms)
        texts += [line.text for line in frame.finished]
        for stage in frame.stats.stages:
            stage_ms[stage.name.partition(" ")[0]] += stage.ms
    return SpotterRun(time.perf_counter() - start_time, frame_ms, stage_ms, texts, frame)


def time_decoding(clip: Clip, frame_count: int) -> tuple[float, list[np.ndarray]]:
    """Return the rate of decoding alone, and evenly spaced BGR frames for the baseline."""
    indices = {
        int((k + 0.5) * frame_count / BASELINE_FRAME_COUNT) for k in range(BASELINE_FRAME_COUNT)
    }
    start_time = time.perf_counter()
    with av.open(clip.path) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        frames = takewhile(lambda item: item[0] < frame_count, enumerate(container.decode(video=0)))
        samples = [frame for index, frame in frames if index in indices]
    rate = frame_count / (time.perf_counter() - start_time)
    return rate, [frame.to_ndarray(format="bgr24") for frame in samples]


def measure_clip(clip: Clip, baselines: list[Engine]) -> ClipResult:
    runs = [time_spotter(clip)]
    while len(runs) < MAX_RUN_COUNT and sum(run.duration for run in runs) < MAX_TOTAL_SECONDS:
        runs.append(time_spotter(clip))
    run = sorted(runs, key=lambda run: run.duration)[(len(runs) - 1) // 2]
    decode_rate, images = time_decoding(clip, len(run.frame_ms))
    rates = []
    for read_image in baselines:
        read_image(images[0])  # The first image of each size allocates buffers.
        durations = measure_seconds(*(partial(read_image, image) for image in images), runs=1)
        rates.append(len(images) / sum(durations))
    return ClipResult(clip.path.name, run, decode_rate, *rates)


def format_speed_row(result: ClipResult, expected_words: list[str]) -> list[object]:
    frame = result.run.last_frame
    tokens = {normalize_word(token) for text in result.run.texts for token in text.split()}
    detected_count = sum(normalize_word(word) in tokens for word in expected_words)
    sampled_fraction = min(SAMPLING_RATE * (frame.time + frame.duration) / result.frame_count, 1)
    return [
        result.name,
        f"{frame.width}x{frame.height}",
        result.frame_count,
        f"{result.rate:.0f}",
        f"{result.baseline_rate:.1f}",
        f"**{result.speedup:.1f}**",
        f"{result.rate / result.baseline_640_rate:.1f}",
        f"{result.speedup * sampled_fraction:.1f}",
        f"{result.decode_rate:.0f}",
        f"{result.rate / result.decode_rate:.0%}",
        f"{detected_count}/{len(expected_words)}" if expected_words else "",
    ]


def format_stage_row(result: ClipResult) -> list[str]:
    means = [total / result.frame_count for total in result.run.stage_ms.values()]
    values = [*means, np.percentile(result.run.frame_ms, 99), result.relative_p99]
    return [result.name, *(f"{value:.2f}" for value in values)]


def iter_video_targets(results: list[ClipResult]) -> Iterator[Target]:
    if not (results := [result for result in results if result.frame_count >= MIN_FRAME_COUNT]):
        return
    mean = geometric_mean(result.speedup for result in results)
    mean_640 = geometric_mean(result.rate / result.baseline_640_rate for result in results)
    actual = f"{mean:.1f} ({mean_640:.1f} at 640 px)"
    yield Target(f"{len(results)} clips, geometric mean", "40 times", actual, mean >= 40)
    slow_names = [r.name for r in results if r.speedup < 20 and r.rate < 0.7 * r.decode_rate]
    actual = f"missed by {', '.join(slow_names)}" if slow_names else "all"
    yield Target("each clip", "20 times, or 70% of the decoding rate", actual, not slow_names)
    sizes = [{r.run.last_frame.width, r.run.last_frame.height} for r in results]
    if results_720p := [r for r, size in zip(results, sizes, strict=True) if size == {1280, 720}]:
        worst = max(results_720p, key=lambda result: result.relative_p99)
        actual, is_met = f"{worst.relative_p99:.2f} ({worst.name})", worst.relative_p99 <= 0.25
        yield Target("720p, 99th percentile", "0.25 of the baseline's mean", actual, is_met)


def report_video(inputs: Inputs) -> Iterator[Target]:
    rows = (inputs.data_directory / "video/text/words.tsv").read_text("utf-8").splitlines()
    expected_words = dict(row.split("\t") for row in rows)
    baselines, results = [ENGINES[name]() for name in (BASELINE, BASELINE_640)], []

    def iter_speed_rows() -> Iterator[list[object]]:
        for clip in inputs.list_clips():
            results.append(measure_clip(clip, baselines))
            yield format_speed_row(results[-1], expected_words.get(clip.path.name, "").split())

    header = (
        "clip | size | frames | Spotter | baseline | ratio | ratio at 640 px | "
        f"ratio at {SAMPLING_RATE} FPS | decoding alone | fraction of it | words found"
    )
    print_table("Video, in frames per second", header, iter_speed_rows())
    stages = " | ".join(results[0].run.stage_ms)
    header = f"clip | {stages} | 99th percentile | over the baseline's mean"
    print_table("Milliseconds per frame", header, map(format_stage_row, results))
    yield from iter_video_targets(results)


def iter_subtitle_rows(inputs: Inputs) -> Iterator[list[str]]:
    for name in filter(inputs.is_selected, SUBTITLE_VIDEOS):
        path, plan = inputs.render_caption_video(name)
        for engine_name in "Spotter", BASELINE:
            start_time = time.perf_counter()
            if engine_name == BASELINE:
                cues = run_baseline(path, plan.caption_band, FRAME_RATE // SAMPLING_RATE)
            else:
                cues, _ = run_spotter(path)
            duration = time.perf_counter() - start_time
            counts = score_cues(plan, cues, name.partition("-")[0], False)
            yield [name, engine_name, *format_counts(counts)[:3], f"{duration:.1f}"]


def report_subtitles(inputs: Inputs) -> None:
    title = f"Subtitles; the baseline reads the caption band {SAMPLING_RATE} times per second"
    header = "video | engine | cues | exact cues (F) | character error | seconds"
    print_table(title, header, iter_subtitle_rows(inputs))
