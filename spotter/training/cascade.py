"""Stagewise training of the cascade, to a detection and a false-alarm target per stage."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from spotter.cascade.features import (
    BLOCK_HEIGHT,
    BLOCK_WIDTH,
    INPUT_LOCATIONS,
    WINDOW_HEIGHT,
    WINDOW_WIDTH,
)
from spotter.cascade.model import Cascade
from spotter.cascade.scan import compute_window_planes, run_on_planes
from spotter.core.geometry import Array, measure_quad
from spotter.errors import DataError
from spotter.output.progress import create_progress_bar, iter_with_progress
from spotter.training.boosting import Pool, Rule, iter_boosting_rounds
from spotter.training.dataset import TrainingData
from spotter.training.synthesis.scenes import Scene
from spotter.training.weak_classifiers import WeakClassifier, Windows, assemble_cascade

_VIEW_SHAPE = 160, 256  # Rows, columns.
_TEXT_HEIGHTS = 9.0, 21.0  # Pixels; slightly more than one octave.
_MAX_TEXT_HEIGHT = 36.0  # Pixels; taller words are background on this pyramid level.
_MAX_VERTICAL_OFFSET = 2.5  # Pixels; slightly more than half the window stride.
_WINDOWS_PER_WORD = 3  # Keeps long words from outweighing short ones.
# Lone characters are rare and unlike words; without extra weight the stages reject them first.
_MAX_SHORT_ASPECT_RATIO, _SHORT_WORD_EXTRA_COPIES = 1.3, 2
_MIN_WINDOW_COUNT = 50


@dataclass(frozen=True)
class CascadeTargets:
    stage_count: int = 10
    detection: float = 0.945  # Fraction of validation text windows that a stage must pass.
    false_alarms: float = 0.35  # Fraction of background windows that a stage may pass.
    max_classifier_count: int = 140  # Per stage.
    window_count: int = 50_000  # Per class and stage.
    view_count: int = 24_000  # Image crops that the windows are sampled from.


@dataclass(frozen=True)
class LabeledWindows:
    """A view, with boolean masks over its grid of windows."""

    image: Array
    text: Array
    background: Array
    short: Array  # Windows on words of one or two characters.


def label_windows(scene: Scene, rng: np.random.Generator) -> LabeledWindows:
    row_count, column_count = (
        scene.image.shape[0] // BLOCK_HEIGHT,
        scene.image.shape[1] // BLOCK_WIDTH,
    )
    x, y = np.arange(column_count) * BLOCK_WIDTH, np.arange(row_count)[:, None] * BLOCK_HEIGHT
    text, background = (
        np.zeros((row_count, column_count), bool),
        np.ones((row_count, column_count), bool),
    )
    short = text.copy()
    is_visible = ((scene.quads.max(1) > 0) & (scene.quads.min(1) < scene.image.shape[::-1])).all(1)
    for quad, ignored in zip(scene.quads[is_visible], scene.ignored[is_visible], strict=True):
        length, height = measure_quad(quad)
        if height > _MAX_TEXT_HEIGHT and not ignored:
            continue
        (cos, sin), (x0, y0) = (quad[1] - quad[0]) / max(length, 1e-3), quad.mean(0)
        longitudinal_offset, lateral_offset = (
            abs((x - x0) * cos + (y - y0) * sin),
            abs((y - y0) * cos - (x - x0) * sin),
        )
        background &= (longitudinal_offset > (length + WINDOW_WIDTH) / 2) | (
            lateral_offset > (height + WINDOW_HEIGHT) / 2
        )
        if not ignored and _TEXT_HEIGHTS[0] <= height <= _TEXT_HEIGHTS[1]:
            centred = (longitudinal_offset <= max((length - WINDOW_WIDTH) / 2, 0) + 4) & (
                lateral_offset <= _MAX_VERTICAL_OFFSET
            )
            centred[:, 0] = centred[0] = False  # The view clips the word there.
            text.flat[rng.permutation(np.flatnonzero(centred))[:_WINDOWS_PER_WORD]] = True
            short |= centred & (length < _MAX_SHORT_ASPECT_RATIO * height)
    return LabeledWindows(scene.image, text, background, short)


def collect_windows(
    views: Sequence[LabeledWindows], cascade: Cascade | None, count: int, rng: np.random.Generator
) -> tuple[Windows, tuple[float, float]]:
    """Sample up to `count` windows per class among those that pass `cascade`.

    Also return the cascade's detection and false-alarm rates on `views`.
    """
    tables: tuple[list[Array], list[Array]] = [], []
    total_counts, passed_counts = np.zeros(2), np.zeros(2)
    for view_number, view in enumerate(iter_with_progress(views, "collecting windows"), 1):
        planes = compute_window_planes(view.image, (0, 0, view.text.shape[1], view.text.shape[0]))
        passed = (
            run_on_planes(cascade, planes, cascade.stage_count) == cascade.stage_count
            if cascade
            else True
        )
        for label, mask in enumerate((view.text, view.background)):
            copies = mask * (1 + view.short * _SHORT_WORD_EXTRA_COPIES)
            positions = np.argwhere(copies * passed).repeat(copies[mask & passed], 0)
            total_counts[label] += copies.sum()
            passed_counts[label] += len(positions)
            probability = 1.3 * count * view_number / len(views) / max(passed_counts[label], 1)
            row, column = positions[rng.random(len(positions)) < probability].T
            plane, row_offset, column_offset = INPUT_LOCATIONS.T[..., None]
            tables[label].append(planes[plane, row + row_offset, column + column_offset])
    text, background = (rng.permutation(np.hstack(table), 1)[:, :count] for table in tables)
    labels = np.repeat([True, False], [text.shape[1], background.shape[1]])
    detection, false_alarms = passed_counts / np.maximum(total_counts, 1)
    return Windows(np.hstack([text, background]), labels), (detection, false_alarms)


def create_labeled_views(
    data: TrainingData, count: int, seed: int
) -> tuple[list[LabeledWindows], list[LabeledWindows]]:
    """Return `count` training views, and a quarter as many of the held-out images."""
    rng, generator = random.Random(seed), np.random.default_rng(seed)
    training, validation = (
        [
            label_windows(next(source), generator)
            for _ in iter_with_progress(range(size), "making views")
        ]
        for source, size in (
            (data.iter_views(rng, *_VIEW_SHAPE), count),
            (data.iter_views(rng, *_VIEW_SHAPE, held_out=True), count // 4),
        )
    )
    return training, validation


def train_stages(
    views: tuple[list[LabeledWindows], list[LabeledWindows]],
    targets: CascadeTargets,
    rule: Rule,
    pool: Pool,
    seed: int,
) -> Cascade:
    rng = np.random.default_rng(seed)
    classifiers: list[WeakClassifier] = []
    votes: list[Array] = []
    ends: list[int] = []
    thresholds: list[float] = []
    cascade = None
    for stage in range(targets.stage_count):
        training, validation = (
            collect_windows(split, cascade, targets.window_count, rng)[0] for split in views
        )
        if (
            min(
                np.bincount(windows.is_text, minlength=2).min()
                for windows in (training, validation)
            )
            < _MIN_WINDOW_COUNT
        ):
            break
        scores, validation_scores = (
            windows.run_cascade(cascade)[1] if cascade else np.zeros(len(windows.is_text))
            for windows in (training, validation)
        )
        with create_progress_bar(f"stage {stage + 1}", targets.max_classifier_count) as bar:
            rounds = islice(
                iter_boosting_rounds(training, scores, rule, pool, rng),
                targets.max_classifier_count,
            )
            for count, (classifier, vote) in enumerate(rounds, 1):
                classifiers.append(classifier)
                votes.append(vote)
                validation_scores += validation.compute_votes(classifier, vote)
                threshold = (
                    np.quantile(validation_scores[validation.is_text], 1 - targets.detection) - 1e-4
                )
                false_alarms = np.mean(validation_scores[~validation.is_text] >= threshold)
                bar.set_completed(count)
                if false_alarms <= targets.false_alarms:
                    break
            bar.print_message(
                f"stage {stage + 1}: {count} classifiers, {false_alarms:.0%} false alarms"
            )
        ends.append(len(classifiers))
        thresholds.append(float(threshold))
        cascade = assemble_cascade(classifiers, votes, ends, thresholds)
    if cascade is None:
        raise DataError(
            f"too few windows of text or background: each class needs {_MIN_WINDOW_COUNT}; "
            "increase --views"
        )
    return cascade


def train(
    data: TrainingData, targets: CascadeTargets, rule: Rule, pool: Pool, gate: int, seed: int
) -> Cascade:
    cascade = train_stages(
        create_labeled_views(data, targets.view_count, seed), targets, rule, pool, seed
    )
    return replace(cascade, gate=np.array(min(gate, cascade.stage_count), np.int32))
