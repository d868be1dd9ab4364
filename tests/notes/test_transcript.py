from spotter.notes.transcript import iter_new_rows
from tests.notes.support import create_line, create_long_code, create_scrolled_lines, sort_lines


def test_scrolled_code_keeps_its_indentation():
    rows = create_long_code(60)
    assert list(iter_new_rows(sort_lines(create_scrolled_lines(rows, 60)))) == rows


def test_changing_cell_is_written_without_its_unchanged_row():
    lines = [create_line("Home", 0, 0), create_line("Away", 0, 40), create_line("0", 200, 40)]
    lines += [create_line(str(index), 200, 0, index / 10, (index + 1) / 10) for index in range(3)]
    assert list(iter_new_rows(sort_lines(lines))) == ["Home  0", "Away  0", "1", "2"]
