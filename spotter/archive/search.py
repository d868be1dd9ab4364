"""Find a phrase in an index."""

import os
import sqlite3
from collections.abc import Generator, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from spotter.archive.index import open_index
from spotter.archive.query import MatchKind, Query, iter_queries
from spotter.core.unspaced import join_rows
from spotter.errors import UsageError

_MAX_TEXT_LENGTH = 500  # Characters. The cost of a fuzzy query is quadratic in it.
_LINE_TABLES = {"phrases": "lines", "wraps": "wrapped_lines"}
_MIN_PAGE_SIZE, _MAX_PAGE_SIZE, _PAGE_GROWTH = 100, 50_000, 8


class Hit(NamedTuple):
    source: str  # The path relative to the archive directory.
    start: float
    end: float
    text: str  # One line, or both rows of a wrapped phrase.
    score: float
    time: float  # When the line was sharpest.
    box: tuple[float, float, float, float]  # Its x, y, width and height in pixels at `time`.
    path: Path | None  # None if the file is missing.
    match: MatchKind = "exact"


def search(
    text: str,
    index: str | os.PathLike[str],
    *,
    exact: bool = False,
    fuzzy: bool = False,
    limit: int | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> list[Hit]:
    """Return up to `limit` lines that contain the words of `text` consecutively.

    Case, accents and punctuation are ignored; a `text` of only punctuation is matched literally.
    Exact hits come first, then those where the last word is a prefix, then those with look-alike
    characters. `exact` omits the last two groups; `fuzzy` adds hits with a misread character or
    space. `folder` is the archive directory, if it has moved without its index.
    """
    return list(iter_hits(text, index, exact=exact, fuzzy=fuzzy, limit=limit, folder=folder))


def iter_hits(
    text: str,
    index: str | os.PathLike[str],
    *,
    exact: bool = False,
    fuzzy: bool = False,
    limit: int | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> Generator[Hit]:
    """Yield the hits of `search` lazily. The index is not locked while the generator is paused."""
    text = text.encode(errors="replace").decode().strip()
    if not 0 < len(text) <= _MAX_TEXT_LENGTH:
        raise UsageError(f"text has {len(text)} characters: expected 1 to {_MAX_TEXT_LENGTH}")
    if limit is not None and limit < 1:
        raise UsageError(f"limit={limit}: expected 1 or more")
    if exact and fuzzy:
        raise UsageError("exact cannot be combined with fuzzy")
    with open_index(index) as opened_index:
        database = opened_index.database
        roots = opened_index.get_archive_directories() if folder is None else [Path(folder)]

        @cache
        def locate_file(stored_path: str | bytes) -> tuple[str, Path | None]:
            source = os.fsdecode(stored_path)
            return source, next(filter(os.path.isfile, (root / source for root in roots)), None)

        queries = iter_queries(text, database, exact=exact, fuzzy=fuzzy)
        for query, row in islice(_iter_distinct_rows(queries, database), limit):
            _, stored_path, line_text, start, end, score, time, *box = row
            source, path = locate_file(stored_path)
            if query.table == "wraps":
                line_text = join_rows(line_text)
            yield Hit(source, start, end, line_text, score, time, tuple(box), path, query.kind)


def _iter_distinct_rows(
    queries: Iterator[Query], database: sqlite3.Connection
) -> Iterator[tuple[Query, tuple[Any, ...]]]:
    """Yield each row once, with the first query that matches it."""
    seen_ids: dict[str, set[int]] = {}
    for query in queries:
        table_ids = seen_ids.setdefault(query.table, set())
        for row in _iter_rows(query, database):
            if row[0] not in table_ids:
                table_ids.add(row[0])
                yield query, row


def _iter_rows(query: Query, database: sqlite3.Connection) -> Iterator[tuple[Any, ...]]:
    """Yield the matching rows in ID order. Each page is one statement, which releases its lock."""
    table, condition = query.table, ""
    if predicate := query.predicate:
        database.create_function("predicate", 1, lambda value: bool(predicate(value)))
        condition = f"AND predicate(line.{query.column})"
    statement = f"""
        SELECT line.id, path, text, start, end, score, time, x, y, width, height FROM {table}
        CROSS JOIN {_LINE_TABLES[table]} AS line ON line.id = {table}.rowid
        CROSS JOIN files ON files.id = file
        WHERE {table} MATCH ? AND {table}.rowid > ? {condition} ORDER BY {table}.rowid LIMIT ?
    """
    last_id, page_size = 0, _MIN_PAGE_SIZE
    while True:
        rows = database.execute(statement, [query.expression, last_id, page_size]).fetchall()
        yield from rows
        if len(rows) < page_size:
            return
        last_id, page_size = rows[-1][0], min(page_size * _PAGE_GROWTH, _MAX_PAGE_SIZE)
