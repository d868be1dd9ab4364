"""Result files, indexes and models that the first release wrote open without loss."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

import spotter
from spotter.archive import index as index_module
from spotter.archive.schema import FORMAT, LINE_COLUMNS
from spotter.cli.main import main
from spotter.core.resources import SAMPLES

FIXTURES = Path(__file__).with_name("format1")


@pytest.fixture
def old_index(tmp_path):
    for name in "index", "samples":
        (tmp_path / name).mkdir()
    shutil.copy(FIXTURES / "index.sqlite", tmp_path / "index")
    shutil.copy(SAMPLES / "signs.jpg", tmp_path / "samples")
    return tmp_path / "index"


def read_database(index):
    """Return the format, and every stored value of every line and its file."""
    with closing(sqlite3.connect(index / "index.sqlite")) as database:
        columns = f"path, stamp, digest, recipe, problem, gone, {LINE_COLUMNS}"
        rows = database.execute(f"SELECT {columns} FROM lines JOIN files ON files.id = file")
        return database.execute("PRAGMA user_version").fetchone()[0], sorted(rows)


def assert_searchable(index):
    [hit] = spotter.search("malaga leaves", index)
    assert (hit.source, hit.start, hit.end, hit.path) == ("captions.mp4", 3.2, 4.8, None)
    [hit] = spotter.search("lumi", index)
    assert (hit.text, hit.path) == ("Café Lumière", index.parent / "samples/signs.jpg")


def test_index_is_migrated_without_loss(old_index):
    version, rows = read_database(old_index)
    assert (version, len(rows)) == (1, 12)
    assert_searchable(old_index)
    assert read_database(old_index) == (FORMAT, rows)


def test_read_only_index_is_searchable_and_unchanged(old_index, monkeypatch):
    connect = index_module._connect

    def connect_read_only(path):  # File permissions do not restrict root.
        if not path:
            return connect(path)
        return closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, autocommit=True))

    monkeypatch.setattr(index_module, "_connect", connect_read_only)
    assert_searchable(old_index)
    assert (old_index / "index.sqlite").read_bytes() == (FIXTURES / "index.sqlite").read_bytes()


def test_interrupted_migration_leaves_index_unchanged(old_index, monkeypatch):
    def interrupt_migration(text):
        raise KeyboardInterrupt

    expected = read_database(old_index)
    monkeypatch.setattr(index_module, "tokenize_text", interrupt_migration)
    with pytest.raises(KeyboardInterrupt):
        spotter.search("gate", old_index)
    assert read_database(old_index) == expected


def test_batch_reindexes_files_of_old_engine(old_index):
    report = spotter.batch(old_index.parent / "samples", old_index, threads=1)
    assert (report.indexed, report.gone) == (["signs.jpg"], ["captions.mp4"])
    assert_searchable(old_index)


@pytest.mark.parametrize("suffix", [".srt", ".csv"])
def test_result_file_converts_to_output_of_old_release(tmp_path, suffix):
    output = tmp_path / f"captions{suffix}"
    assert main([str(FIXTURES / "captions.json"), "-o", str(output)]) == 0
    assert output.read_text("utf-8-sig") == (FIXTURES / output.name).read_text("utf-8")


@pytest.mark.parametrize("name", ["captions.json", "signs.json"])
def test_result_file_keeps_every_field(tmp_path, name):
    assert main([str(FIXTURES / name), "-o", str(tmp_path / name)]) == 0
    old, new = (json.loads((each / name).read_bytes()) for each in (FIXTURES, tmp_path))
    for old_line, new_line in zip(old.pop("lines"), new["lines"], strict=True):
        assert old_line.items() <= new_line.items()
    assert old.items() <= new.items()


def test_frame_rows_keep_their_keys(tmp_path, shared_engine):
    spotter.save(
        spotter.spot(SAMPLES / "signs.jpg", engine=shared_engine), tmp_path / "signs.jsonl"
    )
    old, new = (json.loads((each / "signs.jsonl").read_bytes()) for each in (FIXTURES, tmp_path))
    assert old.pop("words")[0].keys() <= new["words"][0].keys()
    assert old.items() <= new.items()


@pytest.mark.parametrize("localizer", ["localizer.onnx", "components.npz"])
def test_cascade_and_localizer_detect_words(localizer):
    models = {"cascade": FIXTURES / "cascade.npz", "localizer": FIXTURES / localizer}
    with spotter.Spotter(**models) as engine:
        rows = spotter.text_of(engine.read(cv2.imread(SAMPLES / "signs.jpg"))).splitlines()
    assert {"Platform 4", "Departures", "Open daily"} <= set(rows)


def test_network_reader_reads_crop():
    image = np.full((32, 128), 255, np.uint8)
    for left in 20, 56, 92:
        image[:, left : left + 12] = 0
    with spotter.Spotter(reader=FIXTURES / "reader.onnx") as engine:
        assert engine.read_crop(image).text == "777"


def test_bank_reads_crop():
    with spotter.Spotter(reader=FIXTURES / "bank.npz") as engine:
        assert engine.read_crop(cv2.imread(FIXTURES / "clock.png")).text == "12:45"
