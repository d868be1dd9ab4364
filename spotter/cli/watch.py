"""`spotter watch`."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Annotated

from cyclopts import Group, Parameter

from spotter.cli.options import DONE, FAILED, PARTLY_DONE, EngineOptions, SourceOptions
from spotter.cli.signals import handle_stop_signals
from spotter.errors import SourceError
from spotter.output.destination import Destination, wrap_write_errors
from spotter.output.escaping import format_error, print_message

_Flag = Annotated[bool, Parameter(show_default=False)]
_Values = Annotated[tuple[str, ...], Parameter(show_default=False)]
_EVENTS_GROUP = Group("Events", sort_key=-2)


@Parameter(name="*", group=_EVENTS_GROUP, negative=())
@dataclass(frozen=True, kw_only=True)
class EventOptions:
    match: Annotated[_Values, Parameter(metavar="REGEX", allow_leading_hyphen=True)] = ()
    """Report only the lines that contain this regular expression. Repeatable."""

    config: Annotated[str | None, Parameter(metavar="FILE")] = None
    """A TOML file of regions, each with a pattern, allowed characters and numeric limits."""

    min_score: Annotated[float | None, Parameter(metavar="SCORE")] = None
    """The lowest score of a reported line, from 0 to 1; 0.5 by default."""

    until_match: _Flag = False
    """Exit with 0 at the first line, or with 1 if there is none."""

    timeout: Annotated[str | None, Parameter(metavar="TIME")] = None
    """Stop after this wall-clock time, as seconds or 1m30s."""


@Parameter(name="*", group=Group("Logs and actions", sort_key=-1), negative=())
@dataclass(frozen=True, kw_only=True)
class ActionOptions:
    output: Annotated[_Values, Parameter(alias="-o", metavar="FILE")] = ()
    """A .csv log with a column per region, or a .jsonl log of the events. Repeatable."""

    overwrite: _Flag = False
    """Replace logs that exist."""

    exec: Annotated[str | None, Parameter(metavar="COMMAND")] = None
    """Run this shell command for each event, with the event on its standard input."""

    webhook: Annotated[str | None, Parameter(metavar="URL")] = None
    """Post each event to this URL."""

    snapshots: Annotated[str | None, Parameter(metavar="DIRECTORY")] = None
    """Save the frame of each event here."""

    action_timeout: Annotated[float | None, Parameter(metavar="SECONDS")] = None
    """How long one command or request may take; 30 by default."""


@dataclass(frozen=True, kw_only=True)
class WatchSourceOptions(SourceOptions):
    timeout: Annotated[float | None, Parameter(name="--source-timeout", metavar="SECONDS")] = None
    """How long a stream or camera may send nothing before it counts as lost."""


@dataclass(frozen=True, kw_only=True)
class WatchEngineOptions(EngineOptions):
    region: Annotated[_Values, Parameter(metavar="NAME=X,Y,W,H", group=_EVENTS_GROUP)] = ()
    """Watch only here, as in speed=10,20,200,60: pixels, percentages or fractions. Repeatable."""


_DEFAULT_EVENTS, _DEFAULT_ACTIONS = EventOptions(), ActionOptions()
_DEFAULT_SOURCE, _DEFAULT_ENGINE = WatchSourceOptions(), WatchEngineOptions()


def watch(
    source: str,
    /,
    *,
    event_options: EventOptions = _DEFAULT_EVENTS,
    action_options: ActionOptions = _DEFAULT_ACTIONS,
    source_options: WatchSourceOptions = _DEFAULT_SOURCE,
    engine_options: WatchEngineOptions = _DEFAULT_ENGINE,
) -> int:
    """Print a line of JSON whenever text appears, changes or disappears.

    Parameters
    ----------
    source
        A camera number, a stream URL, a video, or - for standard input.
    """
    from spotter.monitoring.watch import watch as watch_source

    keywords = source_options.to_kwargs() | engine_options.to_kwargs()
    keywords["source_timeout"] = keywords.pop("timeout", None)
    keywords |= asdict(event_options) | asdict(action_options)
    keywords = {key: value for key, value in keywords.items() if value is not None}
    keywords.setdefault("reader", None)
    has_other_outputs = action_options != _DEFAULT_ACTIONS
    stdout, status = Destination(), DONE
    # The signal handlers outlast the watch, so a first signal cannot interrupt its actions.
    with ExitStack() as signal_stack, watch_source(source, **keywords) as events:
        is_signaled = signal_stack.enter_context(handle_stop_signals(events.stop))
        try:
            for event in events:
                try:
                    with wrap_write_errors(stdout.name, BrokenPipeError):
                        stdout.write(event.to_json() + "\n")
                except BrokenPipeError:
                    if not has_other_outputs:
                        return DONE
        except SourceError as error:
            print_message(format_error(error))
            status = PARTLY_DONE
    if events.ended_early:
        print_message(events.ended_early)
    is_stopped = is_signaled() or events.timed_out
    if event_options.until_match:
        if not events.matched:
            cause = "timeout" if events.timed_out else "signal" if is_stopped else "source ended"
            print_message(f"no line matched before the {cause}")
        return DONE if events.matched else FAILED
    if is_stopped and events.info.path:
        print_message("stopped before the end of the source")
        return PARTLY_DONE
    return PARTLY_DONE if events.ended_early or events.failed_actions else status
