"""Votes and merge rules on fake readings."""

from itertools import count

import numpy as np
import pytest

from spotter.appearance.motion import Trajectory
from spotter.config import TrackerConfig
from spotter.core.recognition import LineRecognition
from spotter.track.segment import Segment, count_absorbed
from spotter.track.voting import align_words

CONFIG, LINE_BOX = TrackerConfig(), np.array([200, 50, 400, 20, 0, 1], np.float32)


def create_reading(text, score=0.95, *, is_reversed=False):
    """Return a reading in which each character is 10 px wide and `_` is a space that was lost."""
    rows, texts, left = [], [], 0
    for word in text.split(" "):
        if word:
            center = left + 5 * len(word)
            rows.append([400 - center if is_reversed else center, 50, 10 * len(word), 20, 0, score])
            texts.append(word.replace("_", ""))
        left += 10 * len(word) + 10
    return LineRecognition(np.array(rows, np.float32), tuple(texts), probability=score)


def create_segment(*readings, start=0.0, end=1.0):
    readings = [create_reading(r) if isinstance(r, str) else r for r in readings]
    segment, ids = Segment(Trajectory(LINE_BOX, start, CONFIG), start, readings[0]), count(1)
    for reading in readings:
        segment.add_votes(reading, align_words(segment.slots, reading, LINE_BOX), 1, start, ids)
    segment.end, segment.is_confirmed = end, True
    return segment


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        (["Gate 12 open", "Gale 12 open", "Gate 12 oqen"], "Gate 12 open"),
        (["Gate_12 open", "Gate 12 open", "Gate 12 open"], "Gate 12 open"),
        (["Gate 12 open n", "Gate 12 open", "Gate 12 open", "Gate 12 open"], "Gate 12 open"),
        (["     12 open", "Gate 12 open"], "Gate 12 open"),
    ],
)
def test_each_position_takes_its_majority(readings, expected):
    assert create_segment(*readings).text == expected


def test_high_score_outweighs_a_low_one():
    assert create_segment(create_reading("Gate"), create_reading("Gale", 0.55)).text == "Gate"


def test_disagreement_lowers_the_score():
    assert create_segment("Gate", "Gate").score > 0.9 > 0.7 > create_segment("Gate", "Gale").score


def test_words_keep_their_ids_through_votes():
    segment = create_segment("Gale 12", "Gate 12", "Gate 12 open")
    assert [(text, word_id) for text, word_id, _ in segment.words] == [
        ("Gate", 1),
        ("12", 2),
        ("open", 3),
    ]


def test_right_to_left_words_stay_in_logical_order():
    readings = (
        create_reading(text, is_reversed=True) for text in ("אב גד הו", "אב גד", "אב גד הו")
    )
    assert create_segment(*readings).text == "אב גד הו"


@pytest.mark.parametrize(
    ("texts", "duration", "expected"),
    [
        (["I", "I know", "I know that"], 0.3, 1),  # A reveal.
        (["I", "I know", "I know that"], 1.0, 0),
        (["I can", "I can't", "Why not"], 0.3, 0),
        (["MAIN STREET", "MA REET", "MAIN STREET"], 0.3, 2),  # An occlusion.
        (["MAIN STREET", "MA REET", "MAIN STREET"], 1.0, 0),
        (["Level 5", "Level 6", "Level 5"], 0.2, 0),
        (["1280", "1281", "1282"], 0.04, 0),
    ],
)
def test_only_reveals_and_occlusions_merge(texts, duration, expected):
    times = [(index * duration, (index + 1) * duration) for index in range(len(texts))]
    segments = [create_segment(t, start=a, end=b) for t, (a, b) in zip(texts, times, strict=True)]
    assert count_absorbed(segments, CONFIG) == expected
