import errno
import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import spotter.engine.pipeline
import spotter.engine.stream
import spotter.video
from spotter.cli.main import main
from spotter.core.resources import SAMPLES
from spotter.errors import SourceError
from tests.cli.fake_process import TIMEOUT_SECONDS, start_process
from tests.clips import av, create_background, write_clip
from tests.output.fakes import FakeEngine

ROOT = SAMPLES.parent
CLIP, IMAGE = str(SAMPLES / "captions.mp4"), str(SAMPLES / "signs.jpg")
RESULT = str(ROOT / "tests/output/result_format_1.json")
TEXT = FakeEngine.text


@pytest.fixture(autouse=True)
def fake_engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for module in spotter.engine.stream, spotter.engine.pipeline:
        monkeypatch.setattr(module, "Spotter", FakeEngine)
    for name in "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory) -> Path:
    """A clip whose rows exceed a pipe's buffer, so that a run blocks until they are read."""
    frames = [create_background(0, (32, 32))] * 1500
    return write_clip(tmp_path_factory.mktemp("clips") / "long.mkv", frames)


def run_python(code: str) -> subprocess.CompletedProcess:
    return subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)


def test_lines_are_printed_with_times_and_summary(capsys):
    assert main([CLIP, "--start", "0:01", "--end", "1.4"]) == 0
    out, err = capsys.readouterr()
    assert out == f"00:00:01.000  00:00:01.400  {TEXT}\n"
    assert err.startswith("spotter: 10 frames") and err.count("\n") == 1


def test_image_prints_text_without_times(capsys):
    assert main([IMAGE]) == 0
    assert capsys.readouterr().out == f"{TEXT}\n"


def test_several_outputs_are_written_in_one_run(capsys):
    arguments = [CLIP, "--end", "0.2", "-o", "-", "-o", "a.jsonl", "-o", "a.srt", "--stats", "s"]
    assert main([*arguments, "--region", "0,0,100%,100%"]) == 0
    assert capsys.readouterr().out == Path("a.jsonl").read_text()
    assert TEXT in Path("a.srt").read_text()
    assert json.loads(Path("s").read_text())["frames"] == 5
    assert (main(arguments), main([*arguments, "--overwrite"])) == (1, 0)


def test_engine_options_are_passed_as_keywords(monkeypatch):
    calls = []
    monkeypatch.setattr(FakeEngine, "__init__", lambda _, *a, **k: calls.append((a, k)) or 1 / 0)
    options = "--script latin --script han --characters -0 --exclude 1,1,2,2 "
    options += "--localizer components --reader none --cascade c --min-height 12 --threads 1"
    with pytest.raises(ZeroDivisionError):
        main([IMAGE, *options.split(), "--region", "0,0,9,9", "--region", "0,5%,9,9"])
    rest = {"cascade": "c", "min_height": 12, "threads": 1, "region": ("0,0,9,9", "0,5%,9,9")}
    rest |= {"script": ("latin", "han"), "characters": "-0", "exclude": ("1,1,2,2",)}
    assert calls == [((), {"localizer": "components", "reader": None, **rest})]


def test_demo_runs_without_display(capsys):
    assert main(["demo", "--end", "0.08"]) == 0
    assert TEXT in capsys.readouterr().out


