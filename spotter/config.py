"""Engine configuration, and the syntax of regions and times."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spotter.errors import UsageError

RegionLike = str | Sequence[float | str]
Regions = RegionLike | Sequence[RegionLike] | None

_NUMBER = r"\d+[.,]?\d*|\.\d+"
_CLOCK = re.compile(rf"(?:(?:(\d+):)?(\d+):)?({_NUMBER})")
_DURATION = re.compile(
    rf"(?:({_NUMBER})\s*h)?\s*(?:({_NUMBER})\s*m(?:in)?)?\s*(?:({_NUMBER})\s*s)?"
)
_MILLISECONDS = re.compile(rf"({_NUMBER})\s*ms")
_LENGTH = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(%?)\s*")
_MIN_TEXT_HEIGHT = 3  # Pixels.


@dataclass(frozen=True)
class Region:
    """X, Y, width and height, each with a flag that is true for a percentage of the frame."""

    lengths: tuple[tuple[float, bool], ...]

    @classmethod
    def parse(cls, region: RegionLike) -> Region:
        """Parse X,Y,WIDTH,HEIGHT. Four plain numbers of at most 1 are fractions of the frame."""
        parts = region.split(",") if isinstance(region, str) else region
        matches = [_LENGTH.fullmatch(str(part)) for part in parts]
        lengths = tuple((float(match[1]), bool(match[2])) for match in matches if match)
        is_valid = len(matches) == len(lengths) == 4 and lengths[2][0] and lengths[3][0]
        if is_valid and all(value <= 1 and not is_percentage for value, is_percentage in lengths):
            return cls(tuple((round(100 * value, 9), True) for value, _ in lengths))
        if not is_valid or any(0 < value < 1 and not flag for value, flag in lengths[2:]):
            raise UsageError(
                f"region={region!r}: expected X,Y,WIDTH,HEIGHT in pixels, percentages or "
                "fractions, such as 0,80%,100%,20% or 0,0.8,1,0.2"
            )
        return cls(lengths)

    def to_rectangle(self, width: int, height: int) -> tuple[int, int, int, int]:
        """Return left, top, right and bottom in a frame of `width` by `height` pixels."""
        x, y, dx, dy = (
            value * size / 100 if is_percentage else value
            for (value, is_percentage), size in zip(self.lengths, (width, height) * 2, strict=True)
        )
        if x >= width or y >= height:
            raise UsageError(f"the region at {x:g},{y:g} is outside the {width}x{height} frame")
        return int(x), int(y), min(math.ceil(x + dx), width), min(math.ceil(y + dy), height)


def parse_regions(region: Regions) -> tuple[Region, ...]:
    """Parse one region, a sequence of regions, or None."""
    if region is None:
        return ()
    if isinstance(region, str):
        return (Region.parse(region),)
    is_list = all("," in r if isinstance(r, str) else isinstance(r, Sequence) for r in region)
    return tuple(map(Region.parse, region if is_list else [region]))  # type: ignore[arg-type]


def parse_time(time: float | str) -> float:
    """Return seconds for a number, H:MM:SS.mmm, an SRT timestamp, or a duration such as 1m30s."""
    if not isinstance(time, str):
        if 0 <= time < math.inf:
            return float(time)
    elif match := _MILLISECONDS.fullmatch(text := time.strip().lower()):
        return float(match[1].replace(",", ".")) / 1000
    elif re.fullmatch(r"\d+,\d{3}", text):
        raise UsageError(f"time={time!r} is ambiguous: use a decimal point, or omit the comma")
    elif text and (match := _CLOCK.fullmatch(text) or _DURATION.fullmatch(text)):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
        return hours * 3600 + minutes * 60 + seconds
    raise UsageError(f"time={time!r}: expected seconds, H:MM:SS.mmm or 1m30s, and not negative")


@dataclass(frozen=True)
class ChangeConfig:
    scan_interval: float = 0.3
    """Seconds between scans of an area that changes smoothly. Shorter finds briefer text."""
    cut_difference: float = 14
    """The mean difference in gray levels between two frames above which they may be a cut."""
    outlier_factor: float = 2.0
    """How many times the recent mean a difference or an edge gain must be to count as abrupt."""


@dataclass(frozen=True)
class TrackerConfig:
    """Change scores count stroke cells, 14 per text height, in one glyph-wide window."""

    lost_timeout: float = 0.6
    """Seconds for which a lost line may return, and the longest step of a reveal."""
    max_backdate: float = 0.7
    """Seconds of frames that are buffered to find when a line appeared."""
    settle_time: float = 0.3
    """Seconds without motion after which a line counts as static."""
    min_read_interval: float = 0.15
    """Seconds between readings of an uncertain or moving line; the interval then grows."""
    max_read_interval: float = 4.0
    """Seconds after which a line on changing pixels is read again in any case."""
    high_score: float = 0.85
    """The score from which one reading confirms a line."""
    min_change: float = 0.6
    """The change score that raises an alarm on noise-free video. Lower costs more readings."""
    min_moving_change: float = 3.0
    """The same for a moving line, whose resampled pixels vary."""
    max_word_change: float = 10.0
    """The change score above which a glyph is gone."""
    noise_factor: float = 3.0
    """The multiple of a track's noise level that is added to `min_change`."""
    min_log_ratio: float = 3.0
    """The log-likelihood ratio by which both crops must prefer their own text to split a line."""
    min_moving_log_ratio: float = 10.0
    """The same for a moving line, where blur causes confident misreadings."""
    max_fixed_displacement: float = 0.45
    """Text heights by which a fixed line's mean position may move."""
    min_speed: float = 0.5
    """Text heights per second from which a word does not join a static line."""


