"""The decoder-bank paper's experiment: error over 84 settings of blur and threshold.

    python benchmarks/bank.py LiberationSerif-Regular.ttf --picture docs/images/bank.png

It trains a decoder for every setting, compares one decoder, the tuned ones and a bank of 21 on
lines with known baselines, and then gives the bundled bank images of such lines.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from rapidfuzz.distance import Levenshtein

from spotter import Spotter
from spotter.core.geometry import Array
from spotter.output.progress import iter_with_progress
from spotter.read.bank.model import Bank, pack_templates
from spotter.read.bank.search import search_decoders, search_exhaustively
from spotter.read.bank.viterbi import Decoding, decode_line
from spotter.read.bank.words import get_decoded_text
from spotter.training import bank as trainer
from spotter.training.bank_lines import PAPER_ALPHABET, Typeface, create_defects
from spotter.training.synthesis.degradation import simulate_sensor

BLURS = (1.3, 1.5, 1.7, 1.9, 2.1, 2.3, 2.5)
THRESHOLDS = (0.08, 0.12, 0.16, 0.20, 0.24, 0.26, 0.30, 0.34, 0.38, 0.42, 0.46, 0.50)
SETTINGS = list(product(BLURS, THRESHOLDS))
SINGLE_DECODER = SETTINGS.index((1.9, 0.30))  # the paper's single decoder
MAX_LEGIBLE_ERROR = 5  # percent error of the tuned decoder, under which a setting is compared
TITLES = {"one": "One decoder (1.9, 0.30)", "tuned": "Tuned decoders", "bank": "Bank of 21"}
TEST_SEED = 1000  # training draws from seed 0

Sample = tuple[str, Array]  # a line's text and sensor intensities


class Experiment:
    def __init__(self, typeface: Typeface) -> None:
        self.tuned = trainer.fit_bank(typeface, BLURS, THRESHOLDS)
        kept = [SETTINGS.index(setting) for setting in product(trainer.BLURS, trainer.THRESHOLDS)]
        parts = {name: getattr(self.tuned, name)[kept] for name in ("settings", "masks", "black")}
        self.bank = replace(self.tuned, **parts)
        self.errors = {name: np.zeros(len(SETTINGS)) for name in TITLES}
        self.seconds = {name: np.zeros(len(SETTINGS)) for name in (*TITLES, "brute")}
        self.agreement: Counter[bool] = Counter()
        search_decoders(self.bank, np.ones(100, np.uint64))  # compile before timing

    def run(self, index: int, samples: list[Sample]) -> None:
        expected_texts = [text for text, _ in samples]
        lines = [pack_templates(intensities > SETTINGS[index][1]) for _, intensities in samples]
        methods: dict[str, Callable[[Array], Decoding]] = {
            "one": lambda line: decode_line(self.tuned, line, SINGLE_DECODER),
            "tuned": lambda line: decode_line(self.tuned, line, index),
            "bank": lambda line: search_decoders(self.bank, line),
            "brute": lambda line: search_exhaustively(self.bank, line),
        }
        texts = {}
        for name, method in methods.items():
            start_time = time.process_time()
            paths = [method(line) for line in lines]
            self.seconds[name][index] = (time.process_time() - start_time) / len(lines)
            texts[name] = _decode_texts(self.bank, paths)
        for name, errors in self.errors.items():
            errors[index] = compute_character_error(texts[name], expected_texts)
        self.agreement.update(a == b for a, b in zip(texts["bank"], texts["brute"], strict=True))

    def print_report(self) -> None:
        legible = self.errors["tuned"] < MAX_LEGIBLE_ERROR
        for name, errors in self.errors.items():
            print(
                f"{TITLES[name]}: {errors[legible].mean():.2f}% error on the {legible.sum()} "
                f"legible settings, {errors.mean():.2f}% on all {len(SETTINGS)}"
            )
        one = self.seconds["one"]
        print(f"One decoder: {one.mean() * 1000:.2f} ms per line")
        for name in ("bank", "brute"):
            print(f"{name}: {self.seconds[name].sum() / one.sum():.2f} times one decoder")
        print(f"Brute force's text on {self.agreement[True]} of {self.agreement.total()} lines")


def compute_character_error(texts: list[str], expected_texts: list[str]) -> float:
    """Return the total edit distance as a percentage of the total expected length."""
    return (
        100
        * sum(map(Levenshtein.distance, texts, expected_texts, strict=False))
        / sum(map(len, expected_texts))
    )


def _decode_texts(bank: Bank, paths: list[Decoding]) -> list[str]:
    return [get_decoded_text(bank, path) for path in paths]


def measure_crop_error(engine: Spotter, samples: list[Sample], threshold: float) -> float:
    images = (np.uint8(255) * (intensities <= threshold) for _, intensities in samples)
    texts = [engine.read_crop(image).text or "" for image in images]
    return compute_character_error(texts, [text for text, _ in samples])


def draw_heat_maps(errors: dict[str, Array], file: Path) -> None:
    figure = Figure(figsize=(7.5, 9), layout="constrained")
    for axes, (name, values) in zip(figure.subplots(len(errors)), errors.items(), strict=True):
        table = values.reshape(len(BLURS), len(THRESHOLDS))
        axes.imshow(np.maximum(table, 0.1), norm=LogNorm(0.1, 100), cmap="magma_r", aspect="auto")
        for (row, column), value in np.ndenumerate(table):
            label, color = f"{value:.{int(value < 9.95)}f}", "white" if value > 2 else "black"
            axes.text(column, row, label, color=color, ha="center", va="center", size=9)
        axes.set_xticks(range(len(THRESHOLDS)), [f"{level:.2f}" for level in THRESHOLDS])
        axes.set_yticks(range(len(BLURS)), [str(blur) for blur in BLURS])
        axes.set(title=f"{TITLES[name]}: character error, %", xlabel="threshold", ylabel="blur")
    figure.savefig(file, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("font", type=Path, help="Liberation Serif, regular")
    parser.add_argument("--lines", type=int, default=200, help="for each setting")
    parser.add_argument("--crops", type=int, default=50, help="of those, given to read_crop")
    parser.add_argument("--picture", type=Path, help="where to draw the heat maps")
    options = parser.parse_args()

    typeface, rng = Typeface(options.font, PAPER_ALPHABET), np.random.default_rng(TEST_SEED)
    experiment, engine, crops = Experiment(typeface), Spotter(reader="bank", threads=1), {}
    for blur in iter_with_progress(BLURS, "Decoding"):
        lines = (typeface.render_line(typeface.sample_text(rng), rng) for _ in range(options.lines))
        samples = [
            (line.text, simulate_sensor(line.mask, create_defects(blur), rng)) for line in lines
        ]
        for threshold in THRESHOLDS:
            index = SETTINGS.index((blur, threshold))
            experiment.run(index, samples)
            inner = 1.5 <= blur <= 2.3 and 0.12 <= threshold <= 0.42
            if inner and experiment.errors["tuned"][index] <= MAX_LEGIBLE_ERROR:
                crops[blur, threshold] = measure_crop_error(
                    engine, samples[: options.crops], threshold
                )
    experiment.print_report()
    worst = max(crops, key=crops.__getitem__)
    print(
        f"read_crop: {np.mean(list(crops.values())):.2f}% error over {len(crops)} settings; "
        f"the worst is {crops[worst]:.1f}% at {worst}"
    )
    if options.picture:
        draw_heat_maps(experiment.errors, options.picture)


if __name__ == "__main__":
    main()
