from dataclasses import replace
from itertools import count, islice

import pytest

from spotter.captions.cues import iter_cues
from spotter.results import Keyframe
from tests.captions.support import HEIGHT, WIDTH, build_cue_list, build_timed_texts, create_line

UPPER_Y = 618


def test_row_that_stays_while_the_other_changes_is_in_both_cues():
    lines = [create_line("Listen:", 1, 5, y=UPPER_Y)]
    lines += create_line("first", 1, 3), create_line("second", 3, 5)
    assert build_timed_texts(lines) == [("Listen:\nfirst", 1, 3), ("Listen:\nsecond", 3, 5)]


def test_rows_that_start_and_end_frames_apart_are_one_cue():
    lines = create_line("upper", 1, 3, y=UPPER_Y), create_line("lower", 1.08, 2.92)
    assert build_timed_texts(lines) == [("upper\nlower", 1, 3)]


def test_rows_of_consecutive_cues_that_overlap_by_a_frame_give_no_mixed_cue():
    lines = [create_line("one", 1, 3, y=UPPER_Y), create_line("two", 1, 3.04)]
    lines += create_line("three", 3, 5, y=UPPER_Y), create_line("four", 3.04, 5)
    assert build_timed_texts(lines) == [("one\ntwo", 1, 3), ("three\nfour", 3, 5)]


def test_dissolve_gives_no_cue_with_both_texts():
    lines = create_line("And so?", 1, 2.12), create_line("Stay down!", 2, 3)
    assert build_timed_texts(lines) == [("And so?", 1, 2), ("Stay down!", 2, 3)]


def test_brief_line_before_a_dissolve_is_not_joined_with_the_next_text():
    lines = create_line("And so?", 1.88, 2.04), create_line("Stay down!", 2, 3)
    assert build_timed_texts(lines) == [("And so?", 1.88, 2), ("Stay down!", 2, 3)]


def test_late_second_row_starts_a_new_cue():
    lines = create_line("upper", 1, 3, y=UPPER_Y), create_line("lower", 2, 3)
    assert build_timed_texts(lines) == [("upper", 1, 2), ("upper\nlower", 2, 3)]


def test_equal_text_is_two_cues_after_a_gap_and_one_cue_without():
    lines = create_line("No.", 1, 2), create_line("No.", 2.08, 3), create_line("No.", 3, 4)
    assert build_timed_texts(lines) == [("No.", 1, 2), ("No.", 2.08, 4)]


def test_invisible_keyframe_interval_splits_the_cue():
    line = create_line("No.", 1, 4)
    keyframes = tuple(Keyframe(time, line.polygon, time != 2) for time in (1, 2, 3))
    assert build_timed_texts([replace(line, keyframes=keyframes)]) == [("No.", 1, 2), ("No.", 3, 4)]


def test_values_briefer_than_the_tolerance_are_all_kept():
    values = [create_line(str(index), index / 10, (index + 1) / 10) for index in range(5)]
    cues = build_cue_list([create_line("LAP", 0, 0.5, y=UPPER_Y), *values])
    assert [cue.text for cue in cues] == [f"LAP\n{index}" for index in range(5)]


def test_line_without_duration_gives_a_cue():
    assert [cue.text for cue in build_cue_list([create_line("EXIT", 0, 0)])] == ["EXIT"]


def test_scrolled_rows_are_ordered_by_their_keyframes():
    first = create_line("first", 0, 2, path=[(0, 0, 0), (0.8, 0, 0), (1, 0, -42)])
    expected = [("first", 0, 1), ("first\nsecond", 1, 2)]
    assert build_timed_texts([first, create_line("second", 1, 2, y=659)]) == expected


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [("good", "day", "good day"), ("עולם", "שלום", "שלום עולם")],
)
def test_parts_of_one_row_are_joined_in_reading_order(left, right, expected):
    lines = create_line(left, 1, 2, 630, alignment=1), create_line(right, 1, 2, 650, alignment=0)
    assert build_timed_texts(lines) == [(expected, 1, 2)]


def test_distant_simultaneous_rows_are_separate_cues_from_top_to_bottom():
    cues = build_cue_list([create_line("below", 1, 2), create_line("above", 1, 2, y=50)])
    assert [(cue.text, cue.top) for cue in cues] == [("above", True), ("below", False)]


@pytest.mark.parametrize(
    ("x", "fraction", "expected"), [(500, 0, "left"), (300, 0.5, "center"), (700, 1, "right")]
)
def test_alignment_is_the_anchor_that_the_rows_share(x, fraction, expected):
    upper = create_line("a much longer upper row", 1, 2, x, UPPER_Y, fraction)
    (cue,) = build_cue_list([upper, create_line("short", 1, 2, x, alignment=fraction)])
    assert cue.alignment == expected
    assert cue.box == (upper.polygon[0][0], UPPER_Y, upper.polygon[1][0], 690)


def test_cues_of_an_endless_overlapping_stream_are_yielded_incrementally():
    lines = (create_line(f"row {i}", i, i + 2, y=UPPER_Y + 42 * (i % 2)) for i in count())
    cues = islice(iter_cues(lines, WIDTH, HEIGHT), 3)
    assert [cue.text for cue in cues] == ["row 0", "row 0\nrow 1", "row 2\nrow 1"]
