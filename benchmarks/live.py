"""Delay on a live RTSP stream with a slow consumer, and recovery from a restart of the server.

    python -m benchmarks.live [--seconds 120]

Needs mediamtx and ffmpeg. Each frame shows its own number. A second client, which decodes nothing,
records when each frame leaves the server; delay runs from then until the consumer has its result.
"""

import argparse
import tempfile
import threading
import time
from pathlib import Path

import cv2
import numpy as np

import spotter
from tests.clips import create_background, draw_text, write_clip
from tests.video.rtsp import RtspServer
from tests.video.support import BIT_COUNT, create_numbered_frames, decode_frame_number

# isort: split
import av

RATE = 25
CONSUMER_FRAME_INTERVALS = 3  # Processing time per frame.
LOOP_FRAME_COUNT = 2**BIT_COUNT  # A delay longer than the loop would be measured incorrectly.
SIZE = 640, 360
OUTAGE_SECONDS = 3  # seconds


def create_frames() -> list[np.ndarray]:
    frames = []
    for number, bars in enumerate(create_numbered_frames(LOOP_FRAME_COUNT)):
        frame = draw_text(create_background(number, SIZE), f"Gate {number // RATE} is open")
        frame[:48, :128] = bars[..., None]
        frames.append(frame)
    return frames


def record_send_times(
    url: str, clip: Path, send_times: dict[int, float], done: threading.Event
) -> None:
    """Record when each frame is sent. RTSP keeps the last bytes of a packet, which identify it."""
    with av.open(clip) as file:
        numbers = {bytes(packet)[-24:]: n for n, packet in enumerate(file.demux(video=0))}
    with av.open(url, options={"rtsp_transport": "tcp"}, timeout=30) as stream:
        for packet in stream.demux(video=0):
            send_times[numbers[bytes(packet)[-24:]]] = time.monotonic()
            if done.is_set():
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as directory, spotter.Spotter() as engine:
        clip = write_clip(
            Path(directory, "a.mp4"), create_frames(), RATE, options={"g": "25", "bf": "0"}
        )
        list(spotter.spot(clip, end=2, engine=engine))  # Compiles the kernels.
        send_times: dict[int, float] = {}
        done, delays = threading.Event(), []
        with RtspServer(clip) as server:
            monitor = threading.Thread(
                target=record_send_times, args=(server.url, clip, send_times, done)
            )
            monitor.start()
            while not send_times and monitor.is_alive():
                time.sleep(0.1)
            with spotter.spot(server.url, engine=engine) as run:
                start_clock = time.monotonic()
                for frame in run:
                    number = decode_frame_number(
                        cv2.cvtColor(frame.image[:48, :128], cv2.COLOR_BGR2GRAY)
                    )
                    now = time.monotonic()
                    time.sleep(CONSUMER_FRAME_INTERVALS / RATE)
                    delays.append(now - send_times[number])
                    if now - start_clock > seconds:
                        break
                done.set()
                monitor.join()
                median, high, worst = np.percentile(delays, [50, 95, 100]) * 1000
                print(f"{len(delays)} frames used, {frame.stats.dropped} dropped")
                print(f"stream time {frame.time:.1f} s, after {now - start_clock:.1f} s of use")
                print(f"delay: median {median:.0f} ms, 95% {high:.0f} ms, worst {worst:.0f} ms")
                server.stop()
                time.sleep(OUTAGE_SECONDS)
                server.start()
                notices = next(frame.notices for frame in run if frame.notices)
                print(f"server stopped for {OUTAGE_SECONDS} s: {notices[0]}")


if __name__ == "__main__":
    main()
