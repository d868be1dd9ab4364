"""Plain text, in a file or on standard output."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from spotter.core.text_layout import Block, arrange_lines, arrange_words
from spotter.notes.transcript import iter_new_rows
from spotter.output.destination import Destination
from spotter.output.escaping import escape_controls, format_timestamp
from spotter.output.line_store import Content, LineStore
from spotter.output.writer import LineWriter
from spotter.results import FrameResult, TimedLine, Word

_OPEN_END = "--:--:--.---"  # The end column of a line that is still on screen.
_UNREAD_TEXT = "(not read)"


def format_rows(texts: Iterable[str | None]) -> str:
    return "".join(f"{escape_controls(text)}\n" for text in texts if text)


def format_blocks(blocks: Iterable[Block]) -> str:
    return "".join(f"{escape_controls(row)}\n" for block in blocks for row in block.format_rows())


class PageWriter(LineWriter):
    """Lays out an image from its words or, for a saved result, from its lines."""

    _words: Sequence[Word] | None = None  # None for a saved result.

    def write(self, frame: FrameResult) -> None:
        self._words = frame.words

    def arrange_image(self) -> list[Block]:
        if self._words is None:
            return arrange_lines(list(self.store.iter_lines()))
        return arrange_words(self._words)


class TextWriter(PageWriter):
    """`.txt`: the text of each line, laid out with the lines that appear with it."""

    def close(self) -> None:
        if self.store.info.kind == "image":
            self.destination.write(format_blocks(self.arrange_image()))
            return
        for row in iter_new_rows(self.store.iter_lines()):
            self.destination.write(f"{escape_controls(row)}\n")


class StdoutWriter(PageWriter):
    """The default output: each line with its times, printed as soon as it finishes.

    A line of a live source is also printed when it is confirmed, because it may never finish.
    """

    content = Content(0)

    def __init__(self, destination: Destination, store: LineStore) -> None:
        super().__init__(destination, store)
        self._active: tuple[TimedLine, ...] = ()
        self._announced_keys: set[tuple[int | None, float]] = set()
        self._has_header = not destination.is_shared

    def write(self, frame: FrameResult) -> None:
        super().write(frame)
        self._write_header()
        if self.store.info.kind == "image":
            return
        rows = list(_iter_timed_rows(_sort_lines(frame.finished))) if frame.finished else []
        if self.store.info.live and frame.active is not self._active:
            self._active = frame.active
            lines = {(line.track_id, line.start): line for line in _sort_lines(frame.active)}
            rows += (
                _format_timed_row(line.start, _OPEN_END, line.text or _UNREAD_TEXT)
                for key, line in lines.items()
                if key not in self._announced_keys
            )
            self._announced_keys = set(lines)
        if rows:
            self.destination.write("".join(rows))

    def close(self) -> None:
        self._write_header()
        if self.store.info.kind == "image":
            self.destination.write(format_blocks(self.arrange_image()))
        elif self._words is None:
            for row in _iter_timed_rows(self.store.iter_lines()):
                self.destination.write(row)

    def _write_header(self) -> None:
        if not self._has_header:
            self._has_header = True
            self.destination.write(format_rows([f"==> {self.store.info.name} <=="]))


def _iter_timed_rows(lines: Iterable[TimedLine]) -> Iterator[str]:
    """Format `lines`, which are sorted by start. Those with equal times are laid out together."""
    for start, group in groupby(lines, lambda line: line.start):
        lines_by_end = defaultdict(list)
        for line in group:
            lines_by_end[format_timestamp(line.end)].append(line)
        for end, page in lines_by_end.items():
            texts = [row for block in arrange_lines(page) for row in block.format_rows() if row]
            texts += [_UNREAD_TEXT for line in page if not line.text]
            yield from (_format_timed_row(start, end, text) for text in texts)


def _format_timed_row(start: float, end: str, text: str) -> str:
    return format_rows([f"{format_timestamp(start)}  {end}  {text}"])


def _sort_lines(lines: Iterable[TimedLine]) -> list[TimedLine]:
    return sorted(lines, key=lambda line: (line.start, line.polygon[0][::-1]))
