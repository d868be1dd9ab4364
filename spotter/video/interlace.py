"""Deinterlacing, which removes combing from moving text."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import groupby

import av
from av import VideoFrame
from av.filter import Graph

TimedFrame = tuple[VideoFrame, float]
_FILTER_TIME_BASE = Fraction(1, 25)  # Arbitrary: times bypass the filter.


def deinterlace_frames(frames: Iterable[TimedFrame]) -> Iterator[TimedFrame]:
    """Yield one frame per input frame, at the same time. Progressive frames are unchanged."""
    for layout, group in groupby(frames, _get_interlaced_layout):
        if layout:
            yield from _apply_yadif(group, *layout)
        else:
            yield from group


def _get_interlaced_layout(timed_frame: TimedFrame) -> tuple[int, int, str] | None:
    frame = timed_frame[0]
    return (frame.width, frame.height, frame.format.name) if frame.interlaced_frame else None


def _apply_yadif(
    frames: Iterable[TimedFrame], width: int, height: int, pixel_format: str
) -> Iterator[TimedFrame]:
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add_buffer(
            width=width, height=height, format=pixel_format, time_base=_FILTER_TIME_BASE
        ),
        graph.add("yadif", "mode=send_frame"),
        graph.add("buffersink"),
    ).configure()
    pending_timings: deque[tuple[float, int]] = deque()

    def pull_frames() -> Iterator[TimedFrame]:
        while pending_timings:
            try:
                frame = graph.vpull()
            except av.BlockingIOError, av.EOFError:
                return
            time, frame.duration = pending_timings.popleft()
            yield frame, time

    for frame, time in frames:
        pending_timings.append((time, frame.duration))
        graph.vpush(frame)
        yield from pull_frames()
    graph.vpush(None)
    yield from pull_frames()
