import random
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.captions.selection import iter_classified_lines, select_captions
from spotter.results import TextStyle
from tests.captions.support import (
    HEIGHT,
    WIDTH,
    build_timed_texts,
    create_line,
    create_series,
    select_texts,
)

TEXTS = ["The kettle is on.", "Did anyone feed the cat?", "We can go after lunch."]
OTHER_TEXTS = ["Not that I know of.", "Bring a coat, please.", "Why would it matter?"]
SHORT_DURATION = 4.8  # Seconds; the default series of three texts ends at 4.4.


@pytest.mark.parametrize(
    "placement",
    [
        {},
        {"x": 60, "alignment": 0},
        {"x": 1230, "alignment": 1},
        {"y": 350},
        {"y": 50},
    ],
    ids=["bottom", "left", "right", "middle", "top"],
)
def test_series_is_selected_at_any_anchor(placement):
    logo = create_line("NOVA 24", 0, SHORT_DURATION, x=1240, y=20, alignment=1)
    assert select_texts([logo, *create_series(TEXTS, **placement)], SHORT_DURATION) == TEXTS


@pytest.mark.parametrize(
    "distractors",
    [
        [create_line("Ten ways to cook rice", 0, 20, y=60)],
        [create_line("Ada Moreau", 2.2, 7, 50, 480, 0), create_line("Pilot", 2.2, 7, 50, 515, 0)],
        [create_line("HARDWARE STORE", 0, 5, path=[(0, 0, 0), (5, -120, 0)])],
        [create_line("@clips", 0, 5, x=120, y=600, path=[(0, 0, 0), (5, 1000, 100)])],
        [create_line("Main Street", 1, 3, fixed=False, y=500)],
        create_series([f"14:07:{second:02}" for second in range(20)], 0, 1, 0, x=100, y=20),
        create_series([f"SCORE {value}" for value in range(1280, 1330)], 0, 0.4, 0, x=150, y=40),
        [create_line(None, 1, 2)],
    ],
    ids=["title", "lower_third", "sign", "watermark", "no_keyframes", "clock", "counter", "unread"],
)
@pytest.mark.parametrize("expected", [TEXTS + OTHER_TEXTS, []], ids=["captions", "no_captions"])
def test_distractors_are_not_selected(distractors, expected):
    assert select_texts(create_series(expected) + distractors, 20) == expected


@pytest.mark.parametrize(("start", "end", "duration"), [(0, 4, 4), (0.4, 4.4, 4.8), (30, 32, 60)])
def test_lone_caption_is_selected(start, end, duration):
    assert select_texts([create_line("Only me here", start, end)], duration) == ["Only me here"]


def test_score_bar_is_not_selected():
    cells = [create_line("TEAM", 0, 4, x) for x in (130, 330, 640, 830, 1030)]
    assert select_texts(cells, 4) == []


@pytest.mark.parametrize("text", ["7", "K", "好", "OK"])
def test_brief_single_character_caption_is_selected_in_its_series(text):
    lines = [*create_series(TEXTS), create_line(text, 4.4, 4.8)]
    assert select_texts(lines, 6) == [*TEXTS, text]


def test_caption_of_sixteen_seconds_is_selected():
    intervals = (0.4, 1.6), (1.8, 18.2), (18.4, 19.6)
    lines = [create_line(text, *times) for text, times in zip(TEXTS, intervals, strict=True)]
    assert select_texts(lines, 20) == TEXTS


@pytest.mark.parametrize("x", [640, 420])
def test_relocated_caption_is_selected_in_a_gap_of_the_series(x):
    lines = create_series(TEXTS)
    lines[1] = create_line(TEXTS[1], lines[1].start, lines[1].end, x, y=360)
    assert select_texts(lines, SHORT_DURATION) == TEXTS


@pytest.mark.parametrize(
    ("first", "second"), [({"y": 70}, {}), ({"x": 850, "y": 590}, {"x": 420, "y": 645})]
)
def test_simultaneous_series_are_both_selected(first, second):
    lines = create_series(TEXTS[:2], **first) + create_series(OTHER_TEXTS[:2], **second)
    assert sorted(select_texts(lines, 3.4)) == sorted(TEXTS[:2] + OTHER_TEXTS[:2])


def test_label_that_appears_with_a_caption_is_not_stacked_with_it():
    label = create_line("Tomato Soup", 1.8, 3.9, x=760, y=612, height=24)
    texts = TEXTS + OTHER_TEXTS
    assert select_texts([*create_series(texts), label], 9) == texts


def test_plate_that_waits_and_then_moves_down_is_not_selected():
    plate = create_line("BD21 XQL", 0, 3.6, y=540, path=[(0, 0, 0), (1.4, 0, 0), (3.4, 10, 160)])
    assert select_texts([*create_series(TEXTS), plate], SHORT_DURATION) == TEXTS


def test_late_second_row_and_row_that_stays_are_selected():
    lines = create_series(TEXTS)
    lines += [create_line("Listen to me:", 0.4, 3, y=618), create_line("Fine.", 3.8, 4.4, y=618)]
    assert sorted(select_texts(lines, SHORT_DURATION)) == sorted(line.text for line in lines)


