"""Accuracy and time on photos and crops, and the effect of the cascade's depth."""

from collections.abc import Iterator

import spotter
from benchmarks.compare.inputs import Inputs, Target
from benchmarks.peers import BASELINE, BASELINE_640, ENGINES, RAPIDOCR, create_rapidocr_crop_reader
from benchmarks.report import print_table
from spotter.evaluation.evaluate import evaluate_crops, evaluate_images
from spotter.evaluation.labels import load_dataset

GATE_IMAGE_STEP = 4  # The gate table uses every fourth photo.


def report_photos(inputs: Inputs) -> Iterator[Target]:
    mean_ms = {}

    def iter_rows() -> Iterator[list[str]]:
        for dataset in "icdar2003", "borndigital", "icdar2015", "notext":
            samples = load_dataset(inputs.data_directory / "eval" / dataset)
            names = ["Spotter", BASELINE]
            names += [BASELINE_640] * (dataset == "icdar2003") + [RAPIDOCR] * inputs.has_rapidocr
            for name in names:
                scores = evaluate_images(samples, ENGINES[name](), colour=True)
                mean_ms[dataset, name], cells = scores.ms, ["", "", "", ""]
                if scores.metrics:
                    cells[:3] = [f"{scores.metrics[key].f:.3f}" for key in ("iou", "wolf", "read")]
                else:
                    cells[3] = f"{scores.left_empty:.1%}"
                yield [dataset, name, *cells, f"{scores.ms:.1f}"]

    print_table(
        "Photos", "set | engine | IoU F | Wolf F | read F | no word | ms per image", iter_rows()
    )
    speedup = mean_ms["icdar2003", BASELINE] / mean_ms["icdar2003", "Spotter"]
    yield Target("ICDAR 2003 photos, with reading", "8 times", f"{speedup:.1f}", speedup >= 8)


def iter_crop_rows(inputs: Inputs) -> Iterator[list[str]]:
    engine = spotter.Spotter()
    readers = {"Spotter": lambda crop: engine.read_crop(crop).text}
    if inputs.has_rapidocr:
        readers[RAPIDOCR] = create_rapidocr_crop_reader()
    for dataset in "iiit5k", "uw3":
        samples = load_dataset(inputs.data_directory / "eval" / dataset)
        for name, read_crop in readers.items():
            scores = evaluate_crops(samples, read_crop, colour=True)
            accuracy, error = f"{scores.word_accuracy:.1%}", f"{scores.character_error:.2%}"
            yield [dataset, name, accuracy, error, f"{scores.ms:.1f}"]


def report_crops(inputs: Inputs) -> None:
    header = "set | engine | read exactly | character error | ms per crop"
    print_table("Crops", header, iter_crop_rows(inputs))


def iter_gate_rows(inputs: Inputs) -> Iterator[list[object]]:
    samples = load_dataset(inputs.data_directory / "eval/icdar2003")[::GATE_IMAGE_STEP]
    for stage_count in 0, 5, 7, 10:
        with spotter.Spotter(gate=stage_count) as engine:
            scores = evaluate_images(samples, engine.read)
        f_scores = [f"{scores.metrics[key].f:.3f}" for key in ("iou", "read")]
        yield [stage_count, *f_scores, f"{scores.ms:.1f}"]


def report_gate(inputs: Inputs) -> None:
    title = f"Cascade depth, on one in {GATE_IMAGE_STEP} ICDAR 2003 photos"
    print_table(title, "stages | IoU F | read F | ms per image", iter_gate_rows(inputs))
