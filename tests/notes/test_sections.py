from dataclasses import replace

import pytest

from spotter.notes.sections import iter_sections
from tests.notes.support import (
    CODE_ROWS,
    SIZE,
    create_code_lines,
    create_line,
    create_long_code,
    create_scrolled_lines,
    create_slide,
    sort_lines,
)

ITEMS = ["Measure before changing", "Cache the slow requests", "Review the budget"]
OTHER_ITEMS = ["Queues absorb bursts", "Workers drain them"]


def get_sections(lines):
    """Return the start, title and rows of each section."""
    return [
        (round(each.start), each.title, [row for b in each.blocks for row in b.format_rows()])
        for each in iter_sections(sort_lines(lines), *SIZE)
    ]


def test_slide_with_builds_is_one_section_whose_image_is_complete():
    lines = create_slide("Latency", ITEMS, 0, 9, 3) + create_slide("Load", OTHER_ITEMS, 9, 12)
    assert get_sections(lines) == [(0, "Latency", ITEMS), (9, "Load", OTHER_ITEMS)]
    assert 6 < next(iter_sections(sort_lines(lines), *SIZE)).image_time < 9


def test_slides_that_share_their_title_or_their_body_are_distinct():
    lines = create_slide("Step 1", ITEMS, 0, 5) + create_slide("Step 2", ITEMS, 5, 10)
    lines += create_slide("Step 2", OTHER_ITEMS, 10, 15)
    expected = [(0, "Step 1", ITEMS), (5, "Step 2", ITEMS), (10, "Step 2", OTHER_ITEMS)]
    assert get_sections(lines) == expected


def test_crossfade_leaves_each_line_on_its_slide():
    lines = create_slide("Load", OTHER_ITEMS, 0, 5.3) + create_slide("Latency", ITEMS, 5, 10)
    assert get_sections(lines) == [(0, "Load", OTHER_ITEMS), (5, "Latency", ITEMS)]


def test_revisited_slide_appears_once_and_complete():
    lines = create_slide("Latency", ITEMS[:2], 0, 5) + create_slide("Load", OTHER_ITEMS, 5, 10)
    lines += create_slide("Latency", ITEMS, 10, 15) + create_slide("Load", OTHER_ITEMS, 15, 20)
    assert get_sections(lines) == [(0, "Latency", ITEMS), (5, "Load", OTHER_ITEMS)]


def test_pointer_and_inset_do_not_change_a_slide():
    title, first, *others = create_slide("Latency", ITEMS, 0, 9)
    covered = replace(first, text="Measure be ore changing", start=4, score=0.6)
    noise = create_line("oIo", 1100, 600, 2, 2.8)
    lines = [title, replace(first, end=4), covered, *others, noise]
    assert get_sections(lines) == [(0, "Latency", ITEMS)]


def test_footers_and_page_numbers_are_omitted_from_a_long_talk():
    lines, expected = [create_line("Annual seminar", 70, 670, 0, 400, size=16)], []
    for index in range(80):
        start, items = 5 * index, [f"{item} {index}" for item in ITEMS]
        lines += create_slide(f"Part {index}", items, start, start + 5)
        lines.append(create_line(str(index + 1), 900, 670, start, start + 5, size=16))
        expected.append((start, f"Part {index}", items))
    assert get_sections(lines) == expected


@pytest.mark.parametrize("speed", [20, 150, 700])
def test_smoothly_scrolled_code_is_one_text_under_its_title_bar(speed):
    rows = create_long_code(45)
    lines = create_scrolled_lines(rows, speed)
    lines.append(create_line("table.py - Editor", 540, 8, 0, lines[-1].end, size=18))
    assert get_sections(lines) == [(0, "table.py - Editor", rows)]


def test_code_scrolled_down_and_up_in_untracked_steps_is_one_text():
    rows, lines = create_long_code(60), []
    for index, offset in enumerate([10, 20, 30, 40, 25, 12, 0]):
        lines += create_code_lines(rows[offset : offset + 20], start=index, end=index + 1)
    assert get_sections(lines) == [(0, None, rows)]


def test_typed_line_is_complete():
    rows = ["total = compute_sum(rows)", "print(total, file=log)", "limit = 10"]
    lines = create_code_lines(rows, end=20)
    lines += create_code_lines([*rows[:2], "limit = 10 * len(rows)"], start=20, end=22)
    assert get_sections(lines)[0][2][-1] == "limit = 10 * len(rows)"


def test_line_numbers_are_removed_from_code():
    numbers = create_code_lines([str(number) for number in range(21, 28)], left=40)
    assert get_sections(numbers + create_code_lines(CODE_ROWS)) == [(0, None, CODE_ROWS)]


def test_running_clock_is_omitted():
    lines = [create_line(f"12:00:0{time}", 1100, 20, time, time + 1, size=16) for time in range(9)]
    assert get_sections(lines + create_slide("Latency", ITEMS, 0, 9)) == [(0, "Latency", ITEMS)]
