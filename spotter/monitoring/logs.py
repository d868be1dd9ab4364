"""Event logs. They are written in place and flushed, so they can be followed and survive a kill."""

import csv
import math
import re
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np

from spotter.core.boxes import rectangles_to_boxes
from spotter.core.geometry import compute_bounds
from spotter.core.layout import sort_reading_order
from spotter.errors import UsageError
from spotter.monitoring.events import MAX_EVENT_DELAY, Event, ReorderBuffer, format_wall_time
from spotter.output.destination import check_replaceable, wrap_write_errors
from spotter.output.structured import escape_cell

_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)*")
_FIXED_COLUMNS = "time", "wall_time", "source"


class JsonlLog:
    """`.jsonl`: one row per event."""

    encoding = "utf-8"

    def __init__(self, name: str) -> None:
        self._name = name
        with wrap_write_errors(name):
            self._file = Path(name).open("w", encoding=self.encoding, newline="")  # noqa: SIM115

    def write(self, text: str) -> None:
        with wrap_write_errors(self._name):
            self._file.write(text)
            self._file.flush()

    def add_event(self, event: Event) -> None:
        self.write(event.to_json() + "\n")

    def advance_time(self, time: float) -> None:
        """Write whatever no event detected after the frame at `time` can precede."""

    def close(self) -> None:
        with wrap_write_errors(self._name), self._file:
            self.advance_time(math.inf)


class CsvLog(JsonlLog):
    """`.csv`: a column per region, and a row for each frame on which any of them changed."""

    encoding = "utf-8-sig"  # Without the byte order mark, Excel uses the system code page.

    def __init__(self, name: str, regions: Sequence[str | None], is_live: bool) -> None:
        super().__init__(name)
        self._table, self._is_live = csv.writer(self), is_live
        self._events = ReorderBuffer[Event](attrgetter("time"))
        self._lines: dict[str | None, dict[int | None, Event]] = {region: {} for region in regions}
        self._time, self._is_lost = 0.0, False
        names = [escape_cell(region or "text") for region in regions]
        self._table.writerow([*_FIXED_COLUMNS[: 3 if is_live else 1], *names])

    def add_event(self, event: Event) -> None:
        if event.event == "lost":  # No further frame will advance the time.
            self.advance_time(math.inf)
            self._write_row([event])
        else:
            self._events.add_item(event)

    def advance_time(self, time: float) -> None:
        events = self._events.pop_before(time - MAX_EVENT_DELAY)
        for _, frame_events in groupby(events, attrgetter("time")):
            self._write_row(list(frame_events))

    def _write_row(self, events: Sequence[Event]) -> None:
        for event in events:
            if event.event in ("lost", "restored"):
                self._is_lost = event.event == "lost"
            elif event.event == "disappear":
                del self._lines[event.region][event.id]
            else:
                self._lines[event.region][event.id] = event
        self._time, wall_time = max(self._time, events[0].time), events[0].wall_time
        row = [f"{self._time:.3f}"]
        if self._is_live and wall_time:
            row += format_wall_time(wall_time), "lost" if self._is_lost else "connected"
        cells = (_format_cell(list(lines.values())) for lines in self._lines.values())
        self._table.writerow(row + ["" if self._is_lost else cell for cell in cells])


def _format_cell(events: Sequence[Event]) -> str:
    """Join the texts of `events` in reading order."""
    if len(events) > 1:
        bounds = np.array([compute_bounds(np.array(event.polygon)) for event in events])
        order = sort_reading_order(rectangles_to_boxes(bounds, np.ones(len(events))))
        events = [events[index] for index in order]
    text = " ".join(event.text or "" for event in events)
    return text if _NEGATIVE_NUMBER.fullmatch(text) else escape_cell(text)


def check_log(name: str, regions: Sequence[str | None], overwrite: bool) -> None:
    """Raise UsageError or OutputError if the log `name` cannot be written."""
    suffix = Path(name).suffix.lower()
    if suffix not in (".csv", ".jsonl"):
        raise UsageError(f"output={name!r}: expected a .csv or .jsonl file")
    if suffix == ".csv" and (reserved := set(_FIXED_COLUMNS).intersection(regions)):
        raise UsageError(f"region {min(reserved)!r} is a fixed column of {name}: rename the region")
    check_replaceable(name, overwrite)
    with wrap_write_errors(name):
        Path(name).parent.stat()


def open_log(name: str, regions: Sequence[str | None], is_live: bool) -> JsonlLog:
    return CsvLog(name, regions, is_live) if name.lower().endswith(".csv") else JsonlLog(name)
