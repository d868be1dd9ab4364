"""The script of a character or line, and the filter for selected scripts and characters."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spotter.core.geometry import Array
from spotter.errors import UsageError
from spotter.read.ctc import FOREIGN
from spotter.read.posteriors import BLANK, encode_text

LATIN, CYRILLIC, GREEK, HAN, JAPANESE = "latin", "cyrillic", "greek", "han", "japanese"
HANGUL, THAI = "hangul", "thai"
SCRIPTS = (
    *(LATIN, CYRILLIC, GREEK, "hebrew", "arabic", "devanagari", "bengali", "tamil"),
    *(THAI, HAN, JAPANESE, HANGUL),
)
EAST_ASIAN_SCRIPTS = frozenset((HAN, JAPANESE, HANGUL))
STACKING_SCRIPTS = frozenset(("arabic", "devanagari", "bengali", "tamil", THAI))
_ALIASES = {"chinese": HAN, "korean": HANGUL}
# The first word of a character's Unicode name, where it differs from the script's name.
_NAME_PREFIXES = {"cjk": HAN, "ideographic": HAN, "hiragana": JAPANESE, "katakana": JAPANESE}
_EAST_ASIAN_WEIGHT = 2.5  # Letters that one syllabic character counts as.
_MIN_SCRIPT_FRACTION = 0.25  # Of a line's letters. Latin is often embedded, so it needs the rest.
_MIN_KANA_FRACTION = 0.15
_EXCLUSION_BIAS = -4.5  # Added to the logits of characters that were not selected.


@lru_cache(maxsize=16384)
def get_script(character: str) -> str | None:
    """Return the script of a letter or combining mark, or None for other characters."""
    if unicodedata.category(character)[0] not in "LM":
        return None
    prefix = unicodedata.name(character, "").lower().replace("-", " ").partition(" ")[0]
    script = _NAME_PREFIXES.get(prefix, prefix)
    return script if script in SCRIPTS else None


def is_unspaced(character: str) -> bool:
    """Return whether `character` belongs to writing that has no spaces between words."""
    if character < "\u0e00":
        return False
    script = get_script(character)
    is_wide = unicodedata.east_asian_width(character) in "WF"
    return script == THAI or (is_wide and script != HANGUL)


def count_letters(text: str) -> float:
    """Count the letters and digits of `text`; a syllabic character counts as several."""
    return sum(_EAST_ASIAN_WEIGHT if c >= "\u3040" else 1 for c in text if c.isalnum())


def detect_script(text: str) -> str | None:
    """Return the script of a line, or None if it has no letters."""
    counts = Counter(map(get_script, text))
    weights = {
        script: count * (_EAST_ASIAN_WEIGHT if script in EAST_ASIAN_SCRIPTS else 1)
        for script, count in counts.items()
        if script is not None
    }
    total = sum(weights.values())
    if weights.get(JAPANESE, 0) > _MIN_KANA_FRACTION * total:
        return JAPANESE
    other = max((script for script in weights if script != LATIN), key=weights.get, default=None)  # type: ignore[arg-type]
    if other is not None and weights[other] >= _MIN_SCRIPT_FRACTION * total:
        return other
    return LATIN if weights else None


@dataclass(frozen=True)
class CharacterFilter:
    """The scripts and characters to read. An empty set selects all."""

    scripts: frozenset[str] = frozenset()
    characters: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, scripts: Sequence[str], characters: str | None) -> CharacterFilter:
        """Validate the `script` and `characters` options. Raises UsageError."""
        names = {_ALIASES.get(name, name) for name in scripts}
        if unknown := sorted(names.difference(SCRIPTS)):
            raise UsageError(f"script={unknown[0]!r}: expected one of {', '.join(SCRIPTS)}")
        if characters is not None and not characters.strip():
            raise UsageError(f"characters={characters!r}: expected at least one character")
        if JAPANESE in names:
            names.add(HAN)
        return cls(frozenset(names), frozenset(unicodedata.normalize("NFC", characters or "")))

    def accepts_line(self, text: str) -> bool:
        """Return whether the script of the line `text` is selected. Numbers are in every script."""
        return not self.scripts or detect_script(text) in (None, *self.scripts)

    def create_class_table(self, alphabet: str) -> tuple[Array, Array]:
        """Return the label and the logit bias of the blank and of each class in `alphabet`.

        A bias instead of a mask lets similar glyphs resolve to a selected character, without
        forcing other text into a confident wrong reading. Unselected characters become blanks.
        """
        labels = encode_text(chr(BLANK) + alphabet)
        biases = np.zeros(len(labels), np.float32)
        for index, character in enumerate(alphabet if self.scripts or self.characters else "", 1):
            if self.characters and character not in self.characters and character != " ":
                labels[index] = ord(FOREIGN) if character == FOREIGN else BLANK
                biases[index] = _EXCLUSION_BIAS
            elif self.scripts and get_script(character) not in (None, *self.scripts):
                biases[index] = _EXCLUSION_BIAS
        return labels, biases


NO_FILTER = CharacterFilter()
