"""Rendering of a line of text as a coverage mask."""

import random
import re
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import features

from spotter.core.bidi import reorder_text
from spotter.core.geometry import Array
from spotter.errors import DataError
from spotter.read.scripts import EAST_ASIAN_SCRIPTS
from spotter.training.synthesis.fonts import EM, Font, FontPool, Glyph
from spotter.training.synthesis.scripts import (
    LEFT_TO_RIGHT_RUN,
    RTL_SCRIPTS,
    SCRIPTS,
    SHAPED_SCRIPTS,
)
from spotter.training.synthesis.text_sampling import TextSampler

BASELINE = EM * 3 // 2  # Row of the baseline in a mask.
MAX_LABEL_LENGTH = 64
_MASK_HEIGHT = EM * 9 // 4
_MAX_ATTEMPTS = 2000
_SHAPING_RUN = re.compile(rf"{LEFT_TO_RIGHT_RUN.pattern}|[\u0590-\u0e7f]+|.")
# Mirrored brackets, and left-to-right runs that span more than one token.
_UNSUPPORTED_RTL = re.compile(r"[()\[\]<>«»]|[\dA-Za-z]\W+[\dA-Za-z]|\d[-%+$]|[-%+$]\d")
_FONT_NAME_PATTERNS = {"seven_segment": "^DSEG7", "source_code": "Mono|Code|Cour|Consol"}


@dataclass(frozen=True)
class TextMask:
    mask: Array  # (rows, columns) uint8 coverage, with a margin of at least half an em.
    boxes: Array  # (words, 4) tight left, top, right, bottom, ordered from left to right.
    label: str = ""  # In visual order.
    script: str = "latin"

    @property
    def bounds(self) -> Array:
        return np.concatenate([self.boxes[:, :2].min(0), self.boxes[:, 2:].max(0)])


def render_line(text: str, font: Font, tracking: float = 0, space_scale: float = 1) -> TextMask:
    """Render `text` unshaped, with `tracking` ems between letters and scaled word spaces."""
    words = [[font.get_glyph(character) for character in word] for word in text.split()]
    return replace(_lay_out_words(words, font, tracking, space_scale), label=text)


