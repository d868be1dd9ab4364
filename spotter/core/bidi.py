"""Conversion between the visual order that readers emit and logical (Unicode) order.

The Unicode bidirectional algorithm only maps logical to visual order, and has no exact inverse.
This module uses the subset of it that is its own inverse: one embedding level of the opposite
direction, with numbers always left to right.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_RTL = "\u0590-\u065f\u066d-\u06ef\u06fa-\u06ff\ufb1d-\ufdff\ufe70-\ufefc"
_LTR = "A-Za-z\u00c0-\u024f\u0370-\u052f"
_RTL_CHARACTER, _LTR_CHARACTER = re.compile(f"[{_RTL}]"), re.compile(f"[{_LTR}]")
_NUMBER = r"\d+(?:[.,:/]\d+)*"
_LTR_WORD = rf"\d*[{_LTR}][{_LTR}\d]*"
_LTR_RUN = re.compile(rf"{_LTR_WORD}(?:[ .,:/@&'_-]+{_LTR_WORD})*|{_NUMBER}")
_RTL_RUN = re.compile(rf"[{_RTL}](?:[^{_LTR}]*[{_RTL}])?")
_OPENING, _CLOSING = "([{«", ")]}»"


def compute_permutation(text: str) -> list[int]:
    """Return the character indices that turn visual into logical order, or logical into visual."""
    indices = list(range(len(text)))
    is_rtl = 2 * len(_RTL_CHARACTER.findall(text)) >= len(_LTR_CHARACTER.findall(text))
    spans = [run.span() for run in _RTL_RUN.finditer(text)]
    for start, end in [(0, len(text))] if spans and is_rtl else spans:
        for run in _LTR_RUN.finditer(text, start, end):
            indices[run.start() : run.end()] = indices[run.start() : run.end()][::-1]
        indices[start:end] = indices[start:end][::-1]
    return indices


def reorder_text(text: str) -> str:
    """Convert `text` from logical to visual order, or from visual to logical order."""
    if not _RTL_CHARACTER.search(text):
        return text
    return "".join(text[index] for index in compute_permutation(text))


def reorder_words(words: Sequence[str]) -> list[tuple[int, str]]:
    """Return the index and logical NFC text of each of the visual `words`, in logical order."""
    line = " ".join(words)
    if not _RTL_CHARACTER.search(line):
        return [(index, unicodedata.normalize("NFC", word)) for index, word in enumerate(words)]
    word_indices = [index for index, word in enumerate(words) for _ in f"{word} "]
    groups: list[list[int]] = [[]]
    for index in compute_permutation(line):
        if line[index] == " ":
            groups.append([])
        else:
            groups[-1].append(index)
    return [
        (
            Counter(word_indices[index] for index in group).most_common(1)[0][0],
            unicodedata.normalize("NFC", _orient_brackets("".join(line[i] for i in group))),
        )
        for group in groups
        if group
    ]


def _orient_brackets(word: str) -> str:
    """Make brackets open before the letters of `word` and close after them.

    Right-to-left text mirrors its brackets, so the glyph alone does not identify the character.
    """
    letters = [index for index, character in enumerate(word) if character.isalnum()]
    if not letters:
        return word
    start, end = letters[0], letters[-1] + 1
    prefix = word[:start].translate(str.maketrans(_CLOSING, _OPENING))
    return prefix + word[start:end] + word[end:].translate(str.maketrans(_OPENING, _CLOSING))
