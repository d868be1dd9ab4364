"""Training of a bank of decoders for one typeface, from its font file alone."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spotter.core.geometry import Array
from spotter.errors import DataError
from spotter.output.progress import iter_with_progress
from spotter.read.bank.model import LEVEL_COUNT, ROW_COUNT, Bank, pack_templates
from spotter.training.bank_lines import LINE_LENGTH, Typeface, create_defects
from spotter.training.synthesis.degradation import simulate_sensor

BLURS = (1.3, 1.9, 2.5)  # Pixels; with THRESHOLDS, the paper's 21 settings.
THRESHOLDS = (0.08, 0.16, 0.24, 0.30, 0.38, 0.46, 0.50)
SAMPLE_COUNT = 150  # Per character and decoder, as in the paper.
_LEVEL_LOWER_BOUNDS = (0.06, 0.25, 0.6, 0.9)  # Of a pixel's probability of being black.
# Probabilities are clipped, because real print has defects that the model lacks.
_MIN_PROBABILITY = 0.02


def train(font: Path, output: Path, *, alphabet: str | None = None, seed: int = 0) -> None:
    """Write a bank that reads `alphabet` in `font`; by default, printable ASCII."""
    fit_bank(Typeface(font, alphabet), seed=seed).save(output)


def fit_bank(
    typeface: Typeface,
    blurs: Sequence[float] = BLURS,
    thresholds: Sequence[float] = THRESHOLDS,
    *,
    samples: int = SAMPLE_COUNT,
    seed: int = 0,
) -> Bank:
    """Fit a decoder for each blur and threshold; thresholds vary fastest."""
    rng = np.random.default_rng(seed)
    widths = np.array([int(typeface.get_advance(c)) for c in typeface.alphabet], np.int64)
    texts = _sample_texts(typeface.alphabet, samples, rng)
    decoders = [
        _quantize_template(probabilities)
        for blur in blurs
        for probabilities in _estimate_black_probabilities(
            typeface, widths, texts, blur, thresholds, rng
        )
    ]
    masks, black = (np.array(part) for part in zip(*decoders, strict=True))
    settings = np.array([(blur, threshold) for blur in blurs for threshold in thresholds])
    bank = Bank(typeface.alphabet, widths, typeface.get_advance(" "), settings, masks, black)
    if not bank.shapes.any():
        raise DataError(f"{typeface.path}: the font's strokes are too thin to produce black pixels")
    return bank


def _sample_texts(alphabet: str, samples: int, rng: np.random.Generator) -> list[str]:
    """Return shuffled lines that contain every character exactly `samples` times."""
    space_count = math.ceil(len(alphabet) * samples / 6)  # Words of about six characters.
    text = "".join(rng.permutation(list(alphabet * samples + " " * space_count)))
    return [text[start : start + LINE_LENGTH] for start in range(0, len(text), LINE_LENGTH)]


def _estimate_black_probabilities(
    typeface: Typeface,
    widths: Array,
    texts: list[str],
    blur: float,
    thresholds: Sequence[float],
    rng: np.random.Generator,
) -> Array:
    """Return each template pixel's probability of black, as (thresholds, ROW_COUNT, sum of widths).

    The lines are synthetic, so their alignment is known and one pass of counting is enough.
    """
    counts = {
        character: np.zeros((len(thresholds), ROW_COUNT, width), np.float32)
        for character, width in zip(typeface.alphabet, widths, strict=True)
    }
    for text in iter_with_progress(texts, f"Training at blur {blur}"):
        line = typeface.render_line(text, rng)
        bitmaps = simulate_sensor(line.mask, create_defects(blur), rng) > np.reshape(
            thresholds, (-1, 1, 1)
        )
        for character, left in zip(text, np.rint(line.pen_positions).astype(int), strict=True):
            if character != " ":
                counts[character] += bitmaps[..., left : left + counts[character].shape[2]]
    all_text = "".join(texts)
    return np.concatenate([count / all_text.count(c) for c, count in counts.items()], axis=2)


def _quantize_template(probabilities: Array) -> tuple[Array, Array]:
    """Return one decoder's level masks, and the probability of black outside and in each."""
    levels = np.digitize(probabilities, _LEVEL_LOWER_BOUNDS)
    members = levels == np.arange(1 + LEVEL_COUNT)[:, None, None]
    black = [
        probabilities[member].mean() if member.any() else lower_bound
        for member, lower_bound in zip(members, (0, *_LEVEL_LOWER_BOUNDS), strict=True)
    ]
    return pack_templates(members[1:]).T, np.clip(
        np.array(black, float), _MIN_PROBABILITY, 1 - _MIN_PROBABILITY
    )
