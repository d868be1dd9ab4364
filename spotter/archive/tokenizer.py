"""Convert text to search terms: words without case, accents or punctuation.

The terms are stored in the index, so a change to them requires a new index format.
"""

import re
import unicodedata
from collections.abc import Callable

from spotter.core.unspaced import split_tokens

# Marks that writers may omit: Latin, Greek and Cyrillic accents, Hebrew points, Arabic vowels and
# variation selectors. Other marks, such as Indic and Thai vowels, distinguish words.
_OPTIONAL_MARK = re.compile("[\u0300-\u036f\u0591-\u06ed\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Letters that Unicode does not decompose, and that users type as another letter.
_EQUIVALENTS = {
    **{"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"},
    **{"ٱ": "ا", "ى": "ي", "ی": "ي", "ک": "ك", "ة": "ه", "\N{ARABIC TATWEEL}": ""},
    "\N{ZERO WIDTH SPACE}": " ",
}
_HANGUL_SYLLABLE = re.compile("[\uac00-\ud7a3]")


class _TranslationTable(dict[int, str]):
    """A `str.translate` table that applies `convert` once to each distinct character."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._convert(chr(code)))


def tokenize_text(text: str) -> list[str]:
    """Return the terms of `text`, which contain only letters, combining marks and digits."""
    folded = unicodedata.normalize("NFKD", text).casefold().translate(_FOLDING_TABLE)
    if folded.isascii():
        return folded.split()
    # Korean attaches particles and compounds to a word, so each syllable is a term.
    return split_tokens(_HANGUL_SYLLABLE.sub(r" \g<0> ", unicodedata.normalize("NFC", folded)))


def tokenize_symbols(text: str) -> list[str]:
    """Return a token for each character that `tokenize_text` drops, and for each adjacent pair.

    The tokens of a substring are a subset of those of the text. None is equal to a term.
    """
    runs = text.translate(_SYMBOL_TABLE).split()
    grams = {run[i : i + size] for run in runs for i in range(len(run)) for size in (1, 2)}
    return sorted("§" + gram.encode().hex() for gram in grams)


def _fold_character(character: str) -> str:
    if character in _EQUIVALENTS:
        return _EQUIVALENTS[character]
    category = unicodedata.category(character)
    if category == "Cf" or (category == "Mn" and _OPTIONAL_MARK.match(character)):
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(character))
    return character if category[0] in "LMN" else " "


_FOLDING_TABLE = _TranslationTable(_fold_character)
_SYMBOL_TABLE = _TranslationTable(lambda character: " " if tokenize_text(character) else character)
