"""Translate a search text into index queries, from the strictest to the loosest."""

import math
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched, pairwise, product
from typing import Literal, NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from spotter.archive.schema import ROW_SEPARATOR
from spotter.archive.tokenizer import tokenize_symbols, tokenize_text

MatchKind = Literal["exact", "prefix", "look-alike", "fuzzy"]
_Alternatives = Sequence[Sequence[str]]  # The accepted terms at each position of a phrase.

_MIN_PREFIX_LENGTH = 2  # Characters.
_MIN_FUZZY_LENGTH = 3  # Characters; with one edit, a shorter query matches nearly everything.
_MIN_LENGTH_PER_EDIT = 4  # Characters; each term of this length allows one edit.
_MAX_PHRASE_COUNT = 16  # Beyond it, a conjunction and a filter are faster than FTS5 phrases.
_MAX_NEIGHBOR_COUNT = 500  # More, as a Han character has, do not narrow a fuzzy search.
_FUZZY_CHUNK_COUNT = 4
# Case-folded characters that have the same shape in at least one case.
_LOOK_ALIKE_GROUPS = (
    "o0оο il1і s5ѕ z2 b8в aа cс eе hн kк mм pр tт xх yу ー一 ロ口 カ力 エ工 タ夕 ト卜 ニ二 ハ八"
)
_LOOK_ALIKES = {character: group for group in _LOOK_ALIKE_GROUPS.split() for character in group}


class Query(NamedTuple):
    kind: MatchKind
    table: Literal["phrases", "wraps"]
    expression: str  # For FTS5's MATCH.
    predicate: Callable[[str], object] | None = None  # Filters the candidates by `column`.
    column: Literal["terms", "text"] = "terms"


def iter_queries(
    text: str, database: sqlite3.Connection, *, exact: bool, fuzzy: bool
) -> Iterator[Query]:
    """Yield the queries for `text` in ranking order. Each is built only when it is requested."""
    terms = tokenize_text(text)
    if not terms:
        expression = _join_and([token] for token in tokenize_symbols(text))
        yield Query("exact", "phrases", expression, lambda line_text: text in line_text, "text")
        return
    phrase = [[term] for term in terms]
    yield from _iter_phrase_queries("exact", phrase)
    if exact:
        return
    if len(terms[-1]) >= _MIN_PREFIX_LENGTH:
        completions = _find_completions(terms[-1], database)
        if len(completions) > _MAX_PHRASE_COUNT:
            yield from _iter_phrase_queries("prefix", phrase, is_prefix=True)
        elif completions:
            yield from _iter_phrase_queries("prefix", [*phrase[:-1], completions])
    look_alikes = [_find_look_alikes(term, len(terms) == 1, database) for term in terms]
    if all(look_alikes) and look_alikes != phrase:
        yield from _iter_phrase_queries("look-alike", look_alikes)
    if fuzzy and sum(map(len, terms)) >= _MIN_FUZZY_LENGTH:
        yield _build_fuzzy_query(terms, database)


def _iter_phrase_queries(
    kind: MatchKind, alternatives: _Alternatives, is_prefix: bool = False
) -> Iterator[Query]:
    """Yield the query for a phrase inside one line, then for one that wraps over two rows."""
    wildcard = "*" if is_prefix else ""
    pattern = _compile_phrase(map(_format_alternation, alternatives), is_prefix)
    if len(alternatives) == 1 or math.prod(map(len, alternatives)) <= _MAX_PHRASE_COUNT:
        yield Query(kind, "phrases", _join_or(map(" ".join, product(*alternatives)), wildcard))
    else:
        yield Query(kind, "phrases", _join_and(alternatives), pattern.search)
    boundaries = [map(ROW_SEPARATOR.join, product(*pair)) for pair in pairwise(alternatives)]
    if boundaries:
        clauses = [*map(_join_or, boundaries[:-1]), _join_or(boundaries[-1], wildcard)]

        def spans_rows(terms: str) -> bool:
            return any(ROW_SEPARATOR in match for match in pattern.findall(terms))

        yield Query(kind, "wraps", " OR ".join(clauses), spans_rows)


def _join_or(phrases: Iterable[str], wildcard: str = "") -> str:
    """Terms contain no quotes, and FTS5 has no operators inside quotes."""
    return " OR ".join(f'"{phrase}"{wildcard}' for phrase in phrases)


def _join_and(alternatives: Iterable[Iterable[str]]) -> str:
    return " AND ".join(f"({_join_or(phrases)})" for phrases in alternatives)


def _format_alternation(phrases: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, phrases))})"


def _compile_phrase(term_patterns: Iterable[str], is_prefix: bool = False) -> re.Pattern[str]:
    """Compile a pattern whose `findall` returns every occurrence, also overlapping ones."""
    phrase = f"[ {ROW_SEPARATOR}]".join(term_patterns)
    end = "" if is_prefix else f"(?![^ {ROW_SEPARATOR}])"
    return re.compile(f"(?<![^ {ROW_SEPARATOR}])(?=({phrase}){end})")


