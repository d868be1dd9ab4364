"""`spotter.watch` and `spotter watch` with the real models."""

import csv
import json
import shlex
import socket
import sys
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import cv2
import numpy as np
import pytest

import spotter
from spotter.cli.main import main
from spotter.core.resources import SAMPLES
from spotter.errors import SourceError
from tests.clips import draw_text, write_clip

PANEL = str(SAMPLES / "panel.mp4")
pytestmark = pytest.mark.usefixtures("no_threads_left")


def create_image(text):
    return draw_text(np.full((120, 320, 3), 30, np.uint8), text, (30, 70), 32)


def run_command(capsys, *arguments):
    status = main(["watch", *map(str, arguments)])
    output = capsys.readouterr()
    return status, [json.loads(row) for row in output.out.splitlines()], output.err


@contextmanager
def serve_images(images, is_disconnecting):
    """Serve live MJPEG on loopback, one of `images` per connection, until `is_disconnecting`."""

    def serve_connections():
        for image in images:
            jpeg = cv2.imencode(".jpg", image)[1].tobytes()
            part = b"--a\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
            with server.accept()[0] as connection, suppress(ConnectionError):
                connection.recv(4096)
                connection.sendall(
                    b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=a\r\n\r\n"
                )
                while not is_disconnecting.is_set():
                    connection.sendall(part % (len(jpeg), jpeg))
                    time.sleep(0.04)
                is_disconnecting.clear()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve_connections, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}/live"


@pytest.fixture(autouse=True)
def disable_proxies(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def test_config_selects_the_events_and_the_csv_has_a_column_per_region(tmp_path, capsys):
    logs = tmp_path / "a.csv", tmp_path / "a.jsonl"
    status, events, _ = run_command(
        capsys, PANEL, "--config", SAMPLES / "panel.toml", "-o", logs[0], "-o", logs[1]
    )
    assert status == 0
    assert [(e["event"], e["time"], e["text"]) for e in events if e["region"] == "status"] == [
        ("appear", 2.0, "ERROR 41"),
        ("change", 3.0, "ERROR 47"),
        ("disappear", 4.0, "ERROR 47"),
    ]
    assert list(map(json.loads, logs[1].read_text().splitlines())) == events
    assert list(csv.reader(logs[0].read_text("utf-8-sig").splitlines())) == [
        ["time", "speed", "level", "status"],
        ["0.000", "", "1042.5", ""],
        ["1.400", "", "1042.6", ""],
        ["1.800", "104 km/h", "1042.6", ""],
        ["2.000", "104 km/h", "1042.6", "ERROR 41"],
        ["2.800", "126 km/h", "1042.6", "ERROR 41"],
        ["3.000", "126 km/h", "1042.6", "ERROR 47"],
        ["3.600", "126 km/h", "1043.6", "ERROR 47"],
        ["4.000", "126 km/h", "1043.6", ""],
        ["4.400", "", "1043.6", ""],
    ]


def test_lone_digit_of_five_frames_is_reported_and_its_snapshot_shows_it(tmp_path, shared_engine):
    events = list(spotter.watch(PANEL, region={"lane": (220, 190, 380, 60)}, snapshots=tmp_path))
    assert [(e.time, e.text, e.wall_time) for e in events] == [
        (0, "3", None),
        (2.4, "4", None),
        (2.6, "5", None),
    ]
    assert shared_engine.read_crop(cv2.imread(events[1].snapshot)[196:244, 232:280]).text == "4"


def test_characters_apply_only_to_their_region(tmp_path):
    cv2.imwrite(path := tmp_path / "a.png", create_image("Tank 1O5O"))
    box = "0,0,100%,100%"
    region = {"digits": {"box": box, "characters": "0123456789"}, "all": box}
    texts = {event.region: event.text for event in spotter.watch(path, region=region, min_score=0)}
    assert texts["digits"] == "1050" and texts["all"].startswith("Tank ")


@pytest.mark.parametrize(("pattern", "expected"), [("ERROR", (0, ["ERROR 41"])), ("FIRE", (1, []))])
def test_until_match_exits_with_0_only_after_a_match(capsys, pattern, expected):
    status, events, _ = run_command(
        capsys, PANEL, "--match", pattern, "--until-match", "--end", 3.5
    )
    assert (status, [event["text"] for event in events]) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_blocked_then_failing_command_stalls_neither_reading_nor_the_log(tmp_path, capsys):
    log = tmp_path / "a.jsonl"
    command = f"until grep -q disappear {shlex.quote(str(log))}; do sleep 0.1; done; exit 9"
    status, events, errors = run_command(
        capsys, PANEL, "--match", "ERROR", "--exec", command, "-o", log
    )
    assert (status, len(events), errors.count("exit status 9")) == (3, 3, 3)


def test_lost_and_restored_source_are_events_and_only_differences_follow(tmp_path):
    is_disconnecting, events = threading.Event(), []
    images = [create_image("Gate 12"), create_image("Gate 14")]
    with (
        serve_images(images, is_disconnecting) as url,
        spotter.watch(url, output=tmp_path / "a.csv", timeout=60) as watch,
    ):
        for event in watch:
            events.append(event)
            if event.event == "appear":
                is_disconnecting.set()
            elif event.text:
                watch.stop()
    assert [(event.event, event.text) for event in events] == [
        ("appear", "Gate 12"),
        ("lost", None),
        ("restored", None),
        ("change", "Gate 14"),
    ]
    assert all(abs(datetime.now(UTC) - e.wall_time).total_seconds() < 120 for e in events)
    assert (tmp_path / "a.csv").read_text().endswith(",connected,Gate 14\n")


def test_timeout_ends_a_live_source_without_a_match(capsys):
    with serve_images([create_image("normal")], threading.Event()) as url:
        status, events, errors = run_command(
            capsys, url, "--match", "ERROR", "--until-match", "--timeout", "500ms"
        )
    assert (status, events) == (1, []) and "before the timeout" in errors


def test_timeout_bounds_the_wait_for_the_first_frame():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        pytest.raises(SourceError, match="no frame arrived before the timeout"),
    ):
        spotter.watch(f"http://127.0.0.1:{server.getsockname()[1]}", timeout=0.1, source_timeout=90)


