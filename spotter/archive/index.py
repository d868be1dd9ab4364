"""The index: one SQLite database of timed lines. Each change to it is one transaction."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from spotter.archive import schema
from spotter.archive.rows import find_row_pairs
from spotter.archive.schema import FORMAT, LINE_COLUMNS, LINE_ID_BITS, ROW_SEPARATOR
from spotter.archive.tokenizer import tokenize_symbols, tokenize_text
from spotter.errors import DataError

DATABASE_NAME = "index.sqlite"
_BUSY_TIMEOUT_SECONDS = 60.0  # For another process's transaction.
_READ_ONLY_ERROR_CODES = sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN
# Each FTS5 table, its content table, and its columns.
_FULL_TEXT_TABLES = ("phrases", "lines", "terms, symbols"), ("wraps", "row_pairs", "terms")
# New files take this fraction of the free IDs between their neighbors. Most later files sort
# after them, as with dated names.
_FILE_ID_GAP_FRACTION = 1 / 16


class IndexedLine(NamedTuple):
    """A timed line, with its bounding rectangle in pixels at its sharpest `time`."""

    text: str
    start: float
    end: float
    score: float
    time: float
    x: float
    y: float
    width: float
    height: float


class FileFingerprint(NamedTuple):
    """The version of a file, and of the engine, that produced its lines."""

    signature: str  # Size, mtime and ctime. While they are unchanged, the file is not opened.
    content_digest: str  # Survives a move or a copy.
    engine_digest: str


def encode_path(name: str) -> str | bytes:
    """Return `name` for SQLite: as bytes if it is not valid UTF-8."""
    return name if name.encode(errors="replace").decode() == name else os.fsencode(name)


class Index:
    """An open index. File paths are POSIX paths relative to the archive directory."""

    def __init__(self, directory: Path, database: sqlite3.Connection) -> None:
        self.directory, self.database = directory, database

    def get_archive_directories(self) -> list[Path]:
        """Return the archive's recorded locations: relative to the index, then absolute."""
        rows = self.database.execute("SELECT place FROM folder ORDER BY rank")
        return [Path(os.path.normpath(self.directory / os.fsdecode(path))) for (path,) in rows]

    def get_fingerprints(self) -> dict[str, FileFingerprint]:
        """Return the fingerprint of each indexed file, by path."""
        query = "SELECT path, stamp, digest, recipe FROM files WHERE stamp NOT NULL"
        rows = self.database.execute(query)
        return {os.fsdecode(path): FileFingerprint(*values) for path, *values in rows}

    def has_lines(self) -> bool:
        return self.database.execute("SELECT 1 FROM lines").fetchone() is not None

    def get_error_message(self, path: str) -> str | None:
        """Return why the file was indexed only in part, or None if it is complete."""
        query = "SELECT problem FROM files WHERE path = ?"
        (message,) = self.database.execute(query, [encode_path(path)]).fetchone()
        return os.fsdecode(message) if message else None

    def sync_file_list(self, root: Path, paths: Collection[str]) -> list[str]:
        """Record the archive's location and `paths`. Return the indexed files that are missing."""
        locations = [str(root)]
        if root.drive == self.directory.drive:
            locations.insert(0, os.path.relpath(root, self.directory))
        with self._begin_transaction() as database:
            database.execute("DELETE FROM folder")
            rows = [(encode_path(location), rank) for rank, location in enumerate(locations)]
            database.executemany("INSERT INTO folder VALUES (?, ?)", rows)
            database.execute("DELETE FROM files WHERE stamp IS NULL")
            missing_paths = sorted(self._get_file_ids().keys() - paths)
            database.execute("UPDATE files SET gone = 0 WHERE gone")
            keys = [(encode_path(path),) for path in missing_paths]
            database.executemany("UPDATE files SET gone = 1 WHERE path = ?", keys)
            self._add_files(paths)
        return missing_paths

    def update_signature(self, path: str, signature: str) -> None:
        self.database.execute(
            "UPDATE files SET stamp = ? WHERE path = ?", [signature, encode_path(path)]
        )

    def store_file(
        self,
        path: str,
        fingerprint: FileFingerprint,
        lines: Iterable[IndexedLine],
        error_message: str | None = None,
    ) -> None:
        """Replace the lines of the file at `path`."""
        key = encode_path(path)
        with self._begin_transaction() as database:
            if not database.execute("SELECT 1 FROM files WHERE path = ?", [key]).fetchone():
                self._add_files([path])
            [(file_id,)] = database.execute(
                "UPDATE files SET stamp = ?, digest = ?, recipe = ?, problem = ? WHERE path = ? "
                "RETURNING id",
                [*fingerprint, error_message and encode_path(error_message), key],
            )
            self._delete_lines(file_id)
            self._insert_lines(file_id, lines)
            database.execute("DELETE FROM parts WHERE path = ?", [key])

    def store_part(
        self, path: str, key: str, lines: list[IndexedLine], error_message: str | None
    ) -> None:
        """Keep one part of a split video until `store_file` replaces all its parts."""
        row = encode_path(path), key, json.dumps([lines, error_message])
        self.database.execute("INSERT OR REPLACE INTO parts VALUES (?, ?, ?)", row)

    def load_part(self, path: str, key: str) -> tuple[list[IndexedLine], str | None] | None:
        query = "SELECT result FROM parts WHERE path = ? AND job = ?"
        if not (row := self.database.execute(query, [encode_path(path), key]).fetchone()):
            return None
        lines, error_message = json.loads(row[0])
        return [IndexedLine(*line) for line in lines], error_message

    def create_tables(self) -> None:
        """Initialize the database if it is empty."""
        with self._begin_transaction() as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.executescript(schema.CREATE_FILE_TABLES + schema.CREATE_LINE_TABLES)

    def migrate_format(self) -> None:
        """Convert an index of an earlier format, unless another process has just done so."""
        with self._begin_transaction() as database:
            if database.execute("PRAGMA user_version").fetchone()[0] < FORMAT:
                self._rebuild_tables(())

    @contextmanager
    def _begin_transaction(self) -> Iterator[sqlite3.Connection]:
        self.database.execute("BEGIN IMMEDIATE")
        try:
            yield self.database
            self.database.execute("COMMIT")
        finally:
            if self.database.in_transaction:
                self.database.execute("ROLLBACK")

    def _get_file_ids(self) -> dict[str, int]:
        rows = self.database.execute("SELECT path, id FROM files")
        return {os.fsdecode(path): file_id for path, file_id in rows}

    def _add_files(self, paths: Iterable[str]) -> None:
        """Give each new path an ID between those of its neighbors; renumber if none is free."""
        file_ids = self._get_file_ids()
        new_paths = set(paths) - file_ids.keys()
        ordered = sorted([*file_ids, *new_paths])
        bounds = [0, *(file_ids.get(path) for path in ordered), schema.MAX_FILE_ID]
        rows = []
        for is_new, group in groupby(enumerate(ordered), lambda item: item[1] in new_paths):
            if is_new:
                items = list(group)
                low, high = bounds[items[0][0]] or 0, bounds[items[-1][0] + 2] or 0
                step = int((high - low) * _FILE_ID_GAP_FRACTION / len(items))
                if not step:
                    self._rebuild_tables(new_paths)
                    return
                rows += [(low + n * step, encode_path(p)) for n, (_, p) in enumerate(items, 1)]
        self.database.executemany("INSERT INTO files (id, path) VALUES (?, ?)", rows)

    def _rebuild_tables(self, new_paths: Iterable[str]) -> None:
        """Renumber the files with `new_paths`, and derive all else from their lines' text."""
        database, old_ids = self.database, self._get_file_ids()
        database.executescript(f"""
            CREATE TEMP TABLE old_files AS SELECT * FROM files;
            CREATE TEMP TABLE old_lines AS SELECT file, {LINE_COLUMNS} FROM lines;
            CREATE INDEX temp.old_lines_by_file ON old_lines (file);
            DELETE FROM files;
            {schema.DROP_LINE_TABLES}
            {schema.CREATE_LINE_TABLES}
        """)
        self._add_files([*old_ids, *new_paths])
        database.execute(
            "UPDATE files SET (stamp, digest, recipe, problem, gone) = "
            "(old.stamp, old.digest, old.recipe, old.problem, old.gone) "
            "FROM old_files AS old WHERE old.path = files.path"
        )
        query = f"SELECT {LINE_COLUMNS} FROM old_lines WHERE file = ?"
        for path, file_id in sorted(self._get_file_ids().items()):
            rows = database.execute(query, [old_ids.get(path)])
            self._insert_lines(file_id, map(IndexedLine._make, rows))
        database.executescript("DROP TABLE old_files; DROP TABLE old_lines;")

    def _delete_lines(self, file_id: int) -> None:
        for table, content, columns in _FULL_TEXT_TABLES:
            rows = f"FROM {content} WHERE {_format_id_range(file_id)}"
            self.database.execute(
                f"INSERT INTO {table} ({table}, rowid, {columns}) "
                f"SELECT 'delete', id, {columns} {rows}"
            )
            self.database.execute(f"DELETE {rows}")

    def _insert_lines(self, file_id: int, lines: Iterable[IndexedLine]) -> None:
        database, first_id = self.database, file_id << LINE_ID_BITS
        lines = sorted(lines, key=lambda line: (line.start, line.y, line.x))
        terms = [tokenize_text(line.text) for line in lines]
        line_rows = [
            (line_id, file_id, *line, " ".join(line_terms), " ".join(tokenize_symbols(line.text)))
            for line_id, (line, line_terms) in enumerate(zip(lines, terms, strict=True), first_id)
        ]
        pairs = [(a, b) for a, b in find_row_pairs(lines) if terms[a] and terms[b]]
        pair_rows = [
            (pair_id, first_id + a, first_id + b, terms[a][-1] + ROW_SEPARATOR + terms[b][0])
            for pair_id, (a, b) in enumerate(pairs, first_id)
        ]
        if max(len(lines), len(pairs)) > 1 << LINE_ID_BITS:
            raise DataError(f"a file has {len(lines)} lines: the limit is {1 << LINE_ID_BITS}")
        database.executemany("INSERT INTO lines VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)", line_rows)
        database.executemany("INSERT INTO row_pairs VALUES (?,?,?,?)", pair_rows)
        for table, content, columns in _FULL_TEXT_TABLES:
            database.execute(
                f"INSERT INTO {table} (rowid, {columns}) "
                f"SELECT id, {columns} FROM {content} WHERE {_format_id_range(file_id)}"
            )
        vocabulary = [(len(term), term) for term in set[str]().union(*terms)]
        database.executemany("INSERT OR IGNORE INTO vocabulary VALUES (?, ?)", vocabulary)


