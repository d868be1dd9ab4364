import itertools

from hypothesis import given
from hypothesis import strategies as st

from spotter.archive.index import IndexedLine
from spotter.archive.split import compute_intervals, compute_split_times, join_parts

TEXTS = ["Yes", "Gate 12 is open", "Gate 13 is open", "NEWS"]


def create_line(text, start, end, y=0, score=0.9):
    return IndexedLine(text, start, end, score, start, 0, y, 50, 10)


@st.composite
def generate_lines(draw):
    """Generate 20 s of lines in three rows."""
    lines = []
    for row in range(3):
        times = sorted(draw(st.sets(st.integers(0, 80), max_size=12)))
        for start, end in itertools.pairwise(times):
            if draw(st.booleans()):
                lines.append(
                    create_line(draw(st.sampled_from(TEXTS)), start / 4, end / 4, 30 * row)
                )
    return lines


def clip_lines(lines, start, end):
    clipped = [
        create_line(each.text, max(each.start, start), min(each.end, end or 99), each.y)
        for each in lines
    ]
    return [each for each in clipped if each.start < each.end]


@given(generate_lines(), st.sampled_from([1, 2.5, 5, 10]))
def test_joined_parts_equal_whole_video(lines, segment):
    split_times = compute_split_times(20, segment)
    joined = join_parts(
        [clip_lines(lines, *interval) for interval in compute_intervals(split_times)], split_times
    )
    assert sorted((each.text, each.start, each.end, each.y) for each in joined) == sorted(
        (each.text, each.start, each.end, each.y) for each in lines
    )


def test_similar_readings_merge_into_one_line():
    (merged,) = join_parts(
        [[create_line("Gate l2 is", 9.96, 12, score=0.6)], [create_line(TEXTS[1], 10, 15)]], [10]
    )
    assert (merged.text, merged.start, merged.end) == (TEXTS[1], 9.96, 15)


def test_line_that_ends_in_overlap_comes_from_earlier_part():
    whole = create_line("Open daily", 2, 10.6)
    assert join_parts([[whole], [create_line("Open dailyy", 8, 10.3)]], [10]) == [whole]


def test_unmatched_line_comes_from_first_part_that_saw_it_end():
    earlier = [create_line("kept", 8.5, 9), create_line("noise", 11, 12)]
    later = [create_line("edge", 10.2, 10.8), create_line("also", 11, 13)]
    assert [each.text for each in join_parts([earlier, later], [10])] == ["kept", "also"]


def test_split_times_for_short_and_huge_durations():
    assert compute_split_times(None, 120) == compute_split_times(170, 120) == ()
    assert compute_split_times(360, 120) == (120, 240)
    assert len(compute_split_times(1e12, 120)) < 1000


def test_ticker_keeps_words_of_both_parts():
    earlier = create_line("Storm closes the northern harbour unti", 2, 12)
    later = create_line("s the northern harbour until Friday", 8, 20)
    [merged] = join_parts([[earlier], [later]], [10])
    assert merged.text == "Storm closes the northern harbour until Friday"
