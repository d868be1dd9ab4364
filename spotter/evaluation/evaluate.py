"""Score an engine, or any function from an image to words, on a labeled dataset."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any

from spotter.config import EngineConfig
from spotter.core.geometry import Array
from spotter.engine.pipeline import Spotter
from spotter.errors import DataError, UsageError
from spotter.evaluation.labels import LabeledImage, load_dataset
from spotter.evaluation.metrics import MatchCounts, score_crops, score_image
from spotter.results import Word


@dataclass(frozen=True)
class PhotoScores:
    pictures: int  # The number of images.
    metrics: dict[str, MatchCounts]  # By name; empty if no image has a ground truth word.
    text_free: int  # The number of images without a label.
    left_empty: float | None  # The fraction of those with no detection.
    ms: float  # The mean time per image.

    def as_dict(self) -> dict[str, Any]:
        metrics = {
            name: {"precision": counts.precision, "recall": counts.recall, "f": counts.f}
            for name, counts in self.metrics.items()
        }
        return {"kind": "photos", **vars(self), "metrics": metrics}


@dataclass(frozen=True)
class CropScores:
    pictures: int  # The number of crops.
    word_accuracy: float  # Ignores case and punctuation.
    character_error: float  # Edits per ground truth character; case and punctuation count.
    ms: float  # The mean time per crop.

    def as_dict(self) -> dict[str, Any]:
        return {"kind": "crops", **asdict(self)}


def evaluate(
    data: str | os.PathLike[str],
    *,
    held_out: bool = False,
    engine: Spotter | None = None,
    progress: Callable[[Sequence[LabeledImage]], Iterable[LabeledImage]] = iter,
    **options: Any,
) -> PhotoScores | CropScores:
    """Score the directory `data`: images with a `Label.txt`, or crops with a `rec_gt.txt`.

    `options` are the fields of `EngineConfig`. An existing `engine` replaces them, and is left
    open. `held_out` scores only the validation split of the trainers. `progress` wraps the list
    of images, as `rich.progress.track` does.
    """
    if engine is not None and options:
        raise UsageError(
            f"engine cannot be combined with {', '.join(options)}: pass those to Spotter()"
        )
    EngineConfig(**options)  # Reject an invalid option before a large dataset is loaded.
    samples = load_dataset(Path(data))
    if held_out and not (samples := [sample for sample in samples if sample.held_out]):
        raise DataError(f"held_out=True: {data} has no image in the validation split")
    with nullcontext(engine) if engine else Spotter(**options) as spotter:
        if samples[0].text is None:
            return evaluate_images(progress(samples), spotter.read, has_reader=spotter.reads)
        if not spotter.reads:
            raise UsageError(f"reader=None: the crops in {data} require a reader")
        return evaluate_crops(progress(samples), lambda image: spotter.read_crop(image).text or "")


def evaluate_images(
    samples: Iterable[LabeledImage],
    detect_words: Callable[[Array], Sequence[Word]],
    *,
    has_reader: bool = True,
    colour: bool = False,
) -> PhotoScores:
    """Score `detect_words` on grayscale images, or BGR ones with `colour`.

    Without `has_reader`, the `read` metric is omitted.
    """
    totals: dict[str, MatchCounts] = {}
    latencies_ms, is_left_empty = [], []
    for sample, words, latency_ms in _iter_timed_results(samples, detect_words, colour):
        latencies_ms.append(latency_ms)
        if not sample.words:
            is_left_empty.append(not words)
        for name, counts in score_image(sample.words, words).items():
            totals[name] = totals.get(name, MatchCounts()) + counts
    metrics = {
        name: counts
        for name, counts in totals.items()
        if counts.truth_count and (has_reader or name != "read")
    }
    left_empty = fmean(is_left_empty) if is_left_empty else None
    return PhotoScores(
        len(latencies_ms), metrics, len(is_left_empty), left_empty, fmean(latencies_ms)
    )


def evaluate_crops(
    samples: Iterable[LabeledImage], read_crop: Callable[[Array], str], *, colour: bool = False
) -> CropScores:
    """Score `read_crop` on grayscale crops, or BGR ones with `colour`."""
    results = list(_iter_timed_results(samples, read_crop, colour))
    scores = score_crops([(sample.text or "", text) for sample, text, _ in results])
    return CropScores(len(results), **scores, ms=fmean(latency_ms for *_, latency_ms in results))


def _iter_timed_results[Result](
    samples: Iterable[LabeledImage], function: Callable[[Array], Result], colour: bool
) -> Iterator[tuple[LabeledImage, Result, float]]:
    """Yield each sample, its result, and the milliseconds that `function` took."""
    is_warmed_up = False
    for sample in samples:
        image = sample.frame().colour() if colour else sample.gray()
        if not is_warmed_up:  # The first call loads models and compiles kernels.
            function(image)
            is_warmed_up = True
        start_time = perf_counter()
        result = function(image)
        yield sample, result, (perf_counter() - start_time) * 1000
    if not is_warmed_up:
        raise DataError("samples=[]: expected at least one image")
