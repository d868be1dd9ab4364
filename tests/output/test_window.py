import os
import shutil
import subprocess
from pathlib import Path

import cv2
import pytest

from spotter.output import window
from spotter.output.statistics import RunStatistics
from tests.cli.fake_process import TIMEOUT_SECONDS, start_process, wait_until
from tests.clips import create_background, write_clip
from tests.output.fakes import create_frame


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-screen",
        "0",
        "1280x800x24",
        "-nolisten",
        "tcp",
        "-noreset",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield os.environ | {"DISPLAY": f":{int(server.stdout.readline())}"}
        server.terminate()


def test_keys_work_in_real_window(tmp_path, display):
    def run_xdotool(*arguments: str) -> bool:
        return not subprocess.run(
            ["xdotool", *arguments], env=display, capture_output=True
        ).returncode

    def take_snapshot(number: int, *keys: str):
        for key in *keys, "s":
            run_xdotool("key", key)
            run_xdotool("sleep", "0.2")
        wait_until((tmp_path / f"snapshot-{number}.png").exists)
        return cv2.imread(tmp_path / f"snapshot-{number}.png")

    clip = write_clip(tmp_path / "a.mp4", [create_background()] * 3, times=[0, 600, 1200])
    with start_process(clip, "--show", env=display, cwd=tmp_path) as process:
        wait_until(
            lambda: run_xdotool(
                "search", "--onlyvisible", "--name", "heat map", "windowfocus", "--sync"
            )
        )
        plain, heat = take_snapshot(1), take_snapshot(2, "h")
        run_xdotool("key", "q")
        out, _ = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0 and "Café" in out.decode()
    assert plain[278:282, 400, 1].max() > 200  # The box.
    assert heat[..., 2].mean() > plain[..., 2].mean() + 30


class FakeScreen:
    """A fake OpenCV window and clock. Only `waitKey` advances the clock."""

    def __init__(self, monkeypatch, keys: dict[float, str]) -> None:
        self.now, self.displayed, self.keys, self.visible = 1000.0, [], keys, True
        monkeypatch.setattr(window, "perf_counter", lambda: self.now)
        monkeypatch.setattr(cv2, "waitKey", self.wait)
        monkeypatch.setattr(cv2, "imshow", lambda *_: self.displayed.append(self.now - 1000))
        monkeypatch.setattr(cv2, "getWindowProperty", lambda *_: self.visible)
        for name in "namedWindow", "resizeWindow":
            monkeypatch.setattr(cv2, name, lambda *_: None)

    def wait(self, ms: int) -> int:
        self.now += ms / 1000
        due = [time for time in self.keys if time <= self.now - 1000]
        return ord(self.keys.pop(due[0])) if due else -1


def play_frames(frames, live: bool = False) -> window.Window:
    displayed = window.Window(RunStatistics(), live, is_interrupted=lambda: False)
    for each in frames:
        displayed.show(each)
    return displayed


def test_file_plays_at_source_rate_and_resumes_after_pause(monkeypatch):
    screen = FakeScreen(monkeypatch, {0.1: " ", 2.0: " "})
    play_frames(create_frame(n) for n in range(100, 110))
    assert screen.displayed[-10:-6] == pytest.approx([0, 0.04, 0.08, 0.12], abs=0.003)
    assert screen.displayed[-6] > 2
    assert screen.displayed[-1] - screen.displayed[-6] == pytest.approx(0.2, abs=0.003)


def test_live_source_is_not_delayed_and_redraws_are_rate_limited(monkeypatch):
    screen = FakeScreen(monkeypatch, {})
    play_frames((create_frame(n) for n in range(100)), live=True)
    assert screen.now < 1000.01 and len(screen.displayed) <= 2


def test_closed_window_sets_quit(monkeypatch):
    FakeScreen(monkeypatch, {}).visible = False
    assert play_frames([create_frame()]).quit


def test_snapshot_does_not_replace_existing_file(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("snapshot-1.png").write_text("earlier")
    FakeScreen(monkeypatch, {0: "s"})
    play_frames([create_frame()])
    assert Path("snapshot-1.png").read_text() == "earlier"
    assert cv2.imread("snapshot-2.png").shape == (360, 640, 3)
