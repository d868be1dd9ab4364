"""The bundled bank on whole images: skewed pages, other typefaces and real scans.

python benchmarks/bank_pictures.py pages LiberationSerif-Regular.ttf
python benchmarks/bank_pictures.py faces FONT...
python benchmarks/bank_pictures.py scans DIRECTORY
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
from bank import TEST_SEED, compute_character_error

from spotter import Spotter
from spotter.core.geometry import Array
from spotter.evaluation.labels import load_dataset
from spotter.results import text_of
from spotter.training.bank_lines import (
    PAPER_ALPHABET,
    Typeface,
    compose_page,
    create_defects,
    scan_to_gray,
)

BLUR, THRESHOLD, SKEW = 1.7, 0.30, 2.0  # the paper's nominal print, rotated by degrees
SIZES = (0.7, 1.5)
PAGE_LINES = (4, 6, 8, 10, 12, 16)  # the shape of a block of text matters to the localizer
FACE_LINES = 20
MIN_WORD_SCORE = 0.5  # score from which `read` reports a word


def measure_pages(fonts: list[Path]) -> None:
    """A size is reached in two ways: by printing larger or smaller, or by resizing the scan."""
    typeface, engine = Typeface(fonts[0], PAPER_ALPHABET), Spotter(reader="bank", threads=1)
    rng = np.random.default_rng(TEST_SEED)
    pages = [
        [typeface.render_line(typeface.sample_text(rng), rng) for _ in range(count)]
        for count in PAGE_LINES
    ]
    expected_texts = ["\n".join(line.text for line in lines) for lines in pages]

    def scan_pages(size: float) -> list[Array]:
        return [
            scan_to_gray(compose_page(lines), create_defects(BLUR, THRESHOLD, size, SKEW), rng)
            for lines in pages
        ]

    nominal = scan_pages(1)
    for size in SIZES:
        methods = {
            "printed": scan_pages(size),
            "resized": [cv2.resize(scan, None, fx=size, fy=size) for scan in nominal],
        }
        for method, images in methods.items():
            texts = [text_of(engine.read(image)) for image in images]
            error = compute_character_error(texts, expected_texts)
            print(f"{method} at {size} times the size: {error:.2f}% error")


def measure_typefaces(fonts: list[Path]) -> None:
    engine = Spotter(reader="bank", threads=1)
    for font in fonts:
        typeface, rng = Typeface(font, PAPER_ALPHABET), np.random.default_rng(TEST_SEED)
        lines = [typeface.render_line(typeface.sample_text(rng), rng) for _ in range(FACE_LINES)]
        images = [scan_to_gray(line.mask, create_defects(BLUR, THRESHOLD), rng) for line in lines]
        _measure_crops(font.stem, engine, images, [line.text for line in lines])


def measure_scans(directories: list[Path]) -> None:
    crops = [crop for directory in directories for crop in load_dataset(directory)]
    images, expected_texts = [crop.gray() for crop in crops], [crop.text or "" for crop in crops]
    engines = {name: Spotter(reader=name, threads=1) for name in ("bank", "network")}
    (scores, bank), (_, network) = (
        _measure_crops(name, engine, images, expected_texts) for name, engine in engines.items()
    )
    for label, is_selected in (
        ("at least", scores >= MIN_WORD_SCORE),
        ("under", scores < MIN_WORD_SCORE),
    ):
        if indices := np.flatnonzero(is_selected).tolist():
            first, second = (
                compute_character_error(
                    [texts[i] for i in indices], [expected_texts[i] for i in indices]
                )
                for texts in (bank, network)
            )
            print(
                f"{len(indices)} lines that the bank scores {label} {MIN_WORD_SCORE}: "
                f"bank {first:.2f}%, network {second:.2f}%"
            )


def _measure_crops(
    name: str, engine: Spotter, images: list[Array], expected_texts: list[str]
) -> tuple[Array, list[str]]:
    engine.read_crop(images[0])  # compile before timing
    start_time = time.process_time()
    words = [engine.read_crop(image) for image in images]
    ms = (time.process_time() - start_time) * 1000 / len(images)
    scores, texts = np.array([word.score for word in words]), [word.text or "" for word in words]
    print(
        f"{name}: {compute_character_error(texts, expected_texts):.2f}% error, "
        f"median score {np.median(scores):.2f}, {ms:.0f} ms per line"
    )
    return scores, texts


if __name__ == "__main__":
    tasks = {"pages": measure_pages, "faces": measure_typefaces, "scans": measure_scans}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=tasks)
    parser.add_argument("paths", type=Path, nargs="+", help="font files, or labeled directories")
    options = parser.parse_args()
    tasks[options.task](options.paths)
