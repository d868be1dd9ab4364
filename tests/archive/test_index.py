"""Storage order, transactions, and files that are not an index."""

import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spotter
from spotter.archive import index as index_module
from spotter.archive import schema
from spotter.archive.index import DATABASE_NAME, FileFingerprint, open_index
from spotter.errors import DataError
from tests.archive.support import read_index_rows, write_index


@settings(max_examples=10)
@given(st.lists(st.sets(st.text("abc", min_size=1, max_size=2), max_size=4), max_size=5))
def test_hits_are_sorted_by_path_for_any_insertion_order(tmp_path_factory, batches):
    directory = tmp_path_factory.mktemp("order")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(schema, "MAX_FILE_ID", 1024)  # Forces renumbering.
        for paths in [{"b"}, *batches]:
            write_index(directory, directory, {path: [f"gate {path}"] for path in paths})
    paths = sorted({"b"}.union(*batches))
    hits = spotter.search("gate", directory)
    assert [(hit.source, hit.text) for hit in hits] == [(path, f"gate {path}") for path in paths]
    assert len(read_index_rows(directory)) == len(paths)


def test_failed_store_keeps_old_lines(tmp_path):
    write_index(tmp_path, tmp_path, {"a.mp4": ["Gate 12"]})
    with open_index(tmp_path) as index, pytest.raises(AttributeError):
        index.store_file("a.mp4", FileFingerprint("", "", ""), [None])
    assert [hit.text for hit in spotter.search("gate", tmp_path)] == ["Gate 12"]


def test_unc_path_is_not_passed_to_sqlite_as_uri(monkeypatch):
    calls = []
    monkeypatch.setattr(sqlite3, "connect", lambda path, **options: calls.append((path, options)))
    expected = PureWindowsPath(r"\\server\share\index\index.sqlite")
    index_module._connect(expected)
    [(path, options)] = calls
    assert (path, options.get("uri", False)) == (expected, False)


def test_invalid_index_raises(tmp_path):
    with pytest.raises(DataError, match="no index here"):
        spotter.search("a", tmp_path)
    assert not list(tmp_path.iterdir())
    write_index(tmp_path, tmp_path, {})
    for pragma, cause in ("user_version", "format 99"), ("application_id", "not a Spotter"):
        with closing(sqlite3.connect(tmp_path / DATABASE_NAME)) as database:
            database.execute(f"PRAGMA {pragma} = 99")
        with pytest.raises(DataError, match=cause):
            write_index(tmp_path, tmp_path, {})
    (tmp_path / DATABASE_NAME).write_text("words " * 999)
    with pytest.raises(DataError, match="not a database"):
        spotter.search("a", tmp_path)
