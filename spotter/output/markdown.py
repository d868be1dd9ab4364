"""`.md`: notes with one section per slide or scrolled page."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from urllib.parse import quote

from spotter.core.text_boxes import LIST_MARKER, TextBox
from spotter.core.text_layout import Block, BlockKind
from spotter.notes.blocks import remove_line_numbers, split_title
from spotter.notes.sections import Section, iter_sections
from spotter.output.destination import (
    AtomicFile,
    Destination,
    check_path_conflicts,
    check_replaceable,
)
from spotter.output.escaping import escape_controls, format_timestamp
from spotter.output.line_images import encode_jpeg
from spotter.output.line_store import Content, LineStore
from spotter.output.text import PageWriter
from spotter.results import TimedLine

_IMAGE_DIRECTORY_SUFFIX = "-images"
_IMAGE_NAME = re.compile(r"\d{3,}\.jpg")
_MIN_SUBTITLE_Y = 0.75  # A fraction of the frame's height.
_MAX_LEADING = 1.7  # Heights between the rows of one paragraph.
# Inline syntax of CommonMark and of common extensions, and the punctuation that starts a block.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~$&#{}]|^[-+=:]")
_NUMBER_MARKER = re.compile(r"^(\d+)([.)])(?= |$)")
_ORDERED_MARKER = re.compile(r"\d{1,3}[.)] +")


class MarkdownWriter(PageWriter):
    """Writes the images of `NAME.md` to `NAME-images/`, under the same rules as the file."""

    content = Content.LINES | Content.FRAME_IMAGES

    def __init__(self, destination: Destination, store: LineStore) -> None:
        super().__init__(destination, store)
        path = Path(destination.name)
        self._image_directory = path.with_name(path.stem + _IMAGE_DIRECTORY_SUFFIX)
        if isinstance(destination, AtomicFile) and destination.path:  # Fail before the run.
            paths = self._image_directory.glob("*.jpg")
            names = sorted(str(path) for path in paths if _IMAGE_NAME.fullmatch(path.name))
            check_path_conflicts(names, store.info.path)
            for name in names:
                check_replaceable(name, destination.overwrite)

    def close(self) -> None:
        info, write = self.store.info, self.destination.write
        write(f"# {escape_markdown(info.path.name if info.path else info.name)}\n")
        subtitles = (line for line, is_subtitle in self._iter_lines() if is_subtitle)
        subtitle = next(subtitles, None)
        for number, section in enumerate(chain(self._iter_sections(), [None]), 1):
            while subtitle and (section is None or subtitle.start < section.start):
                write(f"\n> {escape_markdown(subtitle.text or '')}\n")
                subtitle = next(subtitles, None)
            if section:
                write("".join(f"\n{part}\n" for part in self._iter_parts(section, number)))

    def _iter_lines(self) -> Iterator[tuple[TimedLine, bool]]:
        """Yield each line, and whether it is a subtitle instead of a part of a slide."""
        store = self.store
        if store.every_line or store.info.kind == "image":
            return ((line, False) for line in store.iter_lines())
        min_y = _MIN_SUBTITLE_Y * store.statistics.height
        return (
            (line, is_caption and line.polygon[0][1] > min_y)
            for line, is_caption in store.iter_classified_lines()
        )

    def _iter_sections(self) -> Iterable[Section]:
        if self.store.info.kind == "image":
            title, blocks = split_title(self.arrange_image())
            return [Section(0, 0, title, list(map(remove_line_numbers, blocks)))]
        lines = (line for line, is_subtitle in self._iter_lines() if not is_subtitle)
        return iter_sections(lines, self.store.statistics.width, self.store.statistics.height)

    def _iter_parts(self, section: Section, number: int) -> Iterator[str]:
        yield f"## {escape_markdown(section.title or f'Slide {number}')}"
        if self.store.info.kind != "image":
            yield f"*{format_timestamp(section.start).partition('.')[0]}*"
        if url := self._write_image(section.image_time, number):
            yield f"![Slide {number}]({url})"
        yield from map(format_block, section.blocks)

    def _write_image(self, time: float, number: int) -> str | None:
        """Write the frame at `time` seconds, and return its relative URL if it is available."""
        destination = self.destination
        if not (isinstance(destination, AtomicFile) and destination.path):
            return None
        if (image := self.store.get_frame_image(time)) is None:
            return None
        self._image_directory.mkdir(exist_ok=True)
        path = self._image_directory / f"{number:03}.jpg"
        destination.add_attachment(str(path), encode_jpeg(image))
        return quote(os.fsencode(f"{path.parent.name}/{path.name}"))


def escape_markdown(text: str) -> str:
    """Return `text` as one line of Markdown that renders as that text."""
    text = _MARKUP.sub(r"\\\g<0>", escape_controls(text.strip()))
    return _NUMBER_MARKER.sub(r"\1\\\2", text)


def format_block(block: Block) -> str:
    match block.kind:
        case BlockKind.CODE:
            code = "\n".join(map(escape_controls, block.format_rows()))
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
            return f"{fence}\n{code}\n{fence}"
        case BlockKind.TABLE:
            header, *rows = ([escape_markdown(cell) for cell in row] for row in block.cells)
            rows = [header, ["---"] * len(header), *rows]
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case BlockKind.PROSE:
            return _format_prose([box for (box,) in block.boxes])


def _format_prose(boxes: list[TextBox]) -> str:
    """Return paragraphs and nested lists. The rows of a wrapped sentence stay in one paragraph."""
    parts: list[str] = []
    levels: list[tuple[float, int]] = []  # The x and the content indent of each open list item.
    for previous, box in pairwise([None, *boxes]):
        assert box
        bullet, number = LIST_MARKER.match(box.text), _ORDERED_MARKER.match(box.text)
        if marker := bullet or number:
            separator = "\n" if levels else "\n\n"
            levels = [level for level in levels if level[0] < box.left - 0.7 * box.height]
            prefix = " " * (levels[-1][1] if levels else 0)
            prefix += "- " if bullet else marker[0].strip() + " "
            levels.append((box.left, len(prefix)))
            parts += separator, prefix + escape_markdown(box.text[marker.end() :])
        elif previous and _is_continuation(box, previous):
            parts += "\n", " " * (levels[-1][1] if levels else 0) + escape_markdown(box.text)
        else:
            levels = []
            parts += "\n\n", escape_markdown(box.text)
    return "".join(parts[1:])


def _is_continuation(box: TextBox, previous: TextBox) -> bool:
    is_adjacent = 0 < box.y - previous.y < _MAX_LEADING * previous.font_size
    return is_adjacent and box.text[0].islower() and box.left < previous.right
