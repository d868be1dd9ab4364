"""The tables of the index.

File IDs increase with the path, and a line's ID is its file's ID followed by `LINE_ID_BITS` bits
that increase with its start. FTS5 returns matches by ID, so they are already sorted by file and
time, and a search can stop after one page.
"""

FORMAT = 2  # Increment it when the tables or the output of the tokenizer change.
APPLICATION_ID = int.from_bytes(b"Spot")
LINE_ID_BITS = 24
MAX_FILE_ID = 1 << (62 - LINE_ID_BITS)
ROW_SEPARATOR = "¶"  # A token character for FTS5, and never part of a term.
LINE_COLUMNS = "text, start, end, score, time, x, y, width, height"

# These are the same in every format. A file's `stamp` is NULL until it has been read.
CREATE_FILE_TABLES = """
CREATE TABLE folder (place PRIMARY KEY, rank INTEGER);
CREATE TABLE files (
    id INTEGER PRIMARY KEY, path UNIQUE NOT NULL, stamp TEXT, digest TEXT, recipe TEXT,
    problem, gone INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE parts (path, job TEXT, result TEXT, PRIMARY KEY (path, job));
"""

# `phrases` indexes the terms and symbols of `lines`. `wraps` indexes one token for each of
# `row_pairs`: the last term of the upper row and the first of the lower, joined by `ROW_SEPARATOR`.
CREATE_LINE_TABLES = f"""
CREATE TABLE lines (
    id INTEGER PRIMARY KEY, file INTEGER NOT NULL REFERENCES files, text TEXT, start REAL,
    end REAL, score REAL, time REAL, x REAL, y REAL, width REAL, height REAL, terms TEXT,
    symbols TEXT
);
CREATE VIRTUAL TABLE phrases USING fts5(
    terms, symbols, content=lines, content_rowid=id, tokenize=ascii, columnsize=0
);
CREATE TABLE row_pairs (id INTEGER PRIMARY KEY, upper_line INTEGER, lower_line INTEGER, terms TEXT);
CREATE VIRTUAL TABLE wraps USING fts5(
    terms, content=row_pairs, content_rowid=id, tokenize=ascii, columnsize=0
);
CREATE VIEW wrapped_lines (id, file, {LINE_COLUMNS}, terms) AS SELECT
    row_pairs.id, a.file, a.text || char(10) || b.text,
    max(a.start, b.start), min(a.end, b.end), min(a.score, b.score),
    CASE
        WHEN a.time >= b.start AND a.time < b.end THEN a.time
        WHEN b.time >= a.start AND b.time < a.end THEN b.time
        ELSE (max(a.start, b.start) + min(a.end, b.end)) / 2
    END,
    min(a.x, b.x), a.y,
    round(max(a.x + a.width, b.x + b.width) - min(a.x, b.x), 1), round(b.y + b.height - a.y, 1),
    a.terms || '{ROW_SEPARATOR}' || b.terms
FROM row_pairs JOIN lines AS a ON a.id = upper_line JOIN lines AS b ON b.id = lower_line;
CREATE TABLE vocabulary (length INTEGER, term TEXT, PRIMARY KEY (length, term)) WITHOUT ROWID;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
"""

DROP_LINE_TABLES = """
DROP VIEW IF EXISTS wrapped_lines;
DROP TABLE IF EXISTS wraps;
DROP TABLE IF EXISTS row_pairs;
DROP TABLE phrases;
DROP TABLE vocabulary;
DROP TABLE lines;
"""
