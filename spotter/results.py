"""The public result types: words, timed lines, and the results and counts of a frame."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from spotter.errors import UsageError

if TYPE_CHECKING:
    from spotter.video import SourceInfo

Polygon = tuple[tuple[float, float], ...]  # Four (x, y) corners, clockwise from the top left.


@dataclass(frozen=True, slots=True)
class Word:
    polygon: Polygon
    score: float  # 0 to 1.
    text: str | None = None  # None without a reader.
    track: int | None = None  # The word's ID throughout a video; None from `Spotter.read`.
    line: int = 0  # The index of its line in reading order.


@dataclass(frozen=True, slots=True)
class Keyframe:
    """The position of a line at `time`. Positions between keyframes are interpolated linearly."""

    time: float
    polygon: Polygon
    visible: bool = True  # False from `time` until the next keyframe: the line is off screen.


@dataclass(frozen=True, slots=True)
class TextStyle:
    fill_luma: float  # Gray level of the strokes, 0 to 255.
    contrast: float  # `fill_luma` minus the gray level around the strokes; negative for dark text.
    stroke_width: float  # Pixels.


@dataclass(frozen=True, slots=True)
class TimedLine:
    """A line of text from its appearance until it leaves or changes: [start, end) in seconds."""

    text: str | None
    start: float
    end: float
    score: float  # An estimate of the probability that `text` is exact.
    tracks: tuple[int, ...]  # The IDs of its words.
    polygon: Polygon  # Its position at `time`.
    time: float  # When it was sharpest.
    fixed: bool = False  # It kept its position on the screen, as captions and logos do.
    keyframes: tuple[Keyframe, ...] = ()  # From `start`; one for static text.
    style: TextStyle | None = None
    track_id: int | None = None  # Shared by the successive texts of one tracked position.


@dataclass(frozen=True, slots=True)
class StageStats:
    """One stage's work. The cascade counts windows, and its `ms` is apportioned by trees run."""

    name: str
    entered: int
    passed: int
    ms: float


@dataclass(frozen=True, slots=True)
class FrameStats:
    stages: tuple[StageStats, ...] = ()
    ms: float = 0.0  # The engine's total time for the frame.
    dropped: int = 0  # Frames of a live source skipped so far, to stay current.
    damaged: int = 0  # Undecodable packets skipped so far.
    decoder: str | None = None  # The most recent best decoder, if the reader is a bank.


@dataclass(frozen=True)
class FrameResult:
    index: int
    time: float  # Seconds from the source's first frame.
    duration: float
    width: int
    height: int
    words: tuple[Word, ...]  # In reading order.
    finished: tuple[TimedLine, ...]  # The lines that became final in this frame.
    stats: FrameStats
    notices: tuple[str, ...]  # Messages for the user, each given once.
    make_image: Callable[[], NDArray[Any]] = field(repr=False, compare=False)
    make_heat: Callable[[], NDArray[Any]] = field(repr=False, compare=False)
    # The confirmed lines on screen, with their best text so far. (`track_id`, `start`) identifies
    # one until it leaves or changes. `end` is when its entry was last updated.
    active: tuple[TimedLine, ...] = ()
    source: SourceInfo | None = field(default=None, repr=False, compare=False)  # Set by `spot`.
    regional: bool = field(default=False, repr=False, compare=False)  # The run has a `region`.

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the results, and `image` and `heat` only if they were accessed."""
        return vars(self) | dict.fromkeys(("make_image", "make_heat"), _raise_pixels_missing)

    @cached_property
    def image(self) -> NDArray[Any]:
        """The frame as (height, width, 3) BGR."""
        return self.make_image()

    @cached_property
    def heat(self) -> NDArray[Any]:
        """The cascade depth that each pixel reaches, as (height, width) uint8 from 0 to 255."""
        return self.make_heat()


def _raise_pixels_missing() -> NDArray[Any]:
    raise UsageError("this frame was unpickled: access `image` or `heat` before pickling it")


def join_words(texts: Iterable[str | None]) -> str:
    """Return words as one line. In scripts without spaces, a word is a whole phrase."""
    return " ".join(filter(None, texts))


def text_of(words: Iterable[Word]) -> str:
    """Return the text of `words` in reading order, one row per line."""
    lines = groupby(words, lambda word: word.line)
    return "\n".join(join_words(word.text or "" for word in line) for _, line in lines)
