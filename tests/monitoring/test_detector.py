"""Events from scripted tracker output, at 25 frames per second."""

from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotter.config import TrackerConfig
from spotter.monitoring.detector import MIN_SCORE, EventDetector
from spotter.monitoring.rules import create_rules
from spotter.results import TimedLine
from spotter.video import Frame

RATE = 25
LUMA = np.zeros((2, 2), np.uint8)


def create_line(text, start_index, *, track_id=1, score=0.95, x=0, fixed=True):
    polygon = (x, 0), (x + 80, 0), (x + 80, 20), (x, 20)
    return TimedLine(text, start_index / RATE, 0, score, (), polygon, 0, fixed, (), None, track_id)


def detect_events(spans, match=(), frame_count=60, outage_index=None, region=None):
    """Each span is (line, first frame, frame after its last). Return (event, detection frame)."""
    (rule,) = create_rules(match, region, None)
    detector, events = EventDetector(rule, count(1), MIN_SCORE, TrackerConfig()), []
    for index in range(frame_count):
        frame = Frame(LUMA, index / RATE, 1 / RATE, None, after_outage=index == outage_index)
        lines = [line for line, first, after in spans if first <= index < after]
        events += [(event, index) for event, _ in detector.process_frame(lines, frame)]
    return events + [(event, frame_count) for event, _ in detector.flush_pending()]


def summarize_events(spans, **options):
    events = detect_events(spans, **options)
    return [(event.event, round(event.time * RATE), event.text) for event, _ in events]


def test_line_that_starts_and_stops_matching_appears_changes_and_disappears():
    texts = "normal", "ERROR 41", "ERROR 47", "normal"
    spans = [(create_line(text, 10 * i), 10 * i, 10 * i + 10) for i, text in enumerate(texts)]
    events = [event for event, _ in detect_events(spans, match=r"ERROR \d+", frame_count=40)]
    assert [(e.event, e.time, e.text, e.previous_text, e.id) for e in events] == [
        ("appear", 0.4, "ERROR 41", None, 1),
        ("change", 0.8, "ERROR 47", "ERROR 41", 1),
        ("disappear", 1.2, "ERROR 47", "ERROR 47", 1),
    ]


def test_events_are_backdated_and_detected_within_four_frames():
    spans = [(create_line("7", 3), 5, 20), (create_line("8", 20), 22, 40)]
    assert [(e.event, e.time, index) for e, index in detect_events(spans)] == [
        ("appear", 0.12, 5),
        ("change", 0.8, 22),
        ("disappear", 1.6, 44),
    ]


@pytest.mark.parametrize(
    "spans",
    [
        pytest.param([(create_line("42", 0), 22, 60)], id="dropout"),
        pytest.param([(create_line("42", 22), 22, 60)], id="new segment"),
        pytest.param([(create_line("42", 22, track_id=2), 22, 60)], id="new track"),
        pytest.param([(create_line("4.2", 0), 20, 60)], id="correction"),
        pytest.param(
            [(create_line("4", 20, score=0.2), 20, 23), (create_line("42", 23), 23, 60)],
            id="brief illegible segment",
        ),
    ],
)
def test_unchanged_text_gives_no_event(spans):
    assert summarize_events([(create_line("42", 0), 0, 20), *spans]) == [("appear", 0, "42")]


def test_merge_that_moves_start_back_gives_no_event():
    spans = [(create_line("Gate 4", 10), 10, 20), (create_line("Gate 4", 2), 20, 60)]
    assert summarize_events(spans) == [("appear", 10, "Gate 4")]


@pytest.mark.parametrize("start_index", [0, 25])
def test_blink_of_five_frames_is_reported(start_index):
    spans = [(create_line("ALARM", 0), 0, 20), (create_line("ALARM", start_index), 25, 60)]
    expected = [("appear", 0, "ALARM"), ("disappear", 20, "ALARM"), ("appear", 25, "ALARM")]
    assert summarize_events(spans) == expected


def test_low_score_reading_waits_for_its_correction():
    spans = [(create_line("48", 0, score=0.6), 0, 3), (create_line("43", 0), 3, 60)]
    assert summarize_events(spans) == [("appear", 0, "43")]


