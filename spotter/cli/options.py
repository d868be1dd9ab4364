"""Options that several commands share, and the exit statuses."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

DONE, FAILED, USAGE, PARTLY_DONE = range(4)


@Parameter(name="*", group=Group("Engine", sort_key=2), negative=())
@dataclass(frozen=True, kw_only=True)
class EngineOptions:
    """Take it as `engine: EngineOptions = DEFAULT_ENGINE`, and pass on `**engine.to_kwargs()`."""

    region: Annotated[tuple[str, ...], Parameter(metavar="X,Y,W,H", show_default=False)] = ()
    """Search only here: pixels, percentages or fractions, as in 0,80%,100%,20%. Repeatable."""

    exclude: Annotated[tuple[str, ...], Parameter(metavar="X,Y,W,H", show_default=False)] = ()
    """Ignore the text here, such as a logo or a ticker. Repeatable."""

    script: Annotated[tuple[str, ...], Parameter(metavar="NAME", show_default=False)] = ()
    """Read only this script, such as latin or cyrillic; all by default. Repeatable."""

    characters: Annotated[str | None, Parameter(metavar="TEXT", allow_leading_hyphen=True)] = None
    """The only characters to read, such as 0123456789 for a meter."""

    localizer: Annotated[str, Parameter(metavar="NAME")] = "network"
    """The word localizer: network, components, or a model file."""

    reader: Annotated[str, Parameter(metavar="NAME")] = "network"
    """The text reader: network, bank, none, or a model file."""

    cascade: Annotated[str | None, Parameter(metavar="PATH")] = None
    """A cascade that you trained, instead of the bundled one."""

    min_height: Annotated[float | None, Parameter(metavar="PX")] = None
    """The height of the smallest text to search for. A larger value is faster."""

    threads: Annotated[int | None, Parameter(metavar="N")] = None
    """The number of cores to use; all by default."""

    def to_kwargs(self) -> dict[str, Any]:
        """Return the options that are set, as keywords of `spotter.Spotter`."""
        keywords = {name: value for name, value in asdict(self).items() if value not in (None, ())}
        return keywords | {"reader": None if self.reader == "none" else self.reader}


@Parameter(name="*", group=Group("Output", sort_key=0), negative=())
@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    output: Annotated[
        tuple[str, ...],
        Parameter(alias="-o", metavar="FILE", show_default=False),
    ] = ()
    """A .srt .vtt .ass .html .md .txt .csv .json .jsonl .mp4 .mkv .webm .png or .jpg file, or -. \
Repeatable. With several sources, include {name}."""

    every_line: Annotated[bool, Parameter(show_default=False)] = False
    """Put all text in subtitles, including signs, titles and logos."""

    video: Annotated[str | None, Parameter(metavar="FILE")] = None
    """When converting a .json result: its video, if that has moved. Used only for images."""

    overwrite: Annotated[bool, Parameter(show_default=False)] = False
    """Replace files that exist."""

    stats: Annotated[str | None, Parameter(metavar="FILE")] = None
    """Write the run's speed and rejection counts as JSON."""

    show: Annotated[bool | None, Parameter(negative="--no-show")] = None
    """Open a window. The default for a camera and the demo, if there is a display."""


@Parameter(name="*", group=Group("Source", sort_key=1), negative=())
@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    start: Annotated[str | None, Parameter(metavar="TIME")] = None
    """The start, as seconds, H:MM:SS.mmm or 1m30s. Times stay those of the whole source."""

    end: Annotated[str | None, Parameter(metavar="TIME")] = None
    """The end, in the same forms."""

    camera_size: Annotated[str | None, Parameter(metavar="WxH")] = None
    """The frame size to request from the camera, such as 1280x720."""

    camera_rate: Annotated[float | None, Parameter(metavar="FPS")] = None
    """The frame rate to request from the camera."""

    timeout: Annotated[float | None, Parameter(metavar="SECONDS")] = None
    """How long a stream or camera may send nothing before it counts as lost."""

    reconnect: Annotated[float | None, Parameter(metavar="SECONDS")] = None
    """How long to retry a lost stream or camera."""

    def to_kwargs(self) -> dict[str, Any]:
        """Return the options that are set, as keywords of `spotter.spot`."""
        return {name: value for name, value in asdict(self).items() if value is not None}


DEFAULT_ENGINE = EngineOptions()
DEFAULT_OUTPUT = OutputOptions()
DEFAULT_SOURCE = SourceOptions()
