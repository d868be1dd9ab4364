"""The options, properties and status of a source."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spotter.video.frame import Frame

SourceKind = Literal["file", "image", "camera", "stream", "stdin"]


@dataclass(frozen=True)
class SourceInfo:
    name: str  # For display; contains no credentials.
    kind: SourceKind
    live: bool = False  # Frames arrive in real time, and stale frames are dropped.
    path: Path | None = None  # Set only for a file that can be reopened.
    duration: float | None = None  # Seconds of the whole source, from its header.
    rate: float | None = None  # Mean frames per second.
    has_audio: bool = False
    offset: float = 0.0  # Container time of the first frame, in seconds.
    width: int = 0  # Display size of the first delivered frame, in pixels.
    height: int = 0


@dataclass(frozen=True)
class SourceStatus:
    """The loss or the restoration of a live source."""

    connected: bool
    time: float  # Seconds: the last frame before a loss, or the first frame after a restoration.
    message: str


StatusCallback = Callable[[SourceStatus], object]


@dataclass(frozen=True)
class SourceConfig:
    """The validated options of `open_source`."""

    start: float
    end: float
    camera_size: tuple[int, int] | None
    camera_rate: float | None
    timeout: float
    reconnect_timeout: float
    thread_count: int
    on_status: StatusCallback | None


Connection = tuple[SourceInfo, Iterator[Frame]]
