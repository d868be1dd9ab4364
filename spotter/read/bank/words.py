"""The words of a decoding, and the fit of its templates to the foreground."""

import numpy as np

from spotter.core.geometry import Array
from spotter.read.bank.model import Bank
from spotter.read.bank.viterbi import Decoding

_MIN_SPACE_FRACTION = 0.5  # of the font's space, for a gap between two words


def split_words(bank: Bank, path: Decoding) -> list[Array]:
    """Return the indices in `path` of each word's characters."""
    gaps = path.lefts[1:] - (path.lefts + bank.widths[path.characters])[:-1]
    breaks = np.flatnonzero(gaps >= _MIN_SPACE_FRACTION * bank.space) + 1
    return np.split(np.arange(len(path.lefts)), breaks) if len(path.lefts) else []


def decode_characters(bank: Bank, characters: Array) -> str:
    return "".join(bank.alphabet[character] for character in characters)


def get_decoded_text(bank: Bank, path: Decoding) -> str:
    return " ".join(
        decode_characters(bank, path.characters[word]) for word in split_words(bank, path)
    )


def count_mismatches(bank: Bank, columns: Array, path: Decoding) -> tuple[Array, Array]:
    """Return, per column, the number of pixels that contradict `path` and the outline length.

    A pixel contradicts it by being white where a template is certainly black, or black off every
    mask. The uncertain pixels along the strokes' edges are ignored.
    """
    masks = bank.masks[path.decoder]
    certain, possible = np.zeros_like(columns), np.zeros_like(columns)
    any_level = np.bitwise_or.reduce(masks, axis=1)
    for character, left in zip(path.characters, path.lefts, strict=True):
        start, width = bank.starts[character], bank.widths[character]
        certain[left : left + width] |= masks[start : start + width, -1]
        possible[left : left + width] |= any_level[start : start + width]
    rows = np.bitwise_or.reduce(any_level)  # the others hold the neighboring lines
    steps = columns ^ columns >> np.uint64(1), columns ^ np.roll(columns, 1)
    outline = np.bitwise_count(steps[0] & rows) + np.bitwise_count(steps[1] & rows)
    return np.bitwise_count(certain & ~columns | columns & rows & ~possible), outline
