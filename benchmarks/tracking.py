"""Identity and combined readings, on clips made by moving a camera over labelled photos.

    python -m benchmarks.tracking DIRECTORY [--held-out]

Each clip pans, zooms and rotates for two seconds, with motion blur, noise and H.264 compression.
IDF1 is motmetrics'. A word counts while all of it is in the frame; a cut one is do-not-care.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import motmetrics
import numpy as np

import spotter
from benchmarks.report import print_table
from spotter.core.geometry import compute_areas, compute_bounds, intersect_rectangles
from spotter.evaluation.labels import GroundTruthWord, LabeledImage, load_dataset
from spotter.evaluation.metrics import MatchCounts, score_image
from tests.clips import write_clip

SIZE, FRAME_COUNT = (640, 480), 50
COMPARISON_INTERVAL = 10  # Frames between comparisons of tracked words with a single-frame reading.


def create_camera_matrices(photo: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    rows, columns = photo.shape
    fit = min(SIZE[0] / columns, SIZE[1] / rows)
    ends = rng.uniform((-60, -40, -4, 0.8), (60, 40, 4, 1.2), (2, 4))
    matrices = []
    for x, y, angle, zoom in np.linspace(*ends, FRAME_COUNT):
        matrix = cv2.getRotationMatrix2D((columns / 2, rows / 2), angle, fit * zoom)
        shake = rng.normal(0, 0.7, 2)
        matrix[:, 2] += np.array([x + (SIZE[0] - columns) / 2, y + (SIZE[1] - rows) / 2]) + shake
        matrices.append(matrix)
    return matrices


def render_frames(
    photo: np.ndarray, matrices: list[np.ndarray], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    smooth = cv2.GaussianBlur(photo, (0, 0), 0.45 / min(np.hypot(*matrices[0][0, :2]), 1))
    for matrix in matrices:
        frame = cv2.warpAffine(smooth, matrix, SIZE, borderValue=(100,))
        frame = cv2.blur(frame, (int(rng.choice([1, 1, 3, 3, 5])), int(rng.choice([1, 1, 3]))))
        yield cv2.add(frame, rng.integers(-4, 5, frame.shape, np.int16), dtype=cv2.CV_8U)


def transform_labels(image: LabeledImage, matrix: np.ndarray) -> list[GroundTruthWord]:
    moved = [(word.points @ matrix[:, :2].T + matrix[:, 2], word.text) for word in image.words]
    return [
        GroundTruthWord(p, text if p.min() >= 0 and (p <= SIZE).all() else "###")
        for p, text in moved
    ]


def accumulate_matches(
    events: motmetrics.MOTAccumulator, truth: list[GroundTruthWord], words: tuple[spotter.Word, ...]
) -> None:
    true = np.array([compute_bounds(word.points) for word in truth]).reshape(-1, 4)
    found = np.array([compute_bounds(np.array(word.polygon)) for word in words]).reshape(-1, 4)
    intersections, is_scored = (
        intersect_rectangles(true, found),
        np.array([not word.ignored for word in truth], bool),
    )
    kept = ~(intersections[~is_scored] > compute_areas(found) / 2).any(0)
    overlap = (
        intersections / (compute_areas(true)[:, None] + compute_areas(found) - intersections)
    )[is_scored][:, kept]
    tracks = [word.track for word, keep in zip(words, kept, strict=True) if keep]
    events.update(np.flatnonzero(is_scored), tracks, np.where(overlap > 0.5, 1 - overlap, np.nan))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="use every Nth photo")
    arguments = parser.parse_args()
    images = [p for p in load_dataset(arguments.directory) if p.held_out or not arguments.held_out]
    engine, runs, tracked, single = spotter.Spotter(), [], MatchCounts(), MatchCounts()
    with tempfile.TemporaryDirectory() as directory:
        for seed, image in enumerate(images[:: arguments.every]):
            rng, photo = np.random.default_rng(seed), image.gray()
            matrices = create_camera_matrices(photo, rng)
            options = {"crf": "28", "preset": "superfast"}
            clip = write_clip(
                Path(directory, "clip.mp4"), render_frames(photo, matrices, rng), options=options
            )
            runs.append(motmetrics.MOTAccumulator(auto_id=True))
            for frame, matrix in zip(spotter.spot(clip, engine=engine), matrices, strict=True):
                truth = transform_labels(image, matrix)
                accumulate_matches(runs[-1], truth, frame.words)
                if frame.index % COMPARISON_INTERVAL == COMPARISON_INTERVAL - 1:
                    tracked += score_image(truth, frame.words)["read"]
                    single += score_image(truth, engine.read(frame.image))["read"]
    names = ["idf1", "idp", "idr", "num_switches"]
    scores = motmetrics.metrics.create().compute_many(runs, metrics=names, generate_overall=True)
    metrics = [*scores.loc["OVERALL"][:3], tracked.f, single.f]
    print_table(
        f"{len(runs)} clips",
        "IDF1 | IDP | IDR | read F, tracked | read F, single frames | switches",
        [[*(f"{metric:.3f}" for metric in metrics), int(scores.loc["OVERALL"].iloc[3])]],
    )


if __name__ == "__main__":
    main()