def test_file_named_like_command_is_read_by_path(capsys):
    shutil.copy(IMAGE, "demo")
    assert main(["./demo"]) == 0
    assert capsys.readouterr().out == f"{TEXT}\n"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["missing\n.mp4", "-o", "a.srt"], 1, "missing"),
        ([CLIP, "-o", "no/a.srt"], 1, "no/a.srt"),
        ([CLIP, "-o", CLIP, "--overwrite"], 2, "input"),
        ([CLIP, "-o", "a.json", "--stats", "a.json"], 2, "twice"),
        ([CLIP, "--threads", "many"], 2, "--threads"),
        ([CLIP, "--colour"], 2, "--colour"),
        ([CLIP, "--region", "1,2"], 2, "region"),
        ([CLIP, "--end", "soon"], 2, "soon"),
        ([CLIP, "--camera-size", "64x48"], 2, "camera"),
        ([CLIP, "--timeout", "0"], 2, "timeout"),
        (["-o", "a.srt"], 2, "SOURCE"),
        ([CLIP, IMAGE, "-o", "a.srt"], 2, "'{name}.srt'"),
        ([IMAGE, str(SAMPLES / "signs.mp4"), "-o", "{name}.srt"], 2, "signs.srt is named"),
        ([CLIP, IMAGE, "-o", "{directory}/{name}.jpg", "--overwrite"], 2, "input"),
        ([RESULT, "-o", "a.srt", "-o", "a.mp4"], 2, "a.mp4"),
        ([RESULT, "--start", "1"], 2, "source and engine options"),
        ([RESULT, "--video", "missing.mp4"], 2, "missing.mp4"),
        ([CLIP, "--video", CLIP], 2, "--video"),
        (["missing.json"], 1, "missing.json: No such file"),
        (["cameras", "rtsp://me:hunter\\2@127.0.0.1/a"], 2, "127.0.0.1"),
        ([CLIP, "--output=rtsp://me:hunter2@127.0.0.1/a"], 2, "127.0.0.1"),
        pytest.param(
            *([CLIP, "--show"], 1, "DISPLAY"),
            marks=pytest.mark.skipif(sys.platform != "linux", reason="has a display"),
        ),
    ],
)
def test_error_prints_one_line_and_creates_no_file(capsys, arguments, status, cause):
    assert main(arguments) == status
    out, err = capsys.readouterr()
    assert cause in err and err.count("\n") == 1 and "hunter" not in err
    assert not out and not list(Path().iterdir())


