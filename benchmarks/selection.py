"""The rules for choosing weak classifiers, side by side, as single detectors and as cascades.

    python benchmarks/selection.py data/train/icdar2003 data/train/notext ...

Every rule trains on the same windows, and is tested on views of the datasets' held-out images.
"""

import argparse
import random
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from spotter.cascade.model import TREE, Cascade
from spotter.cascade.pyramid import Pyramid
from spotter.cascade.scan import scan_pyramid
from spotter.core.thread_pool import ThreadPool
from spotter.errors import SpotterError
from spotter.training.boosting import Pool, Rule, iter_boosting_rounds
from spotter.training.cascade import (
    CascadeTargets,
    LabeledWindows,
    collect_windows,
    create_labeled_views,
    label_windows,
    train_stages,
)
from spotter.training.dataset import TrainingData
from spotter.training.synthesis.scenes import sample_view
from spotter.training.weak_classifiers import Windows, assemble_cascade

CONFIGURATIONS: list[tuple[str, Rule, Pool]] = [
    ("AdaBoost", "adaboost", "gaussian"),
    ("CAdaBoost C1", "cadaboost-1", "gaussian"),
    ("CAdaBoost C2", "cadaboost-2", "gaussian"),
    ("CAdaBoost C3", "cadaboost-3", "gaussian"),
    ("cost-aware", "cost", "gaussian"),
    ("cost-aware", "cost", "both"),
]
SINGLE_DETECTION = 0.88  # On the validation windows; about what the paper's detectors reach
IMAGE_SIZE = 640, 480  # Pixels, as in the paper.
TIMED_IMAGE_COUNT = 6
REPEAT_COUNT = 3  # The minimum is reported, which excludes interference from other processes.
HEADER = (
    "| rule | pool | weak classifiers | of them trees | inputs per classifier | detection rate "
    "| false alarms | ms |\n|---|---|--:|--:|--:|--:|--:|--:|"
)


def train_single_detector(
    training: Windows, validation: Windows, rule: Rule, pool: Pool, round_count: int, seed: int
) -> Cascade:
    """Train one strong classifier, whose threshold gives every rule the same detection rate."""
    boosted = iter_boosting_rounds(
        training, np.zeros(len(training.is_text)), rule, pool, np.random.default_rng(seed)
    )
    classifiers, votes = zip(*islice(boosted, round_count), strict=True)
    detector = assemble_cascade(classifiers, votes, [round_count], [0])
    scores = validation.run_cascade(detector)[1][validation.is_text]
    threshold = np.quantile(scores, [1 - SINGLE_DETECTION])
    return replace(detector, thresholds=threshold.astype(np.float32))


def measure_scan_ms(cascade: Cascade, pyramids: Sequence[Pyramid]) -> float:
    """Return the CPU time to scan all scales of one image, features included, on one thread."""
    durations = []
    for _ in range(REPEAT_COUNT):
        start_time = time.process_time()
        for pyramid in pyramids:
            scan_pyramid(cascade, pyramid, [(0, 0, *IMAGE_SIZE)], cascade.stage_count, ThreadPool())
        durations.append(time.process_time() - start_time)
    return min(durations) * 1000 / len(pyramids)


def format_row(
    name: str,
    pool: Pool,
    cascade: Cascade,
    test_views: Sequence[LabeledWindows],
    pyramids: Sequence[Pyramid],
) -> str:
    _, (detection, false_alarms) = collect_windows(test_views, cascade, 1, np.random.default_rng(0))
    tree_count, input_count = (cascade.form_of == TREE).sum(), (cascade.inputs >= 0).sum(1).mean()
    return (
        f"| {name} | {pool} | {len(cascade.form_of)} | {tree_count} | {input_count:.1f} "
        f"| {detection:.3f} | {false_alarms:.4f} | {measure_scan_ms(cascade, pyramids):.1f} |"
    )


def compare_rules(
    directories: Sequence[Path], round_count: int, targets: CascadeTargets, seed: int
) -> None:
    data = TrainingData(directories)
    scenes = [scene for group in data.load_scenes(held_out=True) for scene in group]
    if not scenes:
        raise SystemExit("none of the photos is held out, so there are none to test on")
    views = create_labeled_views(data, targets.view_count, seed)
    rng, generator = random.Random(seed + 1), np.random.default_rng(seed + 1)
    size = views[0][0].image.shape
    test_views = [
        label_windows(sample_view(rng, rng.choice(scenes), *size), generator)
        for _ in range(targets.view_count // 2)
    ]
    pyramids = [Pyramid(cv2.resize(p.image, IMAGE_SIZE)) for p in scenes[:TIMED_IMAGE_COUNT]]
    text_count, background_count = np.sum(
        [(view.text.sum(), view.background.sum()) for view in test_views], 0
    )
    print(f"{text_count} text and {background_count} other test windows; {len(scenes)} photos.")

    print(f"\nSingle detectors\n\n{HEADER}")
    training, validation = (
        collect_windows(split, None, targets.window_count, generator)[0] for split in views
    )
    for name, rule, pool in CONFIGURATIONS:
        detector = train_single_detector(training, validation, rule, pool, round_count, seed)
        print(format_row(name, pool, detector, test_views, pyramids), flush=True)

    print(f"\nCascades\n\n{HEADER}")
    for name, rule, pool in CONFIGURATIONS:
        cascade = train_stages(views, targets, rule, pool, seed)
        print(format_row(name, pool, cascade, test_views, pyramids), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("directories", type=Path, nargs="+", help="photos with a Label.txt")
    parser.add_argument(
        "--rounds", type=int, default=150, help="boosting rounds of a single detector"
    )
    parser.add_argument("--stages", type=int, default=5, help="stages of a cascade")
    parser.add_argument("--most-weak", type=int, default=80, help="classifiers in a stage")
    parser.add_argument("--views", type=int, default=3000, help="image crops to train on")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.stages, arguments.most_weak, arguments.views // 4) < 1:
        parser.error("expected 4 or more views, and 1 or more of everything else")
    cv2.setNumThreads(0)
    # The paper's targets for a stage, and its 5,000 windows of background.
    targets = CascadeTargets(
        arguments.stages, 0.99, 0.5, arguments.most_weak, 5000, arguments.views
    )
    try:
        compare_rules(arguments.directories, arguments.rounds, targets, arguments.seed)
    except SpotterError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
