"""Timed lines with the geometry of rendered text, so that no model is needed."""

from spotter.core.text_boxes import estimate_width
from spotter.results import Keyframe, TimedLine

SIZE = 1280, 720
CODE_ROWS = [
    "def merge_rows(rows, max_len=80):",
    "    result = {}",
    "    for i, row in enumerate(rows):",
    "        if len(row) <= max_len:  # Skip long rows.",
    "            result[i] = row.strip()",
    "",
    "    return result",
]


def create_polygon(left, top, width, height):
    return (left, top), (left + width, top), (left + width, top + height), (left, top + height)


def create_line(text, left, top, start=0.0, end=5.0, size=24, score=0.9):
    """Return a static line in a proportional font of `size` pixels."""
    polygon = create_polygon(left, top, size * estimate_width(text), size)
    return TimedLine(text, start, end, score, (), polygon, start, True)


def create_code_line(row, top, start=0.0, end=5.0, left=100, size=20):
    """Return a monospaced `row` as it is read: without indentation or repeated spaces."""
    cell_width, indent = 0.6 * size, len(row) - len(row.lstrip())
    polygon = create_polygon(left + indent * cell_width, top, len(row.strip()) * cell_width, size)
    return TimedLine(" ".join(row.split()), start, end, 0.9, (), polygon, start, True)


def create_code_lines(rows, top=100, size=20, **fields):
    return [
        create_code_line(row, top + 1.4 * size * index, size=size, **fields)
        for index, row in enumerate(rows)
        if row
    ]


def create_slide(title, items, start, end, build_interval=0.0):
    return [create_line(title, 70, 50, start, end, size=44)] + [
        create_line(item, 90, 170 + 60 * index, start + build_interval * index, end)
        for index, item in enumerate(items)
    ]


def create_long_code(row_count):
    """Return rows that repeat, and whose outermost level is off screen most of the time."""
    rows = ["class Table:"]
    for index in range(row_count // 5):
        rows += [f"    def get_{index}(self, key):", "        if key:"]
        rows += [f"            return self.rows[{index}]", "        return None", ""]
    return rows[:-1]


def create_scrolled_lines(rows, speed):
    """Return the tracked lines of `rows`, which scroll at `speed` pixels per second after 1 s."""
    stop_time = 1 + (60 + 28 * len(rows) - 680) / speed
    lines = []
    for index, row in enumerate(rows):
        top = 60 + 28 * index
        start = 0 if top <= 690 else 1 + (top - 690) / speed
        end = exit_time if (exit_time := 1 + (top - 40) / speed) < stop_time else stop_time + 1
        keyframes = tuple(
            Keyframe(time, create_code_line(row, top - speed * max(time - 1, 0)).polygon)
            for time in sorted({start, max(start, 1), min(end, stop_time)})
        )
        if text := " ".join(row.split()):
            polygon = keyframes[0].polygon
            lines.append(TimedLine(text, start, end, 0.9, (), polygon, start, False, keyframes))
    return lines


def sort_lines(lines):
    return sorted(lines, key=lambda line: (line.start, line.polygon[0][::-1]))
