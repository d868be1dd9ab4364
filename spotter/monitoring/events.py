"""The event type, its JSON form, and a buffer that sorts events by time."""

from bisect import bisect_left, insort
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from spotter.output.escaping import to_json
from spotter.results import Polygon

FORMAT = 1
MAX_EVENT_DELAY = 1.0  # Seconds from an event's frame to its detection, in all but rare cases.
EventKind = Literal["appear", "change", "disappear", "lost", "restored"]


@dataclass(frozen=True, slots=True)
class Event:
    """A line that appeared, changed or disappeared, or a source that was lost or restored."""

    event: EventKind
    time: float  # Seconds: the frame on which it happened.
    text: str | None = None  # For "disappear", the last text.
    previous_text: str | None = None
    region: str | None = None
    polygon: Polygon | None = None
    score: float | None = None
    id: int | None = None  # Shared by a line's events from "appear" to "disappear".
    wall_time: datetime | None = None  # The local time of that frame, for a live source.
    snapshot: Path | None = None
    message: str | None = None  # For "lost" and "restored".

    def to_json(self) -> str:
        """Return the event as one line of JSON."""
        return to_json(
            {
                "format": FORMAT,
                "event": self.event,
                "time": round(self.time, 6),
                "text": self.text,
                "previous_text": self.previous_text,
                "region": self.region,
                "polygon": self.polygon and [[round(x, 1), round(y, 1)] for x, y in self.polygon],
                "score": self.score and round(self.score, 3),
                "id": self.id,
                "wall_time": self.wall_time and format_wall_time(self.wall_time),
                "snapshot": self.snapshot and str(self.snapshot),
                "message": self.message,
            }
        )


def format_wall_time(wall_time: datetime) -> str:
    return wall_time.isoformat(timespec="milliseconds")


class ReorderBuffer[Item]:
    """Sorts items by `get_time`. Items with equal times keep their order."""

    def __init__(self, get_time: Callable[[Item], float]) -> None:
        self._get_time = get_time
        self._items: list[Item] = []

    def add_item(self, item: Item) -> None:
        insort(self._items, item, key=self._get_time)

    def pop_before(self, time: float) -> list[Item]:
        count = bisect_left(self._items, time, key=self._get_time)
        items, self._items[:count] = self._items[:count], []
        return items
