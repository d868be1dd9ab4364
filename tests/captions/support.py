"""Timed lines for a 1280x720 video."""

from spotter.captions.cues import iter_cues
from spotter.captions.selection import select_captions
from spotter.results import Keyframe, TimedLine

WIDTH, HEIGHT = 1280, 720


def create_line(text, start, end, x=640, y=660, alignment=0.5, height=30, path=(), **fields):
    """`alignment` is the fraction of the width left of `x`; `path` holds (time, dx, dy)."""
    width = height * sum(1 if character >= "\u2e80" else 0.55 for character in text or "none")
    left, right = x - alignment * width, x + (1 - alignment) * width
    polygon = (left, y), (right, y), (right, y + height), (left, y + height)
    keyframes = tuple(
        Keyframe(time, tuple((px + dx, py + dy) for px, py in polygon)) for time, dx, dy in path
    )
    fields = {"score": 0.95, "fixed": not path, "keyframes": keyframes} | fields
    return TimedLine(text, start, end, tracks=(), polygon=polygon, time=start, **fields)


def create_series(texts, start=0.4, duration=1.2, gap=0.2, **placement):
    starts = (start + index * (duration + gap) for index in range(len(texts)))
    return [
        create_line(text, time, time + duration, **placement)
        for text, time in zip(texts, starts, strict=True)
    ]


def select_texts(lines, duration):
    return [line.text for line in select_captions(lines, WIDTH, HEIGHT, (0, duration))]


def build_cue_list(lines):
    return list(iter_cues(sorted(lines, key=lambda line: line.start), WIDTH, HEIGHT))


def build_timed_texts(lines):
    return [(cue.text, cue.start, cue.end) for cue in build_cue_list(lines)]
