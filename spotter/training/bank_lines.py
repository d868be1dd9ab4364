"""Random lines of one typeface, rendered as in the decoder-bank paper."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spotter.core.geometry import Array
from spotter.errors import DataError
from spotter.read.bank.model import MAX_GLYPH_WIDTH, ROW_COUNT
from spotter.training.synthesis.degradation import Defects, scan_to_bitmap
from spotter.training.synthesis.fonts import Font

PAPER_ALPHABET = string.ascii_letters + string.digits + ".,"
PRINTABLE = PAPER_ALPHABET + string.punctuation.replace(".", "").replace(",", "")
LINE_LENGTH = 60  # Characters, including spaces.
OVERSAMPLE = 4  # Pixels of the ideal image per pixel of the scan.
_EM = 10 / 72 * 300  # Pixels: 10 pt at 300 ppi.
_SPACE_PROBABILITY = 10 / 74  # As in the paper: ten times that of each of 64 characters.
_MAX_TEXT_HEIGHT = ROW_COUNT - 12  # Pixels; the other rows leave room for blur.
_MIN_ADVANCE = 2  # Pixels; a glyph with a smaller advance is a combining accent.
_LEADING = 50  # Pixels between the baselines of a page: 12 pt.
_PAGE_MARGIN = 80  # Pixels; leaves room to rotate the page by a few degrees.
_MARGIN = 24  # Pixels of background at each end of a line.


@dataclass(frozen=True)
class Line:
    text: str
    mask: Array  # uint8 coverage with ROW_COUNT * OVERSAMPLE rows.
    pen_positions: Array  # Each character's origin, in pixels of the scan.


class Typeface(Font):
    """A font at the size of the ideal image, and the characters to be read in it."""

    def __init__(self, path: Path, alphabet: str | None = None) -> None:
        """`alphabet` defaults to the printable ASCII characters that the font has."""
        super().__init__(path)
        self._resize(_EM * OVERSAMPLE)
        requested = dict.fromkeys(PRINTABLE if alphabet is None else "".join(alphabet.split()))
        self.alphabet = "".join(filter(self._is_spacing_glyph, requested))
        if alphabet and (missing := "".join(c for c in requested if c not in self.alphabet)):
            raise DataError(f"{path}: the font has no glyph with a width for {missing!r}")
        if not self.alphabet:
            raise DataError(f"{path}: no characters to train on; list some with --alphabet")
        top, bottom = self._measure_extent()
        if bottom - top > _MAX_TEXT_HEIGHT * OVERSAMPLE:
            self._resize(self._face.size * _MAX_TEXT_HEIGHT * OVERSAMPLE / (bottom - top))
            top, bottom = self._measure_extent()
        self.baseline = round((ROW_COUNT - (top + bottom) / OVERSAMPLE) / 2)  # Row of the scan.

    def get_advance(self, character: str) -> float:
        """Return the advance width of `character`, in pixels of the scan."""
        if character == " " and " " not in self.characters:
            return _EM / 4
        return self.get_glyph(character).advance / OVERSAMPLE

    def sample_text(self, rng: np.random.Generator, length: int = LINE_LENGTH) -> str:
        characters = rng.choice(list(self.alphabet), length)
        return " ".join(
            "".join(np.where(rng.random(length) < _SPACE_PROBABILITY, " ", characters)).split()
        )

    def render_line(self, text: str, rng: np.random.Generator) -> Line:
        """Render `text` unkerned, offset from the scanner's grid by up to half a pixel."""
        dx, dy = rng.uniform(-0.5, 0.5, 2)
        pen_positions = _MARGIN + dx + np.cumsum([0, *map(self.get_advance, text)])
        mask = np.zeros(
            (ROW_COUNT * OVERSAMPLE, int(pen_positions[-1] + _MARGIN) * OVERSAMPLE), np.uint8
        )
        baseline = round((self.baseline + dy) * OVERSAMPLE)
        for character, pen in zip(text, pen_positions, strict=False):
            if character != " ":
                glyph = self.get_glyph(character)
                x, y = max(round(pen * OVERSAMPLE) + glyph.left, 0), baseline + glyph.top
                patch = mask[y : y + glyph.mask.shape[0], x : x + glyph.mask.shape[1]]
                np.maximum(patch, glyph.mask[:, : patch.shape[1]], out=patch)
        return Line(text, mask, pen_positions[:-1])

    def _resize(self, em: float) -> None:
        self._face = self._face.font_variant(size=em)
        self._glyphs.clear()

    def _is_spacing_glyph(self, character: str) -> bool:
        return (
            self.has_glyphs(character)
            and _MIN_ADVANCE <= self.get_advance(character) <= MAX_GLYPH_WIDTH
        )

    def _measure_extent(self) -> tuple[int, int]:
        glyphs = [self.get_glyph(character) for character in self.alphabet]
        return min(g.top for g in glyphs), max(g.top + len(g.mask) for g in glyphs)


def compose_page(lines: Sequence[Line]) -> Array:
    """Return the ideal image of a page of stacked `lines`."""
    margin, leading = _PAGE_MARGIN * OVERSAMPLE, _LEADING * OVERSAMPLE
    width = max(line.mask.shape[1] for line in lines)
    mask = np.zeros((leading * len(lines) + 2 * margin, width + 2 * margin), np.uint8)
    for index, line in enumerate(lines):
        height, line_width = line.mask.shape
        patch = mask[margin + index * leading :, margin:][:height, :line_width]
        np.maximum(patch, line.mask, out=patch)
    return mask


def scan_to_gray(mask: Array, defects: Defects, rng: np.random.Generator) -> Array:
    """Scan the ideal `mask` to a uint8 image, black on white."""
    return np.where(scan_to_bitmap(mask, defects, rng), np.uint8(0), np.uint8(255))


def create_defects(
    blur: float, threshold: float = 0.3, size: float = 1, skew: float = 0
) -> Defects:
    """Return Baird's defect model for an ideal line image. `size` is a multiple of 10 pt."""
    return Defects(blur, threshold, size=size / OVERSAMPLE, skew=skew)
