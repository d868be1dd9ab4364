import cv2
import numpy as np
import pytest

import spotter
from spotter.errors import UsageError
from tests.scenes import SIZE, EngineRun, create_background, create_caption_frames, draw_text


def create_street_image():
    return draw_text(
        draw_text(create_background(seed=4), "MARKET STREET", 200, 150),
        "Platform two",
        240,
        220,
        22,
    )


def warp_frame(image, step, pan=(0, 0), scale=1.0, rotation=0.0):
    matrix = cv2.getRotationMatrix2D((320, 180), rotation * step, scale**step)
    matrix[:, 2] += np.array(pan) * step
    return cv2.warpAffine(image, matrix, SIZE, borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize(
    "motion",
    [{"pan": (3, 1)}, {"pan": (-0.3, 0.2)}, {"scale": 1.015}, {"scale": 0.99, "rotation": 0.4}],
)
def test_words_keep_their_identity_under_a_moving_camera(motion):
    run = EngineRun([warp_frame(create_street_image(), step, **motion) for step in range(40)])
    assert run.texts == ["MARKET STREET\nPlatform two"] * 40
    assert len({word.track for frame in run.frames for word in frame.words}) == 4
    assert run.intervals == [("MARKET STREET", 0, 1.6), ("Platform two", 0, 1.6)]
    detected = spotter.Spotter().read(warp_frame(create_street_image(), 39, **motion))
    for tracked, word in zip(run.frames[-1].words, detected, strict=True):
        assert np.abs(np.subtract(tracked.polygon, word.polygon)).max() < 13


def test_camera_shift_keeps_the_identity():
    run = EngineRun(
        [warp_frame(create_street_image(), step // 4, pan=(35, 12)) for step in range(16)]
    )
    assert len(run.get_word_ids("MARKET")) == 1
    assert sorted(text for text, _, _ in run.intervals) == ["MARKET STREET", "Platform two"]


@pytest.mark.parametrize("hidden", [np.s_[110:165, 180:460], np.s_[110:165, 250:300]])
def test_brief_occlusion_keeps_the_identity(hidden):
    frames = [warp_frame(create_street_image(), step, pan=(1, 0)) for step in range(35)]
    for frame in frames[12:18]:
        frame[hidden] = 70
    run = EngineRun(frames)
    assert len(run.get_word_ids("MARKET")) == 1
    assert ("MARKET STREET", 0, 1.4) in run.intervals and len(run.intervals) == 2


def test_cut_ends_the_tracks():
    other = draw_text(255 - create_background(seed=7), "MARKET STREET", 230, 190)
    run = EngineRun([create_street_image()] * 10 + [other] * 10)
    assert len(run.get_word_ids("MARKET")) == 2
    assert sorted((line.text, line.end) for line in run.frames[10].finished) == [
        ("MARKET STREET", 0.4),
        ("Platform two", 0.4),
    ]


def test_caption_lasts_across_a_cut():
    frames = [
        draw_text(create_background(i) if i < 10 else 255 - create_background(i), "Over here")
        for i in range(20)
    ]
    assert EngineRun(frames).intervals == [("Over here", 0, 0.8)]


def test_still_image_is_searched_and_read_once():
    run = EngineRun([create_street_image()] * 30)
    for frame in run.frames[1:]:
        entered = {stage.name: stage.entered for stage in frame.stats.stages}
        assert entered["cascade 1"] == entered["reader"] == 0
        assert frame.words == run.frames[0].words


def test_lines_are_emitted_during_the_run():
    words = ["apple", "bridge", "candle", "dragon", "engine", "forest"]
    run = EngineRun(
        create_caption_frames(90, *((word, 12 * i, 12 * i + 10) for i, word in enumerate(words)))
    )
    assert [line.text for frame in run.frames for line in frame.finished] == words


def test_without_a_reader_boxes_are_still_tracked():
    run = EngineRun(create_caption_frames(20, ("Plain  boxes", 5, 15)), reader=None)
    assert run.intervals == [(None, 0.2, 0.6)]
    assert len({word.track for frame in run.frames for word in frame.words}) == 2


def test_regions_limit_the_search():
    frames = [draw_text(create_street_image(), "Down here")] * 3
    assert EngineRun(frames, region="0,80%,100%,20%").texts[-1] == "Down here"
    assert EngineRun(frames, region=["0,80%,100%,20%", (0, 190, 640, 50)]).texts[-1] == (
        "Platform two\nDown here"
    )


def test_finish_resets_the_engine_for_a_new_stream():
    engine = spotter.Spotter()
    first = engine.update(create_street_image(), 5.0)
    with pytest.raises(UsageError, match="before the last frame"):
        engine.update(create_street_image(), 0.0)
    assert len(engine.finish()) == 2
    again = engine.update(create_street_image(), 0.0)
    assert (again.index, again.words) == (0, first.words)


def test_threads_do_not_change_the_result():
    frames = [warp_frame(create_street_image(), step, pan=(2, 1)) for step in range(12)]
    assert EngineRun(frames, threads=1).lines == EngineRun(frames, threads=3).lines