def test_truncated_file_exits_partly_done(two_captions, capsys):
    content = two_captions.read_bytes()
    Path("cut.mp4").write_bytes(content[: len(content) * 2 // 3])
    assert main(["cut.mp4", "-o", "a.txt"]) == 3
    assert "cut.mp4" in capsys.readouterr().err
    assert Path("a.txt").read_text() == f"{TEXT}\n"


def test_source_error_after_first_frame_exits_partly_done(monkeypatch, capsys):
    def fail_at_third_frame(source, original=spotter.video.Source.__next__):
        if (frame := original(source)).index == 2:
            raise SourceError("the stream is gone")
        return frame

    monkeypatch.setattr(spotter.video.Source, "__next__", fail_at_third_frame)
    assert main([CLIP, "-o", "a.jsonl"]) == 3
    assert "the stream is gone" in capsys.readouterr().err
    assert len(Path("a.jsonl").read_text().splitlines()) == 2


def test_cameras_are_listed_or_reported_missing(monkeypatch, capsys):
    actual = [spotter.video.Camera(2, "Desk", 640, 480, 30.0)]
    monkeypatch.setattr(spotter.video, "list_cameras", lambda: actual)
    assert main(["cameras"]) == 0
    assert capsys.readouterr().out == "2  Desk  640x480 at 30 FPS\n"
    actual.clear()
    assert main(["cameras"]) == 1


def test_version_matches_pyproject(capsys):
    assert main(["--version"]) == 0
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert capsys.readouterr().out.strip() == project["version"]


def test_help_loads_no_numerical_library():
    result = run_python(
        "import sys; from spotter.cli.main import main; assert main(['--help']) == 0\n"
        "sys.exit(' '.join({'numba', 'cv2', 'onnxruntime', 'av', 'torch'} & {*sys.modules}) or 0)"
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "--min-height" in result.stdout


def test_image_loads_no_console_database_encoder_or_other_command():
    modules = {"rich", "sqlite3", "av", "fontTools", "spotter.captions", "spotter.cli.batch"}
    result = run_python(
        "import sys, spotter.engine.stream; from spotter.cli.main import main\n"
        "from tests.output.fakes import FakeEngine; spotter.engine.stream.Spotter = FakeEngine\n"
        f"assert main([{IMAGE!r}]) == 0; print({modules} & {{*sys.modules}})"
    )
    assert result.stdout == f"{TEXT}\nset()\n"


def test_signal_skips_remaining_sources(monkeypatch, capsys):
    def raise_signal(engine, frame, process=FakeEngine.process):
        signal.raise_signal(signal.SIGTERM)
        return process(engine, frame)

    monkeypatch.setattr(FakeEngine, "process", raise_signal)
    assert main([IMAGE, CLIP, "-o", "{name}.txt"]) == 3
    assert list(Path().iterdir()) == [Path("signs.txt")]
    assert "1 of 2 sources" in capsys.readouterr().err


def test_missing_libgl_prints_install_command():
    Path("cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    result = run_python(
        f"import sys; sys.path.insert(0, {str(Path.cwd())!r})\n"
        "from spotter.cli.main import main; sys.exit(main(['demo']))"
    )
    assert result.returncode == 1
    assert "install libgl1" in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_stop_signal_completes_every_output(long_clip, signal_number):
    with start_process(long_clip, "-o", "-", "-o", "a.json", "-o", "a.mp4") as process:
        first = process.stdout.readline()
        process.send_signal(signal_number)
        out, err = process.communicate(timeout=TIMEOUT_SECONDS)
    rows = [json.loads(row) for row in (first + out).splitlines()]
    assert process.returncode == 3 and b"stopped at" in err
    (line,) = json.loads(Path("a.json").read_text())["lines"]
    assert line["end"] == pytest.approx(len(rows) / 25)
    with av.open("a.mp4") as video:
        assert len(list(video.decode(video=0))) == len(rows) < 1500


def test_closed_stdout_ends_piped_run_without_error(long_clip):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    with (
        long_clip.open("rb") as clip,
        start_process("-", "-o", "-", stdin=clip, env=environment) as process,
    ):
        assert json.loads(process.stdout.readline())["words"][0]["text"] == TEXT
        process.stdout.close()
        messages = [row for row in process.stderr if b"compiling" not in row]
        assert (messages, process.wait(TIMEOUT_SECONDS)) == ([], 0)


def test_files_are_completed_when_both_streams_have_closed(long_clip):
    with start_process(long_clip, "-o", "-", "-o", "a.jsonl", stderr=subprocess.STDOUT) as process:
        process.stdout.close()
        assert process.wait(TIMEOUT_SECONDS) == 0
    assert len(Path("a.jsonl").read_text().splitlines()) == 1500


def test_several_sources_print_headers_and_continue_after_failure(capsys):
    assert main([IMAGE, "missing.png", CLIP, "--end", "0.2"]) == 3
    out, err = capsys.readouterr()
    timed_row = f"00:00:00.000  00:00:00.200  {TEXT}"
    assert out.splitlines() == [f"==> {IMAGE} <==", TEXT, f"==> {CLIP} <==", timed_row]
    assert "missing.png" in err


def test_several_sources_write_one_file_each_and_name_their_rows(capsys):
    arguments = [IMAGE, CLIP, "--end", "0.04", "-o", "{name}.txt", "-o", "-"]
    assert main(arguments) == 0
    rows = map(json.loads, capsys.readouterr().out.splitlines())
    assert [row["source"] for row in rows] == [IMAGE, CLIP]
    assert Path("signs.txt").read_text() == Path("captions.txt").read_text() == f"{TEXT}\n"
    Path("signs.txt").unlink()
    assert main(arguments) == 1
    assert not Path("signs.txt").exists()


def test_saved_result_prints_same_rows_as_its_run(capsys):
    assert main([CLIP, "--end", "0.2"]) == 0
    expected = capsys.readouterr().out
    assert main([CLIP, "--end", "0.2", "-o", "a.json"]) == main(["a.json"]) == 0
    assert capsys.readouterr().out == expected


@pytest.mark.parametrize("arguments", [[IMAGE], ["--version"]])
def test_einval_on_windows_is_closed_pipe(monkeypatch, capsys, arguments):
    def raise_einval(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    main(arguments)  # Imports the libraries before the platform is faked.
    capsys.readouterr()
    with Path("stdout").open("w") as stdout, monkeypatch.context() as patch:
        patch.setattr(stdout, "write", raise_einval)
        patch.setattr(sys, "stdout", stdout)
        patch.setattr("spotter.output.destination._IS_WINDOWS", True)
        assert main(arguments) == 0
    assert "cannot write" not in capsys.readouterr().err


def test_closed_terminal_completes_outputs(long_clip):
    controller, terminal = pty.openpty()
    streams = {"stdout": terminal, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    with start_process("-", "-o", "-", "-o", "a.txt", stdin=subprocess.PIPE, **streams) as process:
        os.close(terminal)
        process.stdin.write(long_clip.read_bytes())
        output = b""
        while b'"frame":9' not in output:
            output += os.read(controller, 4096)
        os.close(controller)
        for _ in range(2):  # The shell and the kernel each send one.
            process.send_signal(signal.SIGHUP)
        assert process.wait(TIMEOUT_SECONDS) == 3
    assert list(Path().iterdir()) == [Path("a.txt")]
    assert Path("a.txt").read_text() == f"{TEXT}\n"
