"""The recovery file of a source that cannot be read again, which outlives a killed process."""

import math
import os
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from spotter.output.destination import wrap_write_errors
from spotter.output.escaping import print_message, to_json
from spotter.output.line_store import LineStore, get_unfinished_lines
from spotter.output.result_file import describe_interval, describe_line, describe_source
from spotter.output.text_color import Color
from spotter.results import FrameResult, TimedLine

_CHECKPOINT_INTERVAL = 1.0  # Seconds of source time between updates of the active lines.
# The tracker delays a line that may return or be merged. After these seconds it has discarded it.
_DEPARTURE_TIMEOUT = 3.0


class Journal:
    """A `.json` result that is valid after every frame.

    Each update is one write over the previous trailer: the newly finished lines, and a new trailer
    with the unfinished lines and the duration.
    """

    def __init__(self, output_path: Path, store: LineStore) -> None:
        self._store = store
        self._trailer = b""
        self._trailer_offset = 0
        self._separator = "\n"
        self._next_checkpoint_time = -math.inf
        self._active_lines: tuple[TimedLine, ...] = ()
        self._departed_lines: list[TimedLine] = []
        self.has_lines = False
        for number in count(1):
            self.path = output_path.with_suffix(f".recovery{number if number > 1 else ''}.json")
            try:
                with wrap_write_errors(str(self.path), FileExistsError):
                    self._file = open(self.path, "xb", 0, opener=_open_private)  # noqa: SIM115
                break
            except FileExistsError:
                print_message(
                    f"{self.path} holds the lines of another run; if that run was killed, "
                    f"recover them with: spotter {self.path} -o recovered{output_path.suffix}"
                )

    def write(self, frame: FrameResult) -> None:
        """Record `frame`, which the store already includes. Raises OutputError."""
        has_departures = self._update_departed_lines(frame)
        if not (frame.finished or has_departures) and frame.time < self._next_checkpoint_time:
            return
        self._next_checkpoint_time = frame.time + _CHECKPOINT_INTERVAL
        body = trailer = ""
        if not self._trailer_offset:
            body = to_json(describe_source(self._store)).removesuffix("}") + ',"lines":['
        for line in (self._store.scale_line(line, frame) for line in frame.finished):
            body += self._separator + self._encode_line(line, self._store.get_color(line))
            self._separator = ",\n"
        for line in *self._departed_lines, *get_unfinished_lines(frame):
            trailer += ",\n" if trailer else self._separator
            trailer += self._encode_line(
                self._store.scale_line(replace(line, keyframes=()), frame), None
            )
        self.has_lines |= bool(frame.finished or trailer)
        trailer += f"\n],{to_json(describe_interval(self._store)).removeprefix('{')}\n"
        with wrap_write_errors(str(self.path)):
            self._replace_trailer(body.encode(), trailer.encode())

    def close(self, delete: bool) -> None:
        with suppress(OSError):
            self._file.close()
            if delete:
                self.path.unlink()

    def _update_departed_lines(self, frame: FrameResult) -> bool:
        """Keep the lines that left the screen until they finish. Return whether any just left."""
        if frame.active is self._active_lines and not self._departed_lines:
            return False

        def is_reported(line: TimedLine) -> bool:
            return any(
                other.track_id == line.track_id and other.start <= line.start <= other.end
                for other in (*frame.finished, *frame.active)
            )

        keys = {(line.track_id, line.start) for line in frame.active}
        new_lines = [
            replace(line, end=frame.time)
            for line in self._active_lines
            if (line.track_id, line.start) not in keys
        ]
        self._active_lines = frame.active
        self._departed_lines = [
            line
            for line in (*self._departed_lines, *new_lines)
            if frame.time - line.end < _DEPARTURE_TIMEOUT and not is_reported(line)
        ]
        return bool(new_lines)

    def _encode_line(self, line: TimedLine, color: Color | None) -> str:
        return to_json(describe_line(line, self._store.every_line or None, color))

    def _replace_trailer(self, body: bytes, trailer: bytes) -> None:
        # Padding covers a longer previous trailer; truncating would be a second operation.
        trailer = trailer.ljust(len(self._trailer) - len(body))
        try:
            self._write_at_trailer(body + trailer)
        except OSError:  # On a full disk, restore the previous valid content.
            self._write_at_trailer(self._trailer)
            self._file.truncate()
            raise
        self._trailer_offset, self._trailer = self._trailer_offset + len(body), trailer

    def _write_at_trailer(self, data: bytes) -> None:
        self._file.seek(self._trailer_offset)
        while data:
            data = data[self._file.write(data) :]


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
