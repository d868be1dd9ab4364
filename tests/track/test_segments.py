"""The faults that users report of subtitle extractors."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.track.layers import Layers
from tests.scenes import (
    FONT,
    SIZE,
    EngineRun,
    create_background,
    create_caption_frames,
    draw_text,
    measure_text_width,
)


@pytest.mark.parametrize("seed", range(3))
def test_caption_has_its_exact_frames(seed):
    run = EngineRun(create_caption_frames(30, ("Where are you going?", 10, 20), seed=seed))
    assert run.cues == [("Where are you going?", 0.4, 0.8)]
    assert [index for index, text in enumerate(run.texts) if text] == list(range(10, 20))


def test_times_follow_a_changing_frame_rate():
    times = [step / 30 for step in range(60)] + [2 + step / 10 for step in range(20)]
    assert EngineRun(create_caption_frames(80, ("Later", 70, 80)), times=times).cues == [
        ("Later", 3.0, 4.0)
    ]


@pytest.mark.parametrize("blur", [1.2, 2.5, 6])
def test_one_blurred_frame_does_not_split_a_cue(blur):
    frames = create_caption_frames(30, ("Stay with me, 42.", 4, 26))
    frames[14] = cv2.GaussianBlur(frames[14], (0, 0), blur)
    run = EngineRun(frames)
    assert run.cues == [("Stay with me, 42.", 0.16, 1.04)]
    assert len(run.get_word_ids("with")) == 1


@pytest.mark.parametrize("first", [11, 14, 17])
def test_brief_word_is_found(first):
    run = EngineRun(create_caption_frames(35, ("No", first, first + 9)), rate=30)
    assert run.cues == [("No", round(first / 30, 3), round((first + 9) / 30, 3))]


@pytest.mark.parametrize("numbers", [("12", "13"), ("5", "6"), ("30", "38")])
def test_one_changed_digit_makes_a_new_cue(numbers):
    first, second = (f"Gate {number} is open" for number in numbers)
    run = EngineRun(create_caption_frames(45, (first, 3, 22), (second, 22, 41)))
    assert run.cues == [(first, 0.12, 0.88), (second, 0.88, 1.64)]
    assert run.texts[21:23] == [first, second]
    assert run.get_word_ids(numbers[0]).isdisjoint(run.get_word_ids(numbers[1]))


def test_repeated_word_is_two_cues():
    run = EngineRun(create_caption_frames(50, ("Yes", 5, 10), ("Yes", 40, 45)), rate=5)
    assert run.cues == [("Yes", 1, 2), ("Yes", 8, 9)]


@pytest.mark.parametrize("texts", [("I know", "I know that"), ("Come here now", "Come here")])
@pytest.mark.parametrize("x", [None, 40])
def test_caption_that_extends_or_shortens_the_last_is_a_new_cue(texts, x):
    run = EngineRun(create_caption_frames(70, (texts[0], 3, 35), (texts[1], 35, 65), x=x))
    assert run.cues == [(texts[0], 0.12, 1.4), (texts[1], 1.4, 2.6)]


def test_one_small_word_changes_in_a_still_1080p_image():
    still = create_background(size=(1920, 1080))
    before, after = (draw_text(still.copy(), word, 1400, 300, 16) for word in ("ready", "busy"))
    run = EngineRun([before] * 13 + [after] * 4)
    assert run.texts == ["ready"] * 13 + ["busy"] * 4
    assert run.intervals == [("ready", 0, 0.52), ("busy", 0.52, 0.68)]


def test_clock_gives_every_second():
    texts = [f"12:04:{second:02}" for second in range(5, 13)]
    frames = [
        draw_text(create_background(step), texts[step // 10], 20, 40, 20) for step in range(80)
    ]
    run = EngineRun(frames, rate=10)
    assert run.intervals == [(text, second, second + 1) for second, text in enumerate(texts)]
    assert run.cues == []


@pytest.mark.parametrize("x", [None, 150])
@pytest.mark.parametrize("frames_per_glyph", [1, 3])
def test_text_revealed_letter_by_letter_comes_once(x, frames_per_glyph):
    text = "The night train leaves"
    count = len(text) * frames_per_glyph + 20
    frames = [
        draw_text(create_background(i), text[: i // frames_per_glyph], x) for i in range(count)
    ]
    assert [line.text for line in EngineRun(frames).lines] == [text]


def test_faded_text_comes_once():
    opacities = np.interp(range(60), [5, 20, 38, 53], [0, 1, 1, 0])
    frames = [
        draw_text(create_background(i), "Three years later", opacity=o)
        for i, o in enumerate(opacities)
    ]
    ((text, start, end),) = EngineRun(frames).cues
    assert text == "Three years later"
    assert 0.2 <= start <= 0.55 and 1.8 <= end <= 2.15


@pytest.mark.parametrize(("speed", "inset"), [(5, 0), (12, 0), (7, 90)])
def test_ticker_gives_each_word_once_in_order(speed, inset):
    text = (
        "Markets rally as the central bank holds rates while storms close the northern ports today"
    )
    frames = []
    for step in range((SIZE[0] + measure_text_width(text, 22)) // speed + 2):
        frame, band = create_background(step), np.full((40, SIZE[0] - 2 * inset, 3), 60, np.uint8)
        frame[-40:, inset : SIZE[0] - inset] = draw_text(
            band, text, band.shape[1] - speed * step, 28, 22
        )
        frames.append(frame)
    run = EngineRun(frames)
    assert " ".join(line.text for line in run.lines) == text
    assert run.cues == []


@pytest.mark.parametrize("colour", [(255, 255, 255), (0, 255, 255)])
def test_marks_and_accents_are_kept(colour):
    run = EngineRun(create_caption_frames(16, ("- Sí, señor... 3.5%", 2, 14), colour=colour))
    assert run.cues == [("- Sí, señor... 3.5%", 0.08, 0.56)]


def test_captions_at_top_and_bottom_stay_apart_and_keep_their_rows():
    frames = create_caption_frames(24, ("and close the door.", 4, 20))
    for frame in frames[4:20]:
        draw_text(draw_text(frame, "Come inside", y=300), "Station master", y=45)
    assert EngineRun(frames).cues == [
        ("Station master", 0.16, 0.8),
        ("Come inside\nand close the door.", 0.16, 0.8),
    ]


def test_logos_titles_and_signs_are_not_captions():
    frames = create_caption_frames(50, ("First words", 4, 22), ("Other talk", 26, 46))
    for step, frame in enumerate(frames):
        draw_text(draw_text(frame, "NEWS24", 520, 35, 20), "Evening Report", y=40)
        draw_text(frame, "BAKERY", 380 - 3 * step, 260)
    run = EngineRun(frames)
    assert [text for text, _, _ in run.cues] == ["First words", "Other talk"]
    assert {"NEWS24", "Evening Report", "BAKERY"} < {line.text for line in run.lines}


def test_caption_that_fills_a_short_clip_is_a_caption():
    assert EngineRun(create_caption_frames(20, ("All alone here", 0, 20))).cues == [
        ("All alone here", 0, 0.8)
    ]


@pytest.mark.parametrize("title_from", [0, 55])
def test_title_beside_a_caption_is_no_part_of_it_whichever_came_first(title_from):
    text, still = "We walked down to the old harbour", create_background(size=(854, 360))
    left, right = (854 - measure_text_width(text)) // 2, (854 + measure_text_width(text)) // 2
    frames = [still.copy() for _ in range(100)]
    for frame in frames[title_from:]:
        draw_text(frame, "NORTHERN LIGHTS", right - 60, height=24)
    for frame in frames[40:90]:
        frame[-54:-14, left - 3 : right + 3] = 0
        draw_text(frame, text)
    assert (text, 1.6, 3.6) in EngineRun(frames).intervals


@pytest.mark.parametrize(
    "texts",
    [
        ("I can.", "I can't."),
        ("He was there.", "She was there."),
        ("Why would she?", "What would she?"),
    ],
)
def test_similar_captions_stay_separate(texts):
    run = EngineRun(create_caption_frames(24, (texts[0], 2, 12), (texts[1], 12, 22)))
    assert run.intervals == [(texts[0], 0.08, 0.48), (texts[1], 0.48, 0.88)]


def test_fast_counter_gives_every_value():
    values = [f"SCORE {value}" for value in range(1276, 1292)]
    frames = [draw_text(create_background(step), values[step // 3], 30, 50) for step in range(48)]
    expected = [
        (text, round(0.12 * i, 3), round(0.12 * (i + 1), 3)) for i, text in enumerate(values)
    ]
    assert EngineRun(frames).intervals == expected


def test_page_scrolled_in_steps_gives_each_row_once():
    words = "anchor basket candle desert engine forest garden harbor jacket kettle".split()
    rng = np.random.default_rng(0)
    rows = [" ".join(rng.choice(words, 4, replace=False)) for _ in range(14)]
    page = np.full((40 * len(rows) + 20, 640, 3), 245, np.uint8)
    for index, row in enumerate(rows):
        cv2.putText(page, row, (30, 35 + 40 * index), (20, 20, 20), FONT, 22, 400)
    frames = [page[120 * (step // 6) :][:335] for step in range(18)]
    assert sorted(line.text for line in EngineRun(frames).lines) == sorted(rows)


def test_moving_watermark_does_not_join_a_caption():
    frames, text = [], "They were on the table"
    for step in range(40):
        frame = create_background(step) // 2
        cv2.putText(frame, "@harbor", (380 + 4 * step, 338), (170,) * 3, FONT, 22, 700)
        frames.append(draw_text(frame, text) if 8 <= step < 36 else frame)
    assert EngineRun(frames).cues == [(text, 0.32, 1.44)]


def test_late_second_row_starts_a_new_cue():
    frames = create_caption_frames(50, ("- In the car.", 25, 46))
    for frame in frames[3:46]:
        draw_text(frame, "- Where is the map?", y=298)
    assert EngineRun(frames).cues == [
        ("- Where is the map?", 0.12, 1),
        ("- Where is the map?\n- In the car.", 1, 1.84),
    ]


SENTENCES = [
    "I can.", "I can't.", "Yes", "Gate 12 is open", "Gate 13 is open", "She was there.",
    "He was there.", "Come here", "Come here now", "Where are you going?",
]  # fmt: skip
CUE_SPECS = st.tuples(
    st.sampled_from(SENTENCES), st.sampled_from([0, 0, 3, 9]), st.integers(10, 20)
)


@settings(max_examples=12)
@given(st.lists(CUE_SPECS, min_size=2, max_size=5), st.integers(0, 5))
def test_any_sequence_of_cues_comes_back_exactly(specs, seed):
    cues, end = [], 2
    for text, gap, length in specs:
        start = end + (max(gap, 3) if cues and cues[-1][0] == text else gap)
        cues.append((text, start, end := start + length))
    run = EngineRun(create_caption_frames(end + 3, *cues, seed=seed))
    assert run.cues == [
        (text, round(start / 25, 3), round(end / 25, 3)) for text, start, end in cues
    ]


def test_earlier_caption_survives_when_fragments_of_the_next_one_merge(monkeypatch):
    frames = create_caption_frames(
        24, ("Hold on", 1, 12), ("Nobody else had heard it", 12, 24), x=40
    )
    are_separate = Layers.are_separate

    def split_after_two_words(self, first, second):
        is_word = isinstance(first, np.ndarray) and isinstance(second, np.ndarray)
        return first[0] < 190 < second[0] if is_word else are_separate(self, first, second)

    monkeypatch.setattr(Layers, "are_separate", split_after_two_words)
    assert ("Hold on", 0.04, 0.48) in EngineRun(frames).intervals


def test_changed_digit_does_not_jump_to_an_equal_glyph_in_another_line():
    page = draw_text(np.full((360, 640, 3), 40, np.uint8), "8275.4", 200, 140)
    frames = [draw_text(page.copy(), digit, 200, 220) for digit in "888881111177777"]
    expected = {("8275.4", 0, 0.6), ("8", 0, 0.2), ("1", 0.2, 0.4), ("7", 0.4, 0.6)}
    assert set(EngineRun(frames).intervals) == expected


def test_lone_digits_replace_each_other_whatever_their_ink_coverage():
    digits, frames = "8797479187", []
    for digit in digits:
        frame = np.full((*SIZE[::-1], 3), 196, np.uint8)
        cv2.putText(frame, digit, (240, 230), (36, 36, 36), FONT, 26, 700)
        frames += [frame] * 25
    expected = [(digit, index, index + 1) for index, digit in enumerate(digits)]
    assert EngineRun(frames).intervals == expected
