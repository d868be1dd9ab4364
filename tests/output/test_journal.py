import json
import shutil
from pathlib import Path

import pytest

import spotter
from spotter.errors import OutputError
from tests.output.fakes import TOP_POLYGON, FakeRun, create_frame, create_line


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_journal_texts() -> list[str]:
    return [line["text"] for line in json.loads(Path("a.recovery.json").read_bytes())["lines"]]


def test_journal_is_valid_after_every_frame_and_converts_to_same_subtitles():
    sign = create_line("A long sign " * 40, 0, 0, TOP_POLYGON, fixed=False, track_id=1)
    captions = create_line("Où es-tu ?", 0.4, 1.6), create_line("Over here", 2, 3.2)

    def iter_frames():
        yield create_frame(0, active=(sign,))
        assert read_journal_texts() == [sign.text]
        yield create_frame(39, active=captions[:1])
        yield create_frame(40)  # The caption has left, and the tracker delays it.
        assert read_journal_texts() == [sign.text, "Où es-tu ?"]
        yield create_frame(55, finished=captions[:1])
        assert read_journal_texts() == ["Où es-tu ?", sign.text]
        yield create_frame(120, finished=captions[1:])
        assert read_journal_texts() == ["Où es-tu ?", "Over here"]
        shutil.copy("a.recovery.json", "killed.json")
        assert Path("a.recovery.json").stat().st_mode & 0o777 == 0o600

    spotter.save(FakeRun(iter_frames(), "stream", live=True), "a.srt")
    assert not Path("a.recovery.json").exists()
    spotter.save("killed.json", "recovered.srt")
    assert Path("recovered.srt").read_text() == Path("a.srt").read_text()
    assert Path("a.srt").read_text().splitlines()[2::4] == ["Où es-tu ?", "Over here"]


def test_journal_of_earlier_run_is_preserved_and_reported(capsys):
    Path("a.recovery.json").write_text("earlier")
    spotter.save(FakeRun([create_frame()], "stdin"), "a.csv")
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "a.recovery.json"]
    assert Path("a.recovery.json").read_text() == "earlier"
    assert "a.recovery.json -o recovered.csv" in capsys.readouterr().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="requires /dev/full")
def test_journal_is_kept_when_an_output_fails():
    Path("full.csv").symlink_to("/dev/full")
    run = FakeRun([create_frame(finished=(create_line("Hello"),))], "stream")
    with pytest.raises(OutputError) as raised:
        spotter.save(run, "full.csv", "a.txt")
    assert read_journal_texts() == ["Hello"]
    assert "a.recovery.json" in raised.value.__notes__[0]
