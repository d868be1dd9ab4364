import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import spotter
from spotter.errors import OutputError, SourceError, UsageError
from spotter.output.manager import WRITERS, OutputManager
from spotter.video import SourceInfo
from tests.output.fakes import FakeRun, create_frame, create_line, create_run


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def list_files() -> list[str]:
    return sorted(path.name for path in Path().iterdir())


def create_failing_run(error: BaseException, count: int = 2) -> FakeRun:
    def iter_frames():
        yield from (create_frame(n, finished=(create_line("Hello"),)) for n in range(count))
        raise error

    return FakeRun(iter_frames())


def test_file_has_partial_name_until_complete():
    def iter_frames():
        yield create_frame()
        assert list_files() == ["a.jsonl.partial"]

    spotter.save(FakeRun(iter_frames()), "a.jsonl")
    assert list_files() == ["a.jsonl"]


@pytest.mark.parametrize(
    ("names", "error", "cause"),
    [
        (["new.txt", "old.txt"], OutputError, "--overwrite"),
        (["new.txt", "missing/a.txt"], OutputError, "No such file"),
        (["new.txt", "directory.txt"], OutputError, "directory"),
        (["a.doc"], UsageError, r"\.srt"),
        (["a.txt", "./directory.txt/../a.txt"], UsageError, "twice"),
        (["-", "-"], UsageError, "twice"),
        (["in.mp4"], UsageError, "input"),
        (["soft.mp4"], UsageError, "input"),
        (["hard.mp4"], UsageError, "input"),
    ],
)
def test_invalid_output_is_rejected_without_creating_files(names, error, cause):
    Path("old.txt").touch()
    Path("in.mp4").touch()
    Path("directory.txt").mkdir()
    Path("soft.mp4").symlink_to("in.mp4")
    Path("hard.mp4").hardlink_to("in.mp4")
    before = list_files()
    with pytest.raises(error, match=cause):
        OutputManager(names, inputs=["in.mp4"])
    assert list_files() == before


def test_overwrite_preserves_symlink_and_permissions():
    Path("real.txt").touch(0o600)
    Path("link.txt").symlink_to("real.txt")
    spotter.save(create_run(create_line("Hello")), "link.txt", overwrite=True)
    assert Path("link.txt").is_symlink()
    assert Path("real.txt").read_text() == "Hello\n"
    assert Path("real.txt").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("error", [SourceError("lost"), RuntimeError("bug")])
def test_failed_run_preserves_existing_and_partial_outputs(error):
    Path("a.json").write_text("earlier")
    Path("a.json.partial").write_text("another run's")
    with pytest.raises(type(error)) as raised:
        spotter.save(create_failing_run(error), "a.json", "new.txt", overwrite=True)
    assert Path("a.json").read_text() == "earlier"
    assert Path("a.json.partial").read_text() == "another run's"
    assert len(json.loads(Path("a.json.partial2").read_text())["lines"]) == 2
    assert "a.json.partial2" in raised.value.__notes__[0]
    assert Path("new.txt").exists() == isinstance(error, SourceError)


@pytest.mark.parametrize("error", [SourceError("lost"), KeyboardInterrupt()])
def test_run_without_frames_writes_no_file(error, no_threads_left):
    with pytest.raises(type(error)):
        spotter.save(create_failing_run(error, 0), *(f"a{suffix}" for suffix in WRITERS))
    assert list_files() == []


def test_keyboard_interrupt_completes_every_output(no_threads_left):
    names = sorted(f"a{suffix}" for suffix in WRITERS)
    with pytest.raises(KeyboardInterrupt):
        spotter.save(create_failing_run(KeyboardInterrupt()), *names, every_line=True)
    assert list_files() == ["a-images", *names]
    assert all(Path(name).stat().st_size for name in names)


def test_file_created_during_run_is_not_replaced():
    def iter_frames():
        Path("a.txt").write_text("theirs")
        yield create_frame(finished=(create_line("ours"),))

    with pytest.raises(OutputError, match="exists"):
        spotter.save(FakeRun(iter_frames()), "a.txt")
    assert [Path(name).read_text() for name in list_files()] == ["theirs", "ours\n"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("suffix", WRITERS)
def test_full_disk_raises_one_error_and_replaces_no_file(suffix, capfd, no_threads_left):
    Path(f"full{suffix}").symlink_to("/dev/full")
    Path("old.txt").write_text("earlier")
    run = FakeRun(create_frame(n, (64, 48), finished=(create_line("Hello"),)) for n in range(150))
    with pytest.raises(OutputError, match=f"full{suffix}: No space left"):
        spotter.save(run, "old.txt", f"full{suffix}", overwrite=True, every_line=True)
    assert Path("old.txt").read_text() == "earlier"
    assert Path("old.txt.partial").read_text().startswith("Hello")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("other_outputs", [[], ["b.jsonl"]])
def test_closed_pipe_ends_run_unless_another_output_remains(other_outputs):
    os.mkfifo("pipe.jsonl")
    reader = threading.Thread(target=lambda: Path("pipe.jsonl").open().close())
    reader.start()
    frame_indices = []

    def iter_frames():
        reader.join()
        for n in range(3000):
            frame_indices.append(n)
            yield create_frame(n)

    spotter.save(FakeRun(iter_frames()), "pipe.jsonl", *other_outputs)
    assert (len(frame_indices) == 3000) == bool(other_outputs)
    assert list_files() == [*other_outputs, "pipe.jsonl"]


def test_notices_are_printed_with_controls_escaped(capsys):
    spotter.save(FakeRun([create_frame(notices=("look\x1b[2J",))]))
    assert capsys.readouterr() == ("", "spotter: look\\u001b[2J\n")


def test_save_imports_no_decoder_engine_database_or_console():
    code = (
        "import spotter, sys; spotter.save; print(*[m for m in sys.modules if m in "
        "('av', 'cv2', 'spotter.engine', 'sqlite3', 'rich')])"
    )
    root = Path(spotter.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).split() == [b"cv2"]


@pytest.mark.parametrize("container", [list, tuple, iter])
def test_any_iterable_of_frames_is_accepted(container):
    frames = list(create_run(create_line("Hello there")))
    spotter.save(container(frames), "a.srt", "a.mp4")
    assert Path("a.srt").read_text().splitlines()[2] == "Hello there"
    assert [cue.text for cue in spotter.cues(container(frames))] == ["Hello there"]


@pytest.mark.parametrize(("run", "cause"), [([], "no frame"), ([1], "int"), (5, "int")])
def test_other_iterables_are_rejected(run, cause):
    with pytest.raises(UsageError, match=cause):
        spotter.save(run, "a.srt")


def test_lines_still_on_screen_are_saved_when_frames_end_early():
    frames = [create_frame(24, active=(create_line("Hello", 0.4, 0.5, track_id=1),))]
    (cue,) = spotter.cues(frames, every_line=True)
    assert (cue.text, cue.start, cue.end) == ("Hello", 0.4, 1.0)
    spotter.save(frames, "a.txt")
    assert Path("a.txt").read_text() == "Hello\n"


def test_frame_list_keeps_source_and_region_of_its_run():
    Path("in.mp4").touch()
    source = SourceInfo("in.mp4", "file", path=Path("in.mp4"))
    frames = [
        create_frame(finished=(create_line("EXIT", fixed=False),), source=source, regional=True)
    ]
    assert [cue.text for cue in spotter.cues(frames)] == ["EXIT"]
    with pytest.raises(UsageError, match="input"):
        spotter.save(frames, "in.mp4", overwrite=True)
