"""The two subtitle extractors that are compared."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import cv2
import pysubs2

import spotter
from benchmarks.captions.rendering import FRAME_MS, TimedText
from benchmarks.captions.scoring import HIGH_SCORE
from benchmarks.peers import BASELINE, ENGINES


def run_spotter(video: Path) -> tuple[list[TimedText], list[TimedText]]:
    """Return the cues of the .srt output, and the high-score lines of the .json output."""
    srt_path, json_path = video.with_suffix(".srt"), video.with_suffix(".json")
    spotter.save(spotter.spot(video), srt_path, json_path, overwrite=True)
    events = pysubs2.load(str(srt_path), format_="srt")
    lines = json.loads(json_path.read_text(encoding="utf-8"))["lines"]
    return [TimedText(event.start, event.end, event.plaintext) for event in events], [
        TimedText(round(1000 * line["start"]), round(1000 * line["end"]), line["text"])
        for line in lines
        if line["score"] >= HIGH_SCORE and line["text"]
    ]


def run_baseline(
    video: Path, caption_band: tuple[float, float], frame_step: int
) -> list[TimedText]:
    """Read every `frame_step`-th frame with the fastest baseline, and merge equal readings.

    The baseline has no caption selector, so it is given the `caption_band`: the top and bottom
    of the captions as fractions of the frame height. It reads only that part of each frame.
    """
    cues, start_ms = [], 0
    for text, readings in groupby(_iter_readings(video, caption_band, frame_step)):
        end_ms = start_ms + len(list(readings)) * frame_step * FRAME_MS
        if text:
            cues.append(TimedText(start_ms, end_ms, text))
        start_ms = end_ms
    return cues


def _iter_readings(video: Path, band: tuple[float, float], frame_step: int) -> Iterator[str]:
    read_image, capture = ENGINES[BASELINE](), cv2.VideoCapture(str(video))
    while (frame := capture.read()[1]) is not None:
        top, bottom = (round(fraction * len(frame)) for fraction in band)
        lines = sorted(read_image(frame[top:bottom]), key=lambda line: line.polygon[0][1])
        yield "\n".join(line.text for line in lines)
        for _ in range(frame_step - 1):
            capture.grab()