@dataclass(frozen=True)
class EngineConfig:
    """The keywords of `Spotter`, `spot` and `batch`. Construction validates them."""

    localizer: str | Path = "network"
    """One of "network" and "components", or a model file."""
    reader: str | Path | None = "network"
    """One of "network" and "bank", a model file, or None to locate text without reading it."""
    cascade: str | Path | None = None
    """A cascade file that replaces the bundled one."""
    region: Regions = field(default=None, compare=False)
    """One or more X,Y,W,H rectangles that limit the search."""
    exclude: Regions = field(default=None, compare=False)
    """One or more X,Y,W,H rectangles whose text is ignored."""
    script: str | Sequence[str] | None = field(default=None, compare=False)
    """The scripts to read. Lines in other scripts are not reported."""
    characters: str | None = None
    """The only characters that the reader may output."""
    min_height: float | None = None
    """The height in pixels of the smallest text to search for."""
    threads: int | None = field(default=None, compare=False)
    """The thread count; None selects one per available core. It does not affect results."""
    gate: int | None = None
    """A fixed number of cascade stages. Fewer miss less and take longer; 0 disables it."""
    changes: ChangeConfig = ChangeConfig()
    tracker: TrackerConfig = TrackerConfig()

    regions: tuple[Region, ...] = field(init=False)
    exclusions: tuple[Region, ...] = field(init=False)
    scripts: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise UsageError(f"threads={self.threads}: expected 1 or more")
        if self.min_height is not None and not _MIN_TEXT_HEIGHT <= self.min_height < math.inf:
            raise UsageError(
                f"min_height={self.min_height}: expected {_MIN_TEXT_HEIGHT} px or more"
            )
        object.__setattr__(self, "regions", parse_regions(self.region))
        object.__setattr__(self, "exclusions", parse_regions(self.exclude))
        scripts = [self.script] if isinstance(self.script, str) else self.script or ()
        object.__setattr__(self, "scripts", tuple(sorted({name.lower() for name in scripts})))
        if self.reader == "none":
            object.__setattr__(self, "reader", None)
