"""Word lists with sampling weights, and lines of source code."""

import random
import re
import sysconfig
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path

import wordfreq

from spotter.training.synthesis.scripts import LAST_LATIN_CHARACTER, classify_text, normalize_label

_WORD_COUNTS = {"en": 90_000, "zh": 40_000, "ja": 25_000, "ko": 25_000}
_DEFAULT_WORD_COUNT = 15_000
_SOURCE_FILE_COUNT = 40
_THAI_SYLLABLES = (
    "C C C CC Cะ CาT CิT CีT CึTC CืTอ CุT CูT CัTC CTำ เC เC็C แCT โCT ไCT ใCT เCีTย เCืTอ CัTว CC์"
).split()
_THAI_FIELDS = {"C": "กกขคงงจฉชซญฐณดดตถทธนนนบปผฝพฟภมมยยรรลววศษสหออฮ", "T": ["", "", "", *"่่้้๊๋"]}


@dataclass(frozen=True)
class WordList:
    words: list[str]
    sign_weights: list[float]  # Cumulative; nearly uniform.
    prose_weights: list[float]  # Cumulative; Zipf's law.

    def sample_words(self, rng: random.Random, count: int, is_prose: bool = False) -> list[str]:
        weights = self.prose_weights if is_prose else self.sign_weights
        return rng.choices(self.words, cum_weights=weights, k=count)


@cache
def load_word_list(language: str) -> WordList:
    """Load the most frequent words of a `wordfreq` language, and undo its case folding."""
    count = _WORD_COUNTS.get(language, _DEFAULT_WORD_COUNT)
    words = wordfreq.top_n_list(language, count, "best" if language == "en" else "small")
    words = [normalize_label(word) for word in words if word[0].isalpha()]
    if classify_text("".join(words[:20])) != "latin":
        words = [re.sub("σ$", "ς", word) for word in words if min(word) > LAST_LATIN_CHARACTER]
    if language == "de":
        words = [word.replace("ss", "ß") if rank % 2 else word for rank, word in enumerate(words)]
    ranks = range(len(words))
    sign_weights = accumulate((rank + 300) ** -0.75 for rank in ranks)
    return WordList(words, list(sign_weights), list(accumulate(1 / (rank + 6) for rank in ranks)))


@cache
def load_homoglyph_words() -> list[str]:
    """Load short English words that begin with a capital I or a lowercase l."""
    words = [word for word in load_word_list("en").words[:30_000] if len(word) < 7]
    capitalized = [word.capitalize() for word in words if word[0] == "i"]
    return capitalized * 2 + [word for word in words if word[0] == "l"]


@cache
def load_source_lines() -> list[str]:
    """Load ASCII lines of the Python standard library, with their indentation removed."""
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))[:_SOURCE_FILE_COUNT]
    lines = {line.strip() for path in paths for line in path.read_text("latin-1").splitlines()}
    return sorted(line for line in lines if line.isascii() and re.search(r"\w.*[=(\[{<|]", line))


def generate_thai_syllable(rng: random.Random) -> str:
    """Generate a random Thai syllable; `wordfreq` has no Thai word list."""
    pattern = rng.choice(_THAI_SYLLABLES).replace("าT", "Tา")
    return "".join(rng.choice(_THAI_FIELDS.get(field, field)) for field in pattern)
