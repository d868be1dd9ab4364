import os
import signal
import threading

import pytest

import spotter
from spotter.errors import SourceError, SpotterError, UsageError
from spotter.video import decoder


def get_intervals(frames):
    return [(line.text, line.start, line.end) for frame in frames for line in frame.finished]


def approximate_interval(text, start, end):
    return text, pytest.approx(start), pytest.approx(end)


EXPECTED_LINES = [
    approximate_interval("Platform", 0.2, 0.8),
    approximate_interval("Departures", 1.2, 2.0),
]


def test_result_for_every_frame_and_the_last_has_the_rest(two_captions, no_threads_left):
    with spotter.spot(two_captions) as run:
        frames = list(run)
    assert [frame.index for frame in frames] == list(range(50))
    assert get_intervals(frames) == EXPECTED_LINES
    assert frames[10].image.shape == (180, 320, 3)
    assert (run.info.duration, run.ended_early) == (2, None)


def test_start_and_end_keep_times_and_numbers(two_captions, shared_engine):
    frames = list(spotter.spot(two_captions, start="0:01", end=1.6, engine=shared_engine))
    assert [frame.index for frame in frames] == list(range(25, 40))
    assert get_intervals(frames) == [approximate_interval("Departures", 1.2, 1.6)]


def test_reused_engine_starts_each_run_with_no_tracks(two_captions, shared_engine):
    for frame in spotter.spot(two_captions, engine=shared_engine):
        if frame.index == 10:
            break
    assert get_intervals(spotter.spot(two_captions, engine=shared_engine)) == EXPECTED_LINES
    with pytest.raises(UsageError, match="combined with reader"):
        spotter.spot(two_captions, engine=shared_engine, reader="none")


def test_leaving_early_frees_the_threads(two_captions):
    before = set(threading.enumerate())
    for _ in spotter.spot(two_captions):
        assert set(threading.enumerate()) - before
        break
    assert not set(threading.enumerate()) - before


@pytest.mark.parametrize(
    "options", [{"region": "1,2"}, {"region": "400,0,9,9"}, {"reader": "missing.onnx"}, {"end": 0}]
)
def test_bad_options_raise_at_the_call(two_captions, no_threads_left, options):
    with pytest.raises(SpotterError):
        spotter.spot(two_captions, **options)


def test_stop_from_a_signal_handler_keeps_the_open_line(two_captions, shared_engine):
    run, frames = spotter.spot(two_captions, engine=shared_engine), []
    previous = signal.signal(signal.SIGTERM, lambda *_: run.stop())
    try:
        for frame in run:
            frames.append(frame)
            if frame.index == 13:
                signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert frames[-1].index == 14
    assert get_intervals(frames) == [approximate_interval("Platform", 0.2, 0.6)]


def test_failing_source_delivers_its_lines_first(two_captions, shared_engine, monkeypatch):
    original = decoder.Decoder.__iter__

    def iter_until_error(self):
        for frame in original(self):
            if frame.index == 15:
                raise OSError(5, os.strerror(5))
            yield frame

    monkeypatch.setattr(decoder.Decoder, "__iter__", iter_until_error)
    frames = []
    with pytest.raises(SourceError, match=r"two_captions\.mp4: input/output error"):
        frames.extend(spotter.spot(two_captions, engine=shared_engine))
    assert get_intervals(frames) == [approximate_interval("Platform", 0.2, 0.6)]


def test_engine_error_frees_the_threads(two_captions, monkeypatch, no_threads_left):
    monkeypatch.setattr(spotter.Spotter, "process", lambda *_: 1 / 0)
    run = spotter.spot(two_captions)
    with pytest.raises(ZeroDivisionError):
        next(run)
    assert list(run) == []


def test_truncation_is_in_the_last_frames_notices(two_captions, shared_engine, tmp_path):
    (tmp_path / "a.mp4").write_bytes(two_captions.read_bytes()[:-3000])
    run = spotter.spot(tmp_path / "a.mp4", engine=shared_engine)
    *others, last = run
    assert "ended early" in run.ended_early and run.ended_early in last.notices
    assert not any(run.ended_early in frame.notices for frame in others)
