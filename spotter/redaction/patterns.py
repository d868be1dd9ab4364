"""Selection of the text to cover, by regular expression, preset or similarity to a match."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz, process

from spotter.errors import UsageError

type PatternLike = str | re.Pattern[str]

# The presets omit checksums and exact lengths, because one misread character must not cause a leak.
PRESETS = {
    "email": r"[\w.+%-]+@[\w-]+(?:\.[\w-]+)*\.(?:[a-z]{2,}|[A-Z]{2,})",
    "phone": r"""(?<![\w.:/+-]) (?! \d\d[./-]\d\d[./-]\d{4}\b ) (?:
        \+\d (?:[ ().-]{0,2}\d){7,14}
        | (?:1[ .-]?)? \(?\d{2,5}\)?[ .-]? \d{3,4}[ .-]\d{4}
        | \(?0\d (?:[ ).-]{0,2}\d){7,10}
        | \d{3}[ .-]\d{3}[ .-]\d{3} | \d{3}-\d{4} | \d{10,11}
        ) (?!\d|[.:]\d)""",
    "card": r"(?<!\d) (?: (?:\d{4}[ -]?){3}\d{1,7} | \d{4}[ -]\d{6}[ -]\d{4,5} ) (?!\d)",
    "ip": r"""(?<!\d) (?<!\d\.) \d{1,3} (?:\.\d{1,3}){3} (?!\.?\d)
        | (?<!\w) (?i: [\da-f]{1,4} (?::[\da-f]{1,4}){6,7}
        | [\da-f]{4} (?::[\da-f]{1,4}){0,5} :: (?:[\da-f]{1,4}:?){1,6} ) (?!\w)""",
    "token": r"""(?<![A-Za-z\d]) (?:
        (?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|npm_) [\w-]{12,}
        | (?:AKIA|ASIA|A[Il]za|eyJ) [\w.-]{12,} )
        | (?i: (?:bearer[ ]|(?:key|token|secret|password)["']?[ ]?[=:][ ]?) ["']? \S{8,} )
        | (?<![\w+=-]) (?= (?>[\w+=-]*?(?:\d[A-Za-z]|[A-Za-z]\d)){3} ) [\w+=-]{20,}""",
}
# Readers insert spaces around punctuation, and between pieces of a random string.
_IRREGULAR_WORD = r"\S*?(?:[a-z][A-Z]|\d[^\W\d]|[^\W\d]\d)"
_SPURIOUS_SPACE = re.compile(
    rf"(?<=[@._-]) | (?=[@._-])|(?<!\S)(?={_IRREGULAR_WORD})\S+ (?={_IRREGULAR_WORD})"
)
_CYRILLIC_TO_LATIN = str.maketrans("АВЕЗКМНОРСТХаеорсух", "ABE3KMHOPCTXaeopcyx")
_NUMBER_WITH_LETTERS = re.compile(r"(?<![A-Za-z])[OolI]*\d[\dOolI.]*(?![A-Za-z])")
_LETTERS_TO_DIGITS = str.maketrans("OolI", "0011")
_CONFUSABLE_CHARACTERS = str.maketrans("oli", "011")
_MIN_SIMILAR_LENGTH = 10  # Characters; shorter texts are similar by chance.
_MIN_SIMILARITY = 90  # Percent.
_MIN_PIECE_FRACTION = 0.6  # Of the length of a matched text.


@dataclass(frozen=True, slots=True)
class TextMatch:
    """The selected characters of a text. `rule` is a preset name, "match" or "all"."""

    start: int
    end: int
    rule: str


class TextSelector:
    """Selects by `match` patterns and `preset` names, or selects all text if there are none."""

    def __init__(
        self, match: PatternLike | Sequence[PatternLike], preset: str | Sequence[str]
    ) -> None:
        self._patterns: list[tuple[str, re.Pattern[str]]] = []
        self._matched_rules: dict[str, str] = {}  # By normalized matched text.
        for name in [preset] if isinstance(preset, str) else preset:
            if name not in PRESETS:
                raise UsageError(f"preset={name!r}: expected one of {', '.join(PRESETS)}")
            self._patterns.append((name, re.compile(PRESETS[name], re.VERBOSE)))
        for pattern in [match] if isinstance(match, str | re.Pattern) else match:
            # The messages omit the pattern, which can be the secret itself.
            try:
                self._patterns.append(("match", re.compile(pattern)))
            except re.PatternError as error:
                raise UsageError(f"match: invalid regular expression: {error}") from None
            if not pattern:
                raise UsageError("match: expected a non-empty regular expression")
        self.selects_all = not self._patterns

    def find_matches(self, text: str) -> list[TextMatch]:
        """Return the matches of the patterns in `text`, and store them for `find_similar`."""
        if self.selects_all:
            return [TextMatch(0, len(text), "all")]
        matches: list[TextMatch] = []
        for variant, indices in _iter_variants(text):
            for rule, pattern in self._patterns:
                for match in pattern.finditer(variant):
                    if not match[0]:
                        continue
                    start, end = indices[match.start()], indices[match.end() - 1] + 1
                    if not any(other.start < end and start < other.end for other in matches):
                        matches.append(TextMatch(start, end, rule))
                        self._matched_rules.setdefault(_normalize_text(match[0])[0], rule)
        return matches

    def find_similar(self, text: str) -> list[TextMatch]:
        """Select a misreading of a stored match in `text`, or `text` if it is most of a match."""
        normalized, indices = _normalize_text(text)
        if len(normalized) < _MIN_SIMILAR_LENGTH:
            return []
        for secret, _, _ in process.extract_iter(
            normalized,
            self._matched_rules.keys(),
            scorer=fuzz.partial_ratio,
            score_cutoff=_MIN_SIMILARITY,
        ):
            if _MIN_SIMILAR_LENGTH <= len(secret) <= len(normalized) / _MIN_PIECE_FRACTION:
                alignment = fuzz.partial_ratio_alignment(normalized, secret)
                assert alignment
                start, end = indices[alignment.src_start], indices[alignment.src_end - 1] + 1
                return [TextMatch(start, end, self._matched_rules[secret])]
        return []


def _iter_variants(text: str) -> Iterator[tuple[str, Sequence[int]]]:
    """Yield `text` with and without typical reading errors, and each character's index in it.

    Besides the spurious spaces, a variant omits at most one space, so prose stays separate words.
    """
    repaired = _NUMBER_WITH_LETTERS.sub(
        lambda match: match[0].translate(_LETTERS_TO_DIGITS), text.translate(_CYRILLIC_TO_LATIN)
    )
    spaces = {match.end() - 1 for match in _SPURIOUS_SPACE.finditer(text)}
    other_spaces = [
        index for index, character in enumerate(text) if character == " " and index not in spaces
    ]
    omissions = [
        set(),
        *([spaces] if spaces else []),
        *(spaces | {index} for index in other_spaces),
    ]
    for omitted in omissions:
        indices = [index for index in range(len(text)) if index not in omitted]
        for variant in dict.fromkeys((text, repaired)):
            yield "".join(variant[index] for index in indices), indices


def _normalize_text(text: str) -> tuple[str, list[int]]:
    """Return the lower-case letters and digits of `text`, and their indices in it."""
    indices = [index for index, character in enumerate(text) if character.isalnum()]
    letters = "".join(text[index].lower()[0] for index in indices)
    return letters.translate(_CONFUSABLE_CHARACTERS), indices