def _lay_out_words(
    words: Sequence[Sequence[Glyph]], font: Font, tracking: float, space_scale: float
) -> TextMask:
    space = max(font.get_glyph(" ").advance, 0.22 * EM) * space_scale + max(tracking, 0) * EM * 1.5
    pen, placements, spans = EM * 0.75, [], []
    for word in words:
        left, right = 1 << 30, 0
        for glyph in word:
            x, y = max(round(pen) + glyph.left, 0), max(BASELINE + glyph.top, 0)
            placements.append((glyph.mask[: max(_MASK_HEIGHT - y, 0)], x, y))
            left, right = min(left, x), max(right, x + glyph.mask.shape[1])
            pen += glyph.advance + tracking * EM
        spans.append((left, max(right, left + 1)))
        pen += space
    canvas = np.zeros((_MASK_HEIGHT, max(right for _, right in spans) + EM * 3 // 4), np.uint8)
    for mask, x, y in placements:
        patch = canvas[y : y + mask.shape[0], x : x + mask.shape[1]]
        np.maximum(patch, mask, out=patch)
    boxes = []
    for left, right in spans:
        x, y, width, height = cv2.boundingRect(canvas[:, left:right])
        boxes.append((left + x, y, left + x + max(width, 1), y + max(height, 1)))
    return TextMask(canvas, np.array(boxes, np.float32))


class Typesetter:
    """Renders random lines in the scripts for which there are fonts."""

    def __init__(
        self,
        fonts: FontPool,
        alphabet: str = "",
        corpus: Iterable[str] = (),
        weight_scales: Mapping[str, float] | None = None,
    ) -> None:
        """A non-empty `alphabet` restricts the labels. `weight_scales` reweights the scripts."""
        self._fonts, self._alphabet = fonts, frozenset(alphabet)
        self._sampler = TextSampler(alphabet, corpus)
        self.script_weights = {
            name: script.weight * (weight_scales or {}).get(name, 1)
            for name, script in SCRIPTS.items()
            if self._supports_script(name)
        }

    def sample_line(
        self, rng: random.Random, word_count: int, is_caption: bool, script: str | None = None
    ) -> TextMask:
        """Render about `word_count` words; for 0, one to three characters.

        Raise DataError if no font can render the sampled text.
        """
        names, weights = list(self.script_weights), list(self.script_weights.values())
        for attempt in range(_MAX_ATTEMPTS if names else 0):
            if script is None or attempt % 20 == 19:
                script = rng.choices(names, weights)[0]
            text = self._sampler.sample_text(rng, script, word_count, is_caption)
            try:
                if line := self._render_text(rng, text, script, is_caption):
                    return line
            except OSError:
                continue  # FreeType rejects malformed glyphs.
        raise DataError("no font has glyphs for the training text; pass font files with --font")

    def _supports_script(self, script: str) -> bool:
        probe = SCRIPTS[script].probe
        if script == "other":
            return script in self._sampler.corpus
        if script in SHAPED_SCRIPTS and not features.check("raqm"):
            return False
        if self._alphabet and not self._alphabet.issuperset(probe):
            return script in self._sampler.corpus
        return self._sample_font(random.Random(0), script, "", False) is not None

    def _sample_font(
        self, rng: random.Random, script: str, letters: str, prefer_common: bool
    ) -> Font | None:
        probe = SCRIPTS[script].probe or max(letters, default="")
        if script in _FONT_NAME_PATTERNS and (script == "seven_segment" or rng.random() < 0.7):
            return self._fonts.sample_font(rng, probe, letters, _FONT_NAME_PATTERNS[script])
        return self._fonts.sample_font(rng, probe, letters, prefer_common=prefer_common)

    def _render_text(
        self, rng: random.Random, text: str, script: str, is_caption: bool
    ) -> TextMask | None:
        """Return None if the sampled font or the alphabet does not cover `text`."""
        if not any(map(str.isalnum, text)):
            return None
        if script in RTL_SCRIPTS and not _is_plain_rtl(text):
            return None
        # As in a subtitle renderer, a fallback font supplies missing symbols and Latin letters.
        has_latin_fallback = script in SHAPED_SCRIPTS or script == "other"
        letters = "".join(
            character
            for character in text
            if character.isalnum() and not (has_latin_fallback and character.isascii())
        )
        font = self._sample_font(rng, script, letters, rng.random() < (0.55 if is_caption else 0.1))
        if font is None:
            return None
        if script != "seven_segment" and font.is_uppercase_only:
            text = text.upper()
        if len(text) > MAX_LABEL_LENGTH or (self._alphabet and not self._alphabet >= set(text)):
            return None
        displayed = _apply_typography(text) if rng.random() < 0.4 else text
        missing = "".join(sorted(set(displayed) - font.characters - {" "}))
        fallback = (
            self._fonts.sample_font(rng, missing[-1], missing, prefer_common=True)
            if missing
            else font
        )
        if fallback is None:
            return None
        is_kerned = script in ("latin", "cyrillic", "greek") and rng.random() < 0.1 + is_caption / 4
        is_shaped = has_latin_fallback or is_kerned
        words = _render_words(displayed, font, fallback, is_shaped, script in RTL_SCRIPTS)
        if not all(glyph.mask.size for word in words for glyph in word):
            return None
        tracking, space_scale = _sample_spacing(rng, script, is_caption)
        if not is_shaped and not is_caption and rng.random() < 0.05:
            words = [[replace(g, top=g.top + rng.randint(-4, 4)) for g in word] for word in words]
        line = _lay_out_words(words, font, 0 if is_shaped else tracking, space_scale)
        if line.bounds[3] - line.bounds[1] < 0.3 * EM:
            return None
        return TextMask(line.mask, line.boxes, reorder_text(text), script)


def _is_plain_rtl(text: str) -> bool:
    """Return whether `text` can be laid out word by word from right to left."""
    latin_letter_count = sum(character in string.ascii_letters for character in text)
    return 2 * latin_letter_count < len(text) and not _UNSUPPORTED_RTL.search(text)


def _apply_typography(text: str) -> str:
    """Replace ASCII quotes, ellipses and dialogue dashes with their typographic forms."""
    text = re.sub(r'(?<!\S)"', "“", text).replace('"', "”").replace("'", "’")
    return re.sub("^- ", "– ", text).replace("...", "…")


def _sample_spacing(rng: random.Random, script: str, is_caption: bool) -> tuple[float, float]:
    """Return the letter spacing in ems and the scale of word spaces."""
    if is_caption or script == "source_code":
        is_ideographic_space = script in EAST_ASIAN_SCRIPTS and rng.random() < 0.25
        space_scale = rng.uniform(1.5, 4) if is_ideographic_space else rng.triangular(0.85, 1.4, 1)
        return rng.choice([0, 0, 0, rng.uniform(-0.03, 0.06)]), space_scale
    trackings = [0, rng.uniform(-0.07, 0.08), rng.uniform(0.08, 0.45)]
    return rng.choices(trackings, [5, 4, 0.9])[0], rng.triangular(0.7, 1.8, 1)


def _render_words(
    text: str, font: Font, fallback: Font, is_shaped: bool, is_rtl: bool
) -> list[list[Glyph]]:
    """Render each word of `text` as glyphs or shaped runs, ordered from left to right."""
    step, words = -1 if is_rtl else 1, []
    for word in text.split()[::step]:
        if not is_shaped:
            runs = list(word)
        elif font.characters.issuperset(word):
            runs = [word]
        else:
            runs = _SHAPING_RUN.findall(word)[::step]
        glyphs = []
        for run in runs:
            run_font = font if font.characters.issuperset(run) else fallback
            if not run_font.characters.issuperset(run):
                glyphs.append(Glyph(np.zeros((0, 0), np.uint8), 0, 0, 0))
            elif len(run) > 1:
                glyphs.append(run_font.shape_run(run, "rtl" if is_rtl else None))
            else:
                glyphs.append(run_font.get_glyph(run))
        words.append(glyphs)
    return words