def _find_completions(prefix: str, database: sqlite3.Connection) -> list[str]:
    """Return the longer terms that start with `prefix`, up to `_MAX_PHRASE_COUNT` + 1."""
    rows = database.execute(
        """WITH RECURSIVE lengths (n) AS (
            SELECT ? UNION ALL SELECT (SELECT min(length) FROM vocabulary WHERE length > n)
            FROM lengths WHERE n NOT NULL
        )
        SELECT term FROM lengths CROSS JOIN vocabulary
        WHERE length = n AND term > ? AND term < ? LIMIT ?""",
        [len(prefix), prefix, prefix + "\U0010ffff", _MAX_PHRASE_COUNT + 1],
    )
    return [term for (term,) in rows]


def _find_look_alikes(term: str, is_only_term: bool, database: sqlite3.Connection) -> list[str]:
    """Return the indexed terms with the shape of `term`, including itself."""
    first, *rest = (_LOOK_ALIKES.get(character, character) for character in term)
    suffix = "".join(f"[{group}]" for group in rest)
    query = "SELECT term FROM vocabulary WHERE length = ? AND term GLOB ?"
    variants = [
        variant
        for character in first  # A literal first character lets SQLite scan a range.
        for (variant,) in database.execute(query, [len(term), character + suffix])
    ]
    if len(term) == 1 and not is_only_term:
        return variants
    # A number is not a misreading of a word: 15 must not match "is".
    return [
        variant
        for variant in variants
        if not ((term.isdigit() and variant.isalpha()) or (term.isalpha() and variant.isdigit()))
    ]


def _build_fuzzy_query(terms: Sequence[str], database: sqlite3.Connection) -> Query:
    """Match one edit per long term (at least one in all), or one misplaced space."""
    respaced = _list_respaced_phrases(terms)
    neighbors = _find_neighbors(set(terms), database)
    groups = [variants for variants in neighbors.values() if len(variants) <= _MAX_NEIGHBOR_COUNT]
    if len(groups) == len(neighbors):
        # The exact query has found the rest, so a candidate contains at least one edited term.
        edited = sorted({each for term in neighbors for each in neighbors[term] - {term}})
        clauses = [_join_and([*groups, edited])] if edited else []
    elif groups:
        clauses = [_join_and(groups)]
    else:  # One edit changes one chunk of the phrase, so all the others match exactly.
        size = math.ceil(len(terms) / _FUZZY_CHUNK_COUNT)
        chunks = [[" ".join(chunk)] for chunk in batched(terms, size, strict=False)]
        clauses = [_join_and(chunks[:i] + chunks[i + 1 :] or chunks) for i in range(len(chunks))]
    pattern = _compile_phrase(
        _format_alternation(neighbors[term]) if neighbors[term] in groups else "[^ ]+"
        for term in terms
    )
    respaced_pattern = re.compile(f" {_format_alternation(respaced)} ")
    max_edit_count = max(sum(len(term) >= _MIN_LENGTH_PER_EDIT for term in terms), 1)

    def accepts_terms(line_terms: str) -> bool:
        for match in pattern.findall(line_terms):
            distances = list(map(Levenshtein.distance, terms, match.split(), strict=True))
            if max(distances) <= 1 and sum(distances) <= max_edit_count:
                return True
        return bool(respaced_pattern.search(f" {line_terms} "))

    expression = " OR ".join(f"({clause})" for clause in [_join_or(respaced), *clauses])
    return Query("fuzzy", "phrases", expression, accepts_terms)


def _list_respaced_phrases(terms: Sequence[str]) -> list[str]:
    """Return the phrase with a space removed or inserted, or a character read as punctuation."""
    phrase, variants = " ".join(terms), set()
    for index, character in enumerate(phrase):
        before, after = phrase[:index], phrase[index + 1 :]
        if character == " ":
            variants.add(before + after)
        else:
            variants |= {f"{before} {character}{after}", f"{before} {after}"}
    return sorted({" ".join(variant.split()) for variant in variants} - {phrase})


def _find_neighbors(terms: set[str], database: sqlite3.Connection) -> dict[str, set[str]]:
    """Map each term to itself and the indexed terms within one edit of it."""
    neighbors = {term: {term} for term in terms}
    query = "SELECT group_concat(term, ' ') FROM vocabulary WHERE length = ?"
    for length in {len(term) + difference for term in terms for difference in (-1, 0, 1)}:
        vocabulary = (database.execute(query, [length]).fetchone()[0] or "").split()
        for term in (term for term in terms if abs(len(term) - length) <= 1):
            matches = process.extract(
                term, vocabulary, scorer=Levenshtein.distance, score_cutoff=1, limit=None
            )
            neighbors[term].update(neighbor for neighbor, _, _ in matches)
    return neighbors
