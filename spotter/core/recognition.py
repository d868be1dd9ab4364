"""The values that the reader takes and returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Protocol

from spotter.core.bidi import reorder_words
from spotter.core.boxes import SCORE
from spotter.core.geometry import Array, Rectangle
from spotter.results import join_words

MIN_WORD_SCORE = 0.5  # Words that score less are not reported.

# Pixels by which a crop may extend past a line's left and right ends.
Limits = tuple[float, float]
NO_LIMITS = math.inf, math.inf


@dataclass(frozen=True, slots=True)
class Token:
    """A run of characters between spaces, in visual order."""

    text: str
    score: float  # 0 to 1; below about 0.5, it is more likely wrong or not text.
    left: float  # Its ends, as fractions of the line's length.
    right: float
    # Spaces that the reader rejected: the next character's index, the position and the probability.
    space_candidates: tuple[tuple[int, float, float], ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Posteriors:
    """The most probable labels of each CTC step of a crop, from left to right."""

    labels: Array  # (steps, candidates) int32 code points; 0 is the blank, -1 an unused entry.
    probabilities: Array  # (steps, candidates) float32, descending in each step.
    positions: Array  # (steps,) step centers, as fractions of the line's length.


@dataclass(frozen=True, slots=True)
class Reading:
    """A reader's result for one crop."""

    tokens: tuple[Token, ...]  # From left to right.
    decoder: str | None = None  # The name of the bank's best decoder.
    posteriors: Posteriors | None = field(default=None, repr=False)
    probability: float | None = None  # That the text is exact; None without posteriors.
    needs_fallback: bool = False  # The text has characters that the fast model lacks.
    is_vertical: bool = False  # The crop was a column, and left means top.
    is_excluded: bool = False  # The crop shows text in a script that was not selected.

    @property
    def text(self) -> str:
        """The tokens as one line, in logical order."""
        return join_words(text for _, text in reorder_words([t.text for t in self.tokens]))

    @property
    def score(self) -> float:
        """The mean score per character."""
        character_count = sum(len(token.text) for token in self.tokens)
        return sum(token.score * len(token.text) for token in self.tokens) / max(character_count, 1)


class Reader(Protocol):
    """Both methods may be called from several threads at once."""

    def read(
        self,
        luma: Array,
        quad: Array,
        previous: Reading | None = None,
        limits: Limits = NO_LIMITS,
        box_score: float = 1,
    ) -> Reading:
        """Read the line in `quad`, which is about tight on the glyphs.

        `previous` is the same line's reading in an earlier frame. `box_score` is the localizer's.
        """
        ...

    def read_crop(self, luma: Array) -> Reading:
        """Read a cropped word or line, with any margins."""
        ...


@dataclass(frozen=True)
class LineRecognition:
    """A line in one image. `boxes` and `texts` are parallel, in logical reading order."""

    boxes: Array  # (n, 6) word boxes, each scored by the localizer and the reader together.
    texts: tuple[str | None, ...]
    unreadable: Rectangle | None = None  # Where the reader failed on high-score boxes.
    reading: Reading | None = None
    probability: float = 0.0  # That `text` is exact.
    likelihood: Callable[[str], float] | None = field(default=None, repr=False)

    @property
    def text(self) -> str:
        return join_words(text or "" for text in self.texts)

    @property
    def score(self) -> float:
        """The maximum word score."""
        return float(self.boxes[:, SCORE].max(initial=0))

    def log_likelihood(self, text: str) -> float | None:
        """Return the CTC log probability that the crop shows `text`, or None without posteriors.

        `text` is in logical order. Spaces, and differences between characters with equal glyphs,
        are ignored. Each character that the crop contradicts costs up to 11.5.
        """
        return None if self.likelihood is None else self.likelihood(text)

    def above(self, score: float) -> LineRecognition:
        """Return a copy without the words below `score`."""
        return self.select_words(self.boxes[:, SCORE] >= score)

    def select_words(self, is_kept: Array) -> LineRecognition:
        """Return a copy with only the words where the (n,) boolean mask `is_kept` is true."""
        return replace(self, boxes=self.boxes[is_kept], texts=tuple(compress(self.texts, is_kept)))


@dataclass(frozen=True, slots=True)
class RecognitionRequest:
    """A line to read."""

    luma: Array
    boxes: Array  # (n, 6) word boxes, in any order.
    limits: Limits = NO_LIMITS
    previous: Reading | None = None  # The same track's reading in an earlier frame.


Recognize = Callable[[RecognitionRequest], LineRecognition]
