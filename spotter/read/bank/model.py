"""A bank's templates and channel parameters, and its file.

A bitmap is held as one uint64 per column, with row `r` in bit `r`.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from spotter.core.geometry import Array
from spotter.core.model_files import load_arrays, save_arrays

FORMAT = 1
ROW_COUNT = 64  # of every template and line: the bits of one machine word
LEVEL_COUNT = 4  # masks in a template; their pixel counts share one word, 16 bits each
MAX_GLYPH_WIDTH = 255  # columns of a template, which keeps those counts from overflowing
_KIND = "bank"


def pack_templates(bitmap: Array) -> Array:
    """Pack a (..., ROW_COUNT, columns) boolean image into (..., columns) words."""
    octets = np.packbits(np.swapaxes(bitmap, -1, -2), axis=-1, bitorder="little")
    return np.ascontiguousarray(octets).view("<u8")[..., 0]


def unpack_templates(columns: Array) -> Array:
    """Invert `pack_templates`."""
    octets = np.ascontiguousarray(columns[..., None], "<u8").view(np.uint8)
    return np.swapaxes(np.unpackbits(octets, axis=-1, bitorder="little"), -1, -2).astype(bool)


@dataclass(frozen=True, eq=False)
class Bank:
    """Decoders for one typeface. Each has its templates side by side, in the alphabet's order.

    A template is as wide as its character's advance, rounded down, so neighbors share no pixel.
    """

    alphabet: str
    widths: Array  # (characters,) int64, px
    space: float  # px
    settings: Array  # (decoders, 2): the blur and threshold that each was trained on
    masks: Array  # (decoders, sum of widths, LEVEL_COUNT) uint64, disjoint, faintest level first
    black: Array  # (decoders, 1 + LEVEL_COUNT): P(black) off the masks, then on each

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(
            f"blur {blur:.1f}, threshold {threshold:.2f}" for blur, threshold in self.settings
        )

    @cached_property
    def starts(self) -> Array:
        """Each template's first column in `masks`."""
        return np.asarray(np.cumsum(self.widths) - self.widths)

    @cached_property
    def gains(self) -> Array:
        """(decoders, LEVEL_COUNT): the score of a black pixel under each mask, in nats."""
        odds = np.log(self.black / (1 - self.black))
        return np.asarray(odds[:, 1:] - odds[:, :1], np.float32)

    @cached_property
    def biases(self) -> Array:
        """(decoders, characters): each template's score on a white background, in nats."""
        white = np.log1p(-self.black)
        per_column = np.bitwise_count(self.masks) @ (white[:, 1:] - white[:, :1])[..., None]
        return np.add.reduceat(per_column[..., 0], self.starts, axis=1).astype(np.float32)

    @cached_property
    def shapes(self) -> Array:
        """(decoders, sum of widths): the pixels that are more often black than white."""
        likely_masks = np.where(self.black[:, None, 1:] > 0.5, self.masks, np.uint64(0))
        return np.asarray(np.bitwise_or.reduce(likely_masks, axis=2))

    @cached_property
    def decoders_by_weight(self) -> Array:
        """The decoders, from the faintest print to the boldest."""
        return np.argsort(np.bitwise_count(self.shapes).sum(1), kind="stable")

    def save(self, path: Path) -> None:
        save_arrays(path, _KIND, FORMAT, {name: getattr(self, name) for name in _STORED_FIELDS})


_STORED_FIELDS = [field.name for field in fields(Bank)]


def load_bank(path: Path) -> Bank:
    return _create_bank(
        load_arrays(
            path, _KIND, FORMAT, _STORED_FIELDS, lambda arrays: _is_valid(_create_bank(arrays))
        )
    )


def _create_bank(arrays: dict[str, Array]) -> Bank:
    return Bank(
        str(arrays["alphabet"]),
        arrays["widths"].astype(np.int64, casting="safe"),
        float(arrays["space"]),
        arrays["settings"].astype(float),
        arrays["masks"].astype(np.uint64, order="C", casting="safe"),
        arrays["black"].astype(float),
    )


def _is_valid(bank: Bank) -> bool:
    """Check every array size, because the kernels check no bounds."""
    decoder_count = bank.settings.size // 2
    return bool(
        decoder_count
        and bank.alphabet
        and bank.settings.shape == (decoder_count, 2)
        and bank.widths.shape == (len(bank.alphabet),)
        and np.all((bank.widths > 0) & (bank.widths <= MAX_GLYPH_WIDTH))
        and bank.masks.shape == (decoder_count, bank.widths.sum(), LEVEL_COUNT)
        and bank.black.shape == (decoder_count, 1 + LEVEL_COUNT)
        and np.all((bank.black > 0) & (bank.black < 1))
        and bank.space > 0
        and bank.shapes.any()
    )