def test_brief_low_score_value_is_reported():
    spans = [(create_line("1", 0, score=0.6), 0, 2), (create_line("2", 2), 2, 60)]
    assert summarize_events(spans) == [("appear", 0, "1"), ("change", 2, "2")]


def test_line_below_min_score_is_not_reported():
    assert summarize_events([(create_line("il", 0, score=0.3), 0, 40)]) == []


def test_word_that_scrolls_into_a_line_appears_when_it_is_read():
    spans = [(create_line("Markets", 0), 0, 30), (create_line("Markets STORM", 0), 30, 60)]
    assert summarize_events(spans, match="STORM") == [("appear", 30, "Markets STORM")]


def test_new_track_is_a_change_only_at_the_same_position():
    old = create_line("open", 0), 0, 20
    near, far = ((create_line("shut", 20, track_id=2, x=x), 20, 60) for x in (30, 300))
    assert summarize_events([old, near])[1:] == [("change", 20, "shut")]
    assert summarize_events([old, far])[1:] == [("appear", 20, "shut"), ("disappear", 20, "open")]


def test_two_counters_that_swap_values_both_change():
    spans = [
        (create_line(text, first, track_id=track_id, x=200 * track_id), first, first + 30)
        for text, first, track_id in [("1", 0, 1), ("2", 0, 2), ("2", 30, 1), ("1", 30, 2)]
    ]
    assert summarize_events(spans)[2:] == [("change", 30, "2"), ("change", 30, "1")]


def test_text_that_is_found_again_after_an_outage_gives_no_event():
    spans = [(create_line("42", 0), 0, 20), (create_line("42", 20, track_id=2), 28, 60)]
    assert summarize_events(spans, outage_index=20) == [("appear", 0, "42")]


def test_end_of_source_reports_pending_events_but_no_visible_line_disappears():
    spans = [
        (create_line("a1", 0), 0, 58),
        (create_line("b2", 59, track_id=2, x=300, score=0.6), 59, 60),
    ]
    assert summarize_events(spans)[1:] == [("disappear", 58, "a1"), ("appear", 59, "b2")]


def test_lines_in_one_row_of_a_region_are_one_text():
    spans = [
        (create_line("km/h", 0, track_id=2, x=200), 0, 8),
        (create_line("km/h", 0, track_id=2, x=200), 10, 40),
        (create_line("87", 0), 0, 20),
        (create_line("9", 20, track_id=3), 22, 50),
    ]
    assert summarize_events(spans, region="speed=0,0,400,30") == [
        ("appear", 0, "87 km/h"),
        ("change", 20, "9 km/h"),
        ("change", 40, "9"),
        ("disappear", 50, "9"),
    ]


def test_value_that_is_confirmed_after_its_unit_is_reported():
    spans = [(create_line("km/h", 5, x=200), 5, 60), (create_line("7", 5, track_id=2), 7, 60)]
    events = summarize_events(spans, region="speed=0,0,400,30", match=r"\d km/h")
    assert events == [("appear", 5, "7 km/h")]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["A1", "A2", "B", None]),
            st.integers(1, 20),
            st.sampled_from([0.2, 0.6, 0.95]),
            st.integers(1, 2),
            st.booleans(),
        ),
        max_size=12,
    ),
    st.sampled_from([None, "a=0,0,400,30"]),
)
def test_events_of_a_position_alternate_and_end_with_a_disappearance(steps, region):
    spans, index, starts = [], 0, {}
    for text, length, score, track_id, is_new_segment in steps:
        if text:
            starts[track_id] = index if is_new_segment else starts.get(track_id, index)
            line = create_line(text, starts[track_id], score=score, track_id=track_id)
            spans.append((line, index, index + length))
        index += length
    open_events = {}
    for event, detection_index in detect_events(spans, "A", index + RATE, region=region):
        previous = open_events.pop(event.id, None)
        assert (previous is None) == (event.event == "appear")
        assert event.text.startswith("A") and event.time <= detection_index / RATE
        assert previous is None or previous.time <= event.time
        if event.event != "disappear":
            assert event.text != event.previous_text
            open_events[event.id] = event
    assert not open_events