def _format_id_range(file_id: int) -> str:
    """Return the SQL condition that selects a file's lines or row pairs."""
    return f"id >= {file_id << LINE_ID_BITS} AND id < {(file_id + 1) << LINE_ID_BITS}"


@contextmanager
def open_index(name: str | os.PathLike[str], *, create: bool = False) -> Iterator[Index]:
    """Open the index in the directory `name`, and migrate it if its format is old.

    Without `create`, a read-only old index is migrated in a temporary copy. SQLite errors, also
    inside the `with` block, are raised as DataError.
    """
    directory = Path(name).resolve()
    try:
        if create:
            directory.mkdir(parents=True, exist_ok=True)
        elif not (directory / DATABASE_NAME).is_file():
            raise DataError(f"{name}: no index here; `spotter batch FOLDER -o INDEX` creates one")
    except OSError as error:
        cause = "it is a file" if directory.is_file() else error.strerror
        raise DataError(f"{name} cannot be an index directory: {cause}") from error
    try:
        with ExitStack() as stack:
            # A search opens it for writing too, to roll back the transaction of a killed batch.
            index = Index(directory, stack.enter_context(_connect(directory / DATABASE_NAME)))
            if create:
                index.create_tables()
            if _read_format(index.database, name) < FORMAT:
                try:
                    index.migrate_format()
                except sqlite3.OperationalError as error:
                    primary_code = error.sqlite_errorcode & 0xFF
                    if create or primary_code not in _READ_ONLY_ERROR_CODES:
                        raise
                    copy = stack.enter_context(_connect(""))
                    index.database.backup(copy)
                    index = Index(directory, copy)
                    index.migrate_format()
            yield index
    except sqlite3.Error as error:
        raise DataError(f"{name}: {error}") from error


def _connect(path: Path | str) -> closing[sqlite3.Connection]:
    """Connect by path, since SQLite rejects the URI of a UNC path. "" is a temporary file."""
    return closing(sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS, autocommit=True))


def _read_format(database: sqlite3.Connection, name: str | os.PathLike[str]) -> int:
    query = "SELECT * FROM pragma_application_id, pragma_user_version"
    application_id, version = database.execute(query).fetchone()
    if application_id != schema.APPLICATION_ID:
        raise DataError(f"{name}: {DATABASE_NAME} is not a Spotter index")
    if version > FORMAT:
        raise DataError(f"{name}: the index has format {version}, which requires a newer Spotter")
    return int(version)