def test_static_noisy_scene_gives_one_event(tmp_path):
    image, random = create_image("Pump 7 running"), np.random.default_rng(0)
    frames = (
        np.clip(image[..., 0] + random.normal(0, 8, image.shape[:2]), 0, 255).astype(np.uint8)
        for _ in range(100)
    )
    events = spotter.watch(write_clip(tmp_path / "a.mp4", frames, 10))
    assert [(event.event, event.text) for event in events] == [("appear", "Pump 7 running")]


@pytest.mark.parametrize(
    ("arguments", "expected_status", "message"),
    [
        ([PANEL], 1, "already exists"),
        (["missing.mp4", "--overwrite"], 1, "missing.mp4"),
        ([PANEL, "--overwrite", "--region", "a=900,0,9,9"], 2, "outside the 640x360 frame"),
        ([PANEL, "--overwrite", "--region", "time=0,0,9,9"], 2, "fixed column"),
        ([PANEL, "--overwrite", "-o", "missing/b.csv"], 1, "cannot write"),
        ([PANEL, "--overwrite", "-o", "b.srt"], 2, "expected a .csv or .jsonl"),
        ([PANEL, "--region", "a=0,0,9,9", "--region", "a=9,9,9,9"], 2, "defined twice"),
        ([PANEL, "--match", "("], 2, "expected a regular expression"),
        ([PANEL, "--timeout", "0"], 2, "timeout='0'"),
        ([PANEL, "--source-timeout", "0"], 2, "source_timeout=0"),
        ([PANEL, "--min-score", "50"], 2, "from 0 to 1"),
        ([PANEL, "--reader", "none"], 2, "requires a reader"),
    ],
)
def test_invalid_command_keeps_the_existing_log(
    tmp_path, monkeypatch, capsys, arguments, expected_status, message
):
    monkeypatch.chdir(tmp_path)
    (log := tmp_path / "a.csv").write_text("earlier")
    status, events, errors = run_command(capsys, *arguments, "-o", log)
    assert (status, events, log.read_text()) == (expected_status, [], "earlier")
    assert message in errors
