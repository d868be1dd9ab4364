"""Fonts with cached glyph bitmaps, and weighted sampling of fonts by script."""

import logging
import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np
from fontTools.ttLib import TTFont, TTLibError
from PIL import Image, ImageFont

from spotter.core.geometry import Array
from spotter.errors import DataError

EM = 44  # Font size in pixels; slightly above the largest size at which a network sees text.
SYSTEM_FONT_DIRECTORIES = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "/usr/share/texmf/fonts/opentype",
    "~/.fonts",
    "~/.local/share/fonts",
    "/Library/Fonts",
    "/System/Library/Fonts",
    "C:/Windows/Fonts",
)
_FONT_SUFFIXES = {".ttf", ".otf", ".ttc", ".woff"}
_MAX_COLLECTION_FACES = 4  # In Noto CJK: Japanese, Korean, simplified and traditional Chinese.
# Fonts that map the code points of letters to pictograms or other symbols.
_SYMBOL_FONTS = re.compile(
    r"symbol|ding|math|icon|emoji|d050000l|weather|keyboard|initials|marlett|ornament|barcode",
    re.IGNORECASE,
)
# The families of most captions, screens and documents, and their metric-compatible clones.
_COMMON_FAMILIES = re.compile(
    r"liberation|arimo|tinos|nimbus|dejavu|roboto|open|carlito|freesans|lato|noto|tahoma|wenquanyi",
    re.IGNORECASE,
)
_COMMON_FAMILY_WEIGHT = 3.0
_MAX_ATTEMPTS = 12


@dataclass(frozen=True)
class Glyph:
    """A rendered character or shaped run. Offsets are in pixels from the pen position."""

    mask: Array  # (rows, columns) uint8 coverage.
    left: int
    top: int  # Negative above the baseline.
    advance: float


class Font:
    def __init__(self, path: Path, face_index: int = 0) -> None:
        """Open one face of the file at `path`. Raise DataError if it is not a scalable font."""
        self.path = path
        self._glyphs: dict[str, Glyph] = {}
        logging.getLogger("fontTools").setLevel(logging.ERROR)
        try:
            self._face = ImageFont.truetype(
                path, EM, face_index, layout_engine=ImageFont.Layout.BASIC
            )
            with TTFont(path, fontNumber=face_index, lazy=True) as tables:
                self.characters = frozenset(map(chr, tables.getBestCmap() or ()))
                self.face_count: int = getattr(tables.reader, "numFonts", 1)
        except (OSError, TTLibError) as error:
            raise DataError(f"{path}: not a usable font ({error})") from None
        self.name = self._face.getname()[0] or path.stem
        self.family = self.name.split()[0]
        self.is_common = bool(_COMMON_FAMILIES.fullmatch(self.family))

    def get_glyph(self, character: str) -> Glyph:
        if character not in self._glyphs:
            mask, left, top = _rasterize_text(self._face, character, None)
            self._glyphs[character] = Glyph(mask, left, top, self._face.getlength(character))
        return self._glyphs[character]

    def shape_run(self, text: str, direction: str | None = None) -> Glyph:
        """Render `text` with kerning, ligatures and mark positioning."""
        mask, left, top = _rasterize_text(self._shaping_face, text, direction)
        return Glyph(mask, left, top, left + mask.shape[1])

    def has_glyphs(self, text: str) -> bool:
        """Return whether every character of `text`, except spaces, has a visible glyph."""
        return all(
            character in self.characters and self.get_glyph(character).mask.size
            for character in text.replace(" ", "")
        )

    @cached_property
    def is_uppercase_only(self) -> bool:
        """Whether lowercase letters are drawn as capitals, so that `h` is no taller than `n`."""
        return self.has_glyphs("hn") and self.get_glyph("h").top > self.get_glyph("n").top - 2

    @cached_property
    def _shaping_face(self) -> ImageFont.FreeTypeFont:
        return ImageFont.truetype(self.path, EM, self._face.index)


def _rasterize_text(
    face: ImageFont.FreeTypeFont, text: str, direction: str | None
) -> tuple[Array, int, int]:
    core, (left, top) = face.getmask2(text, "L", direction, anchor="ls")
    if 0 in core.size:
        return np.zeros((0, 0), np.uint8), left, top
    return np.asarray(Image.Image()._new(core)), left, top


class FontPool:
    """Samples fonts, with weights that keep families of many styles from dominating."""

    def __init__(self, paths: Sequence[Path] = ()) -> None:
        """Load the font files or directories in `paths`, and the system's fonts.

        Each of the two groups gets half of the samples, which limits catastrophic forgetting.
        """
        self.user_fonts = [Font(path) for path in paths if not path.is_dir()] + find_fonts(paths)
        if paths and not self.user_fonts:
            raise DataError(f"{paths[0]}: contains no usable font")
        self._system_fonts = _find_system_fonts(SYSTEM_FONT_DIRECTORIES)
        if not self.user_fonts and not self._system_fonts:
            raise DataError("no fonts found; install some, or pass font files with --font")
        self._candidates: dict[tuple[str, str, bool], tuple[list[Font], list[float]]] = {}

    def sample_font(
        self,
        rng: random.Random,
        probe: str,
        text: str = "",
        name_pattern: str = "^(?!DSEG)",
        prefer_common: bool = False,
    ) -> Font | None:
        """Return a font that has `probe` and `text`, and whose name matches `name_pattern`.

        The candidates for each `probe` are cached. Return None if rejection sampling fails.
        """
        key = probe, name_pattern, prefer_common
        if key not in self._candidates:
            self._candidates[key] = self._select_candidates(*key)
        fonts, weights = self._candidates[key]
        samples = rng.choices(fonts, cum_weights=weights, k=_MAX_ATTEMPTS) if fonts else []
        return next((font for font in samples if font.characters.issuperset(text)), None)

    def _select_candidates(
        self, probe: str, name_pattern: str, prefer_common: bool
    ) -> tuple[list[Font], list[float]]:
        user_fonts, system_fonts = (
            [
                font
                for font in group
                if font.characters.issuperset(probe) and re.search(name_pattern, font.name)
            ]
            for group in (self.user_fonts, self._system_fonts)
        )
        if prefer_common:
            system_fonts = [font for font in system_fonts if font.is_common] or system_fonts
        weights = _compute_weights(user_fonts) + _compute_weights(system_fonts)
        return user_fonts + system_fonts, list(accumulate(weights))


def _compute_weights(fonts: list[Font]) -> list[float]:
    style_counts = Counter(font.family for font in fonts)
    weights = [
        style_counts[font.family] ** -0.5 * (_COMMON_FAMILY_WEIGHT if font.is_common else 1)
        for font in fonts
    ]
    total = sum(weights)
    return [weight / total for weight in weights]


@cache
def _find_system_fonts(directories: tuple[str, ...]) -> list[Font]:
    return find_fonts(Path(directory).expanduser() for directory in directories)


def find_fonts(directories: Iterable[Path]) -> list[Font]:
    """Open the text fonts under `directories`, recursively."""
    fonts = []
    for path in (path for directory in directories for path in sorted(directory.rglob("*"))):
        if path.suffix.lower() in _FONT_SUFFIXES and not _SYMBOL_FONTS.search(path.name):
            try:
                fonts.append(Font(path))
                face_count = min(fonts[-1].face_count, _MAX_COLLECTION_FACES)
                fonts += [Font(path, index) for index in range(1, face_count)]
            except DataError:
                continue  # Bitmap-only and corrupt files are common in system directories.
    return fonts
