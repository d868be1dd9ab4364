import math
import random
import re
from dataclasses import replace

import pytest

from spotter.core.text_layout import BlockKind, arrange_lines, arrange_words
from spotter.results import Word
from tests.notes.support import (
    CODE_ROWS,
    create_code_line,
    create_code_lines,
    create_line,
    create_polygon,
)

LEFT_COLUMN = ["The first column starts here", "and continues on this row", "until it is complete"]
RIGHT_COLUMN = [
    "Another column follows it",
    "with more of the same words",
    "and ends at this point",
]


def format_rows(blocks):
    return [row for block in blocks for row in block.format_rows()]


def create_column(texts, left, top=150, row_height=36):
    return [create_line(text, left, top + row_height * index) for index, text in enumerate(texts)]


@pytest.mark.parametrize("title_left", [50, 420])
@pytest.mark.parametrize("right_top", [150, 168])
def test_columns_follow_their_title_one_after_the_other(title_left, right_top):
    lines = [create_line("Title", title_left, 80, size=40), *create_column(LEFT_COLUMN, 50)]
    lines += create_column(RIGHT_COLUMN, 640, right_top)
    assert format_rows(arrange_lines(lines)) == ["Title", *LEFT_COLUMN, *RIGHT_COLUMN]


def test_right_to_left_columns_start_at_the_right():
    first, second = ["שלום עולם זה הטור הראשון"] * 2, ["וזה הטור השני של העמוד"] * 2
    lines = create_column(second, 50) + create_column(first, 640)
    assert format_rows(arrange_lines(lines)) == first + second


@pytest.mark.parametrize("angle", [0, 0.15])
def test_table_rows_stay_together_and_keep_empty_cells(angle):
    lines = create_column(["City", "Oslo", "Lima"], 50) + create_column(["Rank", "12", "7"], 500)
    lines += [create_line("Area", 300, 150), create_line("2672", 300, 222)]
    rotation = complex(math.cos(angle), math.sin(angle))
    for index, line in enumerate(lines):
        points = [complex(*point) * rotation for point in line.polygon]
        lines[index] = replace(line, polygon=tuple((point.real, point.imag) for point in points))
    expected = ["City  Area  Rank", "Oslo        12", "Lima  2672  7"]
    assert format_rows(arrange_lines(lines)) == expected


@pytest.mark.parametrize("size", [12, 20, 48])
def test_code_keeps_indentation_and_blank_rows_below_prose(size):
    lines = [create_line("An example of merging", 100, 20, size=size)]
    prose, code = arrange_lines(lines + create_code_lines(CODE_ROWS, size=size))
    assert (prose.kind, code.kind) == (BlockKind.PROSE, BlockKind.CODE)
    assert code.format_rows() == CODE_ROWS


def test_words_of_code_keep_wide_spaces_across_line_indices():
    rows = ["width      = 120        # in pixels", "max_height = 7          # in rows"]
    words = [
        Word(create_polygon(12 * m.start(), 28 * index, 12 * len(m[0]), 20), 1, m[0], line=line)
        for index, row in enumerate(rows)
        for line, m in enumerate(re.finditer(r"\S+", row), 100 * index)
    ]
    assert format_rows(arrange_words(words)) == rows


def test_single_monospaced_row_with_wide_spaces_is_one_row():
    lines = [create_code_line("limit_list =", 0), create_code_line("MAXIMUM_ROW", 0, left=400)]
    assert format_rows(arrange_lines(lines)) == ["limit_list =".ljust(25) + "MAXIMUM_ROW"]


def test_file_list_beside_code_is_a_separate_column():
    names = ["illustrations.txt", "MAIN_WINDOW.md", "little_list.ini", "common_name.py"]
    lines = create_column(names, 0, 100, 28) + create_code_lines(CODE_ROWS, left=400)
    assert format_rows(arrange_lines(lines)) == names + CODE_ROWS


@pytest.mark.parametrize("seed", range(30))
def test_every_line_of_a_random_page_is_written_once(seed):
    rng = random.Random(seed)
    texts = [f"w{index}" + "x" * rng.randrange(20) for index in range(rng.randrange(40))]
    lines = [
        create_line(text, rng.randrange(900), rng.randrange(600), size=rng.choice([12, 24, 40]))
        for text in texts
    ]
    assert sorted(" ".join(format_rows(arrange_lines(lines))).split()) == sorted(texts)


def test_indentation_includes_an_opening_quote_that_the_box_omits():
    rows = [*CODE_ROWS[:2], "    'Merge the rows of one table.'", *CODE_ROWS[2:]]
    lines = create_code_lines(rows)
    lines[2] = replace(
        lines[2], polygon=create_code_line(rows[2].replace("'", " ", 1), 156).polygon
    )
    assert format_rows(arrange_lines(lines)) == rows


def test_one_displaced_row_does_not_indent_the_others():
    lines = [*create_code_lines(CODE_ROWS * 3), create_code_line("main(sys.argv)", 688, left=89)]
    assert format_rows(arrange_lines(lines)) == [*CODE_ROWS * 3, "main(sys.argv)"]
