"""Removal of the title and of line numbers from the blocks of a page."""

import re
import textwrap
from dataclasses import replace
from itertools import pairwise
from statistics import median

from spotter.core.text_boxes import LIST_MARKER
from spotter.core.text_layout import Block, BlockKind

MIN_TITLE_SCALE = 1.15  # Relative to the font size of the other text.
_MAX_TITLE_ROW_COUNT = 3  # A title may wrap, or follow a header or a date.
_MAX_TITLE_LENGTH = 80  # Characters of a first row that is no larger than the others.
_MIN_NUMBERED_FRACTION = 0.4  # Of the rows of code that has line numbers.
_LINE_NUMBER = re.compile(r" *(\d{1,6})(?= |$)")


def split_title(blocks: list[Block]) -> tuple[str | None, list[Block]]:
    """Return the title of a page, and the other text.

    The title is the largest text of the first rows of prose, or else the first row.
    """
    if not blocks or blocks[0].kind is not BlockKind.PROSE:
        return None, blocks
    first, *rest = blocks
    boxes = [box for (box,) in first.boxes[:_MAX_TITLE_ROW_COUNT]]
    largest = max(boxes, key=lambda box: box.font_size)
    indices = [
        index
        for index, box in enumerate(boxes)
        if MIN_TITLE_SCALE * box.font_size > largest.font_size
        and abs(box.y - largest.y) < _MAX_TITLE_ROW_COUNT * largest.height
    ]
    title_boxes = [boxes[index] for index in indices]
    sizes = [b.font_size for k in blocks for row in k.boxes for b in row if b not in title_boxes]
    if not sizes or largest.font_size < MIN_TITLE_SCALE * median(sizes):
        text = boxes[0].text
        if (
            len(text) > _MAX_TITLE_LENGTH
            or not any(map(str.isalpha, text))
            or LIST_MARKER.match(text)
        ):
            return None, blocks
        indices = [0]
    kept = [index for index in range(len(first.cells)) if index not in indices]
    body = Block(first.kind, [first.cells[i] for i in kept], [first.boxes[i] for i in kept])
    return " ".join(boxes[index].text for index in indices), [body, *rest] if kept else rest


def remove_line_numbers(block: Block) -> Block:
    """Return a code `block` without the line numbers of an editor, if it has them."""
    if block.kind is not BlockKind.CODE:
        return block
    rows = block.format_rows()
    matches = [_LINE_NUMBER.match(row) for row in rows]
    numbers = [(index, int(match[1])) for index, match in enumerate(matches) if match]
    step_count = sum(b[0] - a[0] == b[1] - a[1] for a, b in pairwise(numbers))
    if step_count < max(_MIN_NUMBERED_FRACTION * len(rows), 2):
        return block
    text = "\n".join(
        " " * match.end() + row[match.end() :] if match else row
        for row, match in zip(rows, matches, strict=True)
    )
    return replace(block, cells=[[row] for row in textwrap.dedent(text).split("\n")])
