"""The scripts that synthesis covers, and the conventions of their labels."""

import re
import unicodedata
from dataclasses import dataclass

from spotter.read.scripts import get_script


@dataclass(frozen=True)
class Script:
    weight: float  # Relative sampling frequency.
    probe: str  # Characters that a font must have to be used for the script.
    languages: str = ""  # Space-separated `wordfreq` language codes.
    punctuation: str = ""  # Replaces the Latin sentence punctuation in most lines.
    min_resolution: int = 16  # Smallest crop height, in pixels, at which it is legible.


_LATIN_LANGUAGES = "en de fr es it pt nl pl cs sk tr ro hu sv da nb fi is lt lv sl sh ca id vi"
SCRIPTS = {
    "latin": Script(58, "AZaz09.,", _LATIN_LANGUAGES, min_resolution=9),
    "han": Script(14, "的是我你他", "zh", "。，，！？、："),
    "japanese": Script(4.5, "あのア本語", "ja", "。、！？"),
    "hangul": Script(4.5, "한글다", "ko"),
    "cyrillic": Script(4.5, "ЖЯжя", "ru uk bg mk", min_resolution=10),
    "arabic": Script(4.5, "بعيك", "ar fa ur", "،؟؟..!"),
    "devanagari": Script(2.8, "कषि्", "hi", "।।?,!."),
    "thai": Script(2.8, "กฮิ่", "", min_resolution=19),
    "greek": Script(2, "ΩΣλά", "el", min_resolution=10),
    "hebrew": Script(2, "אשת", "he", min_resolution=10),
    "bengali": Script(1.3, "কষি্", "bn", "।?,!"),
    "tamil": Script(0.9, "கழி்", "ta"),
    "source_code": Script(2.5, "AZaz09{}", min_resolution=12),
    "seven_segment": Script(0.9, "08:", min_resolution=10),
    "other": Script(20, ""),  # Any further script; its text comes from the corpus alone.
}
LAST_LATIN_CHARACTER = "\u036f"  # Greek, Cyrillic and the other scripts follow it.
RTL_SCRIPTS = frozenset({"arabic", "hebrew"})
SHAPED_SCRIPTS = RTL_SCRIPTS | {"devanagari", "bengali", "tamil", "thai"}
UNSPACED_SCRIPTS = frozenset({"han", "japanese", "thai"})
LEFT_TO_RIGHT_RUN = re.compile(r"[\dA-Za-z]+(?:[.,:/]\d+)*")
_PLAIN_PUNCTUATION = str.maketrans(
    {"’": "'", "‘": "'", "´": "'", "“": '"', "”": '"', "–": "-", "…": "...", "Ð": "Đ"}
)


def normalize_label(text: str) -> str:
    """Return `text` in NFC, with single spaces and ASCII quotes, en dashes and ellipses."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_PLAIN_PUNCTUATION).split())


def classify_text(text: str) -> str:
    """Return the key in `SCRIPTS` for `text`. Any non-Latin letter outranks the Latin ones."""
    letters = [c for c in text if c.isalpha() and c > LAST_LATIN_CHARACTER]
    names = {get_script(letter) or "other" for letter in letters} - {"latin"}
    candidates = ("japanese", *SCRIPTS)  # Japanese text also contains Han characters.
    return next((name for name in candidates if name in names), "latin")
