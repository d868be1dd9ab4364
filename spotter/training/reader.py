"""Training of the CTC readers."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import default_convert

from spotter.core.geometry import Array
from spotter.core.onnx_model import load_onnx_model
from spotter.core.resources import MODELS
from spotter.errors import ModelError
from spotter.evaluation.metrics import score_crops
from spotter.read.ctc import ALPHABET_KEY, FOREIGN
from spotter.read.network import NetworkReader
from spotter.read.scripts import SCRIPTS
from spotter.training.augmentation import LineAugmenter
from spotter.training.batches import iter_device_batches
from spotter.training.ctc_loss import ReaderLoss
from spotter.training.dataset import TrainingData
from spotter.training.export import export, restore
from spotter.training.fit import (
    Schedule,
    enable_autocast,
    fit_network,
    move_to_device,
    select_device,
)
from spotter.training.networks import ReaderNetwork
from spotter.training.synthesis.crops import WordCrop
from spotter.training.synthesis.lines import LineSource
from spotter.training.synthesis.scripts import classify_text, normalize_label
from spotter.training.synthesis.text_rendering import Typesetter

_BATCH_COLUMN_COUNTS = {"cpu": 1280, "cuda": 28_672}  # On a CPU, a batch stays in the cache.
_BATCHES_PER_STEP = {"cpu": 4, "cuda": 2}
_ATLAS_TILES_PER_SIDE = {"cpu": 12, "cuda": 40}
_MAX_BATCH_REUSE = 5
_CALIBRATION_BATCH_COUNT, _CALIBRATION_COLUMN_COUNT = 16, 300
_MAX_VALIDATION_CROP_COUNT = 1500
_REAL_FRACTION = 0.17  # Of lines, if there are labeled crops.
_NEW_SCRIPT_REAL_FRACTION = 0.4
_FOREIGN_WEIGHT_SCALE = 0.4  # For scripts that the reader only flags as foreign.
# A character joins the alphabet if the training text has this count and this frequency of it.
_MIN_CHARACTER_COUNT, _MIN_CHARACTER_FREQUENCY = 3, 1e-4


def train(
    data: TrainingData,
    output_path: Path,
    initial_path: Path | None,
    schedule: Schedule,
    teacher_path: Path | None = None,
) -> None:
    """Fine-tune the reader at `initial_path`, or train a Latin reader from random weights.

    Frequent characters of the labels and the corpus are appended to the alphabet. With
    `teacher_path`, the reader also learns to match that reader's probabilities.
    """
    rng, device = random.Random(schedule.seed), select_device()
    torch.manual_seed(schedule.seed)
    if initial_path:
        network, initial_alphabet = load_reader_network(initial_path)
    else:
        initial_alphabet = load_onnx_model(MODELS / "reader.onnx").metadata[ALPHABET_KEY]
        network = ReaderNetwork(len(initial_alphabet) + 1)
    teacher, teacher_alphabet = load_reader_network(teacher_path) if teacher_path else (None, "")
    crops, validation_crops = data.load_crops(), data.load_crops(held_out=True)
    texts = [crop.text for crop in crops] + [normalize_label(line) for line in data.corpus]
    # Characters that the teacher reads and this reader lacks are the examples of FOREIGN.
    new_characters = find_new_characters(texts, initial_alphabet + teacher_alphabet)
    if teacher_path and new_characters:
        raise ModelError(f"{teacher_path}: the teacher's alphabet lacks {new_characters[:20]!r}")
    alphabet = initial_alphabet + new_characters
    network.extend_head(len(alphabet) + 1)
    source = _create_line_source(data, crops, alphabet, new_characters, teacher_alphabet)
    atlas = data.backgrounds.create_atlas(rng, _ATLAS_TILES_PER_SIDE[device.type])
    atlas_tensor = torch.from_numpy(atlas).clamp(0, 255) / 255
    examples = _create_examples(source, LineAugmenter(atlas_tensor, rng), rng)
    rng.shuffle(validation_crops)

    def iter_losses() -> Iterator[Tensor]:
        augmenter = LineAugmenter(atlas_tensor.to(device), rng)
        loss = ReaderLoss(alphabet, teacher_alphabet, device)
        if teacher:
            move_to_device(teacher.eval().requires_grad_(False))
        for images, styles, min_resolutions, *labels, resolutions in iter_device_batches(
            lambda rng: source.iter_batches(rng, _BATCH_COLUMN_COUNTS[device.type]),
            device,
            schedule.seed,
            _MAX_BATCH_REUSE,
        ):
            lines = augmenter.augment_lines(images, styles, min_resolutions, resolutions)
            with enable_autocast(device):
                log_probabilities = network.compute_log_probabilities(lines)
                targets = teacher.compute_log_probabilities(lines) if teacher else None
            yield loss.compute_loss(log_probabilities, labels[0], labels[1], targets)

    def save_checkpoint(trained: nn.Module) -> str:
        export(trained, examples, output_path, "reader", {ALPHABET_KEY: alphabet})
        if not validation_crops:
            return f"saved {output_path}"
        accuracy = measure_accuracy(output_path, validation_crops[:_MAX_VALIDATION_CROP_COUNT])
        return f"{accuracy:.1%} of held-out words read, saved {output_path}"

    fit_network(network, iter_losses(), schedule, save_checkpoint, _BATCHES_PER_STEP[device.type])


def load_reader_network(path: Path) -> tuple[ReaderNetwork, str]:
    """Return the network and the alphabet of a reader file of either architecture."""
    alphabet = load_onnx_model(path).require("reader").metadata[ALPHABET_KEY]
    network = ReaderNetwork(len(alphabet) + 1)
    try:
        restore(network, path, "reader")
    except ModelError:
        network = ReaderNetwork(len(alphabet) + 1, is_large=True)
        restore(network, path, "reader")
    return network, alphabet


def find_new_characters(texts: Sequence[str], alphabet: str) -> str:
    """Return the sorted characters that are frequent in `texts` and missing from `alphabet`."""
    counts = Counter(character for text in texts for character in text)
    min_count = max(_MIN_CHARACTER_COUNT, counts.total() * _MIN_CHARACTER_FREQUENCY)
    return "".join(sorted(c for c in counts.keys() - set(alphabet) if counts[c] >= min_count))


def _create_line_source(
    data: TrainingData,
    crops: Sequence[WordCrop],
    alphabet: str,
    new_characters: str,
    teacher_alphabet: str,
) -> LineSource:
    known_characters = set(alphabet)
    crops = [crop for crop in crops if known_characters.issuperset(crop.text)]
    new_letters = set(filter(str.isalpha, new_characters))
    corpus = data.corpus + [crop.text for crop in crops if not new_letters.isdisjoint(crop.text)]
    scripts = {classify_text(letter) for letter in filter(str.isalpha, alphabet)}
    weight_scales = dict.fromkeys(set(SCRIPTS) - scripts, _FOREIGN_WEIGHT_SCALE)
    # A reader with a FOREIGN class is also shown the scripts that are outside its alphabet.
    label_alphabet = teacher_alphabet if FOREIGN in alphabet else alphabet
    typesetter = Typesetter(data.fonts, label_alphabet, corpus, weight_scales)
    real_fraction = _NEW_SCRIPT_REAL_FRACTION if new_letters else _REAL_FRACTION
    return LineSource(typesetter, data.backgrounds, crops, real_fraction)


def _create_examples(
    source: LineSource, augmenter: LineAugmenter, rng: random.Random
) -> list[Array]:
    """Return reader inputs on which the export calibrates its quantization ranges."""
    batches = islice(source.iter_batches(rng, _CALIBRATION_COLUMN_COUNT), _CALIBRATION_BATCH_COUNT)
    return [
        augmenter.augment_lines(*batch[:3], batch.resolutions).contiguous().numpy()  # type: ignore[call-arg]
        for batch in map(default_convert, batches)
    ]


def measure_accuracy(model_path: Path, crops: Sequence[WordCrop]) -> float:
    """Return the word accuracy of a reader file, ignoring case and punctuation."""
    reader = NetworkReader(load_onnx_model(model_path))
    readings = (
        reader.read_crop(crop.image) if crop.has_margin else reader.read(crop.image, crop.quad)
        for crop in crops
    )
    pairs = [(crop.text, reading.text) for crop, reading in zip(crops, readings, strict=True)]
    return score_crops(pairs)["word_accuracy"]
