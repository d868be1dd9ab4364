"""The table of commands, and the conversion of their errors to exit statuses."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from spotter.cli.options import (
    DEFAULT_ENGINE,
    DEFAULT_OUTPUT,
    DEFAULT_SOURCE,
    DONE,
    FAILED,
    PARTLY_DONE,
    USAGE,
    EngineOptions,
    OutputOptions,
    SourceOptions,
)
from spotter.cli.signals import handle_stop_signals
from spotter.core.resources import SAMPLES
from spotter.errors import SourceError, SpotterError, UsageError
from spotter.output.destination import is_closed_pipe_error
from spotter.output.escaping import discard_stream, escape_controls, format_error, print_message

_SYSTEM_LIBRARIES = "libGL", "libglib", "libgthread", "libxcb"  # Required by OpenCV.


def _get_version() -> str:
    import tomllib
    from importlib import metadata

    try:
        return metadata.version("spotter-ocr")
    except metadata.PackageNotFoundError:  # A checkout that is not installed.
        project = tomllib.loads((SAMPLES.parent / "pyproject.toml").read_text("utf-8"))
        return str(project["project"]["version"])


app = App(
    name="spotter",
    help="Find, track and read the text in a video, image, camera or stream.",
    usage="spotter SOURCE... [OPTIONS]\n       spotter COMMAND ...",
    version=_get_version,
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


@app.default
def spot(
    source: Annotated[list[str], Parameter(negative=())],
    /,
    *,
    output_options: OutputOptions = DEFAULT_OUTPUT,
    source_options: SourceOptions = DEFAULT_SOURCE,
    engine_options: EngineOptions = DEFAULT_ENGINE,
) -> int:
    """With no -o, print each line of text with its times.

    Parameters
    ----------
    source
        Videos, images, camera numbers, stream URLs, - for standard input, or .json results.
    """
    from spotter.cli.spot import SpotCommand

    return SpotCommand(source, output_options, source_options, engine_options).run_sources()


@app.command
def demo(
    *,
    camera: Annotated[bool, Parameter(negative=(), show_default=False)] = False,
    output_options: OutputOptions = DEFAULT_OUTPUT,
    source_options: SourceOptions = DEFAULT_SOURCE,
    engine_options: EngineOptions = DEFAULT_ENGINE,
) -> int:
    """Play a sample clip, in a window if there is a display.

    Parameters
    ----------
    camera
        Use the first camera instead of the clip.
    """
    from spotter.cli.spot import SpotCommand

    sources = ["0" if camera else str(SAMPLES / "demo.mp4")]
    command = SpotCommand(sources, output_options, source_options, engine_options, is_demo=True)
    return command.run_sources()


@app.command
def cameras() -> None:
    """List the cameras, with the numbers to give as SOURCE."""
    from spotter.video import list_cameras

    if not (camera_list := list_cameras()):
        raise SourceError("no camera found; one may be unplugged, in use or not permitted")
    for camera in camera_list:
        rate = f" at {camera.rate:g} FPS" if camera.rate else ""
        print(
            f"{camera.number}  {escape_controls(camera.name)}  {camera.width}x{camera.height}{rate}"
        )


# A command's module is imported only when the command runs.
for _name, _summary in {
    "batch": "Index the text in a directory of videos and images.",
    "evaluate": "Score the models on a labeled dataset.",
    "redact": "Cover all text, or the text that matches, in a video or image.",
    "search": "Search an index for a word or phrase.",
    "train": "Train a model on your own images or fonts.",
    "watch": "Report text that appears, changes or disappears.",
}.items():
    app.command(f"spotter.cli.{_name}:{_name}", name=_name, help=_summary)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line. Returns 0 if done, 1 if failed, 2 for bad usage and 3 if partly done."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if argv is None:
        _configure_process(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The locale may lack the text's script.
    try:
        with handle_stop_signals():
            status = app(arguments or ["--help"], print_error=False, exit_on_error=False)
            print(end="", flush=True)  # Detect a closed pipe now instead of at exit.
            return status or DONE
    except OSError as error:
        if not is_closed_pipe_error(error):
            raise
        discard_stream(sys.stdout)
        return DONE
    except CycloptsError as error:
        error.verbose = False
        _print_error(f"{error} See --help.".replace("\n", " "), arguments)
        return USAGE
    except SpotterError as error:
        _print_error(format_error(error), arguments)
        return USAGE if isinstance(error, UsageError) else FAILED
    except ImportError as error:
        if not str(error).startswith(_SYSTEM_LIBRARIES):
            raise
        print_message(
            f"OpenCV needs {str(error).partition(':')[0]}, which is missing; "
            "on Debian or Ubuntu: apt-get install libgl1 libglib2.0-0"
        )
        return FAILED
    except KeyboardInterrupt:
        print_message("interrupted")
        return PARTLY_DONE


def _configure_process(arguments: Sequence[str]) -> None:
    """Shorten the start and the exit of a process that runs only this command line."""
    if arguments[:1] != ["train"]:  # Idle BLAS threads spin while NumPy and OpenCV load.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # Skips the final collection of numba's large object graph.


def _print_error(message: str, arguments: Sequence[str]) -> None:
    """Print `message` with the secrets removed from any URL in `arguments` that it quotes."""
    for url in (argument for argument in arguments if "://" in argument):
        from spotter.video.address import redact_url

        for quoted in url, repr(url)[1:-1], url.partition("=")[2]:
            message = message.replace(quoted, redact_url(quoted))
    print_message(message)
