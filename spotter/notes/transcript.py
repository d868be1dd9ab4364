"""The text of a video in order of appearance, with each line laid out in its screen."""

from collections.abc import Iterable, Iterator

from spotter.core.text_boxes import TextBox, create_text_box, iter_words
from spotter.core.text_layout import Block, BlockKind, arrange_boxes
from spotter.notes.snapshots import locate_line
from spotter.results import TimedLine

_MAX_START_DIFFERENCE = 0.25  # Seconds between the lines that appear together.


def iter_new_rows(lines: Iterable[TimedLine]) -> Iterator[str]:
    """Yield rows of text that hold each of `lines`, which are sorted by start, exactly once."""
    indents: dict[TimedLine, int] = {}  # The lines on screen that were yielded.
    for batch in _iter_batches(lines):
        time = batch[-1].start
        indents = {line: indent for line, indent in indents.items() if line.end > time}
        old = {box: line for line in indents if (box := locate_line(line, time))}
        new = {
            locate_line(line, time) or create_text_box(line.text or "", line.polygon): line
            for line in batch
        }
        for block in arrange_boxes([*old, *new]):
            old_indents = {box: indents[line] for box, line in old.items()}
            for text, boxes in _iter_block_rows(block, old_indents):
                indents |= {new[box]: _count_indent(text) for box in boxes}
                yield text


def _iter_batches(lines: Iterable[TimedLine]) -> Iterator[list[TimedLine]]:
    """Group the lines that appear together, and are all on screen at the last one's start."""
    batch: list[TimedLine] = []
    deadline = 0.0
    for line in lines:
        if not line.text:
            continue
        if batch and line.start >= deadline:
            yield batch
            batch = []
        deadline = min(deadline if batch else line.start + _MAX_START_DIFFERENCE, line.end)
        batch.append(line)
    if batch:
        yield batch


def _iter_block_rows(
    block: Block, old_indents: dict[TextBox, int]
) -> Iterator[tuple[str, list[TextBox]]]:
    """Yield the text and the boxes of each row of `block`, without the boxes of `old_indents`."""
    rows = list(zip(block.format_rows(), block.boxes, strict=True))
    # The outermost level of scrolled code may be off screen.
    margins = [old_indents[r[0]] - _count_indent(t) for t, r in rows if r and r[0] in old_indents]
    margin = min(margins, default=0) if block.kind is BlockKind.CODE else 0
    blank_count = 0
    for text, row in rows:
        boxes = list(iter_words(row))
        new_boxes = [box for box in boxes if box not in old_indents]
        if new_boxes == boxes != []:
            yield from [("", [])] * blank_count
            yield " " * margin + text, new_boxes
        else:
            yield from ((box.text, [box]) for box in new_boxes)
        blank_count = 0 if row else blank_count + 1


def _count_indent(text: str) -> int:
    return len(text) - len(text.lstrip(" "))
