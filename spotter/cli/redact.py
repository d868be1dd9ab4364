"""`spotter redact`."""

from dataclasses import asdict
from typing import Annotated, Literal

from cyclopts import Parameter

from spotter.cli.options import DEFAULT_ENGINE, DONE, PARTLY_DONE, EngineOptions
from spotter.output.escaping import format_timestamp, print_message, to_json

_Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
_Values = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]


def redact(
    source: str,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o", metavar="FILE")],
    match: Annotated[_Values, Parameter(metavar="REGEX", allow_leading_hyphen=True)] = (),
    preset: Annotated[_Values, Parameter(metavar="NAME")] = (),
    style: Literal["fill", "blur"] = "fill",
    json: _Flag = False,
    overwrite: _Flag = False,
    engine_options: EngineOptions = DEFAULT_ENGINE,
) -> int:
    """Write a copy of a video or image with its text covered, and list the covered areas.

    Parameters
    ----------
    source
        A video or image file.
    output
        An .mp4, .mkv or .webm file for a video; a .png or .jpg file for an image.
    match
        Cover only the lines that contain this regular expression. Repeatable.
    preset
        Cover only the lines that contain an email, phone, card, ip or token. Repeatable.
    style
        An opaque fill, or a blur, from which text can sometimes be recovered.
    json
        Print a JSON object for each covered area.
    overwrite
        Replace the output if it exists.
    """
    from spotter.output.progress import create_progress_bar
    from spotter.output.summary import format_count
    from spotter.redaction.redact import redact as redact_file

    with create_progress_bar("Redacting", 1) as bar:
        report = redact_file(
            source,
            output,
            match=match,
            preset=preset,
            style=style,
            overwrite=overwrite,
            progress=bar.set_completed,
            **engine_options.to_kwargs(),
        )
    for redaction in report.redactions:
        left, top, right, bottom = redaction.rectangle
        times = "  ".join(map(format_timestamp, (redaction.start, redaction.end)))
        row = f"{times}  {left},{top},{right - left},{bottom - top}  {redaction.rule}"
        print(to_json(asdict(redaction)) if json else row)
    for notice in report.notices:
        print_message(notice)
    if report.redactions:
        print_message(f"{output}: covered {format_count(len(report.redactions), 'area')}")
    else:
        print_message(f"{output}: no text was selected, so nothing is covered")
    return PARTLY_DONE if report.ended_early else DONE
