"""Events of a stream: outages, changes of resolution, and lines that leave the viewport."""

import pickle
from dataclasses import replace

import cv2
import pytest

import spotter
from spotter.engine import stream
from spotter.errors import SourceError, UsageError
from spotter.video.frame import create_frame
from tests.scenes import EngineRun, create_background, create_caption_frames, draw_text


def test_no_line_spans_an_outage(shared_engine):
    image, lines = draw_text(create_background(), "North gate"), []
    for time in 0, 0.5, 6, 6.5:
        frame = replace(create_frame(image, time), duration=0.5, after_outage=time == 6)
        lines += shared_engine.process(frame).finished
    lines += shared_engine.finish()
    assert [(line.text, line.start, line.end) for line in lines] == [
        ("North gate", 0, 1),
        ("North gate", 6, 7),
    ]


@pytest.mark.parametrize("scale", [0.75, 2])
def test_track_survives_a_change_of_resolution(scale):
    frames = create_caption_frames(20, ("Evening train", 0, 20))
    run = EngineRun(frames[:10] + [cv2.resize(f, None, fx=scale, fy=scale) for f in frames[10:]])
    assert run.intervals == [("Evening train", 0, 0.8)]
    assert len(run.get_word_ids("train")) == 1
    before, after = (run.frames[index].words[0].polygon[0] for index in (9, 19))
    assert after == pytest.approx((before[0] * scale, before[1] * scale), abs=6)


def test_moving_line_ends_as_it_leaves_the_region():
    frames = [draw_text(create_background(), "Going up", y=330 - 5 * step) for step in range(40)]
    run = EngineRun(frames, region="0,60%,100%,40%")
    assert run.intervals == [("Going up", 0, pytest.approx(0.88, abs=0.05))]
    assert not any(run.texts[24:])


def test_excluded_text_is_not_reported():
    frames = [
        draw_text(frame, "NEWS24", 500, 40)
        for frame in create_caption_frames(4, ("Good evening", 0, 4))
    ]
    assert EngineRun(frames).texts[-1] == "NEWS24\nGood evening"
    assert EngineRun(frames, exclude="70%,0,30%,20%").texts[-1] == "Good evening"


def test_line_is_active_from_its_first_frame_until_it_changes():
    run = EngineRun(create_caption_frames(12, ("Level 17", 2, 6), ("Level 18", 6, 10)))
    active = [[(line.text, line.start) for line in frame.active] for frame in run.frames]
    assert active == [[]] * 2 + [[("Level 17", 0.08)]] * 4 + [[("Level 18", 0.24)]] * 4 + [[]] * 2
    assert len({line.track_id for line in run.lines}) == 1


def test_results_pickle_with_the_pixels_that_were_accessed(two_captions, shared_engine):
    frames = list(spotter.spot(two_captions, engine=shared_engine))
    image = frames[10].image
    copies = pickle.loads(pickle.dumps(frames))
    assert copies == frames
    assert (copies[10].image == image).all()
    with pytest.raises(UsageError, match="before pickling"):
        _ = copies[11].image


def test_stages_are_loaded_before_a_live_source_opens(monkeypatch):
    calls = []

    def open_source(*_, **__):
        calls.append("open")
        raise SourceError("no camera")

    monkeypatch.setattr(stream, "warm_up_stages", lambda *_: calls.append("warm up"))
    monkeypatch.setattr(stream, "open_source", open_source)
    with pytest.raises(SourceError):
        spotter.spot(0)
    assert calls == ["warm up", "open"]