def test_row_that_jumps_down_between_two_cues_is_selected():
    path = [(4.6, 0, 0), (5.4, 0, 0), (5.44, 0, 42)]
    lines = [*create_series(TEXTS), create_line("Me neither", 4.6, 6.4, y=618, path=path)]
    lines += create_line("Right", 4.6, 5.4), create_line("So then", 5.44, 6.4, y=618)
    assert sorted(select_texts(lines, 7)) == sorted(line.text for line in lines)


def test_ends_of_covered_text_beside_a_caption_are_not_selected():
    lines = create_series(TEXTS, style=TextStyle(190, 165, 4))
    for caption in list(lines):
        (left, _), (right, _) = caption.polygon[:2]
        times, style = (caption.start, caption.end), TextStyle(215, 105, 3)
        lines.append(create_line("Darauf habe", *times, left - 5, 664, 1, 25, style=style))
        lines.append(create_line("geeinigt.", *times, right + 5, 664, 0, 25, style=style))
    assert select_texts(lines, SHORT_DURATION) == TEXTS


def test_slowly_moving_sign_that_is_briefly_uncovered_is_not_selected():
    path, style = [(4.4, 0, 0), (4.8, -10, 0)], TextStyle(155, 104, 6)
    sign = create_line("HARDWARE AND", 4.4, 4.8, path=path, style=style)
    lines = [*create_series(TEXTS, style=TextStyle(190, 160, 4)), sign]
    assert select_texts(lines, SHORT_DURATION) == TEXTS


def test_shaking_caption_is_selected():
    rng = random.Random(0)
    path = [(step / 25, rng.randint(-8, 8), rng.randint(-8, 8)) for step in range(10, 50)]
    assert select_texts([create_line(TEXTS[0], 0.4, 2, path=path, fixed=True)], 3) == TEXTS[:1]


def test_roll_up_rows_are_selected():
    texts, lines = [text.upper() for text in TEXTS + OTHER_TEXTS], []
    for index, text in enumerate(texts):
        start = index + 0.2
        path = [(start, 0, 0), (index + 1, 0, 0), (start + 1, 0, -43)]
        path += [(index + 2, 0, -43), (start + 2, 0, -86)]
        lines.append(create_line(text, start, min(index + 3, 6), 320, alignment=0, path=path))
    assert select_texts(lines, 6.4) == texts


def iter_long_stream(cue_count):
    rng = random.Random(0)
    yield create_line("NOVA 24", 0, 2 * cue_count, x=1200, y=20)
    for index in range(cue_count):
        yield create_line(rng.choice(TEXTS + OTHER_TEXTS) + f" {index}", 2 * index, 2 * index + 1.5)


def test_memory_does_not_grow_with_the_line_count():
    def measure_peak_bytes(cue_count):
        tracemalloc.start()
        span = 0, 2 * cue_count
        results = iter_classified_lines(lambda: iter_long_stream(cue_count), WIDTH, HEIGHT, span)
        assert sum(is_caption for _, is_caption in results) == cue_count
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(600) < measure_peak_bytes(60) + 100_000


WORDS = "we never saw them leave because the morning train had already gone north".split()
SENTENCES = st.randoms(use_true_random=True).map(
    lambda rng: " ".join(rng.sample(WORDS, rng.randint(2, 6))).capitalize() + rng.choice(".?!")
)
CUE_PLANS = st.tuples(
    st.sampled_from([0, 0, 2, 5, 40]),  # Frames since the previous cue.
    st.integers(10, 120),  # Duration in frames.
    st.lists(SENTENCES, min_size=1, max_size=2),
)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    plans=st.lists(CUE_PLANS, min_size=4, max_size=12, unique_by=lambda plan: plan[2][0]),
    anchor=st.sampled_from([(640, 660, 0.5), (640, 380, 0.5), (60, 660, 0), (1220, 660, 1)]),
    distractor_indices=st.sets(st.integers(0, 3)),
)
def test_generated_cues_are_recovered_exactly(plans, anchor, distractor_indices):
    (x, y, alignment), lines, expected, frame = anchor, [], [], 5
    for gap, length, rows in plans:
        start, end = (frame + gap) / 25, (frame + gap + length) / 25
        frame += gap + length
        expected.append(("\n".join(rows), start, end))
        for index, text in enumerate(reversed(rows)):
            lines.append(create_line(text, start, end, x, y - 42 * index, alignment))
    duration = frame / 25 + 1
    clock_texts = [f"09:41:{second:02}" for second in range(int(duration))]
    distractors = [
        [create_line("NOVA 24", 0, duration, x=1200, y=20)],
        create_series(clock_texts, 0, 1, 0, x=100, y=20),
        [create_line("CORNER SHOP", 0.6, 2.6, y=y, path=[(0.6, 0, 0), (2.6, -200, 10)])],
        [create_line("Ten ways to cook rice", 0, duration, y=90, height=44)],
    ]
    lines += [line for index in distractor_indices for line in distractors[index]]
    assert build_timed_texts(select_captions(lines, WIDTH, HEIGHT, (0, duration))) == expected


def test_every_line_is_returned_in_input_order():
    lines = create_series(TEXTS) + create_series(OTHER_TEXTS, start=0.44, y=618)
    lines += [replace(line, text=None) for line in create_series(TEXTS, start=0.42)]
    lines.sort(key=lambda line: line.start)
    results = list(iter_classified_lines(lambda: lines, WIDTH, HEIGHT, (0, SHORT_DURATION)))
    assert results == [(line, line.text is not None) for line in lines]
