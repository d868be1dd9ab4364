"""Fake results, so that writers are tested without the models."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from spotter.results import FrameResult, FrameStats, StageStats, TimedLine, Word
from spotter.video import Frame, SourceInfo

WIDTH, HEIGHT = 320, 180
BOTTOM_POLYGON = (100.0, 140.0), (220.0, 140.0), (220.0, 160.0), (100.0, 160.0)
TOP_POLYGON = tuple((x, y - 120) for x, y in BOTTOM_POLYGON)
STAGES = StageStats("cascade 1", 1000, 100, 0.5), StageStats("reader", 4, 3, 1.5)


def create_word(text: str | None, polygon=BOTTOM_POLYGON, line: int = 0) -> Word:
    return Word(polygon, 0.9, text, 7, line)


def create_line(
    text: str | None, start=0.4, end=1.6, polygon=BOTTOM_POLYGON, fixed=True, **fields
) -> TimedLine:
    return TimedLine(text, start, end, 0.9, (7,), polygon, start, fixed, **fields)


def create_frame(index: int = 0, size=(WIDTH, HEIGHT), **fields) -> FrameResult:
    default = FrameResult(
        *(index, index / 25, 1 / 25, *size, (), (), FrameStats(STAGES, 2.0), ()),
        make_image=lambda: np.full((*size[::-1], 3), 128, np.uint8),
        make_heat=lambda: np.full(size[::-1], 255, np.uint8),
    )
    return replace(default, **fields)


class FakeRun:
    """A fake result of `spot`."""

    regional = False

    def __init__(self, frames: Iterable[FrameResult], kind="file", **fields) -> None:
        self._frames, self.info = iter(frames), SourceInfo("fake.mp4", kind, rate=25, **fields)

    def __iter__(self) -> Iterator[FrameResult]:
        return self._frames

    def __enter__(self) -> FakeRun:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def create_run(*lines: TimedLine) -> FakeRun:
    """Return a 10-second run whose last frame has `lines` as finished."""
    return FakeRun([create_frame(0), create_frame(249, finished=lines)])


class FakeEngine:
    """A fake `Spotter` that detects one word from the first frame to the last."""

    text = "Café [red]"

    def __init__(self, *_: object, region: object = None, **__: object) -> None:
        self.regions = region or ()
        self._words, self._start, self._end = (create_word(self.text),), None, 0.0

    def process(self, source: Frame) -> FrameResult:
        self._start = source.time if self._start is None else self._start
        self._end = source.time + source.duration
        timing = {"time": source.time, "duration": source.duration}
        size = source.luma.shape[::-1]
        return create_frame(
            source.index, size, words=self._words, make_image=source.colour, **timing
        )

    def finish(self) -> list[TimedLine]:
        start, self._start = self._start, None
        return [] if start is None else [create_line(self.text, start, self._end)]

    def close(self) -> None:
        pass
