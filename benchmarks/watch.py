"""Accuracy and delay of `spotter watch` on generated panels, and its silence on a static scene.

    python -m benchmarks.watch {file,live,static} [--seed 0] [--noise 3] [--shake 0.2]

A change is exact if one event has its kind, region, text and frame. `live` serves the panel as
MPEG-TS over TCP on loopback; delay runs from sending a frame until its event is read from the
command's standard output. `static` reads 10 minutes of a noisy panel that does not change.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.panels import RATE, REGIONS, Change, create_changes, iter_frames
from tests.clips import write_clip

# isort: split
import av

ENCODING = {"crf": "23", "g": str(2 * RATE), "tune": "zerolatency"}
REGION_OPTIONS = [f"--region={name}={','.join(map(str, box))}" for name, box in REGIONS.items()]
EventKey = tuple[int, str, str, str]  # Frame index, region, kind and text.


def list_expected_events(changes: Sequence[Change]) -> list[EventKey]:
    values, expected = dict.fromkeys(REGIONS, ""), []
    for change in changes:
        previous, values[change.region] = values[change.region], change.text
        kind = "disappear" if not change.text else "change" if previous else "appear"
        expected.append((change.frame_index, change.region, kind, change.text or previous))
    return expected


def run_watch(*arguments: object) -> list[tuple[EventKey, float]]:
    """Return each event about text, with the monotonic time at which it was read."""
    program = "import sys; from spotter.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "watch", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        rows = [(json.loads(row), time.monotonic()) for row in process.stdout]
    return [
        ((round(event["time"] * RATE), event["region"], event["event"], event["text"]), clock)
        for event, clock in rows
        if event["text"]
    ]


def serve_clip(server: socket.socket, clip: Path, send_times: list[float]) -> None:
    """Send `clip` to one client in real time, and append the time at which each frame is sent."""
    connection, _ = server.accept()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with (
        connection,
        connection.makefile("wb", buffering=0) as file,
        av.open(clip) as source,
        av.open(file, "w", "mpegts", {"flush_packets": "1"}) as output,
    ):
        stream, start = output.add_stream_from_template(source.streams.video[0]), time.monotonic()
        for index, packet in enumerate(p for p in source.demux(video=0) if p.size):
            time.sleep(max(start + index / RATE - time.monotonic(), 0))
            packet.stream = stream
            send_times.append(time.monotonic())
            output.mux(packet)


def measure_changes(clip: Path, changes: Sequence[Change], is_live: bool) -> None:
    send_times: list[float] = []
    if is_live:
        with socket.create_server(("127.0.0.1", 0)) as server:
            threading.Thread(target=serve_clip, args=(server, clip, send_times)).start()
            url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
            events = run_watch(url, "--reconnect=0", *REGION_OPTIONS)
    else:
        events = run_watch(clip, *REGION_OPTIONS)
    initial_count, expected = len(REGIONS), list_expected_events(changes)
    start = expected[initial_count][0]
    expected_counts = Counter(expected[initial_count:])
    actual_counts = Counter(key for key, _ in events if key[0] >= start)
    missed, extra = expected_counts - actual_counts, actual_counts - expected_counts
    for key, label in sorted([(k, "missed") for k in missed] + [(k, "extra") for k in extra]):
        print(label, *key)
    total = expected_counts.total()
    print(f"{total - missed.total()} of {total} changes exact, {extra.total()} other events")
    if is_live:
        delays = np.array([clock - send_times[k[0]] for k, clock in events if k in expected_counts])
        median, high, worst = np.percentile(delays, [50, 95, 100]) * 1000
        print(
            f"delay: median {median:.0f} ms, 95% {high:.0f} ms, worst {worst:.0f} ms; "
            f"{np.count_nonzero(delays > 0.3)} above 300 ms"
        )


def measure_static_scene(clip: Path) -> None:
    events = [key for key, _ in run_watch(clip)]
    further = [key for key in events if key[0] >= RATE]
    print(f"{len(events) - len(further)} initial events, {len(further)} further events", *further)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=("file", "live", "static"))
    parser.add_argument("--seed", type=int, default=0, help="also selects the font and colors")
    parser.add_argument("--noise", type=float, default=3, help="sensor noise in gray levels")
    parser.add_argument("--shake", type=float, default=0.2, help="camera shake in pixels")
    parser.add_argument("--changes", type=int, default=200)
    options = parser.parse_args()
    is_static = options.mode == "static"
    changes = create_changes(0 if is_static else options.changes, options.seed)
    frame_count = 600 * RATE if is_static else changes[-1].frame_index + RATE
    with tempfile.TemporaryDirectory() as directory:
        frames = iter_frames(changes, frame_count, options.seed, options.noise, options.shake)
        clip = write_clip(Path(directory, "panel.mp4"), frames, RATE, options=ENCODING)
        if is_static:
            measure_static_scene(clip)
        else:
            measure_changes(clip, changes, options.mode == "live")


if __name__ == "__main__":
    main()
